"""Finding named columns, and the run of rows that every table format yields."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from jaxca.data.read.cells import Cells, cells_of, python_values, to_arrow
from jaxca.data.read.documents import Text, are_texts, as_label, as_string, as_text
from jaxca.errors import JaxcaError


class Column(NamedTuple):
    """A column to read, and the keyword that chooses it."""

    name: str
    keyword: str


class MissingColumnError(JaxcaError):
    """A table lacks a wanted column."""

    column: Column


@dataclass
class TableRows:
    """Consecutive rows of the wanted columns. A column is a list or an Arrow array."""

    columns: list[Any]
    place: Callable[[int], str]
    """What messages call the row with a number: `tickets.csv, line 7`."""
    numbers: Sequence[int]

    def where(self, row: int) -> str:
        return self.place(self.numbers[row])

    def values(self, column: int) -> list[Any]:
        """Return a column as Python values."""
        values = self.columns[column]
        return values if isinstance(values, list) else python_values(values)

    def labels(self, column: int) -> list[str]:
        """Return a column as plain strings."""
        return list(map(as_label, self.values(column)))

    def ids(self, column: int) -> list[str]:
        """Return a column as ids, and refuse a blank one."""
        ids = id_cells(self.columns[column])
        if not all(map(str.strip, ids)):
            row = list(map(str.strip, ids)).index("")
            raise JaxcaError(f"{self.where(row)} has a blank id. Give every document an id.")
        return ids

    def texts(self, column: int) -> list[Text]:
        """Return a column as documents, each a string or a list of tokens."""
        values = self.values(column)
        if are_texts(values):
            return values
        texts: list[Text] = []
        try:
            for value in values:
                texts.append(as_text(value, "the text"))
        except JaxcaError as error:
            raise JaxcaError(f"the text in {self.where(len(texts))}{str(error).removeprefix('the text')}") from None
        return texts

    def strings(self, column: int) -> list[str]:
        """Return a column as documents, with any tokens joined by spaces."""
        return list(map(as_string, self.texts(column)))


def column_values(column: Any) -> Any:
    """Return a column of any library as an Arrow array if it has a type of its own, and otherwise as a list."""
    if isinstance(column, list) or hasattr(column, "to_pylist"):
        return column
    if hasattr(column, "to_arrow"):
        return column.to_arrow()
    dtype = getattr(column, "dtype", None)
    if dtype is not None and not (isinstance(dtype, np.dtype) and dtype.kind in "OUS"):
        import pyarrow as pa

        with suppress(pa.ArrowException, UnicodeError):
            return pa.array(column, from_pandas=True)
    return column.tolist() if hasattr(column, "tolist") else list(column)


def id_cells(values: Any) -> list[str]:
    """Return values as ids. They keep their type only if that gives each id back as it is written."""
    cells = cells_of(values)
    if not isinstance(cells, Cells):
        return cells
    if cells and type(cells[0]) is list:
        return list(map(as_label, values if isinstance(values, list) else python_values(values)))
    if not isinstance(cells.source, list):
        return cells
    typed = cells_of(to_arrow(cells))
    return typed if typed == cells else list(cells)


def fold(name: Any) -> str:
    """Return a name without its case, spacing or choice of composed accents. A long cell is no name, and is cut."""
    return " ".join(unicodedata.normalize("NFKC", str(name)[:500]).casefold().replace("_", " ").split())


def find_column(header: Sequence[Any], name: str, source: str) -> int | None:
    """Return the position of the column with exactly this name, or else with another spelling of it."""
    found = [i for i, cell in enumerate(header) if cell == name]
    found = found or [i for i, cell in enumerate(header) if fold(cell) == fold(name)]
    if len(found) > 1:
        raise JaxcaError(f"{source} has {len(found)} columns named '{name}'. Rename all but one.")
    return found[0] if found else None


def first_named(header: Sequence[Any], names: Sequence[str]) -> int | None:
    """Return the position of the first of `names` that the header has, ignoring hyphens and spaces."""
    squeezed = [fold(cell).replace(" ", "").replace("-", "") for cell in header]
    return next((squeezed.index(name) for name in names if name in squeezed), None)


def locate(header: Sequence[Any], wanted: Sequence[Column], source: str) -> list[int]:
    """Return the position of each wanted column, or refuse a header that lacks one."""
    positions = []
    for column in wanted:
        position = find_column(header, column.name, source)
        if position is None:
            raise no_column(header, column, source)
        positions.append(position)
    return positions


def no_column(header: Iterable[Any], column: Column, source: str) -> JaxcaError:
    found = ", ".join(f"{cell!s:.40}" for cell in list(header)[:30])
    error = MissingColumnError(
        f"{source} has no column '{column.name}' (found: {found}). Choose one with {column.keyword}=."
    )
    error.column = column
    return error
