"""URLs of files and folders, served by fsspec. The rest of jaxca works on local copies."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from jaxca.errors import JaxcaError

Location = str | os.PathLike[str]
"""A local path or a URL."""

# A scheme has two letters or more, which a Windows drive has not.
_SCHEME = r"(?!tfds:)[A-Za-z][A-Za-z0-9+.-]+"
_URL = re.compile(rf"(?:{_SCHEME}::)*{_SCHEME}:/")
_COLLAPSED = re.compile(rf"(^|::)({_SCHEME}):/(?!/)")
_WEB = ("http://", "https://")


def as_url(location: Location) -> str | None:
    """Return the URL that `location` spells, or None for a local path.

    A `Path` collapses `gs://bucket` to `gs:/bucket`, which is undone here.
    """
    text = location.as_posix() if hasattr(location, "as_posix") else os.fspath(location)
    if not _URL.match(text):
        return None
    return _COLLAPSED.sub(lambda match: match[0] + ("//" if match[2] in ("file", "local") else "/"), text)


def display_name(location: Location) -> str:
    """Return what messages call a location: a URL loses its password and its query, which may hold a token."""
    if (url := as_url(location)) is None:
        return os.fspath(location)
    url = re.sub(r"(?<=://)[^/@:]*:[^/]*@", "", url)
    return url.partition("?")[0] if url.startswith(_WEB) else url


def check_url(location: Location, *, writing: bool = False) -> None:
    """Refuse a URL whose scheme is unknown, lacks its package or cannot be written. No server is contacted."""
    if (url := as_url(location)) is None:
        return
    import fsspec

    name = display_name(url)
    for scheme in re.findall(rf"(?:^|(?<=::))({_SCHEME})(?=::|://)", url):
        if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
            raise JaxcaError(f"{name} has the unknown scheme '{scheme}'. Give a path, or a URL such as gs:// or s3://.")
        try:
            fsspec.get_filesystem_class(scheme)
        except ImportError as error:  # fsspec's message names the package
            raise JaxcaError(f"{name} needs a package that is not installed. {str(error).rstrip('.')}.") from error
    if writing and url.startswith(_WEB):
        raise JaxcaError(f"cannot write to {name}: web addresses are read-only. Give a path, or a bucket's URL.")


@contextmanager
def file_system(location: Location, action: str = "read") -> Iterator[tuple[Any, str]]:
    """Yield a URL's fsspec file system and its path there. A failure in the block becomes a `JaxcaError`."""
    import fsspec

    check_url(location)
    url, name = as_url(location) or os.fspath(location), display_name(location)
    try:
        yield fsspec.url_to_fs(url)
    except JaxcaError:
        raise
    except Exception as error:  # each store's client has exceptions of its own
        cause = f"{type(error).__name__}: {error}".replace(url, name)
        raise JaxcaError(f"cannot {action} {name} ({cause:.300}). Check the URL and your access to it.") from error


@contextmanager
def local_copy(location: Location) -> Iterator[Path]:
    """Yield a temporary copy of a remote file or folder, under its own name. A local path is yielded as it is."""
    if as_url(location) is None:
        yield Path(location)
        return
    with _temporary(location) as copy:
        with file_system(location) as (store, path):
            if store.isfile(path):
                store.get_file(path, str(copy))
            elif files := store.find(path):
                for file in files:
                    inner = PurePosixPath(file).relative_to(path)
                    if file.endswith("/") or not inner.parts:  # buckets mark a folder with an empty object
                        continue
                    if not (target := (copy / inner).resolve()).is_relative_to(copy.resolve()):
                        raise ValueError(f"the name {file!r} leads out of the folder")
                    target.parent.mkdir(parents=True, exist_ok=True)
                    store.get_file(file, str(target))
            else:
                raise JaxcaError(f"{display_name(location)} does not exist. Check the URL and your access to it.")
        yield copy


def upload(file: Path, url: Location) -> None:
    """Copy a local file to a URL, replacing what is there."""
    check_url(url, writing=True)
    with file_system(url, "write") as (store, path):
        store.makedirs(path.rpartition("/")[0], exist_ok=True)
        store.put_file(str(file), path)


@contextmanager
def uploading(location: Location) -> Iterator[Path]:
    """Yield a temporary file name, and upload that file if the block succeeds. A local path is yielded as it is."""
    if as_url(location) is None:
        yield Path(location)
        return
    check_url(location, writing=True)
    with _temporary(location) as file:
        yield file
        upload(file, location)


@contextmanager
def _temporary(url: Location) -> Iterator[Path]:
    """Yield an unused path that ends like the URL, since a file's ending tells its format."""
    name = re.sub(r'[<>:"\\|?*]', "_", PurePosixPath(display_name(url)).name)  # Windows forbids these
    with tempfile.TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as folder:
        yield Path(folder, name if name.strip(".") else "data")
