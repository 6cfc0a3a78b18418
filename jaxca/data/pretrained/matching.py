"""Finding a vector for each of a corpus's words among a file's keys."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
from jaxtyping import Float32, Int64

Tokenize = Callable[[list[Any]], list[list[str]]]
"""Gives the words of each string or token list."""
Vector = Float32[np.ndarray, " width"]
Keys = tuple[Sequence[str], Callable[[int], Vector]]
"""Consecutive keys, and a function from a position among them to its vector. Most vectors are never asked for."""

BATCH_KEYS = 10_000
_LONGEST_KEY = 1000
_ONLY_LETTERS = regex.compile(r"[\p{L}\p{M}]+").fullmatch


@dataclass(frozen=True)
class VectorFile:
    """What every format of word vectors becomes."""

    width: int
    batches: Iterable[Keys]
    compose: Callable[[str], Vector] | None = None
    """Builds a vector for any word from its spelling, as fastText does."""


def in_batches(keys: Sequence[Any], vector: Callable[[int], Vector]) -> Iterator[Keys]:
    """Yield the keys of a table in memory as batches."""
    for start in range(0, len(keys), BATCH_KEYS):
        yield list(map(str, keys[start : start + BATCH_KEYS])), lambda row, start=start: vector(start + row)  # type: ignore[misc]


def match_words(
    file: VectorFile, words: list[str], tokenize: Tokenize
) -> tuple[Int64[np.ndarray, " found"], Float32[np.ndarray, "found width"]]:
    """Return the positions of the words that get a vector, and those vectors.

    A word takes the vector of the first key that is spelt like it: files list frequent keys first, so of "The" and
    "the" that is the commoner. Failing that, it takes the mean of the keys that the tokenizer cuts it out of. That
    serves scripts without spaces, where a file has whole words and the corpus has characters or pairs of them.
    """
    positions = {word: position for position, word in enumerate(words)}
    sums = np.zeros((len(words), file.width), np.float32)
    counts = np.zeros(len(words), np.float32)
    has_own_key = [False] * len(words)
    for keys, vector in file.batches:
        for row, spelling in enumerate(tokenize([[key] if len(key) <= _LONGEST_KEY else [] for key in keys])):
            position = positions.get(spelling[0]) if spelling else None
            if position is not None and not has_own_key[position]:
                sums[position] = vector(row)
                counts[position] = 1
                has_own_key[position] = True
        # A key with a hyphen or a digit is cut too, but "e-mail" says little about "e".
        rows = [row for row, key in enumerate(keys) if not key.isascii() and _ONLY_LETTERS(key[:_LONGEST_KEY])]
        for row, pieces in zip(rows, tokenize([keys[row][:_LONGEST_KEY] for row in rows]), strict=True):
            lacking = sorted({at for at in map(positions.get, pieces) if at is not None and not has_own_key[at]})
            if lacking:
                sums[lacking] += vector(row)
                counts[lacking] += 1
    if file.compose:
        for position in np.flatnonzero(counts == 0).tolist():
            sums[position] = file.compose(words[position])
            counts[position] = 1
    found = np.flatnonzero(counts)
    return found, sums[found] / counts[found, None]
