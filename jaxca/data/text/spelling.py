"""Word vectors from spelling alone: where training starts, and what an unseen word gets."""

import re
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int, UInt

from jaxca.data.corpus import offsets_of, ranges, split
from jaxca.data.text.hashing import ODD, mix
from jaxca.data.vectors import segment_sum, unit

LONGEST = 4
FADING = 0.8
"""An n-gram counts by this power of `1 / position`, because a word's start says more than its ending."""
WHITENED_WORDS = 40
"""Of the commonest words, for each dimension."""
WIDEST_WHITENED = 1024
BLOCK_LETTERS = 1 << 12
_DIGIT = re.compile(r"\d").search


class Letters(NamedTuple):
    """Words as `<word>`, end to end."""

    characters: UInt[Any, " letters"]
    owners: Int[Any, " letters"]
    places: Int[Any, " letters"]
    """Within the word."""
    salts: UInt[Any, " words"]
    """Numbers and codes that are spelt alike do not mean alike, so each has a salt and shares no n-gram."""

    @classmethod
    def blocks(cls, words: Sequence[str], letters: int, most: int | None = None) -> Iterator[tuple[slice, "Letters"]]:
        """Yield runs of at most `most` words with about `letters` letters."""
        lengths = np.fromiter(map(len, words), np.int32, len(words)) + 2
        for run in split(offsets_of(lengths), letters, most):
            marked = f"<{'><'.join(words[run])}>".encode("utf-32-le", "surrogatepass")
            salts = [0 if word.isalpha() else _salt(word) for word in words[run]]
            owners = np.arange(len(salts), dtype=np.int32).repeat(lengths[run])
            places = ranges(np.zeros(len(salts), np.int32), lengths[run]).astype(np.int32)
            yield run, cls(np.frombuffer(marked, "<u4"), owners, places, np.array(salts, np.uint32))


def spell(letters: Letters, seed: Any, whitening: Float[Any, "size+1 size"] | None, size: int) -> Float[Any, "n size"]:
    """Return unit vectors: each n-gram has a seeded, sparse random code, and a word is the weighted sum of its own.

    This runs in NumPy, and under `jax.jit` with 64-bit integers enabled.
    """
    xp = letters.owners.__array_namespace__()
    owners = letters.owners
    count = len(letters.salts)
    rolling = characters = letters.characters.astype("uint64")
    hashes = []
    inside = []
    for n in range(1, LONGEST):
        rolling = mix(rolling) + _ahead(characters, n)
        hashes.append(rolling)
        inside.append(_ahead(letters.places, n) == letters.places + n)
    grams = mix(xp.stack(hashes) + letters.salts.astype("uint64")[owners][None])
    # Two more hashes give eight 16-bit numbers: each picks a coordinate and a sign.
    salts = (2 * xp.asarray(seed, "uint64") + xp.arange(1, 3, dtype="uint64")) * ODD
    picks = _quarters(mix(mix(grams[..., None] ^ salts[None, None])))
    cells = (owners * size)[None, :, None] + ((picks >> 1) * size >> 15)
    weights = (letters.places.astype("float32")[None] + 1) ** -FADING * xp.stack(inside)
    values = weights[..., None] * (1 - 2 * (picks & 1)).astype("float32")
    vectors = unit(segment_sum(values.reshape(-1), cells.reshape(-1), count * size).reshape(count, size))
    return vectors if whitening is None else unit(((vectors - whitening[:1]) @ whitening[1:]).astype("float32"))


def _ahead(values: Int[Any, " letters"], steps: int) -> Int[Any, " letters"]:
    """Return what `roll(values, -steps)` does, which in NumPy takes longer than spelling a word."""
    return values.__array_namespace__().concat([values[steps:], values[:steps]])


def _salt(word: str) -> int:
    """Return a number for a word with a digit. Stored models' vectors depend on this very checksum."""
    return zlib.crc32(word.encode(errors="replace")) if _DIGIT(word) else 0


def _quarters(hashes: UInt[Any, "grams letters 2"]) -> Int[Any, "grams letters 8"]:
    """Cut each hash into 16-bit numbers, the lowest first. A TPU cannot view an array as a narrower type."""
    xp = hashes.__array_namespace__()
    quarters = [(hashes >> np.uint64(shift)).astype("uint16") for shift in (0, 16, 32, 48)]
    return xp.stack(quarters, axis=-1).reshape(*hashes.shape[:2], 8).astype("int32")


@dataclass(frozen=True)
class Spelling:
    size: int
    seed: int
    whitening: Float32[np.ndarray, "size+1 size"] | None = None
    """A mean to subtract, and then a matrix to multiply by."""

    @classmethod
    def fit(
        cls, codes: Float32[np.ndarray, "common size"], frequencies: Int[np.ndarray, " common"], words: int, seed: int
    ) -> "Spelling":
        """Spread the commonest of `words` words evenly, so that common n-grams and chance overlaps count less."""
        size = codes.shape[1]
        shares = (frequencies / frequencies.sum()).astype(np.float32)
        # The spread of few words says more about them than about the space, so both estimates are shrunk.
        mean = shares @ codes * (words / (words + size))
        ridge = 0.01 / size + 5 / words
        scaled = (codes - mean) * np.sqrt(shares)[:, None]
        variances, directions = np.linalg.eigh((scaled.T @ scaled).astype(np.float64))
        matrix = directions / np.sqrt(variances + ridge) @ directions.T
        return cls(size, seed, np.vstack([mean, matrix]).astype(np.float32))

    def vectors(self, words: Sequence[str]) -> Float32[np.ndarray, "words size"]:
        """Return the words' unit vectors."""
        vectors = np.empty((len(words), self.size), np.float32)
        for run, letters in Letters.blocks(words, BLOCK_LETTERS):
            vectors[run] = spell(letters, self.seed, self._exact_whitening, self.size)
        return vectors

    @cached_property
    def _exact_whitening(self) -> Float[np.ndarray, "size+1 size"] | None:
        """In float64, so that a word's place in the batch does not show in the rounding."""
        return None if self.whitening is None else self.whitening.astype(float)
