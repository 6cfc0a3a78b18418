"""Columns of ids and kept values: strings for Python and JSON, and the input's own types for Parquet."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, tzinfo
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from jaxca.data.corpus import offsets_of
from jaxca.data.read.documents import as_label, is_missing
from jaxca.errors import JaxcaError

Cell = str | list[str]
Array = Any
"""An Arrow array, which may be chunked. pyarrow is imported only where one is needed."""


class WrittenNumber(str):
    """A number from JSON or a spreadsheet, as it was written, so that the id 1.10 does not become 1.1."""


class WrittenDate(str):
    """A spreadsheet's date, as ISO text."""


class Cells(list[Any]):
    """A column as strings, or as lists of strings, that remembers the values it was made from. So do its slices."""

    def __init__(self, cells: Sequence[Cell] = (), source: list[Any] | Array = None) -> None:
        super().__init__(cells)
        self.source = source

    def __getitem__(self, rows: Any) -> Any:
        cells = super().__getitem__(rows)
        return Cells(cells, self.source[rows]) if isinstance(rows, slice) else cells


def cells_of(values: list[Any] | Array) -> list[Any]:
    """Return Python values or an Arrow array as cells. A missing value is an empty string, or an empty list."""
    if isinstance(values, Cells):
        return values
    if isinstance(values, list):
        return values if set(map(type, values)) <= {str} else Cells(_as_cells(values), values)
    import pyarrow as pa

    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    cells = _as_cells(python_values(values))
    return Cells(list(map(elements, cells)) if _is_list(values.type) else cells, values)


def _as_cells(values: list[Any]) -> list[Any]:
    if set(map(type, values)) <= {str, int, WrittenNumber}:
        return list(map(str, values))
    cells = list(map(as_cell, values))
    return list(map(elements, cells)) if list in set(map(type, cells)) else cells


def as_cell(value: Any) -> Cell:
    """Return a value as a string, or a list as a list of strings. What is nested deeper becomes JSON."""
    if type(value) is str:
        return value
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_string(item) for item in (sorted(value, key=str) if isinstance(value, set | frozenset) else value)]
    return _as_string(value)


def elements(cell: Cell) -> list[str]:
    """Return a list cell as it is, and any other as a list of one value, or of none if it is empty."""
    if isinstance(cell, list):
        return cell
    return [cell] if cell else []


def plain_name(cell: str) -> str:
    """Return a label or a kept value without its case, its spacing or its choice among equivalent characters."""
    folded = unicodedata.normalize("NFKD", cell).casefold()
    folded = folded.replace("ı", "i").replace("i\u0307", "i")  # in Turkish, I is the capital of ı, and İ that of i
    return " ".join(unicodedata.normalize("NFC", folded).split())


def python_values(array: Array) -> list[Any]:
    """Return an Arrow array's values, without importing pandas and without the noise of widening a float32."""
    import pyarrow as pa

    if pa.types.is_timestamp(array.type):
        moments = array.cast(pa.timestamp("us"), safe=False).to_pylist()
        if array.type.tz is None:
            return moments
        zone = time_zone(array.type.tz)
        return [None if moment is None else moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments]
    if pa.types.is_float32(array.type):
        array = array.cast(pa.string()).cast(pa.float64())
    return array.to_pylist()


def time_zone(name: str) -> tzinfo:
    """Return the zone with a name such as Europe/Berlin, or with a fixed offset."""
    offset = re.fullmatch(r"(?:UTC|GMT)?([+-]\d\d(:?\d\d)?)", name)
    try:
        if offset:
            return datetime.fromisoformat(f"2000-01-01T00:00{offset[1]}").tzinfo or UTC
        return UTC if name.upper() == "UTC" else ZoneInfo(name)
    except (KeyError, ValueError, OSError) as error:
        raise JaxcaError(f"unknown time zone {name!r}. Give a name like Europe/Berlin, or +01:00.") from error


def to_arrow(cells: Sequence[Any]) -> Array:
    """Return cells in the type that they had in the input. Any other values get the type that fits them all."""
    import pyarrow as pa

    values: Any = cells.source if isinstance(cells, Cells) and len(cells.source) == len(cells) else cells
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    values = list(values)
    kinds = set(map(type, values))
    if kinds == {str} or not kinds:
        return _text_array(values)
    if kinds <= {int, WrittenNumber}:
        with suppress(ValueError, OverflowError):  # the usual ids, which are worth a short way
            return number_array(np.array(list(map(int, values)), np.int64))
    values = [None if is_missing(value) else value for value in values]
    if WrittenNumber in kinds or WrittenDate in kinds:
        values = [_parsed(value) if value != "" else None for value in values]
    try:
        return _typed_array(values)
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):  # such as the ids 7 and "7a"
        return _untyped_array(cells_of(cells if isinstance(cells, list) else list(cells)))


def common_type(arrays: Sequence[Array]) -> Any:
    """Return the type in which all these runs of one column keep their cells, or None if only strings can."""
    import pyarrow as pa

    types = list(dict.fromkeys(array.type for array in arrays if not pa.types.is_null(array.type)))
    if len(types) <= 1:
        return types[0] if types else pa.null()
    # Rows that were numbered, or came from CSV, are strings that may fit the type of the others.
    candidates = [kind for kind in types if not is_text(kind)] or types
    try:
        schemas = [pa.schema({"column": kind}) for kind in candidates]
        kind = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
        for array in arrays:
            cells = cells_of(array)
            if array.type != kind and any(cells) and cells_of(converted(array, kind)) != cells:
                return None
    except pa.ArrowException:
        return None
    return kind


def converted(array: Array, kind: Any) -> Array:
    """Return a run of a column in the column's `common_type`."""
    import pyarrow as pa

    if array.type == kind:
        return array
    cells = cells_of(array)
    if not any(cells):
        return pa.nulls(len(array), kind)
    if is_text(array.type) and not is_text(kind):
        array = _text_array([cell or None for cell in cells])
    return array.cast(kind)


def joined_array(arrays: Sequence[Array]) -> Array:
    """Return runs of one column as one array, in their common type or else as strings."""
    import pyarrow as pa

    kind = common_type(arrays)
    if kind is None:
        return _untyped_array(cells_of(list(chain.from_iterable(map(cells_of, arrays)))))
    runs = [converted(array, kind) for array in arrays]
    return pa.chunked_array([chunk for run in runs for chunk in getattr(run, "chunks", [run])], kind)


def joined_cells(runs: Sequence[list[Any]]) -> list[Any]:
    """Return runs of one column as one list, which keeps their type."""
    if len(runs) == 1:
        return runs[0]
    if not any(isinstance(run, Cells) for run in runs):
        return list(chain.from_iterable(runs))
    sources = [run.source if isinstance(run, Cells) else run for run in runs]
    if all(isinstance(source, list) for source in sources):
        return cells_of(list(chain.from_iterable(sources)))
    return cells_of(joined_array(list(map(to_arrow, runs))))


def taken(cells: Sequence[Any], rows: Sequence[int]) -> list[Any]:
    """Return these rows of a column, which keep its type."""
    chosen = [cells[row] for row in rows]
    if not isinstance(cells, Cells):
        return chosen
    if isinstance(cells.source, list):
        return Cells(chosen, [cells.source[row] for row in rows])
    return Cells(chosen, cells.source.take(number_array(np.array(rows, np.int64))))


def is_text(kind: Any) -> bool:
    """Tell whether an Arrow type is one of strings."""
    return str(kind) in ("string", "large_string", "string_view")


def number_array(numbers: np.ndarray, valid: np.ndarray | None = None) -> Array:
    """Return a NumPy array as Arrow's. This and `_text_array` avoid `pyarrow.array`, which imports pandas."""
    import pyarrow as pa

    buffers = [_validity(valid), pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def _text_array(texts: Sequence[str | None]) -> Array:
    """Return strings as an array. A lone surrogate, as in an undecodable file name, makes it an array of bytes."""
    import pyarrow as pa

    valid = np.array([text is not None for text in texts]) if None in texts else None
    strings: Any = texts if valid is None else [text or "" for text in texts]
    try:
        encoded = list(map(str.encode, strings))
        kind = pa.large_string() if sum(map(len, encoded)) >= 2**31 else pa.string()
    except UnicodeEncodeError:
        encoded = [text.encode("utf-8", "surrogatepass") for text in strings]
        kind = pa.large_binary()
    ends = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    if kind == pa.string():
        ends = ends.astype(np.int32)
    buffers = [_validity(valid), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(kind, len(encoded), buffers)


def _validity(valid: np.ndarray | None) -> Any:
    import pyarrow as pa

    return None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))


def _typed_array(values: list[Any]) -> Array:
    import pyarrow as pa

    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {str}:
        return _text_array(values)
    if kinds <= {int, float}:
        numbers = np.array([value or 0 for value in values], np.float64 if float in kinds else np.int64)
        return number_array(numbers, np.array([value is not None for value in values]))
    if kinds == {date, datetime}:
        values = [datetime.combine(value, time()) if type(value) is date else value for value in values]
    values = list(map(_parsed, values))
    array = pa.array(values)
    if "struct<>" in str(array.type) or cells_of(array) != cells_of(values):
        raise TypeError("Parquet would refuse or change some of these values, such as times in different zones")
    return array


def _untyped_array(cells: list[Any]) -> Array:
    import pyarrow as pa

    if not cells or type(cells[0]) is not list:
        return _text_array(cells)
    ends = np.cumsum([0, *map(len, cells)], dtype=np.int32)
    return pa.ListArray.from_arrays(number_array(ends), _text_array(list(chain.from_iterable(cells))))


def _parsed(value: Any) -> Any:
    """Return what a written number or date stands for, at any depth."""
    if type(value) is WrittenNumber:
        return int(value) if value.removeprefix("-").isdecimal() and len(value) < 100 else float(value)
    if type(value) is WrittenDate:
        return datetime.fromisoformat(value) if "T" in value else date.fromisoformat(value)
    if type(value) is dict:
        return {key: _parsed(item) for key, item in value.items()}
    return list(map(_parsed, value)) if type(value) is list else value


def _as_string(value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return json.dumps(_parsed(value), ensure_ascii=False, default=as_label)
    return as_label(value)


def _is_list(kind: Any) -> bool:
    return str(kind).startswith(("list", "large_list", "fixed_size_list", "map"))
