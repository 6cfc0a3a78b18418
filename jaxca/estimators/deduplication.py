"""Finding the copies among texts, or among a model's documents."""

import itertools
import numbers
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxca.analysis.duplicates import LONG, Candidates, Copies, find_copies
from jaxca.config.documents import WordSettings
from jaxca.data.read import Documents, iter_documents, read_documents
from jaxca.data.read.documents import Text, as_string
from jaxca.data.text.copies import first_copies
from jaxca.data.text.reader import TextReader
from jaxca.errors import JaxcaError, check_keywords, log
from jaxca.estimators.words import indexed_words, written_words
from jaxca.search.labels import HIT_FIELDS

Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Duplicates:
    """The copies found among the documents of `against`, if any, followed by those of the source."""

    copies: Copies
    against: Documents | None
    records_of: Callable[[Int[np.ndarray, " n"]], Records]
    """Gives rows of the source as their ids, texts and kept columns."""

    @property
    def kept(self) -> Bool[np.ndarray, " documents"]:
        """For each document of the source, whether it copies none."""
        return (self.copies.originals == np.arange(len(self.copies.originals)))[self._first :]

    def groups(self, most: int | None = None, members: int | None = None) -> list[Records]:
        """Return the `most` largest groups, each with its first `members`."""
        groups = [group[:members] for group in self.copies.groups()[:most]]
        rows = np.concatenate([np.empty(0, np.int64), *groups])
        own = iter(self.records_of(rows[rows >= self._first] - self._first))
        others = iter(_records(self.against, rows[rows < self._first]) if self.against else ())

        def record(row: int) -> dict[str, Any]:
            fields = {"id": None, "score": float(self.copies.scores[row])} | next(others if row < self._first else own)
            if self.against is None:
                return fields
            renamed = {"column_against" if name == "against" else name: value for name, value in fields.items()}
            return renamed | {"against": row < self._first}

        return [list(map(record, group.tolist())) for group in groups]

    @property
    def _first(self) -> int:
        return len(self.against.texts) if self.against else 0


@check_keywords("text_columns", "id_column", "keep_columns", "encoding")
def duplicates(source: Any, threshold: float | None = None, *, against: Any = None, **reading: Any) -> list[Records]:
    """Return groups of copies among texts or a `Doc2Vec`'s documents. A group's first member is the one to keep.

    By default a short text has only exact copies. With a `threshold`, a text of any length is a copy if that share of
    its words needs no edit. With `against`, each group is one of those texts, followed by its copies in the source.
    """
    return find_duplicates(source, threshold, against, reading).groups()


def find_duplicates(source: Any, threshold: float | None, against: Any, reading: dict[str, Any]) -> Duplicates:
    if threshold is not None and not (isinstance(threshold, numbers.Real) and 0 < float(threshold) <= 1):
        raise JaxcaError(f"the threshold is a share of the words, above 0 and at most 1, not {threshold!r}.")
    if _is_model(against):
        raise JaxcaError("against takes texts, but got a model. Give its labels.texts.")
    others = None
    if _is_model(source):
        if against is not None:
            no_columns = {"keep_columns": ()}
            others = read_documents(against, **reading | no_columns, usual=source.columns | no_columns)
        return Duplicates(_in_model(source, others, threshold), others, source.labels.records)
    if against is not None:  # which need not have the source's other columns
        options = {name: reading[name] for name in ("text_columns", "encoding") if name in reading}
        others = read_documents(against, **options, usual={"id_column": reading.get("id_column")})
    documents = read_documents(source, **reading)
    return Duplicates(_in_texts(documents.texts, others, threshold), others, lambda rows: _records(documents, rows))


def _is_model(source: Any) -> bool:
    return hasattr(type(source), "model")


def _in_texts(own: Sequence[Text], others: Documents | None, threshold: float | None) -> Copies:
    references = len(others.texts) if others else None
    texts = list(map(as_string, itertools.chain(others.texts if others else (), own)))
    exact = first_copies(texts)
    for row in np.flatnonzero(exact != np.arange(len(texts))).tolist():
        if not _has_words(texts[row]):
            exact[row] = row

    rows = np.flatnonzero(exact == np.arange(len(texts))).tolist()
    if threshold is None:  # the others need no tokenising
        rows = [row for row in rows if not texts[row].isascii() or len(texts[row].split(None, LONG)) >= LONG]
    corpus, _ = written_words(TextReader(WordSettings()), iter_documents([texts[row] for row in rows]))
    return find_copies(exact, Candidates(np.array(rows, np.int64), corpus, texts.__getitem__), threshold, references)


def _has_words(text: str) -> bool:
    """Tell whether a text holds a letter, a number or a symbol."""
    return any(unicodedata.category(character)[0] in "LNS" for character in text)


def _in_model(model: Any, others: Documents | None, threshold: float | None) -> Copies:
    collection = model.model.collection
    if collection.labels.has_texts:
        return _in_texts(collection.labels.texts, others, threshold)
    if all(part.postings for part in collection.parts):
        log.warning(
            "This model keeps no texts, so its documents' words are compared without their order and their signs. "
            "To have those checked, give the corpus itself."
        )
        return _in_index(model, others, threshold)
    log.warning(
        "This model keeps neither texts nor words, so only documents with the same vector are grouped, whatever "
        "the order of their words. To find edited copies, give the corpus itself."
    )
    return _in_vectors(model, others)


def _in_index(model: Any, others: Documents | None, threshold: float | None) -> Copies:
    from jaxca.estimators.document_model import index_texts

    encoder = model.model.encoder
    indexes = [part.postings for part in model.model.collection.parts]
    if others and others.texts:
        indexes.insert(0, index_texts(encoder.reader, list(map(as_string, others.texts))))
    corpus, words = indexed_words(encoder, indexes)

    def text(row: int) -> str:
        return " ".join(corpus[row : row + 1].spelled_out(words)[0])

    everyone = np.arange(len(corpus))
    exact = np.where(corpus.lengths > 0, corpus.originals(), everyone)
    rows = np.flatnonzero(exact == everyone)
    candidates = Candidates(rows, corpus.take(rows), text, ordered=False)
    return find_copies(exact, candidates, threshold, len(others.texts) if others else None)


def _in_vectors(model: Any, others: Documents | None) -> Copies:
    from jaxca.analysis.clusters import direction_keys

    references = model.transform(others.texts if others else [])
    keys = np.concatenate([direction_keys(references), direction_keys(model.model.collection)])
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    exact = np.where(keys != 0, firsts[kinds], np.arange(len(keys)))
    return find_copies(exact, None, None, len(references) if others else None)


def _records(documents: Documents, rows: Int[np.ndarray, " n"]) -> Records:
    """Do what `Labels.records` does, for documents that no model holds."""
    names = {name: f"column_{name}" if name in HIT_FIELDS else name for name in documents.columns}
    return [
        {"id": documents.ids[row] if documents.ids else str(row), "text": as_string(documents.texts[row])}
        | {names[name]: values[row] for name, values in documents.columns.items()}
        for row in rows.tolist()
    ]
