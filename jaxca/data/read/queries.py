"""Queries with their ids: BEIR's JSON Lines, tables with or without a header, and TREC's topic files."""

import html
import re
from collections.abc import Sequence
from functools import partial
from itertools import islice

from jaxca.data.read.columns import first_named, fold
from jaxca.data.read.corpus import joined
from jaxca.data.read.documents import Documents, Text
from jaxca.data.read.files import File
from jaxca.data.read.grids import Row
from jaxca.data.read.judgements import QUERY_IDS
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.data.read.locations import find_file
from jaxca.data.read.tables import TABLES, all_rows, read_table_file
from jaxca.data.read.workbooks import refuse_error_cells
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, check_keywords, log

_IDS = (*QUERY_IDS, "id", "num", "number", "topic")  # "id" stands for BEIR's `_id` too
_TEXTS = ("text", "query", "querytext", "question", "title")
_TOPIC = re.compile(r"<top(?:ic)?(?:\s[^>]*)?>", re.IGNORECASE)
_NUMBER = re.compile(r"""<num>\s*(?:Number:)?\s*([^\s<]+)|^<topic\s[^>]*number=["']([^"']+)""", re.IGNORECASE)
_TITLE = re.compile(r"<(?:title|query)>\s*(?:Topic:)?(.*?)(?:</?[a-z]+[^<>]*>|\Z)", re.IGNORECASE | re.DOTALL)


@check_keywords()
def read_queries(
    path: Location,
    *,
    text_columns: Sequence[str] = (),
    id_column: str | None = None,
    encoding: str | None = None,
    numbered: bool = False,
) -> Documents:
    """Read queries with the ids by which judgements name them. Columns that are not named are found by their names.

    With `numbered`, a table needs no ids, and then its queries count from 0.
    """
    texts = column_list(text_columns)
    file = find_file(path, encoding)
    if file.suffix not in TABLES and _TOPIC.search(next(file.chunks(), "")):
        queries = _read_topics(file)
    else:
        queries = _read_table(file, texts, id_column, numbered)
    if not queries.texts:
        raise JaxcaError(f"{file.name} holds no queries. Each needs an id and a text.")
    ids = queries.ids or map(str, range(len(queries.texts)))
    return joined([Documents(queries.texts, [label.strip() for label in ids])])


def _read_table(file: File, texts: list[str], id_column: str | None, numbered: bool) -> Documents:
    given = {fold(name) for name in (*texts, id_column) if name}

    def names(cells: list[str]) -> tuple[str | None, list[str]]:
        label, text = first_named(cells, _IDS), first_named(cells, _TEXTS)
        return (
            id_column or (None if label is None else cells[label]),
            texts or ([] if text is None else [cells[text]]),
        )

    def is_header(cells: list[str]) -> bool:
        return all(names(cells)) and given <= set(map(fold, cells))

    def fit(head: list[Row]) -> tuple[bool, int]:
        return any(is_header(cells) for _, cells in head), sum(_is_query(cells) for _, cells in head)

    rows = (row for row in all_rows(file, fit) if "".join(row[1]).strip())
    head = list(islice(rows, HEAD_ROWS))
    header = next((cells for _, cells in head if is_header(cells)), None)
    # Without a header, the first row of data shows itself by the digit in its id. Row 0 is always a header.
    start = next((row for row, (_, cells) in enumerate(head) if _is_query(cells) and re.search(r"\d", cells[0])), 0)
    line, first = head[start] if head else (1, ["", ""])
    partial_header = any(names(first)) and not re.search(r"\d", first[0])
    if head and (header or given or partial_header or head[0][0] == 0 or not _is_query(first)):
        label, texts = names(header or head[0][1])
        if label is None and not numbered:
            raise JaxcaError(
                f"{file.name} has no column of ids, which judgements need. "
                "Choose one with id_column=, or write an id, a tab and a text on each line."
            )
        return joined(Layout(texts, label, []).read(partial(read_table_file, file)))
    if start:
        log.warning(f"{file.name}: the queries start on line {line}; skipped what is above")
    return _without_header(file, [*head[start:], *rows])


def _is_query(cells: list[str]) -> bool:
    """Tell whether a row is an id and a text, and nothing more."""
    return len(cells) >= 2 and len(cells[0].split()) == 1 and not "".join(cells[2:]).strip()


def _without_header(file: File, rows: list[Row]) -> Documents:
    for line, cells in rows:
        refuse_error_cells(cells)
        if not _is_query(cells):
            raise JaxcaError(f"{file.name}, line {line} is not an id and a text. Correct it, or add a header.")
    return Documents([cells[1] for _, cells in rows], [cells[0] for _, cells in rows])


def _read_topics(file: File) -> Documents:
    """Read the number and the title of each TREC topic. Most such files close only some of their tags."""
    content = "".join(file.chunks())
    starts = [match.start() for match in _TOPIC.finditer(content)]
    ids: list[str] = []
    titles: list[Text] = []
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        number, title = _NUMBER.search(content[start:stop]), _TITLE.search(content[start:stop])
        if not (number and title):
            line = content.count("\n", 0, start) + 1
            raise JaxcaError(f"{file.name}, line {line}: the topic lacks a <num> or a <title>. Give it both.")
        label = number[1] or number[2]
        ids.append(str(int(label)) if label.isdecimal() else label)  # TREC's judgements call topic 051 just 51
        titles.append(" ".join(html.unescape(title[1]).split()))
    return Documents(titles, ids)
