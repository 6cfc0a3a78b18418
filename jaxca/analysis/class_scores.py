"""How well predicted classes match the true ones."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int


def class_scores(truth: Int[np.ndarray, " n"], predicted: Int[np.ndarray, " n"], count: int) -> list[dict[str, Any]]:
    """Return each class's precision, recall, F1 and number of texts. A share of nothing is None."""
    counts = (np.bincount(x, minlength=count).tolist() for x in (truth[truth == predicted], predicted, truth))
    return [
        {"precision": right / said if said else None, "recall": right / meant if meant else None}
        | {"f1": 2 * right / (said + meant) if said + meant else None, "support": meant}
        for right, said, meant in zip(*counts, strict=True)
    ]


def calibration_error(confidence: Float[np.ndarray, " n"], right: Bool[np.ndarray, " n"], bins: int = 10) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy, in bins of equal width."""
    gaps = np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(right))
