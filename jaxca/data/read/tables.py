"""Named columns from any table: a file, a data frame, an Arrow table or dicts."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple

from jaxca.data.read.columns import Column, TableRows, column_values, fold, locate, no_column
from jaxca.data.read.files import File
from jaxca.data.read.grids import Row, find_header, grid_rows, open_grid, read_grid
from jaxca.data.read.limits import BATCH_ROWS, HEAD_ROWS
from jaxca.data.read.locations import find_file
from jaxca.data.read.parquet import PARQUET, parquet_schema, read_parquet
from jaxca.data.read.records import json_records, read_json, read_records
from jaxca.data.read.workbooks import SPREADSHEETS
from jaxca.errors import JaxcaError

JSON = {".jsonl", ".ndjson", ".json"}
GRIDS = {".csv", ".tsv", ".tab"} | SPREADSHEETS
TABLES = JSON | PARQUET | GRIDS


class ColumnNames(NamedTuple):
    """A table's folded column names. The two sets differ in JSON, where a record may leave out keys."""

    always: set[str]
    ever: set[str]


def column_names(file: File, texts: Sequence[str]) -> ColumnNames:
    """Return the columns of a table's first rows, and refuse one that has none of these text columns."""
    if file.suffix in PARQUET:
        rows = [parquet_schema(file).names]
    elif is_json(file):
        rows = [list(record) for _, record in islice(json_records(file.head)[0], HEAD_ROWS) if isinstance(record, dict)]
    else:
        rows = [find_header(file, texts).header]
    sets = [set(map(fold, names)) - {""} for names in rows] or [set()]
    names = ColumnNames(set.intersection(*sets), set.union(*sets))
    if names.ever.isdisjoint(map(fold, texts)):
        raise no_column(names.ever, Column(texts[0], "text_columns"), file.name)
    return names


def is_frame(source: Any) -> bool:
    """Tell whether `source` is a table in memory: a data frame, an Arrow table or a dict of columns."""
    return hasattr(source, "columns") or isinstance(source, Mapping)


def frame_columns(frame: Any) -> list[Any]:
    """Return the column names of a table in memory."""
    return list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))


def read_table(source: Any, wanted: Sequence[Column], encoding: str | None = None) -> Iterator[TableRows]:
    """Yield the wanted columns in blocks. The last of them is the text, which sets the size of a block."""
    if isinstance(source, str | os.PathLike):
        yield from read_table_file(find_file(source, encoding), wanted)
    elif is_frame(source):
        yield from _read_frame(source, wanted)
    elif isinstance(source, Iterable):
        yield from read_records(enumerate(source), wanted, "the data", "the data, row {}".format)
    else:
        raise JaxcaError(f"cannot read {type(source).__name__} as a table. Give a path, a data frame or dicts.")


def read_table_file(file: File, wanted: Sequence[Column]) -> Iterator[TableRows]:
    """Yield the wanted columns of a file, in the format that its suffix tells."""
    if file.suffix in PARQUET:
        return read_parquet(file, wanted)
    if is_json(file):
        return read_json(file, wanted)
    return read_grid(file, wanted, open_grid(file, wanted))


def all_rows(file: File, fit: Callable[[list[Row]], Any]) -> Iterator[Row]:
    """Yield every row of any table as strings, for a caller that finds the columns by itself. See `grid_rows`.

    Parquet and JSON give their column names as row 0.
    """
    if file.suffix not in PARQUET and not is_json(file):
        yield from grid_rows(file, fit)
        return
    names = _column_names(file)
    if names:
        yield 0, names
        for rows in read_table_file(file, [Column(name, "text_columns") for name in names]):
            cells = zip(*map(rows.labels, range(len(names))), strict=True)
            yield from zip(rows.numbers, map(list, cells), strict=True)


def is_json(file: File) -> bool:
    """Tell whether a file is JSON, by its suffix or, where that is no table's, by its first character."""
    return file.suffix in JSON or (file.suffix not in TABLES and file.starts_with("{"))


def _read_frame(frame: Any, wanted: Sequence[Column]) -> Iterator[TableRows]:
    header = frame_columns(frame)
    columns = [frame[header[position]] for position in locate(header, wanted, "the table")]
    if len({len(column) for column in columns}) > 1 or any(isinstance(column, str) for column in columns):
        raise JaxcaError("the table's columns are not lists of one length. Give each column one value for each row.")
    for first in range(0, len(columns[0]), BATCH_ROWS):
        rows = range(first, min(first + BATCH_ROWS, len(columns[0])))
        values = [column_values(getattr(column, "iloc", column)[rows.start : rows.stop]) for column in columns]
        yield TableRows(values, "the table, row {}".format, rows)


def _column_names(file: File) -> list[str]:
    """Return the columns of a Parquet file, or of the first record in a JSON file."""
    if file.suffix not in PARQUET:
        _, record = next(json_records(file)[0], (0, None))
        return list(record) if isinstance(record, dict) else []
    return parquet_schema(file).names
