"""From a path or a URL to its files. Stores are read in place, and only what cannot be read twice is copied."""

import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import Any

import xxhash

from jaxca.data.read.files import File
from jaxca.data.urls import Location, as_url, display_name, file_system, files_under, local_copy
from jaxca.errors import JaxcaError, log

STDIN = Path("-")
_STAMP_KEYS = ("etag", "generation", "md5hash", "lastmodified", "last_modified", "updated", "mtime", "created")


class TemporaryCopy:
    """A local copy, which is deleted when the last reference to this object goes."""

    def __init__(self, copying: AbstractContextManager[Path]) -> None:
        stack = ExitStack()
        self.path = stack.enter_context(copying)
        weakref.finalize(self, stack.close)


def is_pipe(location: Location) -> bool:
    """Tell whether a location can be read only once, as standard input can."""
    if as_url(location):
        return False
    path = Path(location)
    return path == STDIN or (path.exists() and not path.is_file() and not path.is_dir())


def find_file(location: Location, encoding: str | None = None) -> File:
    """Return the file at a path or a URL, and refuse a folder."""
    found = find(location, encoding)
    if not isinstance(found, File):
        raise JaxcaError(f"{display_name(location)} is a folder. Give the path of a file.")
    return found


def find(location: Location, encoding: str | None = None) -> File | dict[PurePosixPath, File]:
    """Return the file at a path or a URL or, for a folder, every file below it under its relative path."""
    name = display_name(location)
    url = as_url(location)
    if url and url.startswith(("http://", "https://")):  # a web server need not serve parts of a file
        copy = TemporaryCopy(local_copy(url))
        with copy.path.open("rb") as stream:
            digest = xxhash.xxh3_64()
            while data := stream.read(1 << 20):
                digest.update(data)
        return File(copy.path, name, copy.path.stat().st_size, digest.hexdigest(), encoding, copy)
    if url:
        return _find_remote(url, encoding)
    path = Path(location)
    if is_pipe(path):
        copy = TemporaryCopy(_copy_of_pipe(path))
        name = "standard input" if path == STDIN else name
        return File(copy.path, name, copy.path.stat().st_size, None, encoding, copy)
    if path.is_dir():
        return {inner: _local_file(path / inner, f"{name.rstrip('/')}/{inner}", encoding) for inner in _walk(path)}
    if not path.exists():
        raise JaxcaError(f"{name} does not exist. Give the path of a file.")
    return _local_file(path, name, encoding)


def _local_file(path: Path, name: str, encoding: str | None) -> File:
    status = path.stat()
    return File(path, name, status.st_size, str(status.st_mtime_ns), encoding)


def _walk(folder: Path) -> Iterator[PurePosixPath]:
    def note(error: OSError) -> None:
        log.warning(f"skipped the folder {error.filename}, which cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=note):
        folders[:] = [name for name in folders if not name.startswith(".")]
        inner = PurePosixPath(Path(parent).relative_to(folder).as_posix())
        yield from (inner / name for name in names if Path(parent, name).is_file())


def _find_remote(url: str, encoding: str | None) -> File | dict[PurePosixPath, File]:
    name = display_name(url)
    listed = files_under(url)
    if not listed:
        raise JaxcaError(f"{name} does not exist. Check the URL and your access to it.")
    with file_system(url) as (store, _):

        def remote_file(details: dict[str, Any], name: str) -> File:
            stamps = [str(value) for key, value in sorted(details.items()) if key.lower() in _STAMP_KEYS]
            stamp = " ".join(stamps) or store.ukey(details["name"])
            return File(PurePosixPath(details["name"]), name, details["size"], stamp, encoding, store=store)

        if "" in listed:
            return remote_file(listed[""], name)
        folder = name.rstrip("/")
        return {PurePosixPath(inner): remote_file(details, f"{folder}/{inner}") for inner, details in listed.items()}


@contextmanager
def _copy_of_pipe(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, path.name)
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as pipe, copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        yield copy
