"""The one writer of tables: lines, CSV, TSV, JSON or Parquet, by the ending of the file's name."""

import csv
import io
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, time
from itertools import chain
from pathlib import Path
from typing import IO, Any

from jaxca.data.read.cells import python_values, to_arrow
from jaxca.data.read.columns import column_values
from jaxca.data.read.documents import as_label, is_missing
from jaxca.data.read.files import format_suffix
from jaxca.errors import JaxcaError

DELIMITED = {".csv": ",", ".tsv": "\t"}
JSON = (".jsonl", ".ndjson", ".json")
ENDINGS = (".txt", *DELIMITED, *JSON, ".parquet")

Block = Mapping[str, Any]
"""Consecutive rows as named columns, each a list or an array."""

_FORMULA = re.compile(r"\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?([eE][+-]?\d+)?")


def write_table(path: Path, columns: Block) -> None:
    """Write columns. In CSV and TSV no text can run as a formula, and Parquet keeps the types of the input."""
    write_blocks(path, list(columns), [columns])


def write_blocks(path: Path, names: Sequence[str], blocks: Iterable[Block], schema: Any = None) -> None:
    """Write a table that comes in blocks. A column that a block lacks is empty there.

    Without an Arrow `schema`, Parquet's types follow from all values.
    """
    ending = format_suffix(path.name)
    if ending == ".parquet":
        _write_parquet(path, names, blocks, schema)
    elif ending in JSON:
        objects = (dict(zip(block, row, strict=True)) for block in blocks for row in rows_of(block, list(block)))
        write_json_texts(path, map(_as_json, objects))
    elif ending in DELIMITED:
        rows = chain([names], (row for block in blocks for row in rows_of(block, names)))
        with text_output(path) as stream:
            csv.writer(stream, delimiter=DELIMITED[ending]).writerows(map(csv_cell, row) for row in rows)
    elif ending == ".txt" and "text" in names:
        with text_output(path) as stream:
            for block in blocks:
                stream.writelines(re.sub(r"\r\n?|\n", " ", text) + "\n" for text in block["text"])
    elif ending == ".txt":
        raise JaxcaError("there are no texts to write as lines. Name a table, such as .csv, for the ids.")
    else:
        raise JaxcaError(f"cannot tell what to write to {path.name}: the name must end in {', '.join(ENDINGS)}.")


def write_json_texts(path: Path, texts: Iterable[str]) -> None:
    """Write values that are JSON already: as an array to `.json`, and otherwise one on each line."""
    with text_output(path) as stream:
        if format_suffix(path.name) == ".json":
            stream.write("[")
            stream.writelines(f"{',' if number else ''}\n{text}" for number, text in enumerate(texts))
            stream.write("\n]\n")
        else:
            stream.writelines(f"{text}\n" for text in texts)


def csv_cell(value: Any) -> str:
    """Return a value as a cell of CSV. A leading quote keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list | dict | bool):
        return _as_json(value)
    text = str(value) if isinstance(value, float) and not math.isnan(value) else _as_string(value)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def rows_of(block: Block, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    """Return a block's rows as Python values, with None in a column that it lacks."""
    columns = (column_values(_column(block, name)) for name in names)
    return zip(*(column if isinstance(column, list) else python_values(column) for column in columns), strict=True)


def row_count(block: Block) -> int:
    return len(next(iter(block.values()), ()))


@contextmanager
def text_output(path: Path) -> Iterator[IO[str]]:
    """Open a file for UTF-8 text, compressed if its name says so."""
    from xopen import xopen

    with xopen(path, "wb", threads=0) as raw, io.TextIOWrapper(raw, "utf-8", "backslashreplace", newline="") as stream:
        yield stream


def _column(block: Block, name: str) -> Any:
    return block[name] if name in block else [None] * row_count(block)


def _write_parquet(path: Path, names: Sequence[str], blocks: Iterable[Block], schema: Any) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    from jaxca.data.read.parquet_stream import ParquetStream

    def table_of(block: Block) -> Any:
        return pa.table([to_arrow(column_values(_column(block, name))) for name in names], list(names))

    tables = map(table_of, filter(row_count, blocks))
    if schema is not None:  # which is kept whole, with its dictionaries and its metadata
        with pq.ParquetWriter(path, schema) as writer:
            for table in tables:
                writer.write_table(table.cast(schema))
        return
    with ParquetStream(path, {}) as stream:
        stream.write(next(tables, table_of({})))
        for table in tables:
            stream.write(table)


def _as_string(value: Any) -> str:
    return value.isoformat() if isinstance(value, date | time) and not is_missing(value) else as_label(value)


def _as_json(value: Any) -> str:
    return json.dumps(_finite(value), ensure_ascii=False, default=_as_string)


def _finite(value: Any) -> Any:
    """Replace NaN and infinity, which JSON lacks, with None at any depth."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
