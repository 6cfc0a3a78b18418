"""What a model knows about any word, seen or unseen: its frequency, and its row in a table of vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32, Float64, Int, UInt8

from jaxca.config.embed import Resolved
from jaxca.data.corpus import Corpus
from jaxca.data.sampling import keep_probability
from jaxca.data.spelling import Spelling
from jaxca.data.vocabulary import Encoded, Vocabulary

LEAST_MEAN_SHARE = 1 / 2500
"""A huge corpus has so many rare words that their mean `df` would put the knee below its content words."""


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
            outside = (ids >= len(table)).nonzero()
            rows[outside] = self.unseen[ids[outside] - len(table)]
        return rows


@dataclass(frozen=True)
class Lexicon:
    config: Resolved
    vocabulary: Vocabulary
    spelling: Spelling | None

    @classmethod
    def fit(cls, config: Resolved, vocabulary: Vocabulary) -> "Lexicon":
        if not config.spelling:
            return cls(config, vocabulary, None)
        words, frequencies = vocabulary.words, vocabulary.frequencies
        return cls(config, vocabulary, Spelling.fit(words, frequencies, config.vector_size, config.seed))

    def stored(self) -> dict[str, Any]:
        arrays = {name: getattr(self.vocabulary, name) for name in ("counts", "frequencies", "documents")}
        whitening = self.spelling and self.spelling.whitening
        return arrays if whitening is None else arrays | {"whitening": whitening}

    @classmethod
    def restore(cls, config: Resolved, words: list[str], arrays: dict[str, Any]) -> "Lexicon":
        vocabulary = Vocabulary(words, arrays["counts"], arrays["frequencies"], int(arrays["documents"]))
        spelling = Spelling(config.vector_size, config.seed, arrays.get("whitening")) if config.spelling else None
        return cls(config, vocabulary, spelling)

    def spelled(self, words: list[str]) -> Float32[np.ndarray, "words dim"]:
        if self.spelling is None or not words:
            return np.zeros((len(words), self.config.vector_size), np.float32)
        vectors = self.spelling.vectors(words)
        vectors *= self.config.start_norm
        return vectors

    def blocks(self, encoded: Encoded) -> Iterator[Block]:
        for places, part in encoded.blocks():
            yield self.block(part, places)

    def block(self, encoded: Encoded, places: slice = slice(None)) -> Block:
        return Block(encoded.corpus, places, self.spelled(encoded.unseen), encoded.tags)

    def idf(self, tokens: Int[np.ndarray, " n"]) -> Float32[np.ndarray, " n"]:
        """`ln(N / df)`, the paper's raw weight."""
        return np.log(self.vocabulary.documents / self._frequencies.take(tokens, mode="clip"))

    def log_rarity(self, tokens: Int[np.ndarray, " n"]) -> Float64[np.ndarray, " n"]:
        """The log of the default IDF weight. It levels off for rare words, and vanishes for those in every document."""
        return self._log_rarity.take(tokens, mode="clip")

    def subsampled(
        self, tokens: Int[np.ndarray, " n"], weights: Float32[np.ndarray, " n"]
    ) -> Float32[np.ndarray, " n"]:
        """Subsampling in expectation: the chance of keeping a word scales its weight, and nothing is dropped."""
        return weights * self._keep.take(tokens, mode="clip") if self.config.sample else weights

    @cached_property
    def _frequencies(self) -> Float32[np.ndarray, " words+1"]:
        """`df`. An unseen word counts as occurring in one document."""
        return np.append(self.vocabulary.frequencies, 1).astype(np.float32)

    @cached_property
    def _log_rarity(self) -> Float64[np.ndarray, " words+1"]:
        vocabulary = self.vocabulary
        knee = self.config.idf_knee * max(vocabulary.frequencies.mean(), LEAST_MEAN_SHARE * vocabulary.documents)
        df = self._frequencies.astype(np.float64)
        return self.config.idf_fade * np.log1p(-df / (vocabulary.documents + 1)) - 0.5 * np.log1p(df / knee)

    @cached_property
    def _keep(self) -> Float32[np.ndarray, " words+1"]:
        shares = np.append(self.vocabulary.counts / self.vocabulary.counts.sum(), 0)
        return keep_probability(shares, self.config.sample)
