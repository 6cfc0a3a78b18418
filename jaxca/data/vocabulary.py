"""The words that a model knows, and corpora numbered by them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Int64, UInt8

from jaxca.data.corpus import Corpus
from jaxca.data.spool import spooled


@dataclass(frozen=True)
class Encoded:
    """A corpus whose ids below `known` are the vocabulary's. Id `known + i` is `unseen[i]`."""

    corpus: Corpus
    known: int
    unseen: list[str]
    tags: UInt8[np.ndarray, " occurrences"] | None = None
    """Parts of speech, where they were given or tagged."""

    def blocks(self) -> Iterator[tuple[slice, "Encoded"]]:
        """Bounded runs of documents, each with the place of its occurrences and with its own unseen words only."""
        runs = self.corpus.blocks()
        for run in runs:
            places = self.corpus.places(run)
            tags = None if self.tags is None else self.tags[places]
            yield places, self if len(runs) == 1 else self.part(self.corpus[run], tags)

    def part(self, corpus: Corpus, tags: UInt8[np.ndarray, " occurrences"] | None = None) -> "Encoded":
        """Some of this corpus, with only the unseen words that it uses."""
        tokens = np.array(corpus.tokens)
        outside = tokens >= self.known
        used, renumbered = np.unique(tokens[outside], return_inverse=True)
        tokens[outside] = self.known + renumbered
        return Encoded(Corpus(tokens, corpus.offsets), self.known, [self.unseen[i] for i in used - self.known], tags)


@dataclass(frozen=True)
class Vocabulary:
    """Words from the most frequent to the rarest."""

    words: list[str]
    counts: Int64[np.ndarray, " words"]
    frequencies: Int64[np.ndarray, " words"]
    """`df`: the documents that hold each word."""
    documents: int
    """`N`: the documents that hold any word."""

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def index(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def encode(self, words: list[str], corpus: Corpus, tags: np.ndarray | None = None) -> Encoded:
        """Renumber a corpus whose ids index `words`."""
        index, known = self.index, len(self.words)
        unseen = {word: known + i for i, word in enumerate(word for word in words if word not in index)}
        ids = np.array([unseen.get(word) or index[word] for word in words], np.int32)
        return Encoded(Corpus(ids[corpus.tokens], corpus.offsets), known, list(unseen), tags)

    @classmethod
    def build(
        cls, words: list[str], corpus: Corpus, tags: np.ndarray | None, min_count: int, most: int
    ) -> tuple["Vocabulary", Encoded]:
        """Keep the `most` frequent of the words that occur `min_count` times. The others stay as unseen words."""
        counts, frequencies = np.zeros((2, len(words)), np.int64)
        for run in corpus.blocks():
            block = corpus[run]
            np.add.at(counts, block.tokens, 1)
            np.add.at(frequencies, block.tokens[block.distinct], 1)
        order = np.argsort(-counts, kind="stable")
        known = min(int((counts >= min_count).sum()), most)
        ranked, kept = [words[i] for i in order.tolist()], order[:known]
        ids = np.empty(len(words), np.int32)
        ids[order] = np.arange(len(words))
        tokens = spooled((ids[corpus.tokens[corpus.places(run)]] for run in corpus.blocks()), np.int32)
        vocabulary = cls(ranked[:known], counts[kept], frequencies[kept], int(np.count_nonzero(corpus.lengths)))
        return vocabulary, Encoded(Corpus(tokens, corpus.offsets), known, ranked[known:], tags)
