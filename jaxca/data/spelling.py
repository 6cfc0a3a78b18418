"""Word vectors from spelling alone: where training starts, and what an unseen word gets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float32, Int, Int64, UInt64

from jaxca.data.corpus import bucket, offsets_of, split
from jaxca.data.vectors import unit

SHORTEST, LONGEST = 2, 4
WHITENING_WORDS = 10
"""Words for each dimension, below which their spread says more about them than about the space."""
_WIDEST_WHITENED = 1024
_BLOCK_CHARACTERS = 1 << 14
_MOST_BUCKETS = 1 << 22
_ODD = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(29)


@dataclass(frozen=True)
class Spelling:
    """Gives each character n-gram a seeded, sparse random code. A word is the weighted sum of its n-grams' codes."""

    rarity: Float32[np.ndarray, " buckets"]
    """`log(1 + N/df)` of the n-grams that hash to each bucket."""
    seed: int
    whitening: Float32[np.ndarray, "size+1 size"] | None = None
    """A mean to subtract, and then a matrix to multiply by."""

    @classmethod
    def fit(cls, words: Sequence[str], frequencies: Int[np.ndarray, " words"], documents: int, seed: int) -> "Spelling":
        """An n-gram's `df` is the sum over the words that hold it, at least 1 and at most `documents`."""
        hashes, owners = _ngrams(words)
        size = min(bucket(2 * len(hashes)), _MOST_BUCKETS)
        df = np.bincount(_buckets(hashes, size), frequencies[owners], size).astype(np.float32)
        return cls(np.log1p(documents / df.clip(1, documents)), seed)

    def whitened(self, words: Sequence[str], frequencies: Int[np.ndarray, " words"], size: int) -> "Spelling":
        """Spread the commonest `words` evenly over the space, so that shared endings and chance overlaps count less."""
        if len(words) < WHITENING_WORDS * size or size > _WIDEST_WHITENED:
            return self
        codes = self.vectors(words[: 4 * WHITENING_WORDS * size], size)
        shares = (frequencies[: len(codes)] / frequencies[: len(codes)].sum()).astype(np.float32)
        mean = shares @ codes
        scaled = (codes - mean) * np.sqrt(shares)[:, None]
        variances, directions = np.linalg.eigh((scaled.T @ scaled).astype(np.float64))
        matrix = directions / np.sqrt(variances.clip(0.01 * variances.mean())) @ directions.T
        return Spelling(self.rarity, self.seed, np.vstack([mean, matrix]).astype(np.float32))

    def vectors(self, words: Sequence[str], size: int) -> Float32[np.ndarray, "words size"]:
        """Unit vectors."""
        vectors = np.empty((len(words), size), np.float32)
        for block in split(offsets_of(np.array([len(word) + 2 for word in words], np.int64)), _BLOCK_CHARACTERS):
            hashes, owners = _ngrams(words[block])
            rarity = self.rarity[_buckets(hashes, len(self.rarity))]
            # Two more hashes give eight 16-bit numbers: each picks a coordinate and a sign.
            salts = np.array([2 * self.seed + 1, 2 * self.seed + 2], np.uint64) * _ODD
            picks = _mix(_mix(hashes[:, None] ^ salts)).astype("<u8", copy=False).view("<u2").astype(np.int32)
            cells = (owners * size)[:, None] + ((picks >> 1) * size >> 15)
            values = rarity[:, None] * (1 - 2 * (picks & 1)).astype(np.float32)
            rows = vectors[block]
            rows[:] = np.bincount(cells.ravel(), values.ravel(), rows.size).reshape(rows.shape)
            rows[:] = unit(rows)
            if self.whitening is not None:
                rows[:] = unit((rows - self.whitening[0]) @ self.whitening[1:])
        return vectors


def _ngrams(words: Sequence[str]) -> tuple[UInt64[np.ndarray, " ngrams"], Int64[np.ndarray, " ngrams"]]:
    """The hash of every n-gram of `<word>`, and the word that it comes from."""
    marked = "".join([f"<{word}>" for word in words])
    characters = np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), "<u4").astype(np.uint64)
    word_of = np.arange(len(words)).repeat([len(word) + 2 for word in words])
    hashes, owners, rolling = [], [], characters
    for n in range(2, LONGEST + 1):
        rolling = _mix(rolling[:-1]) + characters[n - 1 :]
        if n >= SHORTEST:
            first = word_of[: len(rolling)]
            inside = first == word_of[n - 1 :]
            hashes.append(rolling[inside])
            owners.append(first[inside])
    return _mix(np.concatenate(hashes)), np.concatenate(owners)


def _mix(values: UInt64[np.ndarray, "*shape"]) -> UInt64[np.ndarray, "*shape"]:
    values = values * _ODD
    return values ^ (values >> _SHIFT)


def _buckets(hashes: UInt64[np.ndarray, " ngrams"], size: int) -> Int64[np.ndarray, " ngrams"]:
    return hashes.view(np.int64) & (size - 1)
