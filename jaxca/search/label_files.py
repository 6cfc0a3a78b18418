"""The label file of one part: its documents' ids, texts and kept columns, as Parquet in the input's own types.

A part is labelled in two steps, because the number of its first row is known only once all earlier parts are read.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import xxhash
from jaxtyping import Bool, Int, UInt8, UInt64

from jaxca.data.read.cells import Array, cells_of, joined_array, number_array, to_arrow
from jaxca.data.read.documents import Documents, as_string
from jaxca.storage.files import ROW_GROUP, TableFile

KEPT = "column_"
"""What the name of a kept column starts with, in the file."""

_LOOKUP = "lookup"
"""A column that holds, in sorted order, the high half of each id's key above the number of its row."""
_LOOKUP_ENDS = b"lookup_ends"
"""In the file's metadata: the last entry of that column in each row group."""
_ROW_BITS = np.uint64(0xFFFFFFFF)


class LabelledPart(NamedTuple):
    """A part's label file, and what the collection has to know of its ids."""

    file: TableFile
    keys: UInt64[np.ndarray, " documents"]
    """The key of each row's id, for `Labels.check_unique`."""
    named: bool
    """Whether any id was given or read, and not just counted."""
    next_number: int
    """A number above all of the part's rows and numeric ids."""


def gather_labels(blocks: Iterable[Documents], keep_texts: bool) -> UInt8[np.ndarray, " bytes"]:
    """Return the labels of a part's documents, as bytes for `label_part`. A row without an id gets a null."""
    import pyarrow as pa

    runs = []
    for block in blocks:
        run = {"id": pa.nulls(len(block.texts)) if block.ids is None else to_arrow(block.ids)}
        if keep_texts:
            run["text"] = to_arrow(list(map(as_string, block.texts)))
        runs.append(run | {KEPT + name: to_arrow(cells) for name, cells in block.columns.items()})
    table = pa.table(_stacked(runs) or {name: to_arrow([]) for name in ["id", "text"][: 1 + keep_texts]})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table)
    return np.frombuffer(sink.getvalue(), np.uint8)


def label_part(
    gathered: UInt8[np.ndarray, " bytes"], first_number: int, given_ids: list[str] | None = None
) -> LabelledPart:
    """Make a part's label file. Rows without an id are numbered from `first_number`, unless ids are given for all."""
    import pyarrow as pa

    table = pa.ipc.open_stream(pa.py_buffer(np.ascontiguousarray(gathered))).read_all()
    numbers = range(first_number, first_number + len(table))
    ids = given_ids
    if ids is None:
        ids = cells_of(table["id"]) if table["id"].null_count < len(table) else [""] * len(table)
    named = any(ids)
    if not all(ids):
        ids = [label or str(number) for label, number in zip(ids, numbers, strict=True)]
    next_number = numbers.stop
    if named:
        taken = (int(label) + 1 for label in ids if label.isdecimal() and len(label) < 19)
        next_number = max(next_number, max(taken, default=0))
    keys = id_keys(ids)
    columns = {name: table[name] for name in table.column_names} | {"id": to_arrow(ids)}
    return LabelledPart(_write(columns, keys), keys, named, next_number)


def rewritten(files: Sequence[TableFile], rows: Int[np.ndarray, " n"] | None = None) -> TableFile:
    """Return the files' rows in one file, or only these of them."""
    readers = list(map(LabelReader, files))
    columns = _stacked([{name: reader.array(name) for name in reader.names} for reader in readers])
    if rows is not None:
        columns = {name: array.take(number_array(rows)) for name, array in columns.items()}
    return _write(columns, id_keys(cells_of(columns["id"])))


def id_keys(ids: Sequence[str]) -> UInt64[np.ndarray, " ids"]:
    """Return a hash of each id."""
    keys = (xxhash.xxh3_64_intdigest(label.encode("utf-8", "surrogatepass")) for label in ids)
    return np.fromiter(keys, np.uint64, len(ids))


def any_between(
    sorted_keys: UInt64[np.ndarray, " keys"], lows: UInt64[np.ndarray, " n"], highs: UInt64[np.ndarray, " n"]
) -> Bool[np.ndarray, " n"]:
    """Tell for each range, with both of its ends, whether it holds a key."""
    return sorted_keys.searchsorted(lows) < sorted_keys.searchsorted(highs, "right")


class LabelReader:
    """Reads a label file by columns and row groups. Threads may share it."""

    def __init__(self, file: TableFile) -> None:
        self.file = file
        self._idle: list[Any] = []
        """Open readers that no thread is using. Opening one takes longer than reading a row group."""

    def __reduce__(self) -> tuple[Any, ...]:
        return LabelReader, (self.file,)

    @cached_property
    def schema(self) -> Any:
        with self._parquet(keep=False) as parquet:
            return parquet.schema_arrow

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self.schema.names if name != _LOOKUP]

    def array(self, name: str, groups: Sequence[int] | None = None) -> Array:
        """Return a column, or these row groups of it."""
        with self._parquet(keep=False) as parquet:
            groups = range(parquet.num_row_groups) if groups is None else groups
            array = parquet.read_row_groups(groups, [name], use_threads=False).column(0)
        if _LOOKUP not in self.schema.names and str(array.type) == "large_string":
            return to_arrow(array.to_pylist())  # format 2 stored every column so, whatever the input's type
        return array

    def group(self, number: int) -> Any:
        """Return a row group as an Arrow table."""
        with self._parquet(keep=True) as parquet:
            return parquet.reader.read_row_group(number, self._leaves, False)

    def cells(self, name: str, rows: Int[np.ndarray, " n"]) -> list[Any]:
        """Return these rows of a column."""
        groups = np.unique(rows // ROW_GROUP)
        cells = cells_of(self.array(name, groups.tolist()))
        places = groups.searchsorted(rows // ROW_GROUP) * ROW_GROUP + rows % ROW_GROUP
        return [cells[place] for place in places.tolist()]

    def candidates(self, keys: UInt64[np.ndarray, " n"], count: int) -> Int[np.ndarray, " rows"]:
        """Return those of the file's `count` rows whose ids may have one of these sorted keys."""
        if _LOOKUP not in self.schema.names:  # format 2
            return np.arange(count)
        ends = np.frombuffer(bytes.fromhex(self.schema.metadata[_LOOKUP_ENDS].decode()), "<u8")
        starts = np.append(np.uint64(0), ends[:-1])[: len(ends)]
        groups = np.flatnonzero(any_between(keys, starts & ~_ROW_BITS, ends | _ROW_BITS))
        if not len(groups):
            return groups
        chunks = self.array(_LOOKUP, groups.tolist()).chunks
        entries = np.concatenate([np.frombuffer(chunk.buffers()[1], np.uint64, len(chunk)) for chunk in chunks])
        return (entries[any_between(keys, entries & ~_ROW_BITS, entries | _ROW_BITS)] & _ROW_BITS).astype(np.int64)

    @cached_property
    def _leaves(self) -> list[int]:
        """The numbers by which Parquet knows the columns, of which a nested one has several."""
        with self._parquet(keep=True) as parquet:
            return list(range(parquet.metadata.num_columns - (_LOOKUP in self.schema.names)))

    @contextmanager
    def _parquet(self, keep: bool) -> Iterator[Any]:
        try:
            parquet = self._idle.pop()
            keep = True
        except IndexError:
            parquet = self.file.parquet()
        yield parquet
        if keep:
            self._idle.append(parquet)


def _write(columns: Mapping[str, Array], keys: UInt64[np.ndarray, " documents"]) -> TableFile:
    import pyarrow as pa

    lookup = np.sort(keys & ~_ROW_BITS | np.arange(len(keys), dtype=np.uint64))
    last_rows = np.minimum(np.arange(0, len(keys), ROW_GROUP) + ROW_GROUP, len(keys)) - 1
    ends = lookup[last_rows].astype("<u8").tobytes().hex()
    table = pa.table({**columns, _LOOKUP: number_array(lookup)}, metadata={_LOOKUP_ENDS: ends})
    return TableFile.of_arrow(table)


def _stacked(runs: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Put runs of rows below each other. A column that one of them lacks is empty there."""
    import pyarrow as pa

    names = dict.fromkeys(name for run in runs for name in run)
    return {name: joined_array([run.get(name, pa.nulls(len(run["id"]))) for run in runs]) for name in names}
