"""Finding the copies among texts, or among a model's documents."""

import itertools
import numbers
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Int

from jaxca.analysis.duplicates import Copies, find_copies
from jaxca.config.documents import WordSettings
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents, iter_documents, read_documents
from jaxca.data.read.corpus import joined
from jaxca.data.read.documents import as_string
from jaxca.data.read.layout import column_list
from jaxca.data.text.reader import TextReader
from jaxca.errors import JaxcaError, check_keywords, log
from jaxca.estimators.words import indexed_words, written_words
from jaxca.search.labels import HIT_FIELDS

THRESHOLD = 0.85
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
            renamed = {"column_" * (name == "against") + name: value for name, value in fields.items()}
            return renamed | {"against": row < self._first}

        return [list(map(record, group.tolist())) for group in groups]

    @property
    def _first(self) -> int:
        return len(self.against.texts) if self.against else 0


@check_keywords("text_columns", "id_column", "keep_columns", "encoding")
def duplicates(source: Any, threshold: float = THRESHOLD, *, against: Any = None, **reading: Any) -> list[Records]:
    """Return groups of copies among texts or a `Doc2Vec`'s documents. A group's first member is the one to keep.

    Each other member's `score` against that first one is at least `threshold`. With `against`, each group is one of
    those texts, followed by its copies in the source.
    """
    return find_duplicates(source, threshold, against, reading).groups()


def find_duplicates(source: Any, threshold: float, against: Any, reading: dict[str, Any]) -> Duplicates:
    if not (isinstance(threshold, numbers.Real) and 0 < float(threshold) <= 1):
        raise JaxcaError(f"the threshold is a share of the words, above 0 and at most 1, not {threshold!r}.")
    if hasattr(type(against), "model"):
        raise JaxcaError("against takes texts, but got a model. Give its labels.texts.")
    if hasattr(type(source), "model"):
        usual, options = source.columns | {"keep_columns": ()}, reading | {"keep_columns": ()}
        others = None if against is None else read_documents(against, **options, usual=usual)
        return Duplicates(_in_model(source, others, threshold), others, source.labels.records)
    others, blocks = None, list[Documents]()
    if against is not None:  # which need not have the source's other columns
        texts = {name: reading[name] for name in ("text_columns", "encoding") if name in reading}
        others = read_documents(against, **texts, usual={"id_column": reading.get("id_column")})

    def noted() -> Iterator[Documents]:
        for block in iter_documents(source, **reading):
            blocks.append(block)
            yield block

    copies = _in_texts(noted(), others, threshold)
    documents = joined(blocks, column_list(reading.get("keep_columns")))
    return Duplicates(copies, others, lambda rows: _records(documents, rows))


def _in_texts(blocks: Iterable[Documents], others: Documents | None, threshold: float) -> Copies:
    texts: list[str] = []
    stream = itertools.chain(iter_documents(others.texts if others else []), blocks)
    noted = (texts.extend(map(as_string, block.texts)) or block for block in stream)  # type: ignore[func-returns-value]
    corpus, words = written_words(TextReader(WordSettings()), noted)
    return find_copies(corpus, words, threshold, len(others.texts) if others else None, texts=texts)


def _in_model(model: Any, others: Documents | None, threshold: float) -> Copies:
    from jaxca.analysis.clusters import direction_keys
    from jaxca.estimators.document_model import index_texts

    encoder, collection = model.model.encoder, model.model.collection
    if collection.labels.has_texts:
        return _in_texts(iter_documents(collection.labels.texts), others, threshold)
    references, indexes = len(others.texts) if others else None, [part.postings for part in collection.parts]
    if all(indexes):
        log.warning(
            "This model keeps no texts, so its documents' words are compared without their order. "
            "To have the order checked, give the corpus itself."
        )
        if others and others.texts:
            indexes.insert(0, index_texts(encoder.reader, list(map(as_string, others.texts))))
        return find_copies(*indexed_words(encoder, indexes), threshold, references, ordered=False)
    log.warning(
        "This model keeps neither texts nor words, so only documents with the same vector are grouped, whatever "
        "the order of their words. To find edited copies, give the corpus itself."
    )
    keys = np.concatenate([direction_keys(model.transform(others.texts if others else [])), direction_keys(collection)])
    return find_copies(Corpus(keys[keys != 0], offsets_of(keys != 0)), [], 1, references)


def _records(documents: Documents, rows: Int[np.ndarray, " n"]) -> Records:
    """Do what `Labels.records` does, for documents that no model holds."""
    names = {name: "column_" * (name in HIT_FIELDS) + name for name in documents.columns}
    return [
        {"id": documents.ids[row] if documents.ids else str(row), "text": as_string(documents.texts[row])}
        | {names[name]: values[row] for name, values in documents.columns.items()}
        for row in rows.tolist()
    ]
