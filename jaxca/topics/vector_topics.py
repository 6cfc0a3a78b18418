"""Topics as regions of the document vectors' space."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float32, Int, Int32

from jaxca.data.corpus import Corpus
from jaxca.data.vectors import unit
from jaxca.topics.labelling import Labeller
from jaxca.topics.words import summed_rows

SOFT_TEMPERATURE = 0.08
"""Turns a query's cosines with the topics' centres into its soft topics."""
NEVER_CHOSEN = -1e30
"""The bias of a topic without queries."""


@dataclass(frozen=True)
class VectorTopics(Labeller):
    """A query's vector is the sum of its words', and a linear rule gives that its topic."""

    vectors: Float32[np.ndarray, "words size"]
    mean: Float32[np.ndarray, " size"]
    centres: Float32[np.ndarray, "topics size"]
    directions: Float32[np.ndarray, "size topics"]
    biases: Float32[np.ndarray, " topics"]
    """With `directions`, the linear discriminant that tells the topics apart."""
    names: Int32[np.ndarray, "topics most"]
    """The tokens of each topic's telling words, the best first, and -1 where there is none."""

    BY_WORD = ("vectors",)

    def points(self, documents: Corpus) -> Float32[np.ndarray, "documents size"]:
        """Return the documents' centred unit vectors, and zero for an empty one."""
        return unit(unit(summed_rows(self.vectors, documents)) - self.mean) * (documents.lengths > 0)[:, None]

    def scores(self, documents: Corpus) -> Float32[np.ndarray, "documents topics"]:
        return _row_by_row(self.points(documents), self.directions) + self.biases

    def top_words(self, count: int) -> list[Int[np.ndarray, " tokens"]]:
        return [tokens[tokens >= 0][:count] for tokens in self.names]

    def affinities(self, words: Corpus) -> Float32[np.ndarray, "queries 2 topics"]:
        """Return each query's soft topics, and its cosines with their centres."""
        documents = self.documents(words)
        cosines = _row_by_row(self.points(documents), self.centres.T)
        soft = np.exp(cosines / SOFT_TEMPERATURE)
        return np.stack([soft / soft.sum(1, keepdims=True) * (documents.lengths > 0)[:, None], cosines], 1)

    def _trimmed(self, ids: Int32[np.ndarray, " tokens"], held: Bool[np.ndarray, "words topics"]) -> Self:
        names = np.where(self.names >= 0, ids[self.names], -1)
        filled = held.any(0)
        names[~held[self._positions[names], np.arange(len(names))[:, None]]] = -1
        return dataclasses.replace(
            self,
            names=np.take_along_axis(names, np.argsort(names < 0, axis=1, kind="stable"), 1),
            centres=np.where(filled, self.centres.T, 0).T,
            directions=np.where(filled, self.directions, 0),
            biases=np.where(filled, self.biases, NEVER_CHOSEN),
        )


def _row_by_row(
    points: Float32[np.ndarray, "n size"], matrix: Float32[np.ndarray, "size topics"]
) -> Float32[np.ndarray, "n topics"]:
    """Multiply so that a row's rounding does not depend on its batch, and BLAS starts no threads beside ours."""
    return (points[:, None] @ matrix)[:, 0]
