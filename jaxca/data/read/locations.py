"""From a path or a URL to its files. Stores are read in place, and only what cannot be read twice is copied."""

import os
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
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


def find(location: Location, encoding: str | None = None) -> File | dict[str, File]:
    """Return the file at a path or a URL or, for a folder, every file below it under its relative path."""
    name = display_name(location)
    url = as_url(location)
    if url and url.startswith(("http://", "https://")):  # a web server need not serve parts of a file
        copy = TemporaryCopy(local_copy(url))
        with copy.path.open("rb") as stream:
            digest = xxhash.xxh3_64()
            while data := stream.read(1 << 20):
                digest.update(data)
        return File(copy.path.as_posix(), name, copy.path.stat().st_size, digest.hexdigest(), encoding, copy)
    if url:
        return _find_remote(url, encoding)
    path = Path(location)
    if is_pipe(path):
        copy = TemporaryCopy(_copy_of_pipe(path))
        name = "standard input" if path == STDIN else name
        return File(copy.path.as_posix(), name, copy.path.stat().st_size, None, encoding, copy)
    if path.is_dir():
        return _walk(path, name.rstrip("/"), encoding)
    if not path.exists():
        raise JaxcaError(f"{name} does not exist. Give the path of a file.")
    status = path.stat()
    return File(path.as_posix(), name, status.st_size, str(status.st_mtime_ns), encoding)


def _walk(folder: Path, name: str, encoding: str | None) -> dict[str, File]:
    """Return the files below a folder, without entering hidden folders or links to folders."""
    top = folder.as_posix()
    files = {}
    waiting = [""]
    while waiting:
        parent = waiting.pop()
        try:
            entries = list(os.scandir(f"{top}/{parent}"))
        except OSError as error:
            log.warning(f"skipped the folder {name}/{parent}, which cannot be read: {error.strerror}")
            continue
        for entry in entries:
            inner = parent + entry.name
            if entry.is_dir(follow_symlinks=False):
                if not entry.name.startswith("."):
                    waiting.append(f"{inner}/")
                continue
            with suppress(OSError):  # a link that leads nowhere, or a file that was deleted just now
                status = entry.stat()
                if stat.S_ISREG(status.st_mode):
                    stamp = str(status.st_mtime_ns)
                    files[inner] = File(
                        f"{top}/{inner}", f"{name}/{inner}", status.st_size, stamp, encoding, is_link=entry.is_symlink()
                    )
    return files


def _find_remote(url: str, encoding: str | None) -> File | dict[str, File]:
    name = display_name(url)
    listed = files_under(url)
    if not listed:
        raise JaxcaError(f"{name} does not exist. Check the URL and your access to it.")
    with file_system(url) as (store, _):

        def remote_file(details: dict[str, Any], name: str) -> File:
            stamps = [str(value) for key, value in sorted(details.items()) if key.lower() in _STAMP_KEYS]
            stamp = " ".join(stamps) or store.ukey(details["name"])
            return File(details["name"], name, details["size"], stamp, encoding, store=store)

        if "" in listed:
            return remote_file(listed[""], name)
        folder = name.rstrip("/")
        return {inner: remote_file(details, f"{folder}/{inner}") for inner, details in listed.items()}


@contextmanager
def _copy_of_pipe(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as folder:
        copy = Path(folder, path.name)
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as pipe, copy.open("wb") as target:
            shutil.copyfileobj(pipe, target)
        yield copy
