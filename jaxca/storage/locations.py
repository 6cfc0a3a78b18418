"""Models and outputs at a path or at a URL. A remote model is worked on as a local copy."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jaxca.data.urls import Location, as_url, check_url, display_name, file_system, local_copy, upload, uploading
from jaxca.errors import JaxcaError
from jaxca.storage import folder
from jaxca.storage.folder import DATA, MANIFEST, Origins, Stored
from jaxca.storage.staging import replacing


def load(location: Location, kind: str | None = None) -> Stored:
    if (url := as_url(location)) is None:
        return folder.load(location, kind)
    manifest(url)  # before a whole bucket is fetched
    with local_copy(url) as copy:
        stored = folder.load(copy, kind)
    return replace(stored, origins={url.rstrip("/"): revision for revision in stored.origins.values()})


def save(location: Location, model: Stored) -> Origins:
    """Write the model and return its new origins. At a URL, the new files go first and the manifest last."""
    if (url := as_url(location)) is None:
        return folder.save(location, model)
    check_target(url := url.rstrip("/"), model.kind)
    with TemporaryDirectory(prefix="jaxca-") as temporary, file_system(url, "write") as (store, path):
        (revision,) = folder.save(copy := Path(temporary, "model"), replace(model, origins={})).values()
        current = manifest_if_any(url)
        folder.check_unchanged(display_name(url), model.origins.get(url), current)
        held, names = {entry["name"] for entry in folder.listed(current)}, {f.name for f in model.files.values()}
        for name in names - held:
            upload(copy / DATA / name, f"{url}/{DATA}/{name}")
        upload(copy / MANIFEST, f"{url}/{MANIFEST}")
        old = [f"{DATA}/{name}" for name in held - names] + ([current["data"]] if "data" in current else [])
        for name in old:
            store.rm(f"{path}/{name}", recursive=True)
    return {**model.origins, url: revision}


def manifest(location: Location) -> dict[str, Any]:
    if (url := as_url(location)) is None:
        return folder.manifest(location)
    with file_system(url) as (store, path):
        store.invalidate_cache()
        if not store.isfile(file := f"{path.rstrip('/')}/{MANIFEST}"):
            raise JaxcaError(f"{display_name(url)} is not a jaxca model: it has no {MANIFEST}.")
        return folder.parse_manifest(store.cat_file(file), display_name(url))


def manifest_if_any(location: Location) -> dict[str, Any]:
    """Return nothing where there is no model, or a damaged one."""
    with suppress(JaxcaError):
        return manifest(location)
    return {}


def check_target(location: Location, kind: str) -> None:
    """Refuse, before any work is done, a place where a model cannot or must not be written."""
    if (url := as_url(location)) is None:
        return folder.check_target(location, kind)
    check_url(url, writing=True)
    held, name = manifest_if_any(url).get("kind"), display_name(url)
    with file_system(url, "write") as (store, path):
        others = [file for file in store.find(path) if not file.startswith(f"{path.rstrip('/')}/{DATA}/")]
        if held not in (None, kind) or (others and not held):
            raise JaxcaError(f"{name} exists and is not a jaxca {kind} model. Choose another URL.")
        store.makedirs(path, exist_ok=True)
        store.pipe_file(probe := f"{path.rstrip('/')}/.writable", b"")
        store.rm(probe)


def locked(location: Location) -> AbstractContextManager[None]:
    """Make other writers wait. A store has no locks, so there a save after another's change is refused instead."""
    return nullcontext() if as_url(location) else folder.locked(location)


@contextmanager
def output(location: Location) -> Iterator[Path]:
    """Yield a temporary file with the same ending, which takes the location's place if the block succeeds."""
    with uploading(location) as file, replacing(file) as partial:
        yield partial
