"""Models and outputs at a path or at a URL."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from jaxca.data.urls import Location, as_url, uploading
from jaxca.errors import JaxcaError
from jaxca.storage import folder, remote
from jaxca.storage.folder import Origins, Stored
from jaxca.storage.manifests import Manifest, NoModelError
from jaxca.storage.staging import replacing


def load(location: Location, kind: str | None = None) -> Stored:
    """Open a model, which has to be of this kind if one is given."""
    url = _url_of(location)
    return remote.load(url, kind) if url else folder.load(location, kind)


def save(location: Location, model: Stored) -> Origins:
    """Write a model and return its new origins. A place that changed since the model came from it is refused."""
    url = _url_of(location)
    return remote.save(url, model) if url else folder.save(location, model)


def manifest(location: Location) -> Manifest:
    """Return what a model says of itself, without loading it."""
    url = _url_of(location)
    return remote.manifest(url) if url else folder.manifest(location)


def manifest_if_any(location: Location) -> Manifest:
    """Return an empty manifest where there is no model, or a damaged one. Any other failure to read it is an error."""
    with suppress(NoModelError):
        return manifest(location)
    return {}


def is_model(location: Location) -> bool:
    """Tell a model from a corpus. Never decide by this whether something may be replaced."""
    url = _url_of(location)
    if url is None:
        return folder.is_model(Path(location))
    with suppress(JaxcaError):  # a server may answer anything when it is asked for a file inside a file
        return bool(remote.manifest(url))
    return False


def check_target(location: Location, kind: str) -> None:
    """Refuse, before any work is done, a place where a model cannot or must not be written."""
    url = _url_of(location)
    return remote.check_target(url, kind) if url else folder.check_target(location, kind)


def clear_leftovers(location: Location) -> None:
    """Delete what a killed writer left in a model, such as a removed document's old file."""
    url = _url_of(location)
    return remote.clear_leftovers(url) if url else folder.clear_leftovers(location)


@contextmanager
def locked(location: Location) -> Iterator[None]:
    """Make other writers wait. A store has no locks, so there a save after another's change is refused instead."""
    if _url_of(location):
        clear_leftovers(location)
        yield
    else:
        with folder.locked(location):
            yield


@contextmanager
def output(location: Location) -> Iterator[Path]:
    """Yield a temporary file with the same ending, which takes the location's place if the block succeeds."""
    with uploading(location) as file, replacing(file) as partial:
        yield partial


def _url_of(location: Location) -> str | None:
    url = as_url(location)
    return None if url is None else url.rstrip("/")
