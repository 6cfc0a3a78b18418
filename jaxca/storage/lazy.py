"""A stored array of which a query reads a few rows, and so checks a few blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Int
from numpy.lib.mixins import NDArrayOperatorsMixin

from jaxca.storage.checksums import BLOCK_BYTES, CheckedBytes


class LazyArray(NDArrayOperatorsMixin):
    """Stands in for a read-only array. Whatever it returns is a plain array whose bytes have been checked.

    Indexing and `take` check the rows that they return. Any other use checks the whole array first. It is no subclass
    of `np.ndarray`, because NumPy reads those without asking. Give JAX `np.asarray(array)`.
    """

    def __init__(self, unchecked: np.ndarray, content: CheckedBytes, start: int) -> None:
        """Wrap an array that lies in `content` from the byte `start` on."""
        self.shape = unchecked.shape
        self.dtype = unchecked.dtype
        self.ndim = unchecked.ndim
        self.size = unchecked.size
        self.itemsize = unchecked.itemsize
        self.nbytes = unchecked.nbytes
        self._unchecked = unchecked
        self._content = content
        self._start = start
        self._row_bytes = unchecked.nbytes // len(unchecked)
        # Rows are remembered as checked in runs of about a block, so that asking again costs one lookup.
        self._run_rows = max(BLOCK_BYTES // self._row_bytes, 1)
        self._checked_runs = np.zeros(-(-len(unchecked) // self._run_rows), bool)
        self._all_checked = False

    def __len__(self) -> int:
        return len(self._unchecked)

    def __getitem__(self, key: Any) -> Any:
        if self._all_checked:
            return self._unchecked[key]
        rows = key[0] if type(key) is tuple and key else key
        if type(rows) is slice:
            start, stop, step = rows.indices(self.shape[0])
            if step < 0:
                start, stop = stop + 1, start + 1
            self._check_range(start, stop)
        elif isinstance(rows, int | np.integer | list | np.ndarray) and np.asarray(rows).dtype.kind in "iu":
            self._check_rows(np.asarray(rows, np.intp) % len(self))
        else:
            self._whole()
        return self._unchecked[key]

    def take(self, indices: Any, axis: int | None = None, out: Any = None, mode: Any = "raise") -> Any:
        """Do what `np.ndarray.take` does."""
        if self._all_checked or not (axis == 0 or self.ndim == 1):
            return self._whole().take(indices, axis, out, mode)
        rows = np.asarray(indices, np.intp)
        self._check_rows(rows if mode == "clip" else rows % len(self))
        return self._unchecked.take(indices, axis, out, mode)

    def release(self) -> None:
        """Give back the memory that reading has taken."""
        self._content.release()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._whole(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, /, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, LazyArray) for out in options.get("out", ())):
            return NotImplemented  # it is read-only
        plain = [np.asarray(value) if isinstance(value, LazyArray) else value for value in inputs]
        return getattr(ufunc, method)(*plain, **options)

    def __array_namespace__(self, **options: Any) -> Any:
        return self._unchecked.__array_namespace__(**options)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._whole())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self._whole(), name)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self._whole(),)

    def _whole(self) -> np.ndarray:
        if not self._all_checked:
            self._check_range(0, len(self))
            self._all_checked = True
        return self._unchecked

    def _check_range(self, start: int, stop: int) -> None:
        self._content.check(self._start + start * self._row_bytes, self._start + stop * self._row_bytes)

    def _check_rows(self, rows: Int[np.ndarray, "*n"]) -> None:
        """Check these rows, of which any that is out of bounds counts as the nearest one."""
        runs = rows // self._run_rows
        checked = self._checked_runs.take(runs, mode="clip")
        if np.count_nonzero(checked) == checked.size:  # faster than `all`
            return
        for run in set(np.clip(runs, 0, len(self._checked_runs) - 1)[~checked].tolist()):
            self._check_range(run * self._run_rows, min((run + 1) * self._run_rows, len(self)))
            self._checked_runs[run] = True
        # Reads that have touched half of the runs will soon touch the rest, and are faster with nothing left to ask.
        if 2 * np.count_nonzero(self._checked_runs) > len(self._checked_runs):
            self._whole()
