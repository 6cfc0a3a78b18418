"""Where Chinese, Japanese and Thai can be split into pieces without changing what the rules find in them.

These scripts have few spaces, so their pieces would be whole sentences, and none would recur. Single characters do
recur. So do the pairs that remain when neighbouring pieces share a letter: `กขค` has the words of `กข` and of `ขค`.
"""

import string
from functools import cache
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int64, UInt8

from jaxca.data.text.origins import code_points

Bytes = UInt8[np.ndarray, " bytes"]
Places = Int64[np.ndarray, " n"]
Flags = Bool[np.ndarray, " characters"]

LEAST_SHARE = 0.002
"""Of a block's bytes. With fewer characters of these scripts, the rules cut them faster than they are found."""
REACH = 4
"""The furthest that a rule looks from an unusual character, as from the `²` that ends a word."""

_UNUSUAL, _SPACE, _PLAIN, _THAI, _THAI_MARK, _THAI_AM, _HAN, _HIRAGANA, _KATAKANA = range(9)
_PLAIN_CHARACTERS = string.ascii_letters + string.digits + ".,%，。、；：？！“”《》（）「」『』·—"
"""The rules read these beside a Chinese or Japanese character as they do beside a space."""
_RANGES = {
    _THAI: [(0x0E01, 0x0E30), (0x0E32, 0x0E32), (0x0E40, 0x0E46)],
    _THAI_MARK: [(0x0E31, 0x0E31), (0x0E34, 0x0E3A), (0x0E47, 0x0E4E)],
    _THAI_AM: [(0x0E33, 0x0E33)],  # which normalising turns into a mark and a letter
    _HAN: [(0x3005, 0x3005), (0x4E00, 0x9FA5)],
    _HIRAGANA: [(0x3041, 0x3096)],
    _KATAKANA: [(0x30A1, 0x30FA), (0x30FC, 0x30FC)],
}


class ByteSpans(NamedTuple):
    """Where pieces start and end, in bytes. Neighbours may overlap."""

    starts: Places
    ends: Places

    def split(self, *splits: "ByteSpans") -> "ByteSpans":
        """Return the pieces cut further. A split is the span that its two pieces share, which may be empty."""
        return ByteSpans(*(np.sort(np.concatenate(edges), kind="stable") for edges in zip(self, *splits, strict=True)))


class Unspaced:
    """A block of UTF-8 that starts and ends with a space."""

    def __init__(self, letters: Bytes) -> None:
        self._kinds = _kind_table().take(code_points(letters.tobytes().decode("utf-8", "surrogatepass")), mode="clip")
        self._first_bytes = np.flatnonzero(letters.view(np.int8) >= -64)
        is_unusual = self._kinds == _UNUSUAL
        self._may_split = ~is_unusual
        """Before each character."""
        for step in range(1, REACH + 1):
            self._may_split[step:] &= ~is_unusual[:-step]
            self._may_split[:-step] &= ~is_unusual[step:]
        self._is_cjk = self._kinds >= _HAN
        self.has_cjk = bool(self._is_cjk.any())
        """Whether there is Chinese or Japanese, without which words and variants have the same pieces."""

    @classmethod
    def of(cls, letters: Bytes) -> "Unspaced | None":
        """Return None for a block with too little of these scripts, which their first bytes tell."""
        cjk = np.count_nonzero(letters - np.uint8(0xE3) < 7)
        thai = np.count_nonzero((letters[:-1] == 0xE0) & (letters[1:] == 0xB8))
        return cls(letters) if cjk + thai >= LEAST_SHARE * len(letters) else None

    def for_words(self, pieces: ByteSpans) -> ByteSpans:
        """Split pieces into Han characters, runs of kana, and pairs of Thai letters."""
        before, after = self._kinds[:-1], self._kinds[1:]
        ends_word = self._is_cjk[:-1] & self._is_cjk[1:] & ((before != after) | (before == _HAN))
        return pieces.split(self._between(ends_word | self._cjk_edges()), self._thai_letters())

    def for_variants(self, pieces: ByteSpans) -> ByteSpans:
        """Split pieces into pairs of Chinese or Japanese characters, and of Thai letters."""
        is_inner = self._is_cjk[:-2] & self._is_cjk[1:-1] & self._is_cjk[2:]
        inner = np.flatnonzero(is_inner) + 1
        return pieces.split(self._between(self._cjk_edges()), self._shared(inner, inner + 1), self._thai_letters())

    def _cjk_edges(self) -> Flags:
        """Tell which characters are Chinese or Japanese and have a plain one next, or the other way round."""
        is_plain = self._kinds == _PLAIN
        return (self._is_cjk[:-1] & is_plain[1:]) | (is_plain[:-1] & self._is_cjk[1:])

    def _thai_letters(self) -> ByteSpans:
        """Return the Thai letters that stand between two others. A letter has its marks with it."""
        starts = np.flatnonzero(self._kinds != _THAI_MARK)
        is_thai = self._kinds.take(starts) == _THAI
        before_inner = np.flatnonzero(is_thai[:-2] & is_thai[1:-1] & is_thai[2:])
        return self._shared(starts.take(before_inner + 1), starts.take(before_inner + 2))

    def _between(self, is_before_split: Flags) -> ByteSpans:
        after = np.flatnonzero(is_before_split) + 1
        return self._shared(after, after)

    def _shared(self, starts: Places, ends: Places) -> ByteSpans:
        """Turn spans of characters into spans of bytes, without those near an unusual character."""
        kept = self._may_split.take(starts) & self._may_split.take(ends)
        return ByteSpans(self._first_bytes.take(starts[kept]), self._first_bytes.take(ends[kept]))


@cache
def _kind_table() -> Bytes:
    """Return the kind of each code point. The last entry stands for all higher ones."""
    table = np.full(1 << 16, _UNUSUAL, np.uint8)
    table[ord(" ")] = _SPACE
    table[code_points(_PLAIN_CHARACTERS)] = _PLAIN
    for kind, ranges in _RANGES.items():
        for first, last in ranges:
            table[first : last + 1] = kind
    return table
