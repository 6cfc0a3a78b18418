"""One query's BM25 scores. They are added up as whole numbers, so that no order of the terms changes a score."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float32, Int64

from jaxca.search.bm25 import FULL_IMPACT, Term
from jaxca.search.found import NOTHING, Found, Mask, Rows

LIKELY_IMPACT = 0.4
"""Few documents gain more than this share of the weight of a query's common terms."""
_STEPS = 1 << 22
"""A query's weights are whole numbers that add up to about this, which keeps any score within 31 bits."""

Points = Int64[np.ndarray, " n"]


class Matches:
    """The documents that hold any of a query's terms."""

    def __init__(self, terms: Sequence[tuple[Term, float]]) -> None:
        """Take terms that some document holds, each with its weight in the query."""
        total = sum([weight for _, weight in terms]) + 1e-30
        rarest_first = sorted(terms, key=lambda pair: len(pair[0].rows))
        self._terms = [term for term, _ in rarest_first]
        self._weights = [int(weight / total * _STEPS) + 1 for _, weight in rarest_first]
        self._score_of_point = total / _STEPS / FULL_IMPACT

    def at(self, rows: Rows) -> Found:
        """Return the scores of these rows."""
        return Found(rows, self._scores(self._look_up(rows, np.zeros(len(rows), np.int64), 0)))

    def dense(self, documents: int) -> Float32[np.ndarray, " documents"]:
        """Return the score of every document, of which there should be few."""
        if not self._terms:
            return np.zeros(documents, np.float32)
        return self._scores(np.bincount(*self._entries(len(self._terms)), documents))

    def every(self, allowed: Mask) -> Found:
        """Return all the allowed matches, in the order of their rows."""
        if not self._terms:
            return NOTHING
        rows, points = self._merge(len(self._terms), allowed)
        return Found(rows, self._scores(points))

    def best(self, count: int, sure: int, allowed: Mask) -> Found:
        """Return about the `count` best allowed matches, in order.

        Only the rows of rare terms are scored, and the common terms are looked up for them. More terms count as rare
        until the `sure` best are ahead of what a document is likely to get from the common ones alone.
        """
        if not self._terms:
            return NOTHING
        rare = max(sum(term.table is None for term in self._terms), 1)
        while True:
            rows, points = self._merge(rare, allowed)
            likely_gain = LIKELY_IMPACT * FULL_IMPACT * sum(self._weights[rare:])
            if likely_gain:
                hopeful = (points >= _kth_largest(points, count) - int(likely_gain)).nonzero()[0]
                rows = rows.take(hopeful)
                points = self._look_up(rows, points.take(hopeful), rare)
            keys = rows - (points << 32)  # the lowest key has the most points, and then the earliest row
            if len(keys) > count:
                keys.partition(count)
            keys = keys[:count]
            keys.sort()
            points = -(keys >> 32)
            if not likely_gain or (len(points) >= sure and points[sure - 1] >= likely_gain):
                return Found(keys & 0xFFFFFFFF, self._scores(points))
            rare += 1

    def _entries(self, count: int) -> tuple[Rows, Points]:
        """Return the entries of the `count` rarest terms, end to end."""
        terms = self._terms[:count]
        points = np.concatenate([term.impacts for term in terms], dtype=np.int64)
        points *= np.array(self._weights[:count]).repeat([len(term.rows) for term in terms])
        return np.concatenate([term.rows for term in terms], dtype=np.int64), points

    def _merge(self, count: int, allowed: Mask) -> tuple[Rows, Points]:
        """Return the allowed rows that hold any of the `count` rarest terms, with their points for those terms."""
        rows, points = self._entries(count)
        if count > 1:
            # One sort of integers that have the row above the points brings each row's entries together.
            rows <<= 32
            entries = np.bitwise_or(rows, points, out=points)
            entries.sort(kind="stable")  # which merges the sorted runs that it finds
            rows = entries >> 32
            is_last = np.ones(len(rows), bool)
            np.not_equal(rows[:-1], rows[1:], out=is_last[:-1])
            lasts = is_last.nonzero()[0]
            rows = rows.take(lasts)
            points = entries.cumsum(out=entries).take(lasts)
            points[1:] -= points[:-1]
            points &= 0xFFFFFFFF
        if allowed is None:
            return rows, points
        kept = allowed.take(rows)
        return rows[kept], points[kept]

    def _look_up(self, rows: Rows, points: Points, first: int) -> Points:
        """Add to the rows' points those of the terms from the `first` on."""
        for term, weight in zip(self._terms[first:], self._weights[first:], strict=True):
            points += term.impacts_at(rows) * np.int64(weight)
        return points

    def _scores(self, points: Points) -> Float32[np.ndarray, " n"]:
        return points.astype(np.float32) * self._score_of_point


def _kth_largest(points: Points, k: int) -> int:
    return int(np.partition(points, -k)[-k]) if k < len(points) else 0
