"""CSV, TSV and spreadsheets: rows of cells, with a header somewhere near the top."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, dropwhile, islice
from typing import Any, NamedTuple

from jaxca.data.read import limits
from jaxca.data.read.columns import Column, TableRows, fold, locate
from jaxca.data.read.files import File, TextFile
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.data.read.pieces import quoted_rows
from jaxca.data.read.workbooks import SPREADSHEETS, refuse_error_cells, sheet_rows
from jaxca.errors import JaxcaError, log

UNDELIMITED = "\x1f"
"""Stands in for the delimiter of a one-column file, whose commas and tabs are text."""
DELIMITERS = UNDELIMITED + "\t;,|"

Row = tuple[int, list[Any]]
"""The line on which a row starts, and its cells."""

_CELL = r'(?:"(?:[^"]|"")*+"|[^"\t\n]*+)'
_QUOTED_TSV_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


class Dialect(NamedTuple):
    """How a delimited file is written, in the terms of the `csv` module."""

    delimiter: str
    quoting: Any
    skipinitialspace: bool


class Grid(NamedTuple):
    """A table whose header has been found."""

    header: list[str]
    positions: list[int]
    """Where the wanted columns are."""
    line: int
    """The line on which the header starts."""
    skipped: int
    """How many lines above it are not empty."""
    dialect: Dialect | None
    """None for a spreadsheet."""
    sheet: list[Row]
    """All rows of a spreadsheet."""

    @property
    def whole_rows(self) -> re.Pattern[bytes] | None:
        """The pattern that finds the ends of rows, or None if each line is a row."""
        if self.dialect is None or self.dialect.quoting == csv.QUOTE_NONE:
            return None
        return quoted_rows(self.dialect.delimiter, self.dialect.skipinitialspace)

    def rows(self, file: TextFile, keep_line_ends: bool = False) -> Iterator[Row]:
        """Return the rows below the header, of the whole file or of a piece of it."""
        rows = _delimited_rows(file, self.dialect, keep_line_ends) if self.dialect else iter(self.sheet)
        return rows if file.start else dropwhile(lambda row: row[0] <= self.line, rows)


def read_grid(file: TextFile, wanted: Sequence[Column], grid: Grid) -> Iterator[TableRows]:
    """Yield the wanted columns of a delimited file, of a piece of one, or of a spreadsheet."""
    for rows in grid_columns(file, grid, locate(grid.header, wanted, file.name)):
        if grid.dialect is None:
            refuse_error_cells(chain.from_iterable(rows.columns))
        yield rows


def open_grid(file: File, wanted: Sequence[Column]) -> Grid:
    """Find the header, and refuse a table that lacks a wanted column."""
    grid = find_header(file, [column.name for column in wanted])
    positions = locate(grid.header, wanted, file.name)
    if grid.skipped:
        log.warning(f"{file.name}: the header is on line {grid.line}; skipped {grid.skipped} line(s) above it")
    return grid._replace(positions=positions)


def find_header(file: File, wanted: Sequence[str]) -> Grid:
    """Find the header, which is the first row that names all the wanted columns, or else the likeliest one."""
    names = set(map(fold, wanted))
    file = file.head

    def likeness(row: Row) -> tuple[int, int]:
        return len(names.intersection(map(fold, row[1]))), sum(cell != "" for cell in row[1])

    def best(head: list[Row]) -> Row:
        filled = [row for row in head if any(row[1])]
        named = next((place for place, row in enumerate(filled) if likeness(row)[0] == len(names)), None)
        if named is None:
            return max(head, key=likeness, default=(0, []))
        first, *below = filled[named:]
        # A title can be a column's name too. Then the row below it also has that name, and starts a wider table.
        is_title = likeness(first)[1] == 1 and len(below) > 1 and likeness(below[0]) > (len(names), 1)
        return below[0] if is_title and len(below[1][1]) >= len(below[0][1]) else first

    def fit(head: list[Row]) -> tuple[int, int]:
        return likeness(best(head))

    dialect = None if file.suffix in SPREADSHEETS else _dialect(file, fit)
    sheet = [] if dialect else list(sheet_rows(file, fit))
    head = list(islice(_delimited_rows(file, dialect) if dialect else sheet, HEAD_ROWS))
    line, header = best(head)
    if not any(header):
        raise JaxcaError(f"{file.name} is empty. It needs a header row, then the data.")
    # A full row right above is the real header: this one is data that happens to say "text".
    on_line = dict(head)
    while sum(map(bool, on_line.get(line - 1, ()))) >= len(header) > 1:
        line -= 1
        header = on_line[line]
    return Grid(header, [], line, sum(any(cells) for number, cells in head if number < line), dialect, sheet)


def grid_columns(
    file: TextFile, grid: Grid, positions: Sequence[int], keep_line_ends: bool = False
) -> Iterator[TableRows]:
    """Yield the columns at `positions` in blocks, skipping empty rows and refusing those that do not fit the header."""
    width = len(grid.header)
    empty = 0
    ragged = []
    needed = max(grid.positions) + 1
    # One flat list, not a list for each row: millions of those would keep the garbage collector busy.
    flat: list[Any] = []
    numbers: list[int] = []
    size = 0
    text_position = grid.positions[-1]

    def block() -> TableRows:
        return TableRows([flat[position::width] for position in positions], file.place, numbers)

    for line, cells in grid.rows(file, keep_line_ends):
        if len(cells) != width or not cells[0] or cells[0].isspace():
            # In a table of one column, `""` is how an empty text is written.
            if not "".join(cells).strip() and (width > 1 or not cells):
                empty += 1
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise JaxcaError(
                    f"{file.place(line)} has {len(cells)} cell(s), but the header has {width}. "
                    "Put double quotes around a text that holds the separator or a line break."
                )
            if len(cells) != width:
                ragged.append(line)
            cells = (cells + [""] * width)[:width]
        flat += cells
        numbers.append(line)
        size += len(cells[text_position]) + 8 * width
        if size >= limits.BLOCK_CHARS:
            yield block()
            flat = []
            numbers = []
            size = 0
    if numbers:
        yield block()
    if empty:
        log.warning(f"{file.name}: skipped {empty:,} empty row(s)")
    if ragged:
        log.warning(
            f"{file.name}: {len(ragged):,} row(s) lack the header's {width} cells; "
            f"check line {file.lines_before + ragged[0]}"
        )


def grid_rows(file: File, fit: Callable[[list[Row]], Any]) -> Iterator[Row]:
    """Return every row, from the sheet or with the delimiter whose first rows `fit` scores highest.

    The caller knows what it is looking for, which is surer than sniffing: prose is full of commas.
    """
    return sheet_rows(file, fit) if file.suffix in SPREADSHEETS else _delimited_rows(file, _dialect(file, fit))


def _dialect(file: File, fit: Callable[[list[Row]], Any]) -> Dialect:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARS))
    top = [text[:100_000] for text in islice(file.lines(), 4 * HEAD_ROWS)]

    def head(delimiter: str) -> list[Row]:
        return [(line, next(csv.reader([text], delimiter=delimiter))) for line, text in enumerate(top, 1)]

    delimiter = max(DELIMITERS, key=lambda delimiter: fit(head(delimiter)))
    most = max((text.count(delimiter) for text in top), default=0)
    quoted = delimiter not in (UNDELIMITED, "\t") or _quotes_are_syntax(file, most)
    # People who type a space after each separator often leave it out before a quote.
    spaced = not any(re.search(f'{re.escape(delimiter)}(?![ "])', text) for text in top)
    return Dialect(delimiter, csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE, spaced and most > 0)


def _delimited_rows(file: TextFile, dialect: Dialect, keep_line_ends: bool = False) -> Iterator[Row]:
    newline = "" if keep_line_ends else "\n"
    lines = chain.from_iterable(io.StringIO(chunk, newline) for chunk in file.chunks(keep_line_ends))
    reader = csv.reader(lines, strict=True, **dialect._asdict())
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise JaxcaError(
            f"{file.place(line)}: {error}. Close each quoted text, and double any quote inside it."
        ) from error


def _quotes_are_syntax(file: File, tabs: int) -> bool:
    """Tell whether a TSV file was written with CSV quoting. Most are not, and their quotes belong to the text.

    It was if every quote is where a CSV writer would put one, and some quoting was called for.
    """
    lines = file.lines()
    called_for = False
    for number, line in enumerate(lines):
        if '"' not in line:
            continue
        parts = _until_quotes_close(line, lines)
        row = "\n".join(parts)
        joins_whole_rows = len(parts) > 1 and tabs > 0 and all(part.count("\t") >= tabs for part in parts if part)
        if (joins_whole_rows and not called_for) or not _QUOTED_TSV_ROW.fullmatch(row):
            return False
        inside = "".join(row.split('"')[1::2])
        called_for |= number == 0 or tabs == 0 or '""' in row or "\t" in inside or "\n" in inside
    return called_for


def _until_quotes_close(first: str, following: Iterator[str]) -> list[str]:
    """Return a line, and as many of the following ones as make their number of quotes even."""
    lines = []
    quotes = size = 0
    for line in chain([first], following):
        lines.append(line)
        quotes += line.count('"')
        size += len(line) + 1
        if quotes % 2 == 0 or size > limits.MAX_DOCUMENT_CHARS:
            break
    return lines
