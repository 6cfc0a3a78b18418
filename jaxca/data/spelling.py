"""Word vectors from spelling alone: where training starts, and what an unseen word gets."""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float32, Float64, Int, Int64, UInt64

from jaxca.data.corpus import offsets_of, split
from jaxca.data.vectors import unit

LONGEST = 4
FADING = 0.8
"""An n-gram counts by this power of `1 / position`, because a word's start says more than its ending."""
WHITENED_WORDS = 40
"""Of the commonest words, for each dimension."""
_WIDEST_WHITENED = 1024
_BLOCK_CHARACTERS = 1 << 12
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(29)
_DIGIT = re.compile(r"\d").search


@dataclass(frozen=True)
class Spelling:
    """Gives each character n-gram a seeded, sparse random code. A word is the weighted sum of its n-grams' codes."""

    size: int
    seed: int
    whitening: Float32[np.ndarray, "size+1 size"] | None = None
    """A mean to subtract, and then a matrix to multiply by."""

    @classmethod
    def fit(cls, words: Sequence[str], frequencies: Int[np.ndarray, " words"], size: int, seed: int) -> "Spelling":
        """Spread the commonest `words` evenly over the space, so that common n-grams and chance overlaps count less."""
        if size > _WIDEST_WHITENED:
            return cls(size, seed)
        codes = cls(size, seed).vectors(words[: WHITENED_WORDS * size])
        shares = (frequencies[: len(codes)] / frequencies[: len(codes)].sum()).astype(np.float32)
        # The spread of few words says more about them than about the space, so both estimates are shrunk.
        mean, ridge = shares @ codes * (len(words) / (len(words) + size)), 0.01 / size + 5 / len(words)
        scaled = (codes - mean) * np.sqrt(shares)[:, None]
        variances, directions = np.linalg.eigh((scaled.T @ scaled).astype(np.float64))
        matrix = directions / np.sqrt(variances + ridge) @ directions.T
        return cls(size, seed, np.vstack([mean, matrix]).astype(np.float32))

    def vectors(self, words: Sequence[str]) -> Float32[np.ndarray, "words size"]:
        """Unit vectors."""
        vectors = np.zeros((len(words), self.size), np.float32)
        for block in split(offsets_of(np.array([len(word) + 2 for word in words], np.int64)), _BLOCK_CHARACTERS):
            hashes, owners, places = _ngrams(words[block])
            # Two more hashes give eight 16-bit numbers: each picks a coordinate and a sign.
            salts = np.array([2 * self.seed + 1, 2 * self.seed + 2], np.uint64) * _ODD
            picks = _mix(_mix(hashes[:, None] ^ salts)).astype("<u8", copy=False).view("<u2").astype(np.int32)
            cells = (owners * self.size)[:, None] + ((picks >> 1) * self.size >> 15)
            values = (places[:, None].astype(np.float32) + 1) ** -FADING * (1 - 2 * (picks & 1)).astype(np.float32)
            rows = vectors[block]
            np.add.at(rows.ravel(), cells.ravel(), values.ravel())
            rows[:] = unit(rows)
            if self.whitening is not None:
                rows[:] = (rows - self.whitening[0]) @ self._matrix
                rows[:] = unit(rows)
        return vectors

    @cached_property
    def _matrix(self) -> Float64[np.ndarray, "size size"]:
        """In float64, so that a word's place in the batch does not show in the rounding."""
        return np.asarray(self.whitening, float)[1:]


def _ngrams(
    words: Sequence[str],
) -> tuple[UInt64[np.ndarray, " ngrams"], Int64[np.ndarray, " ngrams"], Int64[np.ndarray, " ngrams"]]:
    """The hash of every n-gram of `<word>`, the word that it comes from, and its place there."""
    marked = "".join([f"<{word}>" for word in words])
    rolling = characters = np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    lengths = np.array([len(word) + 2 for word in words])
    word_of = np.arange(len(words)).repeat(lengths)
    hashes, starts = [], []
    for n in range(2, LONGEST + 1):
        rolling = _mix(rolling[:-1]) + characters[n - 1 :]
        starts.append((word_of[: len(rolling)] == word_of[n - 1 :]).nonzero()[0])
        hashes.append(rolling[starts[-1]])
    start = np.concatenate(starts)
    owners = word_of[start]
    # Numbers and codes that are spelt alike do not mean alike, so they share no n-gram.
    own = np.array([zlib.crc32(word.encode(errors="replace")) if _DIGIT(word) else 0 for word in words], np.uint64)
    return _mix(np.concatenate(hashes) + own[owners]), owners, start - offsets_of(lengths)[owners]


def _mix(values: UInt64[np.ndarray, "*shape"]) -> UInt64[np.ndarray, "*shape"]:
    values = values * _ODD
    return values ^ (values >> _SHIFT)
