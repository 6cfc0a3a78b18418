"""Arrays that are written block by block, and move to disk once they are large."""

import math
import mmap
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike

from jaxca.errors import JaxcaError

IN_MEMORY_BYTES = 1 << 27
_PIECE_BYTES = 1 << 25
_GROWTH = 32


class Spool:
    """Large results go to an unnamed file in the temporary folder, which vanishes with the array or the process."""

    def __init__(self, dtype: DTypeLike, *row_shape: int, rows: int = 0) -> None:
        """Where the number of `rows` is known, a large array goes to the file from its first block on."""
        self._empty = np.empty((0, *row_shape), dtype)
        self._least_bytes = rows * math.prod(row_shape) * self._empty.itemsize
        self._held, self._rows, self._bytes = np.empty(0, np.uint8), 0, 0
        self._file: IO[bytes] | None = None

    def append(self, block: np.ndarray) -> None:
        data = np.ascontiguousarray(block, self._empty.dtype).reshape(-1).view(np.uint8)
        start, self._bytes, self._rows = self._bytes, self._bytes + len(data), self._rows + len(block)
        if max(self._bytes, self._least_bytes) <= IN_MEMORY_BYTES:
            if self._bytes > len(self._held):  # room that is never written takes no memory
                earlier, self._held = self._held, np.empty(min(_GROWTH * self._bytes, IN_MEMORY_BYTES), np.uint8)
                self._held[:start] = earlier[:start]
            self._held[start : self._bytes] = data
            return
        try:
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._file.writelines((self._held[:start].data, data.data))
            self._file.flush()
        except OSError as error:
            raise JaxcaError(
                f"cannot write working files to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder on a disk with more room."
            ) from error
        self._held = np.empty(0, np.uint8)

    def __len__(self) -> int:
        return self._rows

    def so_far(self) -> np.ndarray:
        shape = self._rows, *self._empty.shape[1:]
        if self._file is None:
            return self._held[: self._bytes].view(self._empty.dtype).reshape(shape)
        return np.asarray(np.memmap(self._file, self._empty.dtype, "r+", shape=shape))

    def finish(self) -> np.ndarray:
        array = self.so_far()
        if self._file:
            self._file.close()
        return (
            array if self._file or self._bytes > _PIECE_BYTES else array.copy()
        )  # a small result gives up its spare room


def spooled(blocks: Iterable[np.ndarray], dtype: DTypeLike, *row_shape: int, rows: int = 0) -> np.ndarray:
    spool = Spool(dtype, *row_shape, rows=rows)
    for block in blocks:
        spool.append(block)
    return spool.finish()


def release(*arrays: Any) -> None:
    """Give back the memory that reading file-backed arrays has taken. Their content stays, on disk."""
    for array in arrays:
        while isinstance(array, np.ndarray) and isinstance(array.base, np.ndarray):
            array = array.base
        owner: Any = array.base if isinstance(array, np.ndarray) else array
        # A copy-on-write mapping would lose its changes.
        if isinstance(array, np.memmap) and array.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)
        elif hasattr(owner, "release") and not isinstance(owner, memoryview):  # an array of a stored file
            owner.release()


def pieces(array: np.ndarray) -> Iterator[np.ndarray]:
    """Yield runs of rows, such that a pass over a file-backed array holds one run in memory at a time."""
    rows = max(_PIECE_BYTES // max(array[:1].nbytes, 1), 1)
    for start in range(0, len(array), rows):
        yield array[start : start + rows]
        release(array)


def write_npy(path: Path, array: np.ndarray) -> None:
    """Do what `np.save` does, in constant memory."""
    with path.open("wb") as stream:
        header = np.lib.format.header_data_from_array_1_0(array) | {"fortran_order": False}
        np.lib.format.write_array_header_1_0(stream, header)
        stream.writelines(np.ascontiguousarray(piece).data for piece in pieces(array))
