"""The one k-means of jaxca. It is spherical: it groups unit vectors by cosine."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int, Int64

from jaxca.data.vectors import unit

Vectors = Float32[np.ndarray, "n dim"]
Centres = Float32[np.ndarray, "clusters dim"]
Weights = Float[np.ndarray, " n"] | None

TILE = 1 << 20
"""Cosines that are computed at a time."""
STEPS = 20
SETTLED = 0.005
"""The iteration ends after so many steps, or when only this share of the vectors moves."""
MOST_DRAWS = 64
"""Each draw of starting centres takes a pass over the vectors."""
GRID = 2048
"""float16 holds every multiple of 1 / GRID up to 1."""


class KMeans(NamedTuple):
    centres: Centres
    labels: Int64[np.ndarray, " n"]
    mean_cosine: float
    """Of the vectors with their centres."""


def best_kmeans(
    vectors: Vectors, count: int, rng: np.random.Generator, starts: int = 1, weights: Weights = None
) -> KMeans:
    """Run k-means from several starts, and return the tightest result. `count` is at most the number of vectors."""
    runs = (kmeans(vectors, spread_centres(vectors, count, rng), STEPS, weights) for _ in range(starts))
    return max(runs, key=lambda run: run.mean_cosine)


def kmeans(vectors: Vectors, centres: Centres, steps: int, weights: Weights = None) -> KMeans:
    """Improve the centres by at most `steps` of Lloyd's steps."""
    labels, cosines = nearest_centres(vectors, centres)
    for _ in range(steps):
        before = labels
        centres = unit(cluster_sums(vectors, labels, len(centres), weights))
        empty = np.flatnonzero(~centres.any(1))
        if len(empty):  # they start again from the vectors that fit worst
            centres[empty] = vectors[np.resize(cosines.argsort(kind="stable"), len(empty))]
        labels, cosines = nearest_centres(vectors, centres)
        if np.mean(labels != before) <= SETTLED:
            break
    return KMeans(centres, labels, float(np.average(cosines, weights=weights)))


def spread_centres(vectors: Vectors, count: int, rng: np.random.Generator) -> Centres:
    """Choose starting centres by greedy k-means++. Many centres are drawn several at a time."""
    chosen = [int(rng.integers(len(vectors)))]
    distances = 1 - vectors @ vectors[chosen[0]]
    together = math.ceil(count / MOST_DRAWS)
    while len(chosen) < count:
        chances = np.maximum(distances, 1e-9, dtype=float)
        chances[chosen] = 0
        wanted = min(together, count - len(chosen))
        drawn = min(2 * wanted + 2, len(vectors) - len(chosen))
        candidates = rng.choice(len(vectors), drawn, replace=False, p=chances / chances.sum())
        after = np.minimum(distances, 1 - vectors[candidates] @ vectors.T)
        best = after.sum(1).argsort(kind="stable")[:wanted]
        chosen += candidates[best].tolist()
        distances = after[best].min(0)
    return vectors[chosen]


def nearest_centres(vectors: Vectors, centres: Centres) -> tuple[Int64[np.ndarray, " n"], Float32[np.ndarray, " n"]]:
    """Return each vector's nearest centre, and its cosine with it."""
    labels = np.empty(len(vectors), np.int64)
    cosines = np.empty(len(vectors), np.float32)
    for rows in tiles(len(vectors), len(centres)):
        tile = vectors[rows] @ centres.T
        labels[rows] = tile.argmax(1)
        cosines[rows] = tile[np.arange(len(tile)), labels[rows]]
    return labels, cosines


def cluster_sums(vectors: Vectors, labels: Int[np.ndarray, " n"], count: int, weights: Weights = None) -> Centres:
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
