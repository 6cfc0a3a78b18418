"""URLs of files and folders, served by fsspec. The rest of jaxca works on local copies."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import urlsplit

from jaxca.errors import JaxcaError

Location = str | os.PathLike[str]
"""A local path or a URL."""

# A scheme has two letters or more, which a Windows drive has not.
_SCHEME = r"(?!tfds:)[A-Za-z][A-Za-z0-9+.-]+"
_URL = re.compile(rf"(?:{_SCHEME}::)*{_SCHEME}:/")
_COLLAPSED = re.compile(rf"(^|::)({_SCHEME}):/(?!/)")
_WEB = ("http://", "https://")
_FOLDER_MARKERS = ("/", "_$folder$")
"""The endings of the empty objects by which consoles and Hadoop mark a folder in a bucket."""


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
    url = as_url(location)
    if url is None:
        return os.fspath(location)
    url = re.sub(r"(?<=://)[^/@:]*:[^/]*@", "", url)
    return url.partition("?")[0] if url.startswith(_WEB) else url


def check_url(location: Location, *, writing: bool = False) -> None:
    """Refuse a URL whose scheme is unknown, lacks its package or cannot be written. No server is contacted."""
    url = as_url(location)
    if url is None:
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
    url = as_url(location) or os.fspath(location)
    name = display_name(location)
    try:
        yield fsspec.url_to_fs(url)
    except JaxcaError:
        raise
    except Exception as error:  # each store's client has exceptions of its own
        cause = f"{type(error).__name__}: {error}".replace(url, name)
        raise JaxcaError(f"cannot {action} {name} ({cause:.300}). Check the URL and your access to it.") from error


def joined(url: Location, name: str) -> str:
    """Return the URL of a file inside a folder, which keeps its query and any URLs that are chained to it."""
    first, chain, others = (as_url(url) or os.fspath(url)).partition("://")
    inner, link, outer = others.partition("::")
    path, mark, query = inner.partition("?") if first.endswith(("http", "https")) else (inner, "", "")
    separator = "/" if path and not path.endswith("/") else ""
    return f"{first}{chain}{path}{separator}{name}{mark}{query}{link}{outer}"


def files_under(url: Location) -> dict[str, dict[str, Any]]:
    """Return what the store knows of each file in and below a folder, by its path from there, in order.

    A URL of a single file gives that file, under the path "". A URL that does not exist gives nothing.
    """
    with file_system(url) as (store, path):
        store.invalidate_cache()
        if _is_web(store):
            return _web_file(store, path, display_name(url))
        root = path.rstrip("/")
        # `find` and `walk` leave out a folder that they fail to list, and say nothing.
        files = {}
        folders = set()
        waiting = [root]
        while waiting:
            for info in _listing(store, waiting.pop()):
                name = info["name"].rstrip("/")
                if info["type"] == "directory":
                    if name != root and name not in folders:
                        folders.add(name)
                        waiting.append(name)
                elif info.get("size") or not info["name"].endswith(_FOLDER_MARKERS):
                    files[name] = info
    if len(files) > 1:
        folders.add(root)
    # An empty object that is named like a folder is one more way to mark it.
    names = sorted(name for name, info in files.items() if info.get("size") or name not in folders)
    return {name.removeprefix(root).lstrip("/"): files[name] for name in names}


@contextmanager
def local_copy(location: Location) -> Iterator[Path]:
    """Yield a temporary copy of a remote file or folder, under its own name. A local path is yielded as it is."""
    if as_url(location) is None:
        yield Path(location)
        return
    files = files_under(location)
    if not files:
        raise JaxcaError(f"{display_name(location)} does not exist. Check the URL and your access to it.")
    with _temporary(location) as copy:
        with file_system(location) as (store, _):
            for inner, info in files.items():
                store.get_file(info["name"], str(inside(copy, inner)))
        yield copy


def inside(folder: Path, name: str) -> Path:
    """Return the place in a local folder for a file that a store has named, and make the folders that lead to it."""
    target = (folder / name).resolve()
    if not target.is_relative_to(folder.resolve()):
        raise ValueError(f"the name {name!r} leads out of the folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    return target


def upload(file: Path, url: Location) -> None:
    """Copy a local file to a URL, replacing what is there. It makes missing folders, but never a bucket."""
    check_url(url, writing=True)
    with file_system(url, "write") as (store, path):
        try:
            store.put_file(str(file), path)
        except FileNotFoundError:
            # In a bucket that does not exist, s3fs's `makedirs` would create the bucket.
            store.info(re.sub(r"(?<=[^/])/.*", "", path))
            store.makedirs(path.rpartition("/")[0], exist_ok=True)
            store.put_file(str(file), path)


def delete(url: Location) -> None:
    """Delete the file at a URL, if there is one."""
    with file_system(url, "write") as (store, path), suppress(FileNotFoundError):
        store.rm_file(path)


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


def _listing(store: Any, path: str) -> list[dict[str, Any]]:
    try:
        return list(store.ls(path, detail=True))
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        return [store.info(path)]


def _is_web(store: Any) -> bool:
    """Tell whether a file system is a web server's, also behind a cache."""
    protocols = getattr(store, "fs", store).protocol
    return bool({"http", "https"} & ({protocols} if isinstance(protocols, str) else set(protocols)))


def _web_file(store: Any, url: str, name: str) -> dict[str, dict[str, Any]]:
    """Describe the file at a web address. A server answers for a folder with a page of links, which is refused."""
    info = store.info(url)
    path = urlsplit(info.get("url", url)).path  # after redirections
    if info.get("mimetype") == "text/html" and (path.endswith("/") or not PurePosixPath(path).suffix):
        raise JaxcaError(f"{name} is a web page, such as a folder's index, and not a file. Give each file's address.")
    return {"": info}
