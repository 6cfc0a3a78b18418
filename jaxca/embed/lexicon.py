"""What a model knows about any word, seen or unseen: its frequency, and its row in a table of vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float32, Int, UInt8

from jaxca.data.corpus import Corpus
from jaxca.data.sampling import keep_probability
from jaxca.data.spelling import Spelling
from jaxca.data.vocabulary import Encoded, Vocabulary


@dataclass(frozen=True)
class Block:
    """A bounded run of documents, ready for any stage."""

    corpus: Corpus
    places: slice
    """Where its occurrences lie among those of the whole corpus."""
    unseen: Float32[np.ndarray, "unseen dim"]
    tags: UInt8[np.ndarray, " occurrences"] | None

    def rows(
        self, table: Float32[np.ndarray, "words dim"], ids: Int[np.ndarray, "*n"]
    ) -> Float32[np.ndarray, "*n dim"]:
        """Known words have their row of the table, and unseen ones the vector that they would have started from."""
        rows = table.take(ids, 0, mode="clip")
        if len(self.unseen):
            outside = ids >= len(table)
            rows[outside] = self.unseen[ids[outside] - len(table)]
        return rows


@dataclass(frozen=True)
class Lexicon:
    vocabulary: Vocabulary
    spelling: Spelling | None
    size: int
    start_norm: float
    sample: float

    def spelled(self, words: list[str]) -> Float32[np.ndarray, "words dim"]:
        if self.spelling is None or not words:
            return np.zeros((len(words), self.size), np.float32)
        vectors = self.spelling.vectors(words, self.size)
        vectors *= self.start_norm
        return vectors

    def blocks(self, encoded: Encoded) -> Iterator[Block]:
        for places, part in encoded.blocks():
            yield self.block(part, places)

    def block(self, encoded: Encoded, places: slice = slice(None)) -> Block:
        return Block(encoded.corpus, places, self.spelled(encoded.unseen), encoded.tags)

    def frequencies(self, tokens: Int[np.ndarray, " n"]) -> Float32[np.ndarray, " n"]:
        """`df`. An unseen word counts as occurring in one document."""
        return self._frequencies.take(tokens, mode="clip")

    def subsampled(
        self, tokens: Int[np.ndarray, " n"], weights: Float32[np.ndarray, " n"]
    ) -> Float32[np.ndarray, " n"]:
        """Subsampling in expectation: the chance of keeping a word scales its weight, and nothing is dropped."""
        return weights * self._keep.take(tokens, mode="clip") if self.sample else weights

    @cached_property
    def _frequencies(self) -> Float32[np.ndarray, " words+1"]:
        return np.append(self.vocabulary.frequencies, 1).astype(np.float32)

    @cached_property
    def _keep(self) -> Float32[np.ndarray, " words+1"]:
        return keep_probability(np.append(self.vocabulary.counts / self.vocabulary.counts.sum(), 0), self.sample)
