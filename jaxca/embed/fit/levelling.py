"""After training: keep a corpus's few broad topics from drowning the differences between its words."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int

from jaxca.data.vectors import Rounded

WORDS = 1 << 14
"""The directions are those of the commonest words. The others have hardly moved."""
SHARE = 2
"""At most one direction in this many is levelled."""


class Levelling(NamedTuple):
    mean: Float[Any, "1 dim"]
    axes: Float[Any, "dim directions"]
    cuts: Float[Any, "1 directions"]
    """The share of the moves along each axis that is taken back."""

    @classmethod
    def fit(
        cls, moves: Float32[np.ndarray, "commonest dim"], frequencies: Int[np.ndarray, " commonest"], directions: int
    ) -> "Levelling":
        """Find the main `directions` in which words moved, and the cuts that bring each down to the weakest."""
        directions = max(min(directions, min(moves.shape) // SHARE), 1)
        shares = (frequencies / frequencies.sum()).astype(np.float32)
        mean = shares[None] @ moves
        scaled = (moves - mean) * np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(scaled.T @ scaled)
        variances = variances[-directions:].clip(1e-30)
        return cls(mean, axes[:, -directions:], 1 - np.sqrt(variances[0] / variances)[None])


def levelled(start: Float[Any, "rows dim"], trained: Float[Any, "rows dim"], by: Levelling, dtype: str) -> Rounded:
    """Return the finished table, rounded for storage. This runs in NumPy and under `jax.jit`."""
    return Rounded.of(trained - ((trained - start - by.mean) @ by.axes * by.cuts) @ by.axes.T, dtype)
