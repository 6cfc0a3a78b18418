"""Arrays that are written block by block, and move to disk once they are large."""

import tempfile
from collections.abc import Iterable
from typing import IO

import numpy as np
from numpy.typing import DTypeLike

IN_MEMORY_BYTES = 1 << 27


class Spool:
    """Large results go to an unnamed file in the temporary folder, which vanishes with the array or the process."""

    def __init__(self, dtype: DTypeLike, *row_shape: int) -> None:
        self._empty = np.empty((0, *row_shape), dtype)
        self._blocks: list[np.ndarray] = []
        self._rows = self._bytes = 0
        self._file: IO[bytes] | None = None

    def append(self, block: np.ndarray) -> None:
        self._blocks.append(np.ascontiguousarray(block, self._empty.dtype))
        self._rows += len(block)
        self._bytes += self._blocks[-1].nbytes
        if self._bytes > IN_MEMORY_BYTES:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.writelines(block.data for block in self._blocks if block.size)
            self._blocks.clear()

    def finish(self) -> np.ndarray:
        if self._file is None:
            return np.concatenate([self._empty, *self._blocks])
        with self._file:
            self._file.flush()
            return np.asarray(
                np.memmap(self._file, self._empty.dtype, "r+", shape=(self._rows, *self._empty.shape[1:]))
            )


def spooled(blocks: Iterable[np.ndarray], dtype: DTypeLike, *row_shape: int) -> np.ndarray:
    spool = Spool(dtype, *row_shape)
    for block in blocks:
        spool.append(block)
    return spool.finish()
