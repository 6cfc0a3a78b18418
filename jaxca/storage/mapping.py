"""Mapping a file into memory without keeping it open.

Before Python 3.13, the `mmap` module holds a descriptor for every mapping, and a model can have more files than a
process may have descriptors.
"""

import ctypes
import mmap
import os
import weakref
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import UInt8

_FAILED = ctypes.c_void_p(-1).value


def map_file(path: Path) -> UInt8[np.ndarray, " bytes"]:
    """Return a file's bytes as a read-only array, which stays valid after the file is deleted."""
    # Windows cannot delete a mapped file, which would keep a removed document on the disk. An empty one has no pages.
    if os.name == "nt" or not path.stat().st_size:
        return np.fromfile(path, np.uint8)
    return np.asarray(Mapping(path))


class Mapping:
    """The pages of a file, which are unmapped when the last array over them is gone."""

    def __init__(self, path: Path) -> None:
        with path.open("rb", buffering=0) as file:
            self._size = os.fstat(file.fileno()).st_size
            self._address = _libc().mmap(None, self._size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
        if self._address == _FAILED:
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number), str(path))
        unmap = weakref.finalize(self, _libc().munmap, self._address, self._size)
        unmap.atexit = False  # other threads may still be reading
        read_only = True
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (self._size,),
            "data": (self._address, read_only),
        }

    def release(self) -> None:
        """Give back the memory that reading has taken. The content stays, on disk."""
        _libc().madvise(self._address, self._size, mmap.MADV_DONTNEED)


@cache
def _libc() -> ctypes.CDLL:
    libc = ctypes.CDLL(None, use_errno=True)
    pages: list[Any] = [ctypes.c_void_p, ctypes.c_size_t]
    libc.mmap.argtypes = [*pages, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_int64]
    libc.mmap.restype = ctypes.c_void_p
    libc.munmap.argtypes = pages
    libc.madvise.argtypes = [*pages, ctypes.c_int]
    return libc
