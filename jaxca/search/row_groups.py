"""Single rows of Parquet files. The group that holds a row is decompressed whole, and kept for the next search."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxca.data.threads import mapped
from jaxca.search.cache import Cache
from jaxca.storage.files import ROW_GROUP, TableFile

CACHE_BYTES = 1 << 28
_LEAST_FOR_THREADS = 32

Group = list[tuple[int, memoryview, memoryview]]
"""For each column its number, where its strings end, and their bytes."""


class RowReader:
    """Reads rows of files that lie end to end. A column that a file lacks is empty there."""

    def __init__(self, files: Sequence[TableFile], offsets: Int[np.ndarray, " files+1"], names: list[str]) -> None:
        self._files, self._offsets, self._names = files, offsets, names
        self._groups = Cache[tuple[int, int], Group](CACHE_BYTES)
        self._idle: list[list[Any]] = [[] for _ in files]
        """Each file's open readers that no thread is using. Opening one takes longer than reading a group."""

    def __reduce__(self) -> tuple[Any, ...]:
        return RowReader, (self._files, self._offsets, self._names)

    def __call__(self, rows: Int[np.ndarray, " n"]) -> list[list[str]]:
        """Return these rows of each column, in the order of the names."""
        files = self._offsets.searchsorted(rows, "right") - 1
        groups, places = np.divmod(rows - self._offsets[files], ROW_GROUP)
        wanted = defaultdict[tuple[int, int], list[int]](list)
        for number, key in enumerate(zip(files.tolist(), groups.tolist(), strict=True)):
            wanted[key].append(number)
        in_group, cells = places.tolist(), [[""] * len(rows) for _ in self._names]
        many = len(wanted.keys() - self._groups.keys()) >= _LEAST_FOR_THREADS
        for numbers, group in zip(wanted.values(), (mapped if many else map)(self._group, wanted), strict=True):
            for column, ends, content in group:
                own = cells[column]
                for number in numbers:
                    place = in_group[number]
                    own[number] = str(content[ends[place] : ends[place + 1]], "utf-8", "surrogatepass")
        return cells

    def _group(self, key: tuple[int, int]) -> Group:
        if (group := self._groups.get(key)) is not None:
            return group
        file, idle = self._files[key[0]], self._idle[key[0]]
        try:
            try:
                parquet = idle.pop()
            except IndexError:
                parquet = file._parquet()
            table = parquet.reader.read_row_group(key[1], None, False)
        except (OSError, ValueError) as error:
            raise file.damaged("is altered") from error
        idle.append(parquet)
        buffers = ((name, table[name].chunk(0).buffers()) for name in table.column_names)
        group = [
            (self._names.index(name), memoryview(ends).cast("B").cast("q"), memoryview(content or b""))
            for name, (_, ends, content) in buffers
        ]
        return self._groups.put(key, group, table.get_total_buffer_size())
