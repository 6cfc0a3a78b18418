"""Documents as DBOW sees them: distinct words with summed weights, cut into chunks of one width."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float32, Int, Int32, Int64

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.spool import Spool

_WIDTHS = (8, 12, 16, 24, 32, 64)
_CHUNK_COST = 6
"""What a chunk's row and negatives cost, in slots."""


@dataclass(frozen=True)
class Bags:
    """The loss is linear in the weights, so merging a word's occurrences changes nothing but the work."""

    corpus: Corpus
    weights: Float32[np.ndarray, " entries"]

    @classmethod
    def of(cls, corpus: Corpus, weights: Float[np.ndarray, " occurrences"]) -> "Bags":
        kept = corpus.distinct
        summed = np.bincount(corpus.firsts, weights, len(weights))[kept].astype(np.float32)
        return cls(Corpus(corpus.tokens[kept], kept.searchsorted(corpus.offsets)), summed)

    @classmethod
    def join(cls, parts: Iterable["Bags"]) -> "Bags":
        words, weights, lengths = Spool(np.int32), Spool(np.float32), Spool(np.int64)
        for part in parts:
            words.append(part.corpus.tokens)
            weights.append(part.weights)
            lengths.append(part.corpus.lengths)
        return cls(Corpus(words.finish(), offsets_of(lengths.finish())), weights.finish())

    def best_width(self) -> int:
        """The chunk width at which padding and per-chunk work together cost least."""
        lengths = self.corpus.lengths
        return min(_WIDTHS, key=lambda width: (-(-lengths // width)).sum() * (width + _CHUNK_COST))


class Chunks:
    """Chunk `i` belongs to the document `d` with `offsets[d] <= i < offsets[d + 1]`."""

    def __init__(self, bags: Bags, width: int) -> None:
        self.bags, self.width = bags, width
        self.offsets: Int64[np.ndarray, " documents+1"] = offsets_of((bags.corpus.lengths + (width - 1)) // width)

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def take(
        self, chunks: Int[np.ndarray, " n"]
    ) -> tuple[Int32[np.ndarray, " n"], Int32[np.ndarray, "n width"], Float32[np.ndarray, "n width"]]:
        """Each chunk's document, words and weights. Padding repeats a real word, at weight 0."""
        corpus, documents = self.bags.corpus, self.offsets.searchsorted(chunks, "right") - 1
        starts = corpus.offsets[documents] + (chunks - self.offsets[documents]) * self.width
        places, last = starts[:, None] + np.arange(self.width), corpus.offsets[documents + 1, None] - 1
        inside = np.minimum(places, last)
        return documents.astype(np.int32), corpus.tokens[inside], self.bags.weights[inside] * (places <= last)
