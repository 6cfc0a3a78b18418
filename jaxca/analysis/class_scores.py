"""How well predicted classes match the true ones. A share of nothing is None."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jaxca.analysis.class_calibration import Members


def class_scores(truth: Members, chosen: Members) -> list[dict[str, Any]]:
    """Return each class's precision, recall, F1 and number of texts."""
    counts = (members.sum(0).tolist() for members in (truth & chosen, chosen, truth))
    return [
        {
            "precision": _share(right, said),
            "recall": _share(right, meant),
            "f1": _share(2 * right, said + meant),
            "support": meant,
        }
        for right, said, meant in zip(*counts, strict=True)
    ]


def summary_scores(truth: Members, chosen: Members) -> dict[str, float | None]:
    """Return the share of texts whose labels are all right, the F1 of all labels together, and the classes' mean F1."""
    f1s = [scores["f1"] for scores in class_scores(truth, chosen) if scores["f1"] is not None]
    return {
        "accuracy": _share((truth == chosen).all(1).sum(), len(truth)),
        "micro_f1": _share(2 * (truth & chosen).sum(), truth.sum() + chosen.sum()),
        "macro_f1": _share(sum(f1s), len(f1s)),
    }


def calibration_error(confidence: Float[np.ndarray, " n"], right: Bool[np.ndarray, " n"], bins: int = 10) -> float:
    """Return the expected calibration error: the mean gap between confidence and accuracy, in bins of equal width."""
    gaps = np.bincount(np.minimum(confidence * bins, bins - 1).astype(int), confidence - right)
    return float(np.abs(gaps).sum() / len(right))


def _share(part: Any, whole: Any) -> float | None:
    return float(part / whole) if whole else None
