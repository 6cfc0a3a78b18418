"""Spreadsheets: the rows of the visible sheet that fits best."""

import io
from collections.abc import Callable, Iterable, Iterator
from datetime import date
from itertools import islice
from string import ascii_uppercase
from typing import Any

from jaxca.data.read.cells import WrittenDate, WrittenNumber
from jaxca.data.read.documents import as_label
from jaxca.data.read.files import File
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.errors import JaxcaError, log

SPREADSHEETS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}


class ErrorCell(str):
    """A failed formula, such as `#REF!`. It is refused only in a column that is read."""

    place: str


def refuse_error_cells(cells: Iterable[Any]) -> None:
    """Refuse the first of these cells that holds a failed formula."""
    for cell in cells:
        if type(cell) is ErrorCell:
            raise JaxcaError(f"{cell.place} holds the error {cell}. Correct its formula, or clear the cell.")


def sheet_rows(file: File, fit: Callable[[list[Any]], Any]) -> Iterator[tuple[int, list[Any]]]:
    """Return the numbered rows, as strings, of the visible sheet whose first rows `fit` scores highest."""
    from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

    with file.binary() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
        sheets: dict[str, Any] = {
            sheet.name: book.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
        }
    if not sheets:
        raise JaxcaError(f"{file.name} has no visible sheet. Unhide the one to read.")

    def cell(value: Any, sheet: str, line: int, column: int) -> str:
        if isinstance(value, CellError):
            error = ErrorCell(value.value)
            error.place = f"{file.name}, sheet '{sheet}', cell {_column_letters(column)}{line}"
            return error
        if isinstance(value, date):
            return WrittenDate(value.isoformat())
        return WrittenNumber(as_label(value)) if type(value) in (int, float) else as_label(value)

    def rows(sheet: str) -> Iterator[tuple[int, list[Any]]]:
        for line, values in enumerate(sheets[sheet], 1):
            yield line, [cell(value, sheet, line, column) for column, value in enumerate(values)]

    chosen = max(sheets, key=lambda sheet: fit(list(islice(rows(sheet), HEAD_ROWS))))
    if sum(map(bool, sheets.values())) > 1:
        log.warning(f"{file.name} has several sheets; reading only '{chosen}'")
    return rows(chosen)


def _column_letters(column: int) -> str:
    """Return a spreadsheet's name for a column: A for 0, and AA for 26."""
    rest, last = divmod(column, 26)
    return (_column_letters(rest - 1) if rest else "") + ascii_uppercase[last]
