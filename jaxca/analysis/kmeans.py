"""Spherical k-means, which groups unit vectors by cosine."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Float32, Int, Int64

from jaxca.data.vectors import unit

Vectors = Float32[np.ndarray, "n dim"]
Centres = Float32[np.ndarray, "clusters dim"]

TILE = 1 << 20
"""Cosines that are computed at a time."""
SETTLED = 0.005
"""The share of moving vectors at which the iteration ends."""
GRID = 2048


def kmeans(
    vectors: Vectors, centres: Centres, steps: int, weights: Float[np.ndarray, " n"] | None = None
) -> tuple[Centres, Int64[np.ndarray, " n"], float]:
    """Improve the centres by at most `steps` of Lloyd's steps. Returns them, the labels and the mean cosine."""
    labels, cosines = nearest_centres(vectors, centres)
    for _ in range(steps):
        centres, before = unit(cluster_sums(vectors, labels, len(centres), weights)), labels
        if len(empty := np.flatnonzero(~centres.any(1))):  # they start again from the vectors that fit worst
            centres[empty] = vectors[cosines.argsort(kind="stable")[: len(empty)]]
        labels, cosines = nearest_centres(vectors, centres)
        if np.mean(labels != before) <= SETTLED:
            break
    return centres, labels, float(np.average(cosines, weights=weights))


def spread_centres(vectors: Vectors, count: int, rng: np.random.Generator) -> Centres:
    """Choose starting centres by greedy k-means++. Many centres are drawn several at a time."""
    chosen = [int(rng.integers(len(vectors)))]
    distances, together = 1 - vectors @ vectors[chosen[0]], -(-count // 64)
    while len(chosen) < count:
        chances, wanted = np.maximum(distances, 1e-9, dtype=float), min(together, count - len(chosen))
        chances[chosen] = 0
        drawn = min(2 * wanted + 2, len(vectors) - len(chosen))
        candidates = rng.choice(len(vectors), drawn, replace=False, p=chances / chances.sum())
        after = np.minimum(distances, 1 - vectors[candidates] @ vectors.T)
        best = after.sum(1).argsort(kind="stable")[:wanted]
        chosen, distances = chosen + candidates[best].tolist(), after[best].min(0)
    return vectors[chosen]


def nearest_centres(vectors: Vectors, centres: Centres) -> tuple[Int64[np.ndarray, " n"], Float32[np.ndarray, " n"]]:
    """Return each vector's nearest centre, and its cosine with it."""
    labels, cosines = np.empty(len(vectors), np.int64), np.empty(len(vectors), np.float32)
    for rows in tiles(len(vectors), len(centres)):
        tile = vectors[rows] @ centres.T
        labels[rows] = tile.argmax(1)
        cosines[rows] = tile[np.arange(len(tile)), labels[rows]]
    return labels, cosines


def cluster_sums(
    vectors: Vectors, labels: Int[np.ndarray, " n"], count: int, weights: Float[np.ndarray, " n"] | None = None
) -> Centres:
    """Add up the vectors of each cluster."""
    from scipy.sparse import csc_array

    values = np.ones(len(labels), np.float32) if weights is None else weights.astype(np.float32)
    return csc_array((values, labels, np.arange(len(labels) + 1)), (count, len(labels))) @ vectors


def tiles(rows: int, columns: int) -> Iterator[slice]:
    """Yield runs of rows that make one tile each with this many columns."""
    step = max(TILE // max(columns, 256), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def on_grid(vectors: Vectors) -> Vectors:
    """Round vectors of length at most 1 so that float16 holds them, and float32 adds up their products exactly.

    The order of a sum, which varies with the size of a batch, can then no longer decide a near tie.
    """
    return np.rint(vectors * GRID) / GRID
