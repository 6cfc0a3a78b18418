"""Copying a corpus without some of its documents, with all of its columns."""

import codecs
import csv
import json
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxca.data.read import limits
from jaxca.data.read.cells import number_array
from jaxca.data.read.documents import as_string
from jaxca.data.read.files import File, format_suffix
from jaxca.data.read.grids import Grid, grid_columns, open_grid
from jaxca.data.read.inputs import Input, InputFinder, RowFile
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.locations import is_pipe
from jaxca.data.read.parquet import PARQUET, parquet_schema, whole_batches
from jaxca.data.read.records import json_texts
from jaxca.data.read.shards import shards_of_input
from jaxca.data.read.tables import is_json
from jaxca.data.read.tfds import Dataset
from jaxca.data.read.workbooks import SPREADSHEETS
from jaxca.data.read.writers import (
    DELIMITED,
    ENDINGS,
    JSON,
    Block,
    row_count,
    rows_of,
    text_output,
    write_blocks,
    write_json_texts,
)
from jaxca.data.urls import Location, check_url, display_name, uploading
from jaxca.errors import JaxcaError, check_keywords, log


@check_keywords()
def copy_rows(
    source: Location | Sequence[Location],
    keep: Bool[np.ndarray, " documents"] | Sequence[bool],
    output: Location,
    *,
    text_columns: Sequence[str] = (),
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    encoding: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    usual: Mapping[str, Any] | None = None,
) -> None:
    """Write the documents of `source` that `keep` marks to `output`, in the format that its ending tells.

    `keep` has a value for each document that `iter_documents` yields from the same files with the same options.
    """
    locations = [source] if isinstance(source, str | os.PathLike) else list(source)
    check_copy(locations, output)
    layout = Layout(column_list(text_columns), id_column, column_list(keep_columns), usual or {})
    marks = np.asarray(keep, bool)
    ending = format_suffix(display_name(output))
    with _without_notices():
        inputs = InputFinder(layout, encoding, column_list(include), column_list(exclude)).inputs(locations)

        def blocks() -> Iterator[Block]:
            for item in inputs:
                yield from _text_blocks(item, layout) if ending == ".txt" else _whole_blocks(item, layout)

        # A first pass finds all columns, and any fault, before the output is touched.
        count = 0
        names: dict[str, None] = {}
        for block in blocks():
            count += row_count(block)
            names |= dict.fromkeys(block)
        if count != len(marks):
            raise JaxcaError(f"the input now has {count:,} documents, not {len(marks):,}. Did it change meanwhile?")
        try:
            with uploading(output) as path:
                path.parent.mkdir(parents=True, exist_ok=True)
                _write(path, inputs, list(names) or ["text"], _marked(blocks(), marks), marks)
        except OSError as error:
            raise JaxcaError(f"cannot write {display_name(output)}: {error}. Choose another place.") from error
    if ending == ".txt" and any(not isinstance(item, RowFile) or item.is_table for item in inputs):
        log.warning(f"{display_name(output)} has only the texts, one on each line. A table would keep every column")


def check_copy(locations: Sequence[Location], output: Location) -> None:
    """Refuse, before any work, a copy that `copy_rows` could not make."""
    check_url(output, writing=True)
    name = display_name(output)
    if format_suffix(name) not in ENDINGS:
        raise JaxcaError(f"cannot tell what to write to {name}: the name must end in {', '.join(ENDINGS)}.")
    for location in locations:
        if not isinstance(location, str | os.PathLike):
            raise JaxcaError(f"rows are copied from files, not from {type(location).__name__}. Give their paths.")
        path = Path(location)
        if is_pipe(location):
            raise JaxcaError("cannot copy rows from a pipe, which can be read only once. Save the input as a file.")
        target = Path(output).resolve()
        if target == path.resolve() or (target.is_relative_to(path.resolve()) and target.exists()):
            raise JaxcaError(f"the output {name} would overwrite the input. Choose another name.")


@contextmanager
def _without_notices() -> Iterator[None]:
    """Drop this thread's notices, which the user saw when the corpus was first read."""
    thread = threading.get_ident()

    def from_another_thread(record: logging.LogRecord) -> bool:
        return record.thread != thread

    log.addFilter(from_another_thread)
    try:
        yield
    finally:
        log.removeFilter(from_another_thread)


def _write(
    path: Path, inputs: list[Input], names: list[str], blocks: Iterable[Block], marks: Bool[np.ndarray, " documents"]
) -> None:
    """Write the kept rows. Where all inputs have the output's format, they stay as they were written."""
    ending = format_suffix(path.name)
    tables = [item for item in inputs if isinstance(item, RowFile) and item.is_table and not item.layout.partitions]
    formats = {_format(table.file) for table in tables} if len(tables) == len(inputs) else set()
    if formats == {"json"} and ending in JSON:
        write_json_texts(path, compress(chain.from_iterable(json_texts(table.file) for table in tables), marks))
    elif formats == {"delimited"} and ending in DELIMITED:
        _write_as_delimited(path, tables, names, blocks)
    else:
        schemas = [parquet_schema(table.file) for table in tables] if formats == {"parquet"} else [None]
        write_blocks(path, names, blocks, schemas[0] if all(schema == schemas[0] for schema in schemas) else None)


def _write_as_delimited(path: Path, tables: list[RowFile], names: list[str], blocks: Iterable[Block]) -> None:
    """Keep the inputs' own form: semicolons, bare quotes in TSV, and the byte-order mark by which Excel tells UTF-8."""
    grids = list(map(_grid, tables))
    headers = {name: cell for grid in grids for name, cell in zip(_unique(grid.header), grid.header, strict=True)}
    dialects = {(grid.dialect.delimiter, grid.dialect.quoting) for grid in grids if grid.dialect}
    delimiter = DELIMITED[format_suffix(path.name)]
    if delimiter == "," and dialects == {(";", csv.QUOTE_MINIMAL)}:
        delimiter = ";"
    rows = chain([[headers[name] for name in names]], (row for block in blocks for row in rows_of(block, names)))
    with text_output(path) as stream:
        if any(_has_byte_order_mark(table.file) for table in tables):
            stream.write("\ufeff")
        if delimiter == "\t" and dialects == {("\t", csv.QUOTE_NONE)}:
            stream.writelines("\t".join(cell or "" for cell in row) + "\n" for row in rows)
        else:
            csv.writer(stream, delimiter=delimiter).writerows(rows)


def _marked(blocks: Iterable[Block], marks: Bool[np.ndarray, " documents"]) -> Iterator[Block]:
    start = 0
    for block in blocks:
        rows = np.flatnonzero(marks[start : start + row_count(block)])
        start += row_count(block)
        yield {
            name: [column[row] for row in rows.tolist()]
            if isinstance(column, list)
            else column.take(number_array(rows))
            for name, column in block.items()
        }


def _text_blocks(source: Input, layout: Layout, with_ids: bool = False) -> Iterator[Block]:
    """Yield an input's documents as a table of their texts and, if wanted, of the ids that they have."""
    for shard in shards_of_input(source, layout):
        for block in shard.read():
            ids = {"id": block.ids} if with_ids and block.ids else {}
            yield ids | {"text": list(map(as_string, block.texts))}


def _whole_blocks(source: Input, layout: Layout) -> Iterator[Block]:
    """Yield a row for each of an input's documents, with every column."""
    if isinstance(source, Dataset):
        yield from map(_from_records, limits.in_blocks(source.examples(), lambda example: len(str(example))))
    elif isinstance(source, RowFile) and source.is_table:
        for block in _table_blocks(source):
            yield {**block, **{name: [value] * row_count(block) for name, value in source.layout.partitions.items()}}
    else:
        yield from _text_blocks(source, layout, with_ids=True)


def _table_blocks(table: RowFile) -> Iterator[Block]:
    """Yield a table's rows, after an empty block that names its columns even if it has no rows."""
    if _format(table.file) == "json":
        for texts in limits.in_blocks(json_texts(table.file), len):
            yield _from_records([json.loads(text, strict=False) for text in texts])
    elif _format(table.file) == "parquet":
        for batch in chain([parquet_schema(table.file).empty_table()], whole_batches(table.file)):
            yield dict(zip(_unique(batch.schema.names), batch.columns, strict=True))
    else:
        grid = _grid(table)
        names = _unique(grid.header)
        yield {name: [] for name in names}
        for rows in grid_columns(table.file, grid, range(len(names)), keep_line_ends=True):
            yield dict(zip(names, rows.columns, strict=True))


def _format(file: File) -> str:
    if file.suffix in PARQUET:
        return "parquet"
    if file.suffix in SPREADSHEETS:
        return "spreadsheet"
    return "json" if is_json(file) else "delimited"


def _grid(table: RowFile) -> Grid:
    return open_grid(table.file, table.layout.wanted)


def _has_byte_order_mark(file: File) -> bool:
    with file.binary() as stream:
        return stream.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))


def _unique(names: list[str]) -> list[str]:
    """Number repeated column names as pandas does, for the formats that allow each name once."""
    unique: list[str] = []
    for name in names:
        candidates = chain([name], (f"{name}.{number}" for number in range(1, 2 * len(names))))
        unique.append(next(new for new in candidates if new not in unique and (new == name or new not in names)))
    return unique


def _from_records(records: list[dict[str, Any]]) -> Block:
    names = dict.fromkeys(chain.from_iterable(records)) or ["text"]
    return {name: [record.get(name) for record in records] for name in names}
