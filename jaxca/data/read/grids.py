"""CSV, TSV and spreadsheets: rows of cells, with a header somewhere near the top."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from itertools import chain, islice
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import Block, Column, fold, locate
from jaxca.data.read.documents import as_label
from jaxca.data.read.files import File
from jaxca.errors import JaxcaError
from jaxca.progress import log

SPREADSHEETS = {".xlsx", ".xlsm", ".xls", ".ods"}
UNDELIMITED = "\x1f"
"""Stands in for the delimiter of a one-column file, whose commas and tabs are text."""
DELIMITERS = UNDELIMITED + "\t;,|"
HEAD_ROWS = 50
"""How far down the header may be."""

Row = tuple[int, list[Any]]
"""The line on which a row starts, and its cells."""

_CELL = r'(?:"(?:[^"]|"")*+"|[^"\t\n]*+)'
_QUOTED_TSV_ROW = re.compile(rf"{_CELL}(?:\t{_CELL})*+")


def read_grid(file: File, wanted: Sequence[Column]) -> Iterator[Block]:
    """The wanted columns, under the first row that names them all."""
    names = {fold(column.name) for column in wanted}

    def likeness(row: Row) -> tuple[int, int]:
        return len(names.intersection(map(fold, row[1]))), sum(cell != "" for cell in row[1])

    def best(head: list[Row]) -> Row:
        named = (row for row in head if likeness(row)[0] == len(names))
        return next(named, None) or max(head, key=likeness, default=(0, []))

    def fit(head: list[Row]) -> tuple[int, int]:
        return likeness(best(head))

    rows = grid_rows(file, fit)
    head = list(islice(rows, HEAD_ROWS))
    line, header = best(head)
    if not any(header):
        raise JaxcaError(f"{file.name} is empty. It needs a header row, then the data.")
    # A full row right above is the real header: this one is data that happens to say "text".
    while (previous := dict(head).get(line - 1)) and sum(map(bool, previous)) >= len(header) > 1:
        line, header = line - 1, previous
    positions = locate(header, wanted, file.name)
    if above := sum(any(cells) for number, cells in head if number < line):
        log.warning(f"{file.name}: the header is on line {line}; skipped {above} line(s) above it")
    yield from _blocks(file, chain((row for row in head if row[0] > line), rows), header, positions)


def _blocks(file: File, rows: Iterator[Row], header: list[Any], positions: list[int]) -> Iterator[Block]:
    width, empty, ragged = len(header), 0, []
    needed = max(positions) + 1
    # One flat list, not a list for each row: millions of those would keep the garbage collector busy.
    flat: list[Any] = []
    numbers: list[int] = []
    size, sized = 0, positions[-1]

    def block() -> Block:
        return Block([flat[position::width] for position in positions], f"{file.name}, line", numbers)

    for line, cells in rows:
        if len(cells) != width or not cells[0] or cells[0].isspace():
            # In a table of one column, `""` is how an empty text is written.
            if not "".join(cells).strip() and (width > 1 or not cells):
                empty += 1
                continue
            if len(cells) < needed or "".join(cells[width:]).strip():
                raise JaxcaError(
                    f"{file.name}, line {line} has {len(cells)} cell(s), but the header has {width}. "
                    "Put double quotes around a text that holds the separator or a line break."
                )
            if len(cells) != width:
                ragged.append(line)
            cells = (cells + [""] * width)[:width]
        flat += cells
        numbers.append(line)
        size += len(cells[sized]) + 8 * width
        if size >= limits.BLOCK_CHARS:
            yield block()
            flat, numbers, size = [], [], 0
    if numbers:
        yield block()
    if empty:
        log.warning(f"{file.name}: skipped {empty:,} empty row(s)")
    if ragged:
        log.warning(f"{file.name}: {len(ragged):,} row(s) lack the header's {width} cells; check line {ragged[0]}")


def grid_rows(file: File, fit: Callable[[list[Row]], Any]) -> Iterator[Row]:
    """Every row, from the sheet or with the delimiter whose first rows `fit` scores highest.

    The caller knows what it is looking for, which is surer than sniffing: prose is full of commas.
    """
    if file.suffix in SPREADSHEETS:
        return _sheet_rows(file, fit)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_CHARS))
    top = [text[:100_000] for text in islice(file.lines(), 4 * HEAD_ROWS)]

    def head(delimiter: str) -> list[Row]:
        return [(line, next(csv.reader([text], delimiter=delimiter))) for line, text in enumerate(top, 1)]

    delimiter = max(DELIMITERS, key=lambda delimiter: fit(head(delimiter)))
    most = max((text.count(delimiter) for text in top), default=0)
    quoted = delimiter not in (UNDELIMITED, "\t") or _quotes_are_syntax(file, most)
    spaced = all(text.count(delimiter) == text.count(delimiter + " ") for text in top)
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    return _delimited_rows(file, delimiter=delimiter, quoting=quoting, skipinitialspace=spaced and most > 0)


def _delimited_rows(file: File, **dialect: Any) -> Iterator[Row]:
    lines = chain.from_iterable(map(io.StringIO, file.chunks()))
    reader = csv.reader(lines, strict=True, **dialect)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise JaxcaError(
            f"{file.name}, line {line}: {error}. Close each quoted text, and double any quote inside it."
        ) from error


def _quotes_are_syntax(file: File, tabs: int) -> bool:
    """Whether a TSV file was written with CSV quoting. Most are not, and their quotes belong to the text.

    It was if every quote is where a CSV writer would put one, and some quoting was called for.
    """
    lines, called_for = file.lines(), False
    for number, line in enumerate(lines):
        if '"' not in line:
            continue
        parts, quotes, size = [line], line.count('"'), 0
        while quotes % 2 and size <= limits.MAX_DOCUMENT_CHARS and (part := next(lines, None)) is not None:
            parts.append(part)
            quotes, size = quotes + part.count('"'), size + len(part) + 1
        row = "\n".join(parts)
        joins_whole_rows = len(parts) > 1 and tabs > 0 and all(part.count("\t") >= tabs for part in parts if part)
        if (joins_whole_rows and not called_for) or not _QUOTED_TSV_ROW.fullmatch(row):
            return False
        inside = "".join(row.split('"')[1::2])
        called_for |= number == 0 or tabs == 0 or '""' in row or "\t" in inside or "\n" in inside
    return called_for


def _sheet_rows(file: File, fit: Callable[[list[Row]], Any]) -> Iterator[Row]:
    from python_calamine import CalamineWorkbook

    def cell(value: Any) -> str:
        return value.isoformat() if isinstance(value, date) else as_label(value)

    with file.binary() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        sheets = {sheet.name: sheet.to_python(skip_empty_area=False) for sheet in loaded}

    def rows(name: str) -> Iterator[Row]:
        return ((line, list(map(cell, cells))) for line, cells in enumerate(sheets[name], 1))

    chosen = max(sheets, key=lambda name: fit(list(islice(rows(name), HEAD_ROWS))))
    if sum(map(bool, sheets.values())) > 1:
        log.warning(f"{file.name} has several sheets; reading only '{chosen}'")
    return rows(chosen)
