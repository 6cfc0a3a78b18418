"""What next-topic models of formats 1 and 2 lack, filled in as they behaved."""

from typing import Any

import numpy as np

from jaxca.storage.folder import Stored

_SETTINGS_WHEN_ABSENT = {"topic_model": "lda", "topic_weights": True}
"""What a model did before it could be asked otherwise."""


def in_current_format(stored: Stored) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a stored model's description and arrays, as today's format has them."""
    arrays = stored.arrays("arrays")
    if "added_rows" in stored.about:
        return stored.about, arrays
    about: dict[str, Any] = {"rules": 1, "date_order": None} | stored.about | _changes(stored.about["history"], arrays)
    about["settings"] = _SETTINGS_WHEN_ABSENT | about["settings"]
    if about["settings"]["memory"] == "zero" and "closed" in arrays and "first" in arrays["network"]:
        arrays = arrays | {"network": _without_memory_inputs(arrays["network"], arrays["closed"]["vectors"].shape[1])}
    return about, arrays


def _changes(history: list[dict[str, Any]], arrays: dict[str, Any]) -> dict[str, int]:
    """Tell from their traces whether rows were added and users forgotten. How many is not known, and counts as one."""
    # Training fine-tunes once, and so does each update.
    fine_tunings = sum(record["stage"] == "fine-tuning" and record["epoch"] == 1 for record in history)
    # Training orders the topics' words by frequency, and forgetting by token.
    in_token_order = np.all(np.diff(arrays["topics"]["words"]) > 0)
    return {"added_rows": int(fine_tunings > 1), "forgotten_users": int(in_token_order)}


def _without_memory_inputs(weights: dict[str, Any], size: int) -> dict[str, Any]:
    """Drop the weights of the first `size` inputs. In format 1, a zeroed memory fed them a table of zeros."""
    inputs = weights["first"]["inputs"]
    inputs = inputs | {"kernel": inputs["kernel"][size:]}
    return weights | {"first": weights["first"] | {"inputs": inputs}}
