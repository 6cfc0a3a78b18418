"""Documents with equal vectors. A scan scores the first of each group, so copies cost it nothing."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from jaxtyping import Bool, UInt32

from jaxca.data.corpus import ranges
from jaxca.search.found import Found, Mask, Rows

_ROUNDS = 4
"""Each round finds one group for each key. A group that is missed is only slower."""


class Copies:
    """The rows that repeat an earlier one, with the first row that each repeats."""

    def __init__(self, size: int, rows: Rows, originals: Rows, allowed: Mask = None) -> None:
        """`rows` are sorted by their originals, and then by themselves."""
        self.size = size
        self.rows = rows
        self.originals = originals
        self._allowed = allowed

    @classmethod
    def find(cls, keys: UInt32[np.ndarray, " all"], equal: Callable[[Rows, Rows], Bool[np.ndarray, " n"]]) -> "Copies":
        """Group the rows that are `equal`, given keys that are the same for those."""
        packed = np.sort(keys.astype(np.uint64) << 32 | np.arange(len(keys), dtype=np.uint64))
        originals = np.full(len(keys), -1)
        for _ in range(_ROUNDS):
            later = np.flatnonzero((packed[1:] ^ packed[:-1]) >> 32 == 0) + 1
            firsts = np.maximum.accumulate(np.where(np.diff(later, prepend=-1) > 1, later - 1, 0))
            rows, first_rows = ((packed[places] & 0xFFFFFFFF).astype(np.int64) for places in (later, firsts))
            same = equal(rows, first_rows)
            originals[rows[same]] = first_rows[same]
            packed = packed[later[~same]]
        rows = np.flatnonzero(originals >= 0)
        pairs = np.sort(originals[rows] << 32 | rows)
        return cls(len(keys), pairs & 0xFFFFFFFF, pairs >> 32)

    def within(self, allowed: Mask) -> "Copies":
        """Return the groups as a filter leaves them."""
        if allowed is None:
            return self
        kept = allowed[self.rows]
        return Copies(self.size, self.rows[kept], self.originals[kept], allowed)

    @cached_property
    def scored(self) -> Mask:
        """The rows to score: those that are allowed and no copy, and the originals of allowed copies."""
        if not len(self.rows):
            return self._allowed
        scored = np.ones(self.size, bool) if self._allowed is None else self._allowed.copy()
        scored[self.rows] = False
        scored[self.originals] = True
        return scored

    def expand(self, found: Found, k: int) -> Found:
        """Give each of the scored rows' copies its score, and return the `k` best allowed rows."""
        if len(self.rows) and self._has_copies[found.rows].any():
            starts = self.originals.searchsorted(found.rows)
            counts = np.minimum(self.originals.searchsorted(found.rows, "right") - starts, k)
            rows = np.concatenate([found.rows, self.rows[ranges(starts, counts)]])
            found = Found(rows, np.concatenate([found.scores, found.scores.repeat(counts)]))
        return found.within(self._allowed).best(k)

    @cached_property
    def _has_copies(self) -> Bool[np.ndarray, " documents"]:
        flags = np.zeros(self.size, bool)
        flags[self.originals] = True
        return flags
