"""What every search returns: rows with their scores."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32, Int64

Rows = Int64[np.ndarray, " n"]
Mask = Bool[np.ndarray, " documents"] | None
"""The documents that may be returned. None allows all."""

_MOST_SORTED = 128
"""With more rows to spare than this, it is faster to pick the best before sorting them."""


class Found(NamedTuple):
    rows: Rows
    scores: Float32[np.ndarray, " n"]

    def best(self, k: int) -> "Found":
        """Return the `k` highest scores in order. Ties go to the earlier row."""
        if len(self.rows) > _MOST_SORTED + k:
            return self.where(self.scores >= np.partition(self.scores, -k)[-k])._sorted(k)
        return self._sorted(k)

    def _sorted(self, k: int) -> "Found":
        order = np.lexsort((self.rows, -self.scores))[:k]
        return Found(self.rows[order], self.scores[order])

    def where(self, kept: Bool[np.ndarray, " n"]) -> "Found":
        return Found(self.rows.compress(kept), self.scores.compress(kept))

    def within(self, allowed: Mask) -> "Found":
        return self if allowed is None else self.where(allowed.take(self.rows))

    def merged(self, other: "Found") -> "Found":
        """Return the rows of both, in no order. A row that both have keeps its higher score."""
        if not len(other.rows):
            return self
        rows = np.concatenate([self.rows, other.rows])
        scores = np.concatenate([self.scores, other.scores])
        order = np.lexsort((-scores, rows))
        first = order[np.diff(rows[order], prepend=-1) > 0]
        return Found(rows[first], scores[first])

    def kth_score(self, k: int) -> float:
        """Return the score that a row needs to be among the `k` best of rows that are in order."""
        return float(self.scores[k - 1]) if len(self.rows) >= k else -math.inf

    def pairs(self) -> list[tuple[int, float]]:
        return list(zip(self.rows.tolist(), self.scores.tolist(), strict=True))


NOTHING = Found(np.empty(0, np.int64), np.empty(0, np.float32))


def both(first: Mask, second: Mask) -> Mask:
    """Return the mask that allows what both allow."""
    if first is None:
        return second
    return first if second is None else first & second
