"""Partial whitening: shrinking the main directions in which rows moved, each to the size of the weakest of them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32

from jaxca.errors import JaxcaError
from jaxca.runtime.processes import summed_over_processes


class Whitening(NamedTuple):
    """The main directions of some moves, and the share of a move along each that is too much."""

    axes: Float32[np.ndarray, "dim directions"]
    cuts: Float32[np.ndarray, " directions"]

    @classmethod
    def fit(cls, moves: Float32[np.ndarray, "own dim"], weights: Float[np.ndarray, " own"], most: int) -> "Whitening":
        """Find the `most` main directions of the weighted moves of all processes, and at most half of all."""
        scaled = moves * np.sqrt(weights, dtype=np.float32)[:, None]
        with np.errstate(all="ignore"):  # reported below
            products = summed_over_processes(scaled.T @ scaled)
        if not np.isfinite(products).all():
            raise JaxcaError("training diverged: some word vectors are not finite. Nothing was saved. Lower the rates.")
        rows = int(summed_over_processes(np.array(len(moves))))
        directions = max(min(most, min(rows, moves.shape[1]) // 2), 1)
        variances, axes = np.linalg.eigh(products)
        variances = variances[-directions:].clip(1e-30)
        return cls(np.ascontiguousarray(axes[:, -directions:]), 1 - np.sqrt(variances[0] / variances))

    def excess(self, moves: Float32[np.ndarray, "rows dim"]) -> Float32[np.ndarray, "rows dim"]:
        """Return what has to be taken off these moves."""
        return (moves @ self.axes * self.cuts) @ self.axes.T
