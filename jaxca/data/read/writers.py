"""Writing whole rows of any table as lines, CSV, TSV, JSON or Parquet."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, time
from functools import partial
from itertools import compress
from pathlib import Path
from typing import IO, Any

from jaxca.data.read.documents import as_label, is_missing
from jaxca.data.read.grids import Dialect
from jaxca.errors import JaxcaError

_FORMULA = re.compile(r"\s*[=+@-]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+([.,]\d+)?([eE][+-]?\d+)?")

Key = tuple[str, int]
"""A column's name, and how many columns before it have the same name."""


@dataclass(frozen=True)
class WholeRows:
    """Consecutive rows with all of their columns, and what is needed to write them again as they were."""

    names: list[str]
    columns: list[Any]
    """Lists, or Arrow arrays if there is a `schema`."""
    dialect: Dialect | None = None
    """Set for rows from CSV or TSV."""
    json: list[str] | None = None
    """Each row as it was written, for rows from JSON."""
    schema: Any = None
    """Set for rows from Parquet."""
    marked: bool = False
    """Whether their file opens with a byte order mark, by which Excel tells UTF-8."""

    def __len__(self) -> int:
        return len(self.columns[0] if self.json is None else self.json)

    def where(self, keep: list[bool]) -> "WholeRows":
        """Return the rows that `keep` marks."""
        if self.schema is None:
            columns = [list(compress(column, keep)) for column in self.columns]
        else:
            columns = [column.filter(keep) if keep else column for column in self.columns]
        return replace(self, columns=columns, json=self.json and list(compress(self.json, keep)))

    @property
    def keys(self) -> list[Key]:
        return [(name, self.names[:position].count(name)) for position, name in enumerate(self.names)]

    def values(self, key: Key) -> list[Any]:
        """Return a column as Python values, or as nulls if these rows lack it."""
        if key not in (keys := self.keys):
            return [None] * len(self)
        column = self.columns[keys.index(key)]
        return column if self.schema is None else column.to_pylist()


Writer = Callable[[Path, list[WholeRows], Iterable[WholeRows]], None]
"""Takes the output, an emptied copy of every block, from which it learns the columns, and the blocks."""


def _write_lines(path: Path, shapes: list[WholeRows], blocks: Iterable[WholeRows]) -> None:
    with _text_output(path) as stream:
        for rows in blocks:
            stream.writelines(re.sub(r"\r\n?|\n", " ", text) + "\n" for text in rows.values(("text", 0)))


def _write_delimited(path: Path, shapes: list[WholeRows], blocks: Iterable[WholeRows], delimiter: str) -> None:
    keys, dialects = _all_keys(shapes), {rows.dialect and rows.dialect[:2] for rows in shapes}
    # A file keeps its own form: semicolons where the comma is a decimal mark, and bare quotes in TSV.
    bare = delimiter == "\t" and dialects == {("\t", csv.QUOTE_NONE)}
    if delimiter == "," and dialects == {(";", csv.QUOTE_MINIMAL)}:
        delimiter = ";"
    old_names = {name for rows in shapes if rows.dialect for name in rows.names}
    with _text_output(path) as stream:
        stream.write("\ufeff" * any(rows.marked for rows in shapes))
        writer = csv.writer(stream, delimiter=delimiter)
        write = (lambda cells: stream.write("\t".join(cells) + "\n")) if bare else writer.writerow
        write([name if name in old_names else _new_cell(name) for name, _ in keys])
        for rows in blocks:
            columns = [map(as_label if rows.dialect else _new_cell, rows.values(key)) for key in keys]
            for cells in zip(*columns, strict=True):
                write(cells)


def _new_cell(value: Any) -> str:
    """Return a value as a cell of CSV. A leading quote keeps a spreadsheet from running text as a formula."""
    if isinstance(value, list | dict | bool):
        return _as_json(value)
    text = str(value) if isinstance(value, float) and value == value else _as_string(value)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def _write_json(path: Path, shapes: list[WholeRows], blocks: Iterable[WholeRows], array: bool) -> None:
    def objects() -> Iterator[str]:
        for rows in blocks:
            if rows.json is not None:
                yield from rows.json
                continue
            names = _unique_names(rows.keys)
            for values in zip(*map(rows.values, rows.keys), strict=True):
                yield _as_json(dict(zip(names, values, strict=True)))

    with _text_output(path) as stream:
        if array:
            stream.write("[")
            stream.writelines(f"{',' if number else ''}\n{text}" for number, text in enumerate(objects()))
            stream.write("\n]\n")
        else:
            stream.writelines(f"{text}\n" for text in objects())


def _write_parquet(path: Path, shapes: list[WholeRows], blocks: Iterable[WholeRows]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if shapes and all(rows.schema is not None and rows.schema.equals(shapes[0].schema) for rows in shapes):
        with pq.ParquetWriter(path, shapes[0].schema) as writer:
            for rows in filter(len, blocks):
                writer.write_table(pa.Table.from_arrays(rows.columns, schema=rows.schema))
        return
    # A column's type follows from all of its values, so these rows are held in memory.
    keys, held = _all_keys(shapes), list(blocks)
    columns = []
    for key in keys:
        values = [value for rows in held for value in rows.values(key)]
        types = {rows.schema.field(key[0]).type if rows.schema else None for rows in shapes if key in rows.keys}
        try:
            columns.append(pa.array(values, types.pop() if len(types) == 1 else None))
        except (pa.ArrowException, OverflowError, UnicodeError):  # JSON mixes types, such as the ids 7 and "7a"
            strings = (value if value is None or isinstance(value, str) else _as_json(value) for value in values)
            columns.append(pa.array([text and text.encode(errors="backslashreplace") for text in strings], pa.string()))
    try:
        pq.write_table(pa.table(columns, _unique_names(keys)), path)
    except pa.ArrowNotImplementedError as error:
        raise JaxcaError(f"Parquet cannot hold these rows: {error}. Write them as .jsonl.") from error


def _all_keys(shapes: list[WholeRows]) -> list[Key]:
    return list({key: None for rows in shapes for key in rows.keys}) or [("text", 0)]


def _unique_names(keys: list[Key]) -> list[str]:
    """Number repeated column names as pandas does, for the formats that allow each name once."""
    return [f"{name}.{earlier}" if earlier else name for name, earlier in keys]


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


@contextmanager
def _text_output(path: Path) -> Iterator[IO[str]]:
    from xopen import xopen

    with xopen(path, "wb", threads=0) as raw, io.TextIOWrapper(raw, "utf-8", "backslashreplace", newline="") as stream:
        yield stream


WRITERS: dict[str, Writer] = {
    ".txt": _write_lines,
    ".csv": partial(_write_delimited, delimiter=","),
    ".tsv": partial(_write_delimited, delimiter="\t"),
    ".jsonl": partial(_write_json, array=False),
    ".ndjson": partial(_write_json, array=False),
    ".json": partial(_write_json, array=True),
    ".parquet": _write_parquet,
}
