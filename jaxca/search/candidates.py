"""Choosing the documents that the ranking scores. Each comes with its BM25 score."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32

from jaxca.data.corpus import offsets_of
from jaxca.runtime.devices import Devices
from jaxca.search.dense import VectorIndex
from jaxca.search.found import NOTHING, Found, Mask
from jaxca.search.matches import Matches

_ROUNDING = 1e-4
_QUERIES_TOGETHER = 64
_MATCHES_TOGETHER = 1 << 22
"""The most that a scan holds at once, over all its queries."""


class Query(NamedTuple):
    direction: Float32[np.ndarray, " dim"]
    """Its unit vector, or zeros."""
    matches: Matches
    perfect_score: float
    """The cosine plus the BM25 score of a document that matched it perfectly."""
    allowed: Mask = None
    code_holders: Mask = None
    long_documents: Found = NOTHING
    """Further candidates, whose scores take the place of their BM25."""


def by_words(queries: Sequence[Query], documents: int, count: int, sure: int, allowed: Mask) -> list[Found]:
    """Return the rows with the highest BM25, among which the `count` best are likely to be.

    The more `documents` there are, the more of them have almost the same words, and the more rows are returned.
    """
    size = max(2 * count, math.isqrt(documents) // 8)
    return [query.matches.best(size, sure, allowed) for query in queries]


def by_product(queries: Sequence[Query], vectors: VectorIndex, count: int, allowed: Mask) -> list[Found]:
    """Return exactly the `count` best of few allowed rows, by one matrix product."""
    rows = np.arange(len(vectors)) if allowed is None else np.flatnonzero(allowed)
    directions = vectors.directions if allowed is None else vectors.directions_of(rows)
    results = []
    for start in range(0, len(queries), _QUERIES_TOGETHER):
        batch = queries[start : start + _QUERIES_TOGETHER]
        for query, rough in zip(batch, np.array([query.direction for query in batch]) @ directions.T, strict=True):
            lexical = query.matches.dense(len(vectors)) if allowed is None else query.matches.at(rows).scores
            rough += lexical
            least = np.partition(rough, -count)[-count] if count < len(rough) else -np.inf
            places = (rough >= least - _ROUNDING).nonzero()[0]
            # How the product rounds depends on the batch, so near ties are decided pair by pair.
            scores = lexical.take(places) + np.vecdot(directions.take(places, 0), query.direction)
            places = Found(places, scores).where(scores != 0).best(count).rows
            results.append(Found(rows.take(places), lexical.take(places)))
    return results


def by_scan(queries: Sequence[Query], vectors: VectorIndex, count: int, allowed: Mask, devices: Devices) -> list[Found]:
    """Return exactly the `count` best allowed rows.

    They are among the nearest vectors, or among the matches whose BM25 can make up for a lower cosine.
    """
    nearest = vectors.nearest(np.array([query.direction for query in queries]), count, devices, allowed)
    results = []
    step = max(_MATCHES_TOGETHER // len(vectors), 1)
    for start in range(0, len(queries), step):
        run = slice(start, start + step)
        results += _with_matches(queries[run], nearest[run], vectors, count, allowed)
    return results


def _with_matches(
    queries: Sequence[Query], nearest: list[Found], vectors: VectorIndex, count: int, allowed: Mask
) -> list[Found]:
    matches = [query.matches.every(allowed) for query in queries]
    leading = _plus_cosines(queries, [found.best(2 * count) for found in matches], vectors)
    best_so_far = []
    hopeful = []
    for query, near, scored, found in zip(queries, nearest, leading, matches, strict=True):
        best = Found(near.rows, near.scores + query.matches.at(near.rows).scores).merged(scored).best(count)
        highest_cosine = float(near.scores[-1:].max(initial=0)) + _ROUNDING  # a zero vector is never near, and has 0
        best_so_far.append(best)
        hopeful.append(found.where(found.scores >= best.kth_score(count) - highest_cosine))
    results = zip(queries, best_so_far, _plus_cosines(queries, hopeful, vectors), strict=True)
    return [query.matches.at(best.merged(others).best(count).rows) for query, best, others in results]


def _plus_cosines(queries: Sequence[Query], lexical: list[Found], vectors: VectorIndex) -> list[Found]:
    offsets = offsets_of(np.array([len(found.rows) for found in lexical])).tolist()
    rows = np.concatenate([found.rows for found in lexical])
    scores = np.concatenate([found.scores for found in lexical])
    scores += vectors.cosines([query.direction for query in queries], rows, offsets)
    return [Found(rows[span], scores[span]) for span in map(slice, offsets, offsets[1:])]
