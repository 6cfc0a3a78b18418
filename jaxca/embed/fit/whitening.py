"""Partial whitening of what training learned, so that a corpus's few broad topics do not drown finer differences."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32

from jaxca.errors import JaxcaError
from jaxca.train.loop import summed_over_processes

WORDS = 1 << 14
"""The directions are those of the commonest words. The others have hardly moved."""


class Whitening(NamedTuple):
    """Shrinks the words' moves along their main directions, each to the variance of the weakest of those."""

    mean: Float32[np.ndarray, " dim"]
    axes: Float32[np.ndarray, "dim directions"]
    cuts: Float32[np.ndarray, " directions"]
    """The share of a move along each axis that is taken back."""

    @classmethod
    def fit(cls, moves: Float32[np.ndarray, "own dim"], shares: Float[np.ndarray, " own"], most: int) -> "Whitening":
        """Find the `most` main directions of the moves of all processes, whose `shares` together add up to 1."""
        shares = shares.astype(np.float32)
        if not np.isfinite(summed_over_processes(np.einsum("rd,rd", moves, moves))):
            raise JaxcaError("training diverged: some word vectors are not finite. Nothing was saved. Lower the rates.")
        mean = summed_over_processes(shares @ moves)
        scaled = (moves - mean) * np.sqrt(shares)[:, None]
        variances, axes = np.linalg.eigh(summed_over_processes(scaled.T @ scaled))
        variances = variances[-most:].clip(1e-30)
        return cls(mean, np.ascontiguousarray(axes[:, -most:]), 1 - np.sqrt(variances[0] / variances))

    def __call__(
        self, start: Float32[np.ndarray, "rows dim"], trained: Float32[np.ndarray, "rows dim"]
    ) -> Float32[np.ndarray, "rows dim"]:
        return trained - ((trained - start - self.mean) @ self.axes * self.cuts) @ self.axes.T
