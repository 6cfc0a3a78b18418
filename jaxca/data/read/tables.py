"""Named columns from any table: a file, a data frame, an Arrow table or dicts."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import Block, Column, locate
from jaxca.data.read.files import File, opened
from jaxca.data.read.grids import SPREADSHEETS, read_grid
from jaxca.data.read.records import json_records, read_records
from jaxca.errors import JaxcaError

JSON = {".jsonl", ".ndjson", ".json"}
PARQUET = {".parquet", ".pq"}
GRIDS = {".csv", ".tsv", ".tab"} | SPREADSHEETS
TABLES = JSON | PARQUET | GRIDS
BATCH_ROWS = 4096


def is_frame(source: Any) -> bool:
    return hasattr(source, "columns") or isinstance(source, Mapping)


def read_table(source: Any, wanted: Sequence[Column]) -> Iterator[Block]:
    """Blocks of the wanted columns. The last of them is the text, which sets the size of a block."""
    if isinstance(source, str | os.PathLike):
        with opened(Path(source)) as file:
            yield from read_table_file(file, wanted)
    elif is_frame(source):
        yield from _read_frame(source, wanted)
    elif isinstance(source, Iterable):
        yield from read_records(enumerate(source), wanted, "the data", "row")
    else:
        raise JaxcaError(f"cannot read {type(source).__name__} as a table. Give a path, a data frame or dicts.")


def read_table_file(file: File, wanted: Sequence[Column]) -> Iterator[Block]:
    if file.suffix in PARQUET:
        return _read_parquet(file, wanted)
    if is_json(file):
        records, unit = json_records(file)
        return read_records(records, wanted, file.name, unit)
    return read_grid(file, wanted)


def is_json(file: File) -> bool:
    return file.suffix in JSON or (file.suffix not in TABLES and next(file.chunks(), "").lstrip().startswith("{"))


def _read_parquet(file: File, wanted: Sequence[Column]) -> Iterator[Block]:
    import pyarrow.parquet as pq

    with file.binary() as stream:
        parquet = pq.ParquetFile(stream, buffer_size=limits.BLOCK_CHARS, pre_buffer=False)
        header = parquet.schema_arrow.names
        names = [header[position] for position in locate(header, wanted, file.name)]
        first = 1
        for batch in parquet.iter_batches(BATCH_ROWS, columns=list(dict.fromkeys(names))):
            columns = [_values(batch[name]) for name in names]
            yield Block(columns, f"{file.name}, row", range(first, first + len(batch)))
            first += len(batch)


def _read_frame(frame: Any, wanted: Sequence[Column]) -> Iterator[Block]:
    header = list(frame if isinstance(frame, Mapping) else getattr(frame, "column_names", frame.columns))
    columns = [frame[header[position]] for position in locate(header, wanted, "the table")]
    if len({len(column) for column in columns}) > 1 or any(isinstance(column, str) for column in columns):
        raise JaxcaError("the table's columns are not lists of one length. Give each column one value for each row.")
    for first in range(0, len(columns[0]), BATCH_ROWS):
        rows = range(first, min(first + BATCH_ROWS, len(columns[0])))
        values = [_values(getattr(column, "iloc", column)[rows.start : rows.stop]) for column in columns]
        yield Block(values, "the table, row", rows)


def _values(column: Any) -> Any:
    """A column as a list. Timestamps stay in Arrow, where they convert a hundred times faster."""
    if getattr(getattr(column, "dtype", None), "kind", None) == "M":
        import pyarrow as pa

        column = pa.array(column)
    if hasattr(column, "to_pylist"):
        return column if str(column.type).startswith("timestamp") else column.to_pylist()
    return column.tolist() if hasattr(column, "tolist") else list(column)


def column_names(file: File) -> list[str]:
    """The columns of a Parquet file, or of the first record in a JSON file."""
    if file.suffix not in PARQUET:
        _, record = next(json_records(file)[0], (0, None))
        return list(record) if isinstance(record, dict) else []
    import pyarrow.parquet as pq

    with file.binary() as stream:
        return pq.read_schema(stream).names
