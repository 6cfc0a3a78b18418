"""Models at a URL, which are worked on as local copies. The manifest is fetched first, and uploaded last."""

import dataclasses
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from jaxca.data import urls
from jaxca.errors import JaxcaError
from jaxca.storage import folder, manifests
from jaxca.storage.folder import Origins, Stored
from jaxca.storage.manifests import DATA, MANIFEST, Manifest, NoModelError

_PROBE = ".writable"


def manifest(url: str) -> Manifest:
    """Return what a model says of itself, without fetching the rest."""
    return manifests.parse(_manifest_bytes(url), urls.display_name(url))


def load(url: str, kind: str | None) -> Stored:
    """Fetch the files that a model's manifest lists, and open them."""
    name = urls.display_name(url)
    while True:
        text = _manifest_bytes(url)
        content = manifests.parse(text, name)
        with TemporaryDirectory(prefix="jaxca-", ignore_cleanup_errors=True) as copy:
            Path(copy, MANIFEST).write_bytes(text)
            # A model of another kind is refused by its manifest alone.
            complete = kind not in (None, content["kind"]) or _fetch_files(url, content, Path(copy))
            if complete or manifest(url) == content:  # else a writer has replaced it meanwhile
                stored = folder.load(copy, kind, name)
                return dataclasses.replace(stored, origins={url: content["checksum"]})


def check_target(url: str, kind: str) -> None:
    """Refuse a URL where a model cannot or must not be written."""
    urls.check_url(url, writing=True)
    clear_leftovers(url)
    held = _manifest_if_any(url).get("kind")
    # A first save that was cut short leaves files under data/, and no manifest.
    paths = set(urls.files_under(url)) - {_PROBE}
    foreign = paths - set(manifests.leftovers(paths, {"jaxca_format_version": 1}))
    if held not in (None, kind) or (foreign and not held):
        raise JaxcaError(f"{urls.display_name(url)} exists and is not a jaxca {kind} model. Choose another URL.")
    with urls.uploading(urls.joined(url, _PROBE)) as probe:
        probe.touch()
    urls.delete(urls.joined(url, _PROBE))


def save(url: str, model: Stored) -> Origins:
    """Upload the files that the store lacks and then the manifest, and delete the files that it no longer lists."""
    check_target(url, model.kind)
    name = urls.display_name(url)
    before = _manifest_if_any(url)
    manifests.check_unchanged(name, model.origins.get(url), before)
    sizes = {name: info["size"] for name, info in urls.files_under(urls.joined(url, DATA)).items()}
    with TemporaryDirectory(prefix="jaxca-") as temporary:
        copy = Path(temporary, "model")
        content = folder.write_changes(copy, model, manifests.intact(before, sizes))
        for file in (copy / DATA).iterdir():
            urls.upload(file, urls.joined(url, f"{DATA}/{file.name}"))

        # A store has no locks. Another writer may have saved meanwhile, or have taken these files for leftovers.
        manifests.check_unchanged(name, before.get("checksum"), _manifest_if_any(url))
        if manifests.listed(content).keys() - urls.files_under(urls.joined(url, DATA)).keys():
            raise JaxcaError(f"files of {name} vanished while it was saved. Is another command writing there?")
        urls.upload(copy / MANIFEST, urls.joined(url, MANIFEST))
    clear_leftovers(url)
    return {**model.origins, url: content["checksum"]}


def clear_leftovers(url: str) -> None:
    """Delete the files that a model's manifest no longer lists."""
    urls.check_url(url, writing=True)
    # Listed first, so that the files of a save that ends meanwhile are either unseen or in the manifest.
    paths = urls.files_under(url)
    current = _manifest_if_any(url)
    if current:
        for path in manifests.leftovers(paths, current):
            urls.delete(urls.joined(url, path))


def _manifest_bytes(url: str) -> bytes:
    with urls.file_system(urls.joined(url, MANIFEST)) as (store, path):
        store.invalidate_cache()
        try:
            return bytes(store.cat_file(path))  # not `isfile` first, which takes any failure for a missing file
        except (FileNotFoundError, NotADirectoryError):
            raise NoModelError(f"{urls.display_name(url)} is not a jaxca model: it has no {MANIFEST}.") from None


def _manifest_if_any(url: str) -> Manifest:
    with suppress(NoModelError):
        return manifest(url)
    return {}


def _fetch_files(url: str, content: Manifest, copy: Path) -> bool:
    """Copy a model's files into a local folder, and tell whether they were all there."""
    if content["jaxca_format_version"] == 1:
        paths = [f"{content['data']}/{name}" for name in content["files"]]
    else:
        paths = [f"{DATA}/{name}" for name in manifests.listed(content)]
    for inner in paths:
        with urls.file_system(urls.joined(url, inner)) as (store, path):
            target = urls.inside(copy, inner)
            try:
                store.get_file(path, str(target))
            except FileNotFoundError:
                target.unlink(missing_ok=True)
                return False
    return True
