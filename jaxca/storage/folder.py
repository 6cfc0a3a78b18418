"""Model folders: written whole or not at all, checked when read, and free of code.

    MODEL/model.json    format version, kind, description, and the name, size and checksum of every file
    MODEL/data/         files that never change: arrays as safetensors, and strings as Parquet

A save adds the files that are new, replaces `model.json`, and then deletes the files that it no longer names. So a
reader always finds one whole version, and a kill at any point leaves one.
"""

import json
import os
import re
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Any, cast

import filelock

from jaxca.errors import JaxcaError
from jaxca.storage import format1
from jaxca.storage.files import ArrayFile, File, TableFile
from jaxca.storage.staging import remove_abandoned, staging_folder

FORMAT_VERSION = 3
MANIFEST, DATA = "model.json", "data"
CHECKED_BYTES = 1 << 24
"""Loading reads every byte of a file up to this size. A larger one is mapped, and only its size is checked."""

PathLike = str | os.PathLike[str]
Origins = Mapping[str, int]
"""The folders that a model in memory was loaded from or saved to, each with the revision that it had then."""


@dataclass(frozen=True)
class Stored:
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


def check_target(path: PathLike, kind: str | None = None) -> None:
    """Refuse, before any work is done, a place where a model cannot or must not be written."""
    path = Path(path)
    if path.is_dir():
        remove_abandoned(path)
    if path.exists() and not (path.is_dir() and (is_model(path) or not any(path.iterdir()))):
        raise JaxcaError(f"{path} exists and is not a jaxca model, so it will not be replaced. Choose another path.")
    if kind and is_model(path):
        held = re.search(r'"kind": "([^"]*)"', (path / MANIFEST).read_text("ascii", "replace"))  # even if damaged
        if held and held[1] != kind:
            raise JaxcaError(
                f"{path} holds a {held[1]} model, which a {kind} model will not replace. Choose another path."
            )
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise JaxcaError(f"cannot write a model to {path}: {nearest}: {error.strerror}.") from error


def is_model(path: Path) -> bool:
    return (path / MANIFEST).is_file() and b'"jaxca_format_version"' in (path / MANIFEST).read_bytes()


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make other writers of an existing model wait. Hold it from load to save in order to change a model."""
    manifest(path)
    with _lock(Path(path)):
        yield


def save(path: PathLike, model: Stored) -> Origins:
    """Write the model, and return its new origins. A folder that changed since the model came from it is refused."""
    check_target(path, model.kind)
    folder = Path(path).resolve()
    try:
        revision = None if is_model(folder) else _create(folder, model)
        if revision is None:
            with _lock(folder):
                check_unchanged(path, model.origins.get(str(folder)), _readable_manifest(folder))
                revision = _update(folder, model)
    except OSError as error:
        message = f"cannot write the model to {path}: {error.strerror or error}. Any earlier model there is intact."
        raise JaxcaError(message) from error
    return {**model.origins, str(folder): revision}


def check_unchanged(path: PathLike, revision: int | None, current: dict[str, Any]) -> None:
    if revision is not None and current.get("checksum", revision) != revision:
        raise JaxcaError(
            f"{path} has changed since this model was loaded from it or saved to it, and saving would undo that "
            "change. Load it again and repeat your changes, or save to another path."
        )


def manifest(path: PathLike) -> dict[str, Any]:
    """Return what a model says of itself, without loading it."""
    file = Path(path) / MANIFEST
    if not file.is_file():
        problem = f"it has no {MANIFEST}" if Path(path).is_dir() else "there is no such folder"
        problem = "it is a file, and a model is a folder" if Path(path).is_file() else problem
        raise JaxcaError(f"{path} is not a jaxca model: {problem}.")
    return parse_manifest(file.read_bytes(), str(path))


def parse_manifest(text: bytes, path: str) -> dict[str, Any]:
    try:
        content = json.loads(text)
        version = content["jaxca_format_version"]
        if version > FORMAT_VERSION:
            raise JaxcaError(
                f"{path} has format version {version}, and this jaxca reads up to {FORMAT_VERSION}. Upgrade jaxca."
            )
        if content["checksum"] != _signature(content):
            raise ValueError("its content does not match its checksum")
    except JaxcaError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise JaxcaError(f"{path}/{MANIFEST} is damaged, or is not jaxca's: {error}.") from error
    return dict(content)


def load(path: PathLike, kind: str | None = None) -> Stored:
    """Open a model. A failure to read is damage, unless a writer has replaced the model meanwhile."""
    while True:
        content, folder = manifest(path), Path(path).resolve()
        if kind not in (None, content["kind"]):
            raise JaxcaError(f"{path} holds a {content['kind']} model, and this needs a {kind} model.")
        version, about = content["jaxca_format_version"], content["about"]
        try:
            if version == 1:
                arrays, lists = format1.read(folder, content)
                about, files = about | {"lists": lists}, dict[str, File](arrays=ArrayFile(arrays))
            else:
                files = {role: _open(folder, entry, str(path)) for role, entry in content["files"].items()}
        except (PermissionError, JaxcaError):
            raise
        except (OSError, ValueError, KeyError) as error:
            if manifest(path) == content:
                raise JaxcaError(f"the model {path} is damaged: {error}. Restore it or train it again.") from error
        else:
            if version > 1 or manifest(path) == content:  # format 1's reader takes missing files for an empty store
                return Stored(content["kind"], about, files, version, {str(folder): content["checksum"]})


def _open(folder: Path, entry: dict[str, Any], model: str) -> File:
    path = folder / DATA / Path(entry["name"]).name
    try:
        size = path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        raise ValueError(f"{path.name} is missing") from None
    if size != entry["bytes"]:
        raise ValueError(f"{path.name} is truncated or altered")
    file = (TableFile if path.suffix == TableFile.suffix else ArrayFile).open(path, entry["checksum"], model)
    if size <= CHECKED_BYTES:
        file.verify()
    return file


def _create(folder: Path, model: Stored) -> int | None:
    """Put a new model together beside its place, and move it there. Returns None if another writer was first."""
    with staging_folder(folder.parent) as staging:
        (new := staging / "model").mkdir()
        revision = _write(new, model, {}, durable=False)
        try:
            if folder.exists():  # an empty one, which not every system renames over
                shutil.copymode(folder, new)
                folder.rmdir()
            new.rename(folder)
        except OSError:
            if not is_model(folder):
                raise
            return None
    return revision


def _update(folder: Path, model: Stored) -> int:
    held = {entry["name"]: entry for entry in listed(_readable_manifest(folder))}
    # New files are as private as the most private old one.
    old = [folder / MANIFEST, *(file for file in folder.glob("data*/**/*") if file.is_file())]
    mode = reduce(int.__and__, (stat.S_IMODE(file.stat().st_mode) for file in old))
    try:
        return _write(folder, model, held, durable=True, mode=mode)
    finally:
        if current := _readable_manifest(folder):
            _delete_unlisted(folder, current)


def _write(folder: Path, model: Stored, held: dict[str, Any], durable: bool, mode: int | None = None) -> int:
    """Write the files that the folder does not hold yet, and then the manifest. Returns its revision."""
    from importlib import metadata

    @contextmanager
    def created(path: Path) -> Iterator[Any]:
        path.unlink(missing_ok=True)  # a reader may have mapped it
        with path.open("wb") as stream:
            if mode is not None:
                path.chmod(mode)
            yield stream
            stream.flush()
            if durable:  # the files that these replace are about to be deleted
                os.fsync(stream.fileno())

    (folder / DATA).mkdir(stat.S_IMODE(folder.stat().st_mode), exist_ok=True)
    entries = {}
    for role, file in model.files.items():
        path, entry = folder / DATA / file.name, held.get(file.name)
        if not (entry and path.is_file() and path.stat().st_size == entry["bytes"]):
            with created(path) as stream:
                entry = {"name": file.name, "checksum": file.write(stream), "bytes": stream.tell()}
        entries[role] = entry
    content: dict[str, Any] = {
        "jaxca_format_version": FORMAT_VERSION,
        "kind": model.kind,
        "versions": {package: metadata.version(package) for package in ("jaxca", "jax", "numpy")},
        "about": json.loads(json.dumps(model.about)),
        "files": entries,
    }
    content["checksum"] = _signature(content)
    with created(partial := folder / DATA / "manifest.partial") as stream:
        stream.write(json.dumps(content, indent=1).encode("ascii"))
    partial.replace(folder / MANIFEST)
    return int(content["checksum"])


def _delete_unlisted(folder: Path, current: dict[str, Any]) -> None:
    """Delete the files of earlier versions, and whatever a killed save left."""
    kept = {entry["name"] for entry in listed(current)}
    for file in (folder / DATA).glob("*"):
        if file.suffix in (ArrayFile.suffix, TableFile.suffix, ".partial") and file.name not in kept:
            file.unlink(missing_ok=True)
    if current["jaxca_format_version"] > 1:
        for old in folder.glob(format1.FOLDERS):
            shutil.rmtree(old, ignore_errors=True)


def listed(content: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the entries of the files that a manifest has under `data/`."""
    return list(content["files"].values()) if content.get("jaxca_format_version", 1) > 1 else []


def _readable_manifest(folder: Path) -> dict[str, Any]:
    """Return nothing for a damaged model, which may be replaced."""
    with suppress(JaxcaError):
        return manifest(folder)
    return {}


def _lock(folder: Path) -> filelock.BaseFileLock:
    return filelock.FileLock(folder.resolve() / ".lock", is_singleton=True)


def _signature(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps({k: v for k, v in content.items() if k != "checksum"}, sort_keys=True).encode())
