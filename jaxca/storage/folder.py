"""Model folders: written whole or not at all, checked when read, and free of code.

    MODEL/model.json    format version, kind, description, and the name, size and checksum of every file
    MODEL/data/         files that never change: arrays as safetensors, and tables as Parquet

A save adds the files that are new, replaces `model.json`, and then deletes the files that it no longer names. So a
reader always finds one whole version, and a kill at any point leaves one.
"""

import json
import os
import re
import shutil
import stat
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from jaxca.errors import JaxcaError
from jaxca.storage import format1, manifests
from jaxca.storage.files import PARTIAL, ArrayFile, File, TableFile, nested
from jaxca.storage.locks import lock
from jaxca.storage.manifests import DATA, FORMAT_VERSION, MANIFEST, Manifest, NoModelError
from jaxca.storage.staging import remove_abandoned, staging_folder

PathLike = str | os.PathLike[str]
Origins = Mapping[str, int]
"""The folders that a model in memory was loaded from or saved to, each with the revision that it had then."""


@dataclass(frozen=True)
class Stored:
    """A model of any kind, as a description and files."""

    kind: str
    about: dict[str, Any]
    """Small and JSON-ready: settings, history, counts."""
    files: Mapping[str, File]
    """By their role in the model."""
    version: int = FORMAT_VERSION
    origins: Origins = field(default_factory=dict)

    def arrays(self, role: str) -> dict[str, Any]:
        return cast(ArrayFile, self.files[role]).arrays

    def table(self, role: str) -> TableFile:
        return cast(TableFile, self.files[role])

    def verify(self) -> None:
        """Check every byte of every file."""
        for file in self.files.values():
            file.verify()


def is_model(path: Path) -> bool:
    """Tell whether a folder holds a model, even a damaged one."""
    return (path / MANIFEST).is_file() and b'"jaxca_format_version"' in (path / MANIFEST).read_bytes()


def manifest(path: PathLike) -> Manifest:
    """Return what a model says of itself, without loading it."""
    folder = Path(path)
    if (folder / MANIFEST).is_file():
        return manifests.parse((folder / MANIFEST).read_bytes(), str(path))
    if folder.is_dir():
        problem = f"it has no {MANIFEST}"
    elif folder.is_file():
        problem = "it is a file, and a model is a folder"
    else:
        problem = "there is no such folder"
    raise NoModelError(f"{path} is not a jaxca model: {problem}.")


def load(path: PathLike, kind: str | None = None, name: str | None = None) -> Stored:
    """Open a model, which messages call `name`. A failure to read is damage, unless a writer has replaced it."""
    name = name or str(path)
    folder = Path(path).resolve()
    while True:
        content = manifest(path)
        if kind not in (None, content["kind"]):
            raise JaxcaError(f"{name} holds a {content['kind']} model, and this needs a {kind} model.")
        try:
            stored = _read(folder, content, name)
        except (PermissionError, JaxcaError):
            raise
        except (OSError, ValueError, KeyError) as error:
            if manifest(path) == content:
                raise JaxcaError(f"the model {name} is damaged: {error}. Restore it or train it again.") from error
        else:
            # Format 1's reader takes missing files for an empty store, and so does not fail under a writer.
            if stored.version > 1 or manifest(path) == content:
                return stored


def check_target(path: PathLike, kind: str | None = None) -> None:
    """Refuse, before any work is done, a place where a model cannot or must not be written."""
    folder = Path(path)
    clear_leftovers(folder)
    if is_model(folder):
        held = re.search(r'"kind": "([^"]*)"', (folder / MANIFEST).read_text("ascii", "replace"))  # even if damaged
        if kind and held and held[1] != kind:
            raise JaxcaError(
                f"{path} holds a {held[1]} model, which a {kind} model will not replace. Choose another path."
            )
    elif folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise JaxcaError(f"{path} exists and is not a jaxca model, so it will not be replaced. Choose another path.")
    nearest = next(parent for parent in (folder, *folder.absolute().parents) if parent.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise JaxcaError(f"cannot write a model to {path}: {nearest}: {error.strerror}.") from error


def clear_leftovers(path: PathLike) -> None:
    """Delete what a killed writer left in a model, such as a removed document's old file. A living one does its own."""
    folder = Path(path)
    if not folder.is_dir():
        return
    remove_abandoned(folder)
    with suppress(OSError):  # the lock is taken, or the folder is read-only
        if _leftovers(folder):
            with _lock(folder, wait=False):
                _delete_leftovers(folder)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make other writers of an existing model wait. Hold it from load to save in order to change a model."""
    manifest(path)
    with _lock(Path(path)):
        clear_leftovers(path)
        yield


def save(path: PathLike, model: Stored) -> Origins:
    """Write the model, and return its new origins. A folder that changed since the model came from it is refused."""
    check_target(path, model.kind)
    folder = Path(path).resolve()
    try:
        revision = None if is_model(folder) else _create(folder, model)
        if revision is None:
            with _lock(folder):
                revision = _update(folder, model, str(path))
    except OSError as error:
        message = f"cannot write the model to {path}: {error.strerror or error}. Any earlier model there is intact."
        raise JaxcaError(message) from error
    return {**model.origins, str(folder): revision}


def write_changes(folder: Path, model: Stored, held: dict[str, dict[str, Any]]) -> Manifest:
    """Make a new folder with a model's manifest, and with its files but for those that are `held` elsewhere."""
    folder.mkdir()
    writer = _Writer(folder)
    content = writer.write_files(model, held)
    writer.write_manifest(content).replace(folder / MANIFEST)
    return content


def _read(folder: Path, content: Manifest, name: str) -> Stored:
    about = content["about"]
    files: dict[str, File]
    if content["jaxca_format_version"] == 1:
        arrays, lists = format1.read(folder, content)
        about = about | {"lists": lists}
        files = {"arrays": ArrayFile(nested(arrays))}
    else:
        files = {role: _open(folder, entry, name) for role, entry in content["files"].items()}
    return Stored(content["kind"], about, files, content["jaxca_format_version"], {str(folder): content["checksum"]})


def _open(folder: Path, entry: dict[str, Any], model: str) -> File:
    path = folder / DATA / Path(entry["name"]).name
    try:
        size = path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise ValueError(f"{path.name} is missing") from None
    if size != entry["bytes"]:
        raise ValueError(f"{path.name} is truncated or altered")
    file_class = TableFile if path.suffix == TableFile.suffix else ArrayFile
    return file_class.open(path, entry["checksum"], model)


def _create(folder: Path, model: Stored) -> int | None:
    """Put a new model together beside its place, and move it there. Returns None if another writer was first."""
    with staging_folder(folder.parent) as staging:
        new = staging / "model"
        content = write_changes(new, model, {})
        try:
            if folder.exists():  # an empty one, which not every system renames over
                shutil.copymode(folder, new)
                folder.rmdir()
            new.rename(folder)
        except OSError:
            if not is_model(folder):
                raise
            return None
    return int(content["checksum"])


def _update(folder: Path, model: Stored, name: str) -> int:
    """Replace the model in a folder, under its lock if the file system has locks."""
    before = _manifest_if_any(folder)
    manifests.check_unchanged(name, model.origins.get(str(folder)), before)
    writer = _Writer(folder, mode=_most_private_mode(folder), durable=True)
    sizes = {path.name: path.stat().st_size for path in folder.glob(f"{DATA}/*")}
    try:
        content = writer.write_files(model, manifests.intact(before, sizes))
        partial = writer.write_manifest(content)
        # Without locks, another writer may have saved meanwhile, or have taken these files for leftovers.
        manifests.check_unchanged(name, before.get("checksum"), _manifest_if_any(folder))
        for file_name in manifests.listed(content):
            (folder / DATA / file_name).stat()
        partial.replace(folder / MANIFEST)
    finally:
        _delete_leftovers(folder)
    return int(content["checksum"])


@dataclass(frozen=True)
class _Writer:
    """Adds files to a model's folder."""

    folder: Path
    mode: int | None = None
    durable: bool = False
    """Whether to wait for the disk, because the files that these replace are about to be deleted."""

    def write_files(self, model: Stored, held: dict[str, dict[str, Any]]) -> Manifest:
        """Write the files that are not among those `held` already, and return the manifest that lists them all."""
        (self.folder / DATA).mkdir(stat.S_IMODE(self.folder.stat().st_mode), exist_ok=True)
        entries = {}
        for role, file in model.files.items():
            path = self.folder / DATA / file.name
            if file.name in held:
                entries[role] = held[file.name]
            else:
                path.unlink(missing_ok=True)  # a reader may have mapped it
                checksum = self._link(file, path) or self._write(file, path)
                entries[role] = {"name": file.name, "checksum": checksum, "bytes": path.stat().st_size}
        return manifests.build(model.kind, model.about, entries)

    def write_manifest(self, content: Manifest) -> Path:
        """Write the manifest under a temporary name, which is returned."""
        partial = self.folder / DATA / f"{uuid.uuid4().hex[:16]}{PARTIAL}"
        with self._created(partial) as stream:
            stream.write(json.dumps(content, indent=1).encode("ascii"))
        return partial

    def _link(self, file: File, path: Path) -> str | None:
        """Give a persisted file a second name, and return its checksum. Returns None where that cannot be done."""
        if file.work_path is None or file.stored is None:
            return None
        try:
            path.hardlink_to(file.work_path)
            linked = type(file).reopen(path)
            if linked.stored and linked.stored.checksum == file.stored.checksum:
                with path.open("r+b") as stream:
                    self._set_mode(path)
                    self._flush(stream)
                return file.stored.checksum
        except (OSError, JaxcaError):  # another file system, one without links, or a work file that is gone
            pass
        path.unlink(missing_ok=True)
        return None

    def _write(self, file: File, path: Path) -> str:
        with self._created(path) as stream:
            return file.write(stream)

    @contextmanager
    def _created(self, path: Path) -> Iterator[IO[bytes]]:
        with path.open("wb") as stream:
            self._set_mode(path)
            yield stream
            self._flush(stream)

    def _set_mode(self, path: Path) -> None:
        if self.mode is not None:
            path.chmod(self.mode)

    def _flush(self, stream: IO[bytes]) -> None:
        if self.durable:
            stream.flush()
            os.fsync(stream.fileno())


def _most_private_mode(folder: Path) -> int:
    """Return the permissions that all of a model's files have, so that new ones are no more open than the old."""
    mode = stat.S_IMODE((folder / MANIFEST).stat().st_mode)
    for file in folder.glob("data*/**/*"):
        if file.is_file():
            mode &= file.stat().st_mode
    return mode


def _leftovers(folder: Path) -> list[Path]:
    try:
        current = manifest(folder)
    except JaxcaError:  # with no list of its files, none counts as left over
        return []
    paths = (path.relative_to(folder).as_posix() for path in (*folder.glob("data-*"), *folder.glob(f"{DATA}/*")))
    return [folder / path for path in manifests.leftovers(paths, current)]


def _delete_leftovers(folder: Path) -> None:
    for path in _leftovers(folder):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _manifest_if_any(folder: Path) -> Manifest:
    """Return an empty manifest for a damaged model, which may be replaced."""
    with suppress(NoModelError):
        return manifest(folder)
    return {}


def _lock(folder: Path, wait: bool = True) -> AbstractContextManager[bool]:
    return lock(folder.resolve() / ".lock", wait=wait, reentrant=True)
