"""Copying a corpus without some of its documents, with all of its columns."""

import codecs
import json
import logging
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool

from jaxca.data.read import limits
from jaxca.data.read.documents import as_string
from jaxca.data.read.files import File, format_suffix
from jaxca.data.read.folders import TextFolder
from jaxca.data.read.grids import grid_columns, open_grid
from jaxca.data.read.inputs import Input, InputFinder, RowFile
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.limits import BATCH_ROWS
from jaxca.data.read.locations import is_pipe
from jaxca.data.read.parquet import PARQUET
from jaxca.data.read.records import json_texts
from jaxca.data.read.shards import shards_of_input
from jaxca.data.read.tables import is_json
from jaxca.data.read.tfds import Dataset
from jaxca.data.read.writers import WRITERS, WholeRows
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
    usual: Mapping[str, Any] | None = None,
) -> None:
    """Write the documents of `source` that `keep` marks to `output`, in the format that its ending tells.

    `keep` has a value for each document that `iter_documents` yields from the same files with the same options.
    """
    locations = [source] if isinstance(source, str | os.PathLike) else list(source)
    check_copy(locations, output)
    layout = Layout(column_list(text_columns), id_column, column_list(keep_columns), usual or {})
    marks, ending = np.asarray(keep, bool).tolist(), format_suffix(display_name(output))
    with _without_notices():
        inputs = InputFinder(layout, encoding).inputs(locations)

        def blocks() -> Iterator[WholeRows]:
            for item in inputs:
                yield from _text_rows(item, layout) if ending == ".txt" else _whole_rows(item, layout)

        def kept() -> Iterator[WholeRows]:
            start = 0
            for rows in blocks():
                yield rows.where(marks[start : (start := start + len(rows))])

        # A first pass finds all columns, and any fault, before the output is touched.
        count, shapes = 0, []
        for rows in blocks():
            count += len(rows)
            shapes.append(rows.where([False] * len(rows)))
        if count != len(marks):
            raise JaxcaError(f"the input now has {count:,} documents, not {len(marks):,}. Did it change meanwhile?")
        try:
            with uploading(output) as path:
                path.parent.mkdir(parents=True, exist_ok=True)
                WRITERS[ending](path, shapes, kept())
        except OSError as error:
            raise JaxcaError(f"cannot write {display_name(output)}: {error}. Choose another place.") from error
    if ending == ".txt" and any(not isinstance(item, RowFile) or item.is_table for item in inputs):
        log.warning(f"{display_name(output)} has only the texts, one on each line. A table would keep every column")


def check_copy(locations: Sequence[Location], output: Location) -> None:
    """Refuse, before any work, a copy that `copy_rows` could not make."""
    check_url(output, writing=True)
    name = display_name(output)
    if format_suffix(name) not in WRITERS:
        raise JaxcaError(f"cannot tell what to write to {name}: the name must end in {', '.join(WRITERS)}.")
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


def _text_rows(source: Input, layout: Layout, with_ids: bool = False) -> Iterator[WholeRows]:
    """Yield an input's documents as a table of their texts and, if wanted, of the ids that they have."""
    for block in (block for shard in shards_of_input(source, layout) for block in shard.read()):
        texts = list(map(as_string, block.texts))
        yield WholeRows(["id", "text"], [block.ids, texts]) if with_ids and block.ids else WholeRows(["text"], [texts])


def _whole_rows(source: Input, layout: Layout) -> Iterator[WholeRows]:
    """Yield a row for each of an input's documents, with every column."""
    if isinstance(source, Dataset):
        yield from map(_from_records, limits.in_blocks(source.examples(), lambda example: len(str(example))))
    elif isinstance(source, TextFolder) or not source.is_table:
        yield from _text_rows(source, layout, with_ids=True)
    elif source.file.suffix in PARQUET:
        yield from _parquet_rows(source.file)
    elif is_json(source.file):
        for texts in limits.in_blocks(json_texts(source.file), len):
            yield _from_records([json.loads(text, strict=False) for text in texts], texts)
    else:
        grid = open_grid(source.file, source.layout.wanted)
        with source.file.binary() as stream:
            marked = stream.read(3).startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE))
        yield WholeRows(grid.header, [[] for _ in grid.header], dialect=grid.dialect, marked=marked)
        for rows in grid_columns(source.file, grid, range(len(grid.header)), keep_line_ends=True):
            yield WholeRows(grid.header, rows.columns, dialect=grid.dialect)


def _parquet_rows(file: File) -> Iterator[WholeRows]:
    import pyarrow.parquet as pq

    with file.binary() as stream:
        parquet = pq.ParquetFile(stream)
        schema = parquet.schema_arrow
        yield WholeRows(schema.names, schema.empty_table().columns, schema=schema)
        for batch in parquet.iter_batches(BATCH_ROWS):
            yield WholeRows(schema.names, batch.columns, schema=schema)


def _from_records(records: list[dict[str, Any]], texts: list[str] | None = None) -> WholeRows:
    names = list({name: None for record in records for name in record})
    return WholeRows(names, [[record.get(name) for record in records] for name in names], json=texts)
