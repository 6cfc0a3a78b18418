"""Model folders: written whole or not at all, checked when read, and free of code.

    MODEL/model.json        format version, kind, description, and the checksum of every file below
    MODEL/data-*/arrays/    an Orbax checkpoint
    MODEL/data-*/large/     each very large array as a .npy file, which is mapped into memory and not read
    MODEL/data-*/*.json     lists of words, ids and texts

A save writes a new `data-*` folder and then replaces `model.json`, so a reader always finds one whole version.
"""

import json
import os
import platform
import re
import shutil
import tempfile
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import psutil

from jaxca.errors import JaxcaError
from jaxca.train import arrays

FORMAT_VERSION = 1
MANIFEST = "model.json"

PathLike = str | os.PathLike[str]


class Stored(NamedTuple):
    kind: str
    about: dict[str, Any]
    """Small and JSON-ready: settings, history, counts."""
    arrays: dict[str, Any]
    """Nested dictionaries of arrays, none of them empty, with no dot or slash in a key."""
    lists: Mapping[str, Any]
    """Large and JSON-ready: each entry gets a file of its own."""


def check_target(path: PathLike, kind: str | None = None) -> None:
    """Refuse, before any work is done, a place where a model cannot or must not be written."""
    arrays.check_path(path := Path(path))
    if path.exists() and not (path.is_dir() and (_is_model(path) or not any(path.iterdir()))):
        raise JaxcaError(f"{path} exists and is not a jaxca model, so it will not be replaced. Choose another path.")
    if kind and path.exists() and _is_model(path):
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


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make other writers of an existing model wait. Hold it from load to save in order to change a model."""
    manifest(path)
    with _lock(path):
        yield


def save(path: PathLike, model: Stored) -> None:
    check_target(path, model.kind)
    path = Path(path).resolve()
    data = f"data-{uuid.uuid4().hex[:12]}"
    staging = _staging(path if path.exists() and _is_model(path) else path.parent, data)
    try:
        _write(staging, data, model)
        try:
            staging.rename(path)  # succeeds only where there is nothing, or an empty folder
        except OSError:
            with _lock(path):
                old = [folder for folder in path.glob("data-" + "[0-9a-f]" * 12) if (folder / "arrays").is_dir()]
                (staging / data).rename(path / data)
                (staging / MANIFEST).replace(path / MANIFEST)
                for folder in old:
                    shutil.rmtree(folder, ignore_errors=True)
    except (OSError, ValueError) as error:  # Orbax's storage layer reports a full disk as a ValueError
        message = f"cannot write the model to {path}: {reason(error)}. Any earlier model there is intact."
        raise JaxcaError(message) from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def reason(error: BaseException) -> str:
    """Why a write failed, in the system's words. Orbax wraps them in a page of its own."""
    error = error.__cause__ or error if isinstance(error, JaxcaError) else error
    code = re.search(r"os_error_code='(\d+)'", str(error))
    return os.strerror(int(code[1])) if code else getattr(error, "strerror", None) or str(error)[:300]


def manifest(path: PathLike) -> dict[str, Any]:
    """What a model says of itself, without loading it."""
    file = Path(path) / MANIFEST
    if not file.is_file():
        problem = f"it has no {MANIFEST}" if Path(path).is_dir() else "there is no such folder"
        problem = "it is a file, and a model is a folder" if Path(path).is_file() else problem
        raise JaxcaError(f"{path} is not a jaxca model: {problem}.")
    try:
        content = json.loads(file.read_bytes())
        version = content["jaxca_format_version"]
        if version > FORMAT_VERSION:
            raise JaxcaError(
                f"{path} has format version {version}, and this jaxca reads up to {FORMAT_VERSION}. Upgrade jaxca."
            )
        if content.pop("checksum") != _signature(content):
            raise ValueError("its content does not match its checksum")
    except JaxcaError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise JaxcaError(f"{file} is damaged, or is not jaxca's: {error}.") from error
    return dict(content)


def load(path: PathLike, kind: str | None = None) -> Stored:
    while True:
        content = manifest(path)
        if kind not in (None, content["kind"]):
            raise JaxcaError(f"{path} holds a {content['kind']} model, and this needs a {kind} model.")
        arrays.check_path(Path(path))
        with _unless_replaced(path, content):
            stored = _read(_checked_folder(path, content), content)
            # To TensorStore, files that a writer has removed are an empty store and no error.
            if manifest(path) == content:
                return stored


def verify(path: PathLike, content: dict[str, Any]) -> None:
    """Check every file against the manifest's `content`."""
    with _unless_replaced(path, content):
        _checked_folder(path, content)


@contextmanager
def _unless_replaced(path: PathLike, content: dict[str, Any]) -> Iterator[None]:
    """A failure to read is damage, unless a writer has replaced the model meanwhile."""
    try:
        yield
    except PermissionError:
        raise
    except (OSError, ValueError, KeyError) as error:
        if manifest(path) == content:
            raise JaxcaError(f"the model {path} is damaged: {error}. Restore it or train it again.") from error


def _lock(path: PathLike) -> filelock.BaseFileLock:
    return filelock.FileLock(Path(path).resolve() / ".lock", is_singleton=True)


def _staging(parent: Path, data: str) -> Path:
    """Where a save is put together. What a killed save of this machine left there is removed."""
    prefix = f".jaxca-{zlib.crc32(platform.node().encode()):08x}-"
    for left in parent.glob(f"{prefix}*-data-*"):
        process = left.name.removeprefix(prefix).partition("-")[0]
        if process.isdecimal() and not psutil.pid_exists(int(process)):
            shutil.rmtree(left, ignore_errors=True)
    return parent / f"{prefix}{os.getpid()}-{data}"


def _is_model(path: Path) -> bool:
    return (path / MANIFEST).is_file() and b'"jaxca_format_version"' in (path / MANIFEST).read_bytes()


def _write(staging: Path, data: str, model: Stored) -> None:
    folder = staging / data
    folder.mkdir(parents=True)
    arrays.write(folder, model.arrays)
    for name, values in model.lists.items():
        (folder / f"{name}.json").write_text(json.dumps(values), encoding="ascii")
    files = sorted(file for file in folder.rglob("*") if file.is_file())
    content = {
        "jaxca_format_version": FORMAT_VERSION,
        "kind": model.kind,
        "versions": {package: metadata.version(package) for package in ("jaxca", "jax", "numpy")},
        "about": json.loads(json.dumps(model.about)),
        "data": data,
        "files": {file.relative_to(folder).as_posix(): _checksum(file) for file in files},
    }
    (staging / MANIFEST).write_text(json.dumps(content | {"checksum": _signature(content)}, indent=1), encoding="ascii")
    with (staging / MANIFEST).open("r+b") as stream:
        os.fsync(stream.fileno())


def _checked_folder(path: PathLike, content: dict[str, Any]) -> Path:
    folder = Path(path).resolve() / Path(content["data"]).name
    present = {file.relative_to(folder).as_posix() for file in folder.rglob("*")}
    for name, checksum in content["files"].items():
        if name not in present:
            with suppress(FileNotFoundError, NotADirectoryError):
                (folder / name).stat()  # a folder that may not be entered is no damage, and says so here
            raise ValueError(f"{folder.name}/{name} is missing")
        if _checksum(folder / name) != checksum:
            raise ValueError(f"{folder.name}/{name} is truncated or altered")
    return folder


def _read(folder: Path, content: dict[str, Any]) -> Stored:
    # A user may change a model's mapped arrays in place; that must not reach the file.
    tables = arrays.read(folder, content["files"], "r" if content["kind"] == "stage" else "c")
    lists = {Path(name).stem: json.loads((folder / name).read_bytes()) for name in content["files"] if "/" not in name}
    return Stored(content["kind"], content["about"], tables, lists)


def _signature(content: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())


def _checksum(file: Path) -> int:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return checksum
