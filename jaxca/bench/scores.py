"""Figures with what their intervals need, and exact nearest neighbours for any system's vectors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Float, Float32, Int

Vectors = Float32[np.ndarray, "texts dim"]

FOLDS = 3
JACKKNIFE_GROUPS = 20
_QUERIES_AT_ONCE = 256
_BUNDLE = 32
"""Scores are first compared by the best of each bundle of this many, which is much faster than selecting among all."""


@dataclass(frozen=True)
class Figure:
    """One metric of one system in one cell."""

    system: str
    metric: str
    value: float
    samples: list[float] = field(default_factory=list)
    """Values whose standard error is the figure's. Two systems' samples on a dataset pair up by position."""
    queries: list[str] = field(default_factory=list)
    """The ids of the queries or texts, if the samples are their own scores."""
    gain: list[float] = field(default_factory=list)
    """The difference from the cell's own baseline and the ends of its interval, if the cell has one."""

    @classmethod
    def mean(cls, system: str, metric: str, scores: Sequence[float] | np.ndarray, queries: Sequence[str]) -> "Figure":
        """Return the figure that is the mean of single queries' scores."""
        values = np.asarray(scores, float)
        return cls(system, metric, float(values.mean()), values.tolist(), list(queries))

    @classmethod
    def jackknifed(cls, system: str, metric: str, statistic: Callable[[np.ndarray], float], count: int) -> "Figure":
        """Return a figure that is no mean, such as a correlation. `statistic` takes a mask over `count` items.

        The samples are the jackknife's pseudo-values, from leaving out one fixed group of items at a time.
        """
        groups = min(JACKKNIFE_GROUPS, count)
        group_of = np.random.default_rng(0).permutation(count) % groups
        value = float(statistic(np.ones(count, bool)))
        without = np.array([statistic(group_of != group) for group in range(groups)])
        return cls(system, metric, value, (groups * value - (groups - 1) * without).tolist())


def correlation(first: Float[np.ndarray, " n"], second: Float[np.ndarray, " n"]) -> float:
    """Return Pearson's correlation, or 0 if a side does not vary."""
    if len(first) < 2 or np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def nearest(
    queries: Vectors, vectors: Vectors, k: int
) -> tuple[Int[np.ndarray, "queries k"], Float32[np.ndarray, "queries k"]]:
    """Return the rows of each query's `k` largest dot products, in no order, and those products."""
    k = min(k, len(vectors))
    bundles = max(-(-len(vectors) // _BUNDLE), k)
    found_rows, found_scores = [], []
    buffer = np.full((min(_QUERIES_AT_ONCE, len(queries)), _BUNDLE * bundles), -np.inf, np.float32)
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        block = queries[start : start + _QUERIES_AT_ONCE]
        scores = buffer[: len(block)]
        np.matmul(block, vectors.T, out=scores[:, : len(vectors)])
        # The k best scores all lie in the k bundles with the best maxima.
        maxima = scores.reshape(len(block), _BUNDLE, bundles).max(axis=1)
        best_bundles = np.argpartition(maxima, -k, axis=1)[:, -k:]
        candidates = (best_bundles[:, :, None] + bundles * np.arange(_BUNDLE)).reshape(len(block), -1)
        best = np.argpartition(np.take_along_axis(scores, candidates, 1), -k, axis=1)[:, -k:]
        rows = np.take_along_axis(candidates, best, 1)
        found_rows.append(rows)
        found_scores.append(np.take_along_axis(scores, rows, 1))
    return np.concatenate(found_rows), np.concatenate(found_scores)
