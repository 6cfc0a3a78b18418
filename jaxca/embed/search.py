"""Exact cosine search in blocks: nearest neighbours, and groups of near duplicates."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int64

from jaxca import progress
from jaxca.data.corpus import bucket, padded
from jaxca.train import devices, loop

Vectors = Float32[np.ndarray, "n dim"]

QUERIES, ROWS = 1024, 4096
"""One tile of cosines."""


@jax.jit
def cosines(queries: Float[Array, "q dim"], rows: Float[Array, "n dim"]) -> Float[Array, "q n"]:
    """NaN for a zero vector, which therefore passes no comparison."""
    queries, rows = (x / jnp.linalg.norm(x, axis=-1, keepdims=True) for x in (queries, rows))
    return jnp.matmul(queries, rows.T, precision="highest")


def nearest(queries: Vectors, vectors: Vectors, k: int) -> list[list[tuple[int, float]]]:
    """For each query, the rows and cosines of its `k` nearest vectors, best first. Ties go to the earlier row."""
    results, k = [], min(k, len(vectors))
    for first in range(0, len(queries), QUERIES):
        batch = queries[first : first + QUERIES]
        rows, scores = np.zeros((len(batch), k), np.int64), np.full((len(batch), k), -np.inf, np.float32)
        for start, tile in _tiles(batch, vectors):
            floor = scores[:, -1:]
            if start == 0 and k < tile.shape[1]:
                floor = np.nextafter(-np.partition(-tile, k - 1)[:, k - 1 : k], -np.inf)
            query, column = np.divmod(np.flatnonzero(tile > np.fmax(floor, -np.inf)), tile.shape[1])
            owners = np.concatenate([np.arange(len(batch)).repeat(k), query])
            rows, scores = np.append(rows, start + column), np.append(scores, tile[query, column])
            order = np.lexsort((-scores, owners))
            best = order[owners[order].searchsorted(np.arange(len(batch)))[:, None] + np.arange(k)]
            rows, scores = rows[best], scores[best]
        for found in zip(rows.tolist(), scores.tolist(), strict=True):
            results.append([(row, min(score, 1.0)) for row, score in zip(*found, strict=True) if score > -np.inf])
    return results


def duplicate_groups(vectors: Vectors, threshold: float) -> list[Int64[np.ndarray, " members"]]:
    """Rows that a chain of cosines of at least `threshold` joins, largest group first. Zero vectors join none."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    seen: dict[int, int] = {}
    originals = np.array(
        [seen.setdefault(hash(v.tobytes()) if v.any() else -row, row) for row, v in enumerate(vectors)]
    )
    distinct, copies = np.unique(originals, return_inverse=True)
    vectors, count = vectors[distinct], len(distinct)
    labels = np.arange(count)
    with progress.stage("comparing", count * (count + 1) // 2, "pairs", devices.name()) as stage:
        for first in range(0, count, QUERIES):
            batch = vectors[first : first + QUERIES]
            for start, tile in _tiles(batch, vectors[first:], min(ROWS, bucket(count, 64, 4))):
                a, b = np.divmod(np.flatnonzero(tile >= threshold - 1e-6), tile.shape[1])
                a, b = labels[first + a], labels[first + start + b]
                if (new := a != b).any():
                    links = coo_array((np.ones(new.sum(), bool), (a[new], b[new])), (count, count))
                    labels = connected_components(links, directed=False)[1][labels]
            stage.advance(len(batch) * (count - first) - len(batch) * (len(batch) - 1) // 2)
            if first == QUERIES:
                progress.log.info(f"Comparing {count:,} distinct documents: about {stage.total / stage.rate:,.0f} s")
    labels = labels[copies]
    members = np.flatnonzero(np.bincount(labels)[labels] > 1)
    members = members[np.argsort(labels[members], kind="stable")]
    groups = np.split(members, np.flatnonzero(np.diff(labels[members])) + 1) if len(members) else []
    return sorted(groups, key=lambda group: (-len(group), group[0]))


def _tiles(
    queries: Vectors, vectors: Vectors, rows: int | None = None
) -> Iterator[tuple[int, Float32[np.ndarray, "q n"]]]:
    rows = rows or min(ROWS, bucket(len(vectors), 64, 4))
    batch = jax.device_put(padded(queries, bucket(len(queries), growth=4)))
    starts = range(0, len(vectors), rows)
    for start, tile in loop.ahead(
        (start, cosines(batch, padded(vectors[start : start + rows], rows))) for start in starts
    ):
        yield start, np.asarray(tile)[: len(queries)]
