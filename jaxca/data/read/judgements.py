"""Relevance judgements ("qrels") in the layouts of BEIR and TREC: a query's id, a document's id and a grade."""

import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any, NamedTuple

from jaxca.data.read.columns import first_named, fold
from jaxca.data.read.files import File
from jaxca.data.read.grids import Row
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.data.read.locations import find_file
from jaxca.data.read.tables import all_rows, is_json
from jaxca.data.read.workbooks import refuse_error_cells
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, check_keywords, log

QUERY_IDS = ("queryid", "qid", "topicid", "questionid")
_DOCUMENT_IDS = ("corpusid", "docid", "documentid", "docno", "did", "pid", "passageid")
_GRADES = ("score", "relevance", "rel", "grade", "label", "judgement", "judgment")
_GRADE = re.compile(r"([-+]?\d{1,9})(?:[.,]0*)?(?:e\+?0+)?")  # pandas writes 2.0, and NumPy 2.000e+00
_ITERATION = re.compile(r"[Qq]?\d+(\.\d+)?")
_DIGIT = re.compile(r"\d")
_SHAPE = "Each row needs a query's id, a document's id and a whole number, as in BEIR's or TREC's files."


class _Layout(NamedTuple):
    start: int
    """The first row of data."""
    columns: tuple[int, int, int]
    """Where the query, the document and the grade are."""
    width: int
    named: bool


@check_keywords()
def read_judgements(path: Location, *, encoding: str | None = None) -> dict[str, dict[str, int]]:
    """Read the grade of each judged document for each query, as `{query id: {document id: grade}}`."""
    file = find_file(path, encoding)
    nested = _nested_json(file)
    rows = [(1, [query, key, str(grade)]) for query, judged in nested.items() for key, grade in judged.items()]
    table = _split(rows if nested else list(all_rows(file, _count_graded)))
    layout = _layout(table)
    if layout is None:
        raise JaxcaError(f"{file.name} holds no relevance judgements. {_SHAPE}")
    if layout.start > 1 or (layout.start and not layout.named):
        log.warning(f"{file.name}: the judgements start on line {table[layout.start][0]}; skipped what is above")
    grades: dict[str, dict[str, int]] = {query.strip(): {} for query in nested}
    for line, cells in table[layout.start :]:
        if len(cells) <= max(layout.columns) or len(cells) > layout.width:
            raise JaxcaError(f"{file.name}, line {line} has {len(cells)} cell(s), not {layout.width}. {_SHAPE}")
        query, document, written = (cells[column] for column in layout.columns)
        refuse_error_cells([query, document, written])
        query = query.strip()
        document = document.strip()
        grade = _grade(written)
        if grade is None:
            raise JaxcaError(f"{file.name}, line {line}: the grade {written!r:.40} is not a whole number. {_SHAPE}")
        if not (query and document):
            raise JaxcaError(f"{file.name}, line {line} has a blank id. {_SHAPE}")
        earlier = grades.setdefault(query, {}).setdefault(document, grade)
        if earlier != grade:
            raise JaxcaError(
                f"{file.name}, line {line} gives document {document!r} the grade {grade} for query {query!r}, "
                f"but an earlier line gave it {earlier}. Keep one of them."
            )
    if not any(grade > 0 for judged in grades.values() for grade in judged.values()):
        raise JaxcaError(f"{file.name} grades no document above 0. {_SHAPE}")
    return grades


def are_judgements(rows: list[Row]) -> bool:
    """Tell whether a table that was given as rated pairs rates ids instead of texts."""
    table = _split(rows[: 4 * HEAD_ROWS])
    layout = _layout(table)
    if layout is None:
        return False
    data = [cells for _, cells in table[layout.start :] if len(cells) == layout.width]
    query, document, _ = layout.columns
    if layout.named:  # a table of pairs may have ids beside its texts
        return not any(fold(name).startswith(("sent", "text")) for name in table[layout.start - 1][1])
    # Pairs of single words are texts, and a query's id has a digit.
    return all(
        _is_graded(cells) and _DIGIT.search(cells[query]) and len(f"{cells[query]} {cells[document]}".split()) == 2
        for cells in data
    )


def _split(rows: list[Row]) -> list[Row]:
    """Drop empty rows and empty last cells, and split at white space the rows that no separator has split."""
    table = []
    for line, cells in rows:
        while cells and not cells[-1].strip():
            cells = cells[:-1]
        if cells:
            table.append((line, cells if len(cells) > 2 else " ".join(cells).split()))
    return table


def _layout(table: list[Row]) -> _Layout | None:
    """Find the columns by the names in a header or, without one, by their number."""
    for row, (_, cells) in enumerate(table[:HEAD_ROWS]):
        query, document, grade = (first_named(cells, names) for names in (QUERY_IDS, _DOCUMENT_IDS, _GRADES))
        if query is not None and document is not None and grade is not None:
            return _Layout(row + 1, (query, document, grade), len(cells), True) if table[row + 1 :] else None
    widths = Counter(len(cells) for _, cells in table[: 4 * HEAD_ROWS] if _is_graded(cells))
    if not widths:
        return None
    width = widths.most_common(1)[0][0]
    # A row with an id in it is data even if its grade is damaged, so that it is refused and not skipped as a title.
    start = next(
        row
        for row, (_, cells) in enumerate(table)
        if len(cells) == width and (_is_graded(cells) or _DIGIT.search(cells[0]))
    )
    return _Layout(start, (0, width - 2, width - 1), width, False)


def _is_graded(cells: list[str]) -> bool:
    trec = len(cells) == 4 and bool(_ITERATION.fullmatch(cells[1].strip()))
    return (trec or len(cells) == 3) and _grade(cells[-1]) is not None


def _count_graded(head: list[Row]) -> tuple[bool, int, int]:
    """Score a delimiter by whether it gives a known header, and then by the rows that it makes judgements."""
    table = _split(head)
    layout = _layout(table)
    graded = sum(_is_graded(cells) for _, cells in table)
    return bool(layout and layout.named), graded, sum(len(cells) > 2 for _, cells in head)


def _grade(cell: str) -> int | None:
    match = _GRADE.fullmatch(fold(cell).replace("−", "-"))
    return int(match[1]) if match else None


def _nested_json(file: File) -> dict[str, dict[str, Any]]:
    """Return the file's one JSON object if it maps queries to documents to grades, as pytrec_eval takes it."""
    if is_json(file) and file.starts_with("{"):
        with suppress(json.JSONDecodeError):
            whole = json.loads("".join(file.chunks()))
            if all(isinstance(judged, dict) for judged in whole.values()):
                return whole
    return {}
