"""Everything about documents but their vectors and words: ids, texts and kept columns."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Int, UInt64

from jaxca.data.read import Documents, check_ids
from jaxca.data.read.cells import Array, cells_of, common_type, converted, joined_array, to_arrow
from jaxca.data.read.columns import column_values, id_cells
from jaxca.data.read.documents import duplicate_id
from jaxca.errors import JaxcaError
from jaxca.search.label_files import KEPT, LabelReader, any_between, id_keys
from jaxca.search.row_groups import RowReader
from jaxca.storage.files import ROW_GROUP, TableFile

HIT_FIELDS = ("id", "score", "text", "passage", "marked")
CHUNK_COLUMNS = {"file", "heading", "start", "end"}
"""What a model of chunks keeps. Its hits give `start` and `end` as whole numbers."""


def given_ids(ids: Iterable[Any]) -> list[str]:
    """Return a caller's ids as strings that keep their type for Parquet. Refuse a blank or repeated one."""
    if isinstance(ids, str):
        raise JaxcaError("ids must be a list with one id for each text, not a single string.")
    cells = id_cells(column_values(ids))
    check_ids(cells)
    return cells


class StoredColumn(Sequence[Any]):
    """A column of all parts that is read run by run. Its slices are cells that keep the input's type."""

    def __init__(self, readers: Sequence[LabelReader], offsets: Int[np.ndarray, " parts+1"], name: str) -> None:
        self._readers = readers
        self._offsets = offsets
        self._name = name

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(map(cells_of, self.arrays()))

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice):
            row = range(len(self))[rows]
            return self[row : row + 1][0]
        start, stop, step = rows.indices(len(self))
        if step != 1:
            return self[:][rows]
        if self._whole is not None:
            return cells_of(self._whole[start:stop])
        parts = range(self._offsets.searchsorted(start, "right") - 1, self._offsets.searchsorted(stop))
        runs = [self._run(part, start - self._offsets[part], stop - self._offsets[part]) for part in parts]
        return cells_of(joined_array([converted(run, self._type) for run in runs] or [to_arrow([])]))

    def arrays(self) -> Iterator[Array]:
        """Yield each part's values, in the type that they have there."""
        return (self._run(part, 0, len(self)) for part in range(len(self._readers)))

    def _run(self, part: int, start: int, stop: int) -> Array:
        """Return those of the rows from `start` to `stop` that a part has."""
        import pyarrow as pa

        start = max(int(start), 0)
        stop = max(start, int(min(stop, self._offsets[part + 1] - self._offsets[part])))
        if self._name not in self._readers[part].names:
            return pa.nulls(stop - start)
        groups = range(start // ROW_GROUP, -(-stop // ROW_GROUP))
        return self._readers[part].array(self._name, groups).slice(start % ROW_GROUP, stop - start)

    @cached_property
    def _type(self) -> Any:
        """The parts' common type, or None. Only where their types differ does that depend on their values."""
        import pyarrow as pa

        empty = [self._run(part, 0, 0) for part in range(len(self._readers))]
        types = {array.type for array in empty} - {pa.null()}
        if not types:
            return pa.string()
        return types.pop() if len(types) == 1 else common_type(list(self.arrays()))

    @cached_property
    def _whole(self) -> Array | None:
        """The whole column as strings, if the parts have no common type."""
        return joined_array(list(self.arrays())) if self._type is None else None


@dataclass(frozen=True, eq=False)
class Labels:
    """Item `i` of every list belongs to document `i`.

    `ids`, `texts` and `columns` are read whole when they are first asked for. Everything else reads only what it needs.
    """

    files: Sequence[TableFile]
    offsets: Int[np.ndarray, " parts+1"]

    @cached_property
    def ids(self) -> list[str]:
        return self.stored_ids[:]

    @cached_property
    def texts(self) -> list[str] | None:
        """None where the model does not keep them."""
        return list(self._stored("text")) if self.has_texts else None

    @cached_property
    def columns(self) -> dict[str, list[Any]]:
        """Each kept column, as strings or as lists of strings."""
        return {name: self.column(name) for name in self.column_names}

    @cached_property
    def has_texts(self) -> bool:
        return "text" in self._readers[0].names

    @cached_property
    def column_names(self) -> list[str]:
        names = dict.fromkeys(name for reader in self._readers for name in reader.names)
        return [name.removeprefix(KEPT) for name in names if name.startswith(KEPT)]

    def column(self, name: str) -> list[Any]:
        return self.stored_column(name)[:]

    @property
    def stored_ids(self) -> StoredColumn:
        return self._stored("id")

    def stored_column(self, name: str) -> StoredColumn:
        return self._stored(KEPT + name)

    def exported(self, texts: bool) -> dict[str, StoredColumn]:
        """Return the kept columns, after the texts if those are wanted and stored."""
        columns = {name: self.stored_column(name) for name in self.column_names}
        if not texts or not self.has_texts:
            return columns
        renamed = {KEPT + name if name == "text" else name: column for name, column in columns.items()}
        return {"text": self._stored("text")} | renamed

    def documents(self, part: int | None = None) -> Iterator[Documents]:
        """Yield the stored documents, or those of one part, in blocks. Texts that were not kept are empty."""
        for number in range(len(self.files)) if part is None else [part]:
            own = replace(
                self, files=[self.files[number]], offsets=self.offsets[number : number + 2] - self.offsets[number]
            )
            texts = list(own._stored("text"))
            whole = Documents(texts, own.ids, None, {name: own.column(name) for name in self.column_names})
            yield from whole.blocks()

    def find(self, ids: Sequence[str]) -> dict[str, int]:
        """Return the row of each of these ids that is stored."""
        wanted = set(ids)
        return {label: row for label, row in self.having_keys(id_keys(ids)) if label in wanted}

    def having_keys(self, keys: UInt64[np.ndarray, " n"]) -> Iterator[tuple[str, int]]:
        """Yield the id and the row of each document whose id has one of these keys."""
        if not len(keys):
            return
        wanted = np.sort(keys)
        for reader, (start, stop) in zip(self._readers, itertools.pairwise(self.offsets.tolist()), strict=True):
            rows = np.sort(reader.candidates(wanted, stop - start))
            if len(rows):
                ids = reader.cells("id", rows)
                found = id_keys(ids)
                for place in np.flatnonzero(any_between(wanted, found, found)).tolist():
                    yield ids[place], start + int(rows[place])

    def check_unique(self, keys: UInt64[np.ndarray, " documents"]) -> None:
        """Refuse an id that two documents have, given the keys of all ids. Only ids with the same key are read."""
        ordered = np.sort(keys)
        seen: dict[str, int] = {}
        for label, row in self.having_keys(np.unique(ordered[1:][ordered[1:] == ordered[:-1]])):
            if seen.setdefault(label, row) != row:
                raise duplicate_id(label, seen[label], row)

    def records(self, rows: Int[np.ndarray, " n"]) -> list[dict[str, Any]]:
        """Return each row's id, text and kept columns. A column that is named like a field of a hit gets a prefix."""
        fields = list(self._fields.values())
        columns = self._rows(rows)
        if set(self.column_names) >= CHUNK_COLUMNS:
            for name in ("start", "end"):
                columns[fields.index(name)] = list(map(_as_offset, columns[fields.index(name)]))
        return [dict(zip(fields, cells, strict=False)) for cells in zip(*columns, strict=True)]

    def texts_of(self, rows: Int[np.ndarray, " n"]) -> list[str]:
        """Return these rows' texts, of a model that keeps them."""
        return self._rows(rows)[1]

    def __eq__(self, other: object) -> bool:
        fields = ("ids", "texts", "columns")
        return isinstance(other, Labels) and all(getattr(self, name) == getattr(other, name) for name in fields)

    @cached_property
    def _readers(self) -> list[LabelReader]:
        return list(map(LabelReader, self.files))

    @cached_property
    def _fields(self) -> dict[str, str]:
        """The name in a record of each column of the files."""
        own = {"id": "id", "text": "text"} if self.has_texts else {"id": "id"}
        return own | {KEPT + name: KEPT + name if name in HIT_FIELDS else name for name in self.column_names}

    @cached_property
    def _rows(self) -> RowReader:
        return RowReader(self._readers, self.offsets, list(self._fields))

    def _stored(self, name: str) -> StoredColumn:
        return StoredColumn(self._readers, self.offsets, name)


def _as_offset(cell: Any) -> Any:
    return int(cell) if isinstance(cell, str) and cell.isdecimal() else cell or None
