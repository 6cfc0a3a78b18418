"""The pairs that a model has learnt from. It keeps them so that it can learn again, and search never reads them."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from jaxca.data.read import iter_documents
from jaxca.data.read.documents import as_label, as_string, as_text
from jaxca.data.read.tables import is_frame
from jaxca.data.text.reader import TextReader
from jaxca.data.urls import as_url
from jaxca.errors import JaxcaError, log
from jaxca.search.labels import Labels
from jaxca.storage.files import TableFile


class Pair(NamedTuple):
    """A query, and the id of a document that answers it."""

    query: str
    id: str


@dataclass(frozen=True)
class PastQueries:
    """Pairs, as the file that a model stores."""

    file: TableFile
    count: int

    @classmethod
    def of(cls, pairs: list[Pair]) -> "PastQueries | None":
        """Return None for no pairs."""
        if not pairs:
            return None
        columns = {"query": [pair.query for pair in pairs], "id": [pair.id for pair in pairs]}
        return cls(TableFile.of(columns), len(pairs))

    def pairs(self) -> list[Pair]:
        return list(map(Pair, self.file.read("query"), self.file.read("id")))

    def within(self, labels: Labels, reader: TextReader) -> tuple["PastQueries | None", list[str]]:
        """Return the pairs whose documents are among these, and the words that only the other pairs' queries have."""
        pairs = self.pairs()
        held = labels.find(list({pair.id for pair in pairs}))
        kept = [pair for pair in pairs if pair.id in held]
        if len(kept) == len(pairs):
            return self, []
        kept_words = set(reader.cut(pair.query for pair in kept).words)
        words = reader.cut(pair.query for pair in pairs if pair.id not in held).words
        return self.of(kept), [word for word in words if word not in kept_words]


def given_pairs(source: Any, query_column: str, id_column: str, encoding: str | None) -> list[Pair]:
    """Read pairs from a table, which is a file or a data frame, or from an iterable of `(query, id)`."""
    if isinstance(source, str | os.PathLike) or is_frame(source):
        rows: Iterable[Any] = _read_table(source, query_column, id_column, encoding)
    elif isinstance(source, Iterable):
        rows = source
    else:
        raise JaxcaError(f"pairs must be a table or a list of (query, id), not {source!r:.60}.")
    pairs = [_pair(row, number, query_column, id_column) for number, row in enumerate(rows)]
    whole = [pair for pair in pairs if pair.query and pair.id]
    if not whole:
        raise JaxcaError("there are no pairs to learn from. Each needs a query and the id of its right document.")
    if len(whole) < len(pairs):
        log.warning(f"Skipped {len(pairs) - len(whole):,} pair(s) without a query or an id.")
    return whole


def _read_table(source: Any, query_column: str, id_column: str, encoding: str | None) -> list[tuple[Any, Any]]:
    """Read the ids as a kept column, since they may repeat or be blank."""
    table = Path(source) if isinstance(source, str) and not as_url(source) else source
    try:
        blocks = list(iter_documents(table, text_columns=[query_column], keep_columns=[id_column], encoding=encoding))
    except JaxcaError as error:
        message = str(error).replace("keep_columns=", "id_column=").replace("text_columns=", "query_column=")
        raise JaxcaError(message) from error
    return [row for block in blocks for row in zip(block.texts, block.columns[id_column], strict=True)]


def _pair(row: Any, number: int, query_column: str, id_column: str) -> Pair:
    if isinstance(row, Mapping) and query_column in row and id_column in row:
        row = row[query_column], row[id_column]
    if isinstance(row, str | Mapping) or not hasattr(row, "__len__") or len(row) != 2:
        raise JaxcaError(f"pair {number} must be a query and an id, not {row!r:.60}.")
    query, document = row
    text = as_string(as_text(query, f"the query of pair {number}"))
    return Pair(text.strip(), "" if document is None else as_label(document))
