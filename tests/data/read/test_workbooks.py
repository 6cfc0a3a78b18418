import openpyxl
import pytest

from jaxca.data.read import read_documents, read_log, read_pairs
from jaxca.errors import JaxcaError


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_never_read(workbook, caplog, state):
    book = openpyxl.load_workbook(path := workbook([["id", "text"], [1, "old"]], [["text"], ["new"]]))
    book.worksheets[0].sheet_state, book.active = state, 1
    book.save(path)
    assert read_documents(path).texts == ["new"]
    assert not caplog.text


@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#NAME?", "#DIV/0!", "#VALUE!"])
def test_an_error_is_named_by_its_cell_in_a_column_that_is_read(workbook, error):
    path = workbook([["Title"], ["text", "note"], ["a", "b"], ["c", error]])
    assert read_documents(path).texts == ["a", "c"]
    for options in ({"text_columns": ["note"]}, {"id_column": "note"}):
        with pytest.raises(JaxcaError, match=f"sheet 'Sheet', cell B4 holds the error {error[:4]}"):
            read_documents(path, **options)


def test_errors_are_named_in_pairs_and_logs(workbook):
    with pytest.raises(JaxcaError, match="cell B2 holds the error #REF!"):
        read_pairs(workbook([["a", "b", 1], ["c", "#REF!", 2]]))
    with pytest.raises(JaxcaError, match="cell AC2 holds the error #REF!"):
        read_log(workbook([["time", "text", *range(26), "user"], [0, "a", *range(26), "#REF!"]]))
