"""Exact cosine search, in tiles."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float32, Int64

from jaxca.data.vectors import cosines, unit_or_nan
from jaxca.runtime.devices import Devices, jax_usable

Vectors = Float32[np.ndarray, "n dim"]
Rows = Any
"""An array of vectors, or a `Collection`."""

QUERIES, ROWS = 1024, 4096
"""One tile of cosines."""
TILE_ROUNDING = 1e-5
LEAST_SCREENED = 1 << 28
"""Pairs, below which starting JAX and compiling the screen would take longer than it saves."""


def nearest(queries: Vectors, vectors: Rows, k: int, devices: Devices) -> list[list[tuple[int, float]]]:
    """For each query, the rows and cosines of its `k` nearest vectors, best first. Ties go to the earlier row."""
    results, k = [], min(k, len(vectors))
    for first in range(0, len(queries), QUERIES):
        batch = unit_or_nan(queries[first : first + QUERIES])
        rows, scores = np.zeros((len(batch), k), np.int64), np.full((len(batch), k), -np.inf, np.float32)
        for candidates, tile in _tiles(batch, vectors, scores[:, -1], len(queries) * len(vectors), devices):
            floors = scores[:, -1:]
            if k < tile.shape[1] and (floors == -np.inf).all():
                floors = np.fmax(-np.partition(-tile, k - 1)[:, k - 1 : k], -np.inf)
            query, column = np.divmod(np.flatnonzero(tile >= floors - TILE_ROUNDING), tile.shape[1])
            cosine = _paired(batch, query, vectors, candidates[column])
            query, column, cosine = (x[cosine > scores[query, -1]] for x in (query, column, cosine))
            changed = np.unique(query)
            owners = np.concatenate([changed.repeat(k), query])
            all_rows = np.append(rows[changed], candidates[column])
            all_scores = np.append(scores[changed], cosine)
            order = np.lexsort((-all_scores, owners))
            best = order[owners[order].searchsorted(changed)[:, None] + np.arange(k)]
            rows[changed], scores[changed] = all_rows[best], all_scores[best]
        for found in zip(rows.tolist(), scores.tolist(), strict=True):
            results.append([(row, min(score, 1.0)) for row, score in zip(*found, strict=True) if score > -np.inf])
    return results


def _tiles(
    queries: Vectors, vectors: Rows, floors: Float32[np.ndarray, " q"], pairs: int, devices: Devices
) -> Iterator[tuple[Int64[np.ndarray, " n"], Float32[np.ndarray, "q n"]]]:
    """Runs of rows with their cosines to unit queries, less some that reach no floor. `floors` may rise meanwhile."""
    if pairs >= LEAST_SCREENED and len(queries) >= QUERIES // 8 and jax_usable():
        from jaxca.search.screen import screened_tiles

        yield from screened_tiles(queries, vectors, floors, (QUERIES, ROWS), devices)
        return
    for start in range(0, len(vectors), ROWS):
        yield np.arange(start, min(start + ROWS, len(vectors))), cosines(queries, vectors[start : start + ROWS])


def _paired(
    queries: Vectors, query: Int64[np.ndarray, " n"], vectors: Rows, row: Int64[np.ndarray, " n"]
) -> Float32[np.ndarray, " n"]:
    """The cosine of each pair by itself. A tile's rounding varies with the place in it, and would break ties."""
    result = np.empty(len(query), np.float32)
    for run in (slice(start, start + ROWS) for start in range(0, len(query), ROWS)):
        result[run] = np.vecdot(queries[query[run]], unit_or_nan(vectors[row[run]]))
    return result
