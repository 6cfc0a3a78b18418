"""Single rows of label files. The group that holds a row is decompressed whole, and kept for the next search."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxca.data.read.cells import Array, Cell, cells_of
from jaxca.data.threads import mapped
from jaxca.search.cache import Cache
from jaxca.search.label_files import LabelReader
from jaxca.storage.files import ROW_GROUP

CACHE_BYTES = 1 << 28
_LEAST_FOR_THREADS = 32
_OFFSET_FORMATS = {"string": "i", "large_string": "q"}

Group = list[tuple[int, Callable[[int], Cell]]]
"""For each column its number, and a function from a place in the group to its cell."""


class RowReader:
    """Reads rows of files that lie end to end. A column that a file lacks is empty there."""

    def __init__(self, files: Sequence[LabelReader], offsets: Int[np.ndarray, " files+1"], names: list[str]) -> None:
        self._files = files
        self._offsets = offsets
        self._names = names
        self._groups = Cache[tuple[int, int], Group](CACHE_BYTES)

    def __call__(self, rows: Int[np.ndarray, " n"]) -> list[list[Any]]:
        """Return these rows of each column, in the order of the names."""
        files = self._offsets.searchsorted(rows, "right") - 1
        groups, places = np.divmod(rows - self._offsets[files], ROW_GROUP)
        wanted: dict[tuple[int, int], list[int]] = defaultdict(list)
        for number, key in enumerate(zip(files.tolist(), groups.tolist(), strict=True)):
            wanted[key].append(number)
        in_group = places.tolist()
        cells: list[list[Cell]] = [[""] * len(rows) for _ in self._names]
        many = sum(key not in self._groups for key in wanted) >= _LEAST_FOR_THREADS
        for numbers, group in zip(wanted.values(), (mapped if many else map)(self._group, wanted), strict=True):
            for column, cell_at in group:
                for number in numbers:
                    cells[column][number] = cell_at(in_group[number])
        return cells

    def _group(self, key: tuple[int, int]) -> Group:
        group = self._groups.get(key)
        if group is not None:
            return group
        table = self._files[key[0]].group(key[1])
        group = [(self._names.index(name), _cell_reader(table[name])) for name in table.column_names]
        return self._groups.put(key, group, table.get_total_buffer_size())


def _cell_reader(column: Array) -> Callable[[int], Cell]:
    """Return a function from a row to its cell. Strings are decoded only when they are asked for."""
    if str(column.type) not in _OFFSET_FORMATS or column.num_chunks != 1:
        cells = cells_of(column)
        return lambda row: cells[row][:]  # a copy, since the caller may change a list
    _, offsets, characters = column.chunk(0).buffers()
    ends = memoryview(offsets).cast("B").cast(_OFFSET_FORMATS[str(column.type)])  # type: ignore[call-overload]
    content = memoryview(characters or b"")
    return lambda row: str(content[ends[row] : ends[row + 1]], "utf-8")
