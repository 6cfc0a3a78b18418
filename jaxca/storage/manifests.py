"""`model.json`, which says what a model is and lists its files. It reads the same in a folder and at a URL."""

import json
import re
import zlib
from collections.abc import Iterable
from typing import Any

from jaxca.errors import JaxcaError

FORMAT_VERSION = 3
MANIFEST = "model.json"
DATA = "data"
_DATA_FILE = re.compile(rf"{DATA}/[^/]*\.(safetensors|parquet|partial)")
_FORMAT_1_FOLDER = re.compile("data-[0-9a-f]{12}")

Manifest = dict[str, Any]


class NoModelError(JaxcaError):
    """A manifest is missing or damaged, as opposed to unreadable for now, or too new."""


def build(kind: str, about: dict[str, Any], files: dict[str, dict[str, Any]]) -> Manifest:
    """Return the manifest of a model. Its `checksum` also serves as the model's revision."""
    from importlib import metadata

    manifest: Manifest = {
        "jaxca_format_version": FORMAT_VERSION,
        "kind": kind,
        "versions": {package: metadata.version(package) for package in ("jaxca", "jax", "numpy")},
        "about": json.loads(json.dumps(about)),
        "files": files,
    }
    manifest["checksum"] = _checksum(manifest)
    return manifest


def parse(text: bytes, model: str) -> Manifest:
    """Read and check the manifest of `model`."""
    try:
        manifest = json.loads(text)
        version = manifest["jaxca_format_version"]
        is_newer = version > FORMAT_VERSION
        if not is_newer and manifest["checksum"] != _checksum(manifest):
            raise ValueError("its content does not match its checksum")
    except (ValueError, KeyError, TypeError) as error:
        raise NoModelError(f"{model}/{MANIFEST} is damaged, or is not jaxca's: {error}.") from error
    if is_newer:
        raise JaxcaError(
            f"{model} has format version {version}, and this jaxca reads up to {FORMAT_VERSION}. Upgrade jaxca."
        )
    return dict(manifest)


def listed(manifest: Manifest) -> dict[str, dict[str, Any]]:
    """Return the entries of a manifest's files under `data/`, by name. An empty manifest has none."""
    if manifest.get("jaxca_format_version", 1) == 1:
        return {}
    return {entry["name"]: entry for entry in manifest["files"].values()}


def intact(manifest: Manifest, sizes: dict[str, int]) -> dict[str, dict[str, Any]]:
    """Return the entries of the listed files that are there at their full size, and need not be written again."""
    return {name: entry for name, entry in listed(manifest).items() if sizes.get(name) == entry["bytes"]}


def leftovers(paths: Iterable[str], manifest: Manifest) -> list[str]:
    """Return those paths inside a model that belong to an earlier version, or to a save that was cut short.

    Files that a user has put there are not among them.
    """
    kept = {f"{DATA}/{name}" for name in listed(manifest)}
    found = []
    for path in paths:
        is_unlisted = _DATA_FILE.fullmatch(path) and path not in kept
        is_of_format_1 = _FORMAT_1_FOLDER.fullmatch(path.partition("/")[0])
        if is_unlisted or (is_of_format_1 and manifest["jaxca_format_version"] > 1):
            found.append(path)
    return found


def check_unchanged(model: str, revision: int | None, current: Manifest) -> None:
    """Refuse to save over a model that another writer has changed since it had this revision."""
    if revision is not None and current.get("checksum", revision) != revision:
        raise JaxcaError(
            f"{model} has changed since this model was loaded from it or saved to it, and saving would undo that "
            "change. Load it again and repeat your changes, or save to another path."
        )


def _checksum(manifest: Manifest) -> int:
    # Every format has had CRC-32 here, and a reader has to check a manifest before it can trust its version.
    content = {key: value for key, value in manifest.items() if key != "checksum"}
    return zlib.crc32(json.dumps(content, sort_keys=True).encode())
