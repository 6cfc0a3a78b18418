"""A corpus as two flat arrays, and the index arithmetic that batches are built from."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Int64, Shaped

BLOCK_TOKENS = 1 << 17
BLOCK_DOCUMENTS = 1 << 14


@dataclass(frozen=True)
class Corpus:
    """Document `i` is `tokens[offsets[i]:offsets[i + 1]]`."""

    tokens: Int[np.ndarray, " occurrences"]
    offsets: Int64[np.ndarray, " documents+1"]

    @staticmethod
    def concatenated(parts: Sequence["Corpus"]) -> "Corpus":
        """Return the documents of all the parts, end to end."""
        tokens = np.concatenate([np.empty(0, np.int32), *(part.tokens for part in parts)])
        lengths = np.concatenate([np.empty(0, np.int64), *(part.lengths for part in parts)])
        return Corpus(tokens, offsets_of(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int64[np.ndarray, " documents"]:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Int64[np.ndarray, " occurrences"]:
        """The document of each occurrence."""
        return np.arange(len(self)).repeat(self.lengths)

    def first_places(self) -> Int64[np.ndarray, " occurrences"]:
        """Return, for each occurrence, where the same token first occurs in its document."""
        # One sort of plain integers, word above place, is several times faster than a stable argsort.
        keys = (self.tokens.astype(np.int64) << 32) + np.arange(len(self.tokens))
        keys.sort()
        places = keys & 0xFFFFFFFF
        keys += self.owners[places] - places
        opens = np.ones(len(keys), bool)
        opens[1:] = keys[1:] != keys[:-1]
        firsts = np.empty_like(places)
        firsts[places] = places[opens][opens.cumsum() - 1]
        return firsts

    def originals(self) -> Int64[np.ndarray, " documents"]:
        """Return, for each document, the first one with the same tokens."""
        seen: dict[bytes, int] = {}
        texts = (self.tokens[start:stop].tobytes() for start, stop in itertools.pairwise(self.offsets.tolist()))
        return np.array([seen.setdefault(text, number) for number, text in enumerate(texts)], np.int64)

    def blocks(self, scale: int = 1) -> list[slice]:
        """Return runs of documents that are small enough for any temporary array."""
        return split(self.offsets, scale * BLOCK_TOKENS, scale * BLOCK_DOCUMENTS)

    def places(self, documents: slice) -> slice:
        """Return where a run of documents lies in any per-occurrence array."""
        return slice(self.offsets[documents.start], self.offsets[documents.stop])

    def __getitem__(self, documents: slice) -> "Corpus":
        start, stop, _ = documents.indices(len(self))
        offsets = self.offsets[start : stop + 1]
        return Corpus(self.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, documents: Int[np.ndarray, " chosen"]) -> "Corpus":
        lengths = self.offsets[documents + 1] - self.offsets[documents]
        return Corpus(self.tokens[ranges(self.offsets[documents], lengths)], offsets_of(lengths))

    def passages(self, longest: int) -> tuple["Corpus", Int64[np.ndarray, " passages"]]:
        """Cut each document into the fewest passages of equal length, and return them with their documents."""
        lengths = self.lengths
        counts = -(-lengths // longest)
        documents = np.arange(len(self)).repeat(counts)
        starts = ranges(np.zeros_like(counts), counts) * lengths[documents] // counts[documents]
        return Corpus(self.tokens, np.append(self.offsets[documents] + starts, len(self.tokens))), documents

    def sums(self, values: Shaped[np.ndarray, " occurrences"]) -> Shaped[np.ndarray, " documents"]:
        """Add up each document's values."""
        filled = self.lengths > 0
        totals = np.add.reduceat(values, self.offsets[:-1][filled])
        result = np.zeros(len(self), totals.dtype)
        result[filled] = totals
        return result

    def spelled_out(self, words: Sequence[str]) -> list[list[str]]:
        """Return each document as a list of the `words` that its tokens number."""
        tokens = [words[token] for token in self.tokens.tolist()]
        return [tokens[start:stop] for start, stop in itertools.pairwise(self.offsets.tolist())]


def offsets_of(lengths: Int[np.ndarray, " n"]) -> Int64[np.ndarray, " n+1"]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]) -> Int64[np.ndarray, " total"]:
    """Return `range(start, start + length)` for each pair, end to end."""
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)


def split(offsets: Int64[np.ndarray, " n+1"], capacity: int, most: int | None = None) -> list[slice]:
    """Cut items into runs of at most `capacity` in size and `most` in number. A larger item stands alone."""
    runs, start, count = [], 0, len(offsets) - 1
    while start < count:
        stop = max(int(offsets.searchsorted(offsets[start] + capacity, "right")) - 1, start + 1)
        stop = min(stop, start + (most or count))
        runs.append(slice(start, stop))
        start = stop
    return runs


def bucket(size: int, smallest: int = 1, growth: int = 2) -> int:
    """Round a size up to one of a few, so that compiled programs are reused."""
    while smallest < size:
        smallest *= growth
    return smallest


def rounded_up(size: int) -> int:
    """Round a size up to three significant bits, which wastes at most a quarter."""
    step = 1 << max(size.bit_length() - 3, 1)
    return -(-size // step) * step


def padded(array: np.ndarray, rows: int, fill: float = 0) -> np.ndarray:
    """Return `array` with `rows` rows, the new ones set to `fill`."""
    if len(array) == rows:
        return array
    result = np.zeros((rows, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    if fill:
        result[len(array) :] = fill
    return result
