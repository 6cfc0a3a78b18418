"""A corpus as two flat arrays, and the index arithmetic that batches are built from."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Int32, Int64


@dataclass(frozen=True)
class Corpus:
    """Document `i` is `tokens[offsets[i]:offsets[i + 1]]`."""

    tokens: Int32[np.ndarray, " occurrences"]
    offsets: Int64[np.ndarray, " documents+1"]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int64[np.ndarray, " documents"]:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Int64[np.ndarray, " occurrences"]:
        """The document of each occurrence."""
        return np.arange(len(self)).repeat(self.lengths)

    def __getitem__(self, documents: slice) -> "Corpus":
        start, stop, _ = documents.indices(len(self))
        offsets = self.offsets[start : stop + 1]
        return Corpus(self.tokens[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, documents: Int[np.ndarray, " chosen"]) -> "Corpus":
        lengths = self.offsets[documents + 1] - self.offsets[documents]
        return Corpus(self.tokens[ranges(self.offsets[documents], lengths)], offsets_of(lengths))


def offsets_of(lengths: Int[np.ndarray, " n"]) -> Int64[np.ndarray, " n+1"]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Int[np.ndarray, " n"], lengths: Int[np.ndarray, " n"]) -> Int64[np.ndarray, " total"]:
    """`range(start, start + length)` for each pair, end to end."""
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


def padded(array: np.ndarray, rows: int, fill: float = 0) -> np.ndarray:
    """`array` with `rows` rows, the new ones set to `fill`."""
    if len(array) == rows:
        return array
    result = np.zeros((rows, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    if fill:
        result[len(array) :] = fill
    return result
