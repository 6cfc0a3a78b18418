"""What every kind of topics does: give a query its topic, from its text alone."""

import dataclasses
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from jaxtyping import Bool, Float32, Int, Int16, Int32

from jaxca.data.corpus import Corpus, split
from jaxca.topics.queries import Queries
from jaxca.topics.words import positions_of, summed_rows, within


@dataclass(frozen=True)
class Labeller(ABC):
    """A rule that gives each query one topic."""

    words: Int32[np.ndarray, " words"]
    """The tokens of the words that the topics know."""
    leanings: Float32[np.ndarray, "words topics"]
    """The topics of the training queries that hold each word, as shares."""

    BY_WORD: ClassVar[tuple[str, ...]]
    """The other fields that have a row for each word."""

    @abstractmethod
    def scores(self, documents: Corpus) -> Float32[np.ndarray, "documents topics"]:
        """Score each topic for documents that index `words`, none of them empty. The highest is the document's."""

    @abstractmethod
    def top_words(self, count: int) -> list[Int[np.ndarray, " tokens"]]:
        """Return the tokens that best name each topic."""

    def arrays(self) -> dict[str, Any]:
        """Return the fields, from which the constructor makes these topics again."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def affinities(self, words: Corpus) -> Float32[np.ndarray, "queries kinds topics"]:
        """Return further measures of how near each query is to each topic, where this kind of topics has any."""
        return np.zeros((len(words), 0, self.leanings.shape[1]), np.float32)

    def documents(self, words: Corpus) -> Corpus:
        """Return the queries with only the words that the topics know, as indexes of `words`."""
        return within(words, self._positions)

    def topics_of(self, documents: Corpus) -> Int16[np.ndarray, " documents"]:
        """Return each document's topic, and -1 for an empty one."""
        topic = np.full(len(documents), -1, np.int16)
        for run in split(documents.offsets, (1 << 20) // self.leanings.shape[1]):
            rows = run.start + np.flatnonzero(documents[run].lengths)
            topic[rows] = self.scores(documents.take(rows)).argmax(1)
        return topic

    def label(self, queries: Queries) -> Queries:
        """Return the same queries with their topics."""
        return dataclasses.replace(queries, topic=self.topics_of(self.documents(queries.words)))

    def mixtures(self, words: Corpus) -> Float32[np.ndarray, "queries topics"]:
        """Return the mean leaning of each query's words. A next query often keeps some words and yet changes topic."""
        documents = self.documents(words)
        return summed_rows(self.leanings, documents) / (documents.lengths[:, None] + 0.5).astype(np.float32)

    def with_leanings(self, documents: Corpus, topic: Int[np.ndarray, " documents"]) -> Self:
        """Return the topics with the leanings that these documents and their topics show."""
        counts = self._documents_holding(documents, topic)
        topics = self.leanings.shape[1]
        smoothed = counts + 5 * np.bincount(topic[topic >= 0], minlength=topics) / len(topic)
        return dataclasses.replace(self, leanings=(smoothed / smoothed.sum(1, keepdims=True)).astype(np.float32))

    def keeping(self, ids: Int32[np.ndarray, " tokens"], queries: Queries) -> Self:
        """Return the topics for these remaining queries, in whose lexicon each token has a new id, or is gone at -1.

        The words go in the order of those ids, since their old order tells how often the training rows held them.
        """
        kept = np.flatnonzero(ids[self.words] >= 0)
        kept = kept[ids[self.words[kept]].argsort()]
        rows: dict[str, Any] = {name: getattr(self, name)[kept] for name in ("leanings", *self.BY_WORD)}
        topics = dataclasses.replace(self, words=ids[self.words[kept]], **rows)
        documents = topics.documents(queries.words)
        held = topics._documents_holding(documents, queries.topic) > 0
        return topics.with_leanings(documents, queries.topic)._trimmed(ids, held)

    @abstractmethod
    def _trimmed(self, ids: Int32[np.ndarray, " tokens"], held: Bool[np.ndarray, "words topics"]) -> Self:
        """Drop what no remaining query bears out. A topic without queries would describe the removed ones alone."""

    def _documents_holding(
        self, documents: Corpus, topic: Int[np.ndarray, " documents"]
    ) -> Int[np.ndarray, "words topics"]:
        topics = self.leanings.shape[1]
        distinct = documents.first_places() == np.arange(len(documents.tokens))
        cells = (documents.tokens.astype(np.int64) * topics + topic[documents.owners])[distinct]
        return np.bincount(cells, minlength=len(self.words) * topics).reshape(-1, topics)

    @cached_property
    def _positions(self) -> Int32[np.ndarray, " tokens"]:
        return positions_of(self.words)
