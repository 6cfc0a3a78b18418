"""One query's BM25 scores. They are added up as whole numbers, so that no order of the terms changes a score."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float32, Int32

from jaxca.search.bm25 import FULL_IMPACT, Term
from jaxca.search.found import NOTHING, Found, Mask, Rows

LIKELY_IMPACT = 0.4
"""Few documents gain more than this share of the weight of a query's common terms."""
_STEPS = 1 << 22
"""A query's weights are whole numbers that add up to about this, which keeps any score within 31 bits."""

Points = Int32[np.ndarray, " n"]


class Tally:
    """Adds up points by row, in an array with a cell for every document. Threads may share it."""

    def __init__(self, documents: int) -> None:
        self._documents = documents
        self._idle: list[Points] = []
        """Arrays of zeros that no thread is using. One whose use was interrupted never comes back."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Tally, (self._documents,)

    def totals(self, rows: Rows, points: Points, sizes: list[int]) -> Points:
        """Return each row's total at its first entry, and 0 at its others. No run of these `sizes` repeats a row."""
        try:
            cells = self._idle.pop()
        except IndexError:
            cells = np.zeros(self._documents, np.int32)
        np.add.at(cells, rows, points)
        totals = []
        for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0)):
            run = rows[start:stop]
            totals.append(cells.take(run))
            cells[run] = 0
        self._idle.append(cells)
        return np.concatenate(totals)


class Matches:
    """The documents that hold any of a query's terms."""

    def __init__(self, terms: Sequence[tuple[Term, float]], tally: Tally) -> None:
        """Take terms that some document holds, each with its weight in the query."""
        total = sum([weight for _, weight in terms]) + 1e-30
        rarest_first = sorted(terms, key=lambda pair: len(pair[0].rows))
        self._terms = [term for term, _ in rarest_first]
        self._weights = [int(weight / total * _STEPS) + 1 for _, weight in rarest_first]
        self._score_of_point = total / _STEPS / FULL_IMPACT
        self._tally = tally

    def at(self, rows: Rows) -> Found:
        """Return the scores of these rows."""
        return Found(rows, self._scores(self._look_up(rows, np.zeros(len(rows), np.int32), 0)))

    def dense(self, documents: int) -> Float32[np.ndarray, " documents"]:
        """Return the score of every document, of which there should be few."""
        if not self._terms:
            return np.zeros(documents, np.float32)
        return self._scores(np.bincount(*self._entries(len(self._terms)), documents))

    def every(self, allowed: Mask) -> Found:
        """Return all the allowed matches, in no order."""
        if not self._terms:
            return NOTHING
        rows, points = self._summed(len(self._terms), allowed)
        return Found(rows, self._scores(points)).where(points > 0)

    def best(self, count: int, sure: int, allowed: Mask) -> Found:
        """Return about the `count` best allowed matches, in order.

        Only the rows of rare terms are scored, and the common terms are looked up for them. More terms count as rare
        until the `sure` best are ahead of what a document is likely to get from the common ones alone.
        """
        if not self._terms:
            return NOTHING
        rare = max(sum(term.table is None for term in self._terms), 1)
        while True:
            rows, points = self._summed(rare, allowed)
            likely_gain = LIKELY_IMPACT * FULL_IMPACT * sum(self._weights[rare:])
            hopeful = (points >= max(_kth_largest(points, count) - int(likely_gain), 1)).nonzero()[0]
            rows = rows.take(hopeful)
            points = self._look_up(rows, points.take(hopeful), rare)
            keys = rows - (points.astype(np.int64) << 32)  # the lowest has the most points, and then the earliest row
            if len(keys) > count:
                keys.partition(count)
            keys = keys[:count]
            keys.sort()
            points = (-(keys >> 32)).astype(np.int32)
            if not likely_gain or (len(points) >= sure and points[sure - 1] >= likely_gain):
                return Found(keys & 0xFFFFFFFF, self._scores(points))
            rare += 1

    def _entries(self, count: int) -> tuple[Rows, Points]:
        """Return the entries of the `count` rarest terms, end to end."""
        terms = self._terms[:count]
        points = np.concatenate([term.impacts for term in terms], dtype=np.int32)
        points *= np.array(self._weights[:count], np.int32).repeat([len(term.rows) for term in terms])
        return np.concatenate([term.rows for term in terms], dtype=np.int64), points

    def _summed(self, count: int, allowed: Mask) -> tuple[Rows, Points]:
        """Return `_entries`, with all of an allowed row's points at its first entry, and 0 at any other."""
        rows, points = self._entries(count)
        if count > 1:
            points = self._tally.totals(rows, points, [len(term.rows) for term in self._terms[:count]])
        if allowed is not None:
            points *= allowed.take(rows)
        return rows, points

    def _look_up(self, rows: Rows, points: Points, first: int) -> Points:
        """Add to the rows' points those of the terms from the `first` on."""
        for term, weight in zip(self._terms[first:], self._weights[first:], strict=True):
            points += term.impacts_at(rows) * np.int32(weight)
        return points

    def _scores(self, points: Points) -> Float32[np.ndarray, " n"]:
        return points.astype(np.float32) * self._score_of_point


def _kth_largest(points: Points, k: int) -> int:
    return int(np.partition(points, -k)[-k]) if k < len(points) else 0
