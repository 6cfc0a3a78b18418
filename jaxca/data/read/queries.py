"""Queries with their ids: BEIR's JSON Lines, tables with or without a header, and TREC's topic files."""

import html
import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from jaxca.data.read.columns import first_named, fold
from jaxca.data.read.conllu import CONLLU
from jaxca.data.read.corpus import joined, read_documents
from jaxca.data.read.documents import Documents, Text
from jaxca.data.read.files import File
from jaxca.data.read.folders import TEXTS
from jaxca.data.read.grids import Row
from jaxca.data.read.judgements import QUERY_IDS
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.data.read.locations import find
from jaxca.data.read.tables import TABLES, all_rows, column_names, is_json, read_table_file
from jaxca.data.read.tfds import is_tfds
from jaxca.data.read.workbooks import refuse_error_cells
from jaxca.data.urls import Location, as_url, display_name
from jaxca.errors import JaxcaError, check_keywords, log

_IDS = (*QUERY_IDS, "id", "num", "number", "topic")  # "id" stands for BEIR's `_id` too
_TEXTS = ("text", "query", "querytext", "question", "title")
_ID_AND_TAB = re.compile(r" *\S+ *\t+\s*\S")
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
    usual: Mapping[str, Any] | None = None,
) -> Documents:
    """Read queries with the ids by which judgements name them. Columns that are not named are found by their names.

    With `numbered`, queries need no ids: they may be any corpus, and then count from 0. A table that has the `usual`
    text columns, which are a model's own, is read by those.
    """
    columns = {name: value for name, value in (usual or {}).items() if name != "keep_columns"}
    layout = Layout(column_list(text_columns), id_column, [], columns)
    file = None if not as_url(path) and is_tfds(Path(path)) else find(path, encoding)
    if not isinstance(file, File) or file.suffix == CONLLU:
        options = {"text_columns": text_columns, "id_column": id_column, "encoding": encoding, "usual": layout.usual}
        queries = read_documents(path if as_url(path) else Path(path), **options)
    elif file.suffix not in TABLES and _TOPIC.search(next(file.chunks(), "")):
        queries = _read_topics(file)
    elif numbered and not layout.named and _has_plain_lines(file):
        queries = Documents(list(file.lines()))
    else:
        layout = _with_usual_columns(file, layout)
        queries = _read_table(file, layout.texts, layout.id, numbered)
    if not queries.texts:
        raise JaxcaError(f"{display_name(path)} holds no queries. Each needs an id and a text.")
    ids = queries.ids or list(map(str, range(len(queries.texts))))
    stripped = [label.strip() for label in ids]
    return joined([Documents(queries.texts, ids if stripped == ids else stripped)])


def _has_plain_lines(file: File) -> bool:
    """Tell whether a file that is named as no table is none: most of its lines do not start with an id and a tab."""
    if file.suffix in TABLES or (file.suffix not in TEXTS and is_json(file)):
        return False
    head = list(islice(filter(str.strip, file.lines()), HEAD_ROWS))
    return 2 * sum(bool(_ID_AND_TAB.match(line)) for line in head) <= len(head)


def _with_usual_columns(file: File, layout: Layout) -> Layout:
    """Fill in those of a model's columns that a table has. Queries often lack the others, such as a title."""
    try:
        names = column_names(file, layout.texts or layout.usual_texts or ["text"]).ever if layout.usual else set()
    except JaxcaError:
        return layout
    usual_id = layout.usual.get("id_column")
    return Layout(
        layout.texts or [name for name in layout.usual_texts if fold(name) in names],
        layout.id or (usual_id if usual_id and fold(usual_id) in names else None),
        [],
    )


def _read_table(file: File, texts: list[str], id_column: str | None, numbered: bool) -> Documents:
    given = {fold(name) for name in (*texts, id_column) if name}

    def names(cells: list[str]) -> tuple[str | None, list[str]]:
        label = first_named(cells, _IDS)
        text = first_named(cells, _TEXTS)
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
        number = _NUMBER.search(content[start:stop])
        title = _TITLE.search(content[start:stop])
        if not (number and title):
            line = content.count("\n", 0, start) + 1
            raise JaxcaError(f"{file.name}, line {line}: the topic lacks a <num> or a <title>. Give it both.")
        label = number[1] or number[2]
        ids.append(str(int(label)) if label.isdecimal() else label)  # TREC's judgements call topic 051 just 51
        titles.append(" ".join(html.unescape(title[1]).split()))
    return Documents(titles, ids)
