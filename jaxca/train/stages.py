"""Finished stages, kept so that a later run with the same inputs can skip them."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxca import progress
from jaxca.errors import JaxcaError
from jaxca.train import store


def key(*parts: Any) -> str:
    """A short name for arrays and JSON-ready values."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.data if isinstance(part, np.ndarray) else json.dumps(part, sort_keys=True).encode())
    return digest.hexdigest()[:20]


def remembered(
    cache: Path | None, name: str, key: str, compute: Callable[[], dict[str, Any]], history: list[Any]
) -> dict[str, Any]:
    """The arrays of `compute()`, from the cache if it has them. What it adds to `history` is kept with them."""
    if cache is None:
        return compute()
    folder = cache / f"{name}-{key}"
    if folder.exists():
        try:
            stored = store.load(folder, "stage")
        except JaxcaError as error:
            progress.log.warning(f"Computing '{name}' again: {error}")
        else:
            progress.log.info(f"Reusing '{name}' from {folder}")
            history += stored.about["history"]
            return stored.arrays
    before = len(history)
    arrays = compute()
    store.save(folder, store.Stored("stage", {"history": history[before:]}, arrays, {}))
    return arrays
