"""Occurrence weights: the normaliser that turns any logits into ψ, and the weights that a user gives."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int64

from jaxca.errors import JaxcaError

FLOOR = math.log(1e-12)
"""The least log ψ, so that even at a tiny temperature every text keeps a direction."""


class Normalizer(NamedTuple):
    """The constants of `ψ = |W| · softmax(logits)` over a corpus. They put new text on the same scale."""

    top: float
    """The largest logit. New text is clipped to it, so its ψ never exceeds the corpus's largest."""
    log_mean: float
    """`log mean exp(logits − top)`."""

    @classmethod
    def fit(cls, blocks: Iterable[Float[np.ndarray, " n"]]) -> "Normalizer":
        """One streaming pass in log space."""
        top, total, count = -math.inf, 0.0, 0
        for logits in blocks:
            if len(logits):
                new_top = max(top, float(logits.max()))
                total = total * math.exp(top - new_top) + float(np.exp(logits - new_top).sum())
                top, count = new_top, count + len(logits)
        return cls(top, math.log(total / count))

    def __call__(self, logits: Float[np.ndarray, " n"]) -> Float32[np.ndarray, " n"]:
        return np.exp(np.maximum(np.minimum(logits - self.top, 0) - self.log_mean, FLOOR)).astype(np.float32)


def given_weights(
    weights: Iterable[Sequence[float]], lengths: Int64[np.ndarray, " documents"]
) -> Float32[np.ndarray, " occurrences"]:
    """A user's own weights, end to end and scaled to mean 1."""
    try:
        rows = [np.asarray(row, np.float64) for row in weights]
    except (TypeError, ValueError) as error:
        raise JaxcaError(f"occurrence_weights must hold a list of numbers for each text: {error}.") from error
    if len(rows) != len(lengths):
        raise JaxcaError(f"there are {len(rows):,} lists of weights for {len(lengths):,} texts.")
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if row.shape != (length,):
            raise JaxcaError(
                f"text {number} has {length} tokens but {row.size} weights. Pass texts as lists of tokens, none blank."
            )
    flat = np.concatenate(rows)
    if not (np.isfinite(flat).all() and flat.min() >= 0 and flat.max() > 0):
        raise JaxcaError("occurrence weights must be finite and not negative, and some must be above 0.")
    return (flat / flat.mean()).astype(np.float32)
