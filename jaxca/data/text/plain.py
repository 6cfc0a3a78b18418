"""What the rules and the variants come to in plain ASCII, worked out for many pieces at once in NumPy.

A piece is *plain* if it has only letters, digits, symbols that are words by themselves, and dashes and dots that merely
part two words. Any other piece, such as `-5`, `C++` or `café`, is left to the rules.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from jaxca.data.text.cuts import MAX_TOKEN_LENGTH
from jaxca.data.text.variants import MOST_NUMBERS, MOST_PARTS

Places = Int64[np.ndarray, " n"]

_LOWER, _UPPER, _DIGIT, _SYMBOL, _DASH, _DOT, _SPACE, _OTHER = (1 << bit for bit in range(8))
_ALPHANUMERIC = _LOWER | _UPPER | _DIGIT
_MEMBERS = {
    _LOWER: b"abcdefghijklmnopqrstuvwxyz",
    _UPPER: b"ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    _DIGIT: b"0123456789",
    _SYMBOL: b"$%<=>`|~",
    _DASH: b"-",
    _DOT: b".",
    _SPACE: b" ",
}
_KINDS = np.array([next((kind for kind in _MEMBERS if byte in _MEMBERS[kind]), _OTHER) for byte in range(256)], "u1")


class Found(NamedTuple):
    """Words or variants: the bytes that spell each, which may hold dashes, and the span that it stands for."""

    firsts: Places
    lasts: Places
    starts: Places
    ends: Places


class PlainPieces:
    """Pieces as one array of bytes, with a space before each and three after the last."""

    def __init__(
        self, letters: UInt8[np.ndarray, " bytes"], starts: Int64[np.ndarray, " pieces+1"], marks: bool
    ) -> None:
        """With `marks`, dashes and dots are words, and only the rules can cut them."""
        self._letters = letters
        self._kinds = kinds = _KINDS.take(letters)
        joints = np.flatnonzero(kinds & (_DASH | _DOT) > 0)
        before = kinds[joints - 1]
        after = kinds[joints + 1]
        parts_words = (before & _ALPHANUMERIC > 0) & (after & _ALPHANUMERIC > 0) & (not marks)
        parts_words &= (kinds[joints] == _DASH) | (before & after != _DIGIT)  # but 3.5 is one word
        special = np.concatenate([joints[~parts_words], np.flatnonzero(kinds == _OTHER)])
        lengths = np.diff(starts)
        self.is_plain: Bool[np.ndarray, " pieces"] = lengths <= MAX_TOKEN_LENGTH
        self.is_plain[starts.searchsorted(special, "right") - 1] = False
        kinds[1 : starts[-1]] *= self.is_plain.repeat(lengths)  # nothing is found in the other pieces

    def words(self) -> Found:
        starts, ends = self._runs
        symbols = np.flatnonzero(self._kinds == _SYMBOL)
        starts, ends = (
            np.sort(np.concatenate(both), kind="stable") for both in ([starts, symbols], [ends, symbols + 1])
        )
        return Found(starts, ends, starts, ends)

    def variants(self) -> Found:
        found = Found(*map(np.concatenate, zip(self._parts(), self._joined(), strict=True)))
        order = found.starts.argsort(kind="stable")
        return Found(*(places[order] for places in found))

    @cached_property
    def _runs(self) -> tuple[Places, Places]:
        """The starts and the ends of the runs of letters and digits."""
        inside = self._kinds & _ALPHANUMERIC > 0
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        return edges[::2], edges[1::2]

    def _parts(self) -> Found:
        """Cut words where their case changes, and between letters and digits."""
        kinds = self._kinds
        starts, ends = self._runs
        changes = np.flatnonzero((kinds[1:] | kinds[:-1] <= _ALPHANUMERIC) & (kinds[1:] != kinds[:-1])) + 1
        changes = changes[(kinds[changes] > 0) & (kinds[changes - 1] > 0)]
        to_lower = (kinds[changes - 1] == _UPPER) & (kinds[changes] == _LOWER)
        ends_capitals = to_lower & (kinds[changes - 2] == _UPPER) & (kinds[changes + 1] == _LOWER)  # HTTPServer
        borders = np.concatenate([changes[~to_lower], changes[ends_capitals] - 1])
        mixed = np.unique(starts.searchsorted(borders, "right") - 1)
        is_hexadecimal = (self._letters[starts] == ord("0")) & (self._letters[starts + 1] | 32 == ord("x"))
        firsts, lasts = (np.sort(np.concatenate([edges[mixed], borders])) for edges in (starts, ends))
        owners = starts.searchsorted(firsts, "right") - 1
        is_name = np.bincount(owners, minlength=len(starts)) <= MOST_PARTS
        is_name &= np.bincount(owners[kinds[firsts] == _DIGIT], minlength=len(starts)) <= MOST_NUMBERS
        kept = (is_name & ~is_hexadecimal)[owners] & (lasts - firsts > 1)
        return Found(firsts[kept], lasts[kept], starts[owners[kept]], ends[owners[kept]])

    def _joined(self) -> Found:
        """Find the chains of words that dashes join."""
        starts, ends = self._runs
        follows_dash = self._kinds[starts - 1] == _DASH
        precedes_dash = self._kinds[ends] == _DASH
        firsts = np.flatnonzero(precedes_dash & ~follows_dash)
        lasts = np.flatnonzero(follows_dash & ~precedes_dash)
        kept = lasts - firsts < MOST_PARTS
        return Found(starts[firsts[kept]], ends[lasts[kept]], starts[firsts[kept]], ends[lasts[kept]])
