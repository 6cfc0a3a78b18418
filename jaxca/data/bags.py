"""Documents as DBOW sees them: distinct words with summed weights, in rows of equal width."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from jaxtyping import Float, Float32, Int, Int32, Int64

from jaxca.data.corpus import Corpus, bucket, offsets_of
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

    def by_length(
        self, slots: int, coarse: bool = False
    ) -> Iterator[tuple[Int64[np.ndarray, " n"], Int32[np.ndarray, "n width"], Float32[np.ndarray, "n width"]]]:
        """Batches of documents, with their words and each word's share of the weight. Empty ones are left out.

        A document's width follows from its own length, so its batch mates cannot change how its sums are rounded.
        """
        offsets = self.corpus.offsets
        groups, lengths = defaultdict(list), self.corpus.lengths.tolist()
        for document, width in enumerate(map(_coarse_width if coarse else _fine_width, lengths)):
            groups[width].append(document)
        groups.pop(0, None)
        for width, members in groups.items():
            batches = math.ceil(len(members) / max(slots // width, 1))
            for batch in range(batches):
                documents = np.array(members[batch * len(members) // batches : (batch + 1) * len(members) // batches])
                words, weights = self.rows(offsets[documents], offsets[1:][documents], width)
                totals = weights.sum(1, keepdims=True)
                if not totals.all():  # a user's own weights may be 0
                    documents, words, weights, totals = (
                        x[totals[:, 0] > 0] for x in (documents, words, weights, totals)
                    )
                yield documents, words, weights / totals

    def rows(
        self, starts: Int[np.ndarray, " n"], stops: Int[np.ndarray, " n"], width: int
    ) -> tuple[Int32[np.ndarray, "n width"], Float32[np.ndarray, "n width"]]:
        """Words and weights from each start on. From its stop on, a row repeats a real word at weight 0."""
        places, last = starts[:, None] + np.arange(width), stops[:, None] - 1
        inside = np.minimum(places, last)
        return self.corpus.tokens.take(inside), self.weights.take(inside) * (places <= last)

    def best_width(self) -> int:
        """The chunk width at which padding and per-chunk work together cost least."""
        lengths = self.corpus.lengths
        return min(_WIDTHS, key=lambda width: (-(-lengths // width)).sum() * (width + _CHUNK_COST))


class Chunks:
    """Chunk `i` belongs to the document `d` with `offsets[d] <= i < offsets[d + 1]`."""

    def __init__(self, bags: Bags, width: int) -> None:
        self.bags, self.width = bags, width
        self.offsets: Int64[np.ndarray, " documents+1"] = offsets_of((bags.corpus.lengths + (width - 1)) // width)
        self._documents = np.arange(len(bags.corpus), dtype=np.int32).repeat(np.diff(self.offsets))

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def take(
        self, chunks: Int[np.ndarray, " n"]
    ) -> tuple[Int32[np.ndarray, " n"], Int32[np.ndarray, "n width"], Float32[np.ndarray, "n width"]]:
        """Each chunk's document, words and weights."""
        offsets, documents = self.bags.corpus.offsets, self._documents[chunks]
        starts = offsets[documents] + (chunks - self.offsets[documents]) * self.width
        return documents, *self.bags.rows(starts, offsets[documents + 1], self.width)


@lru_cache(4096)
def _fine_width(length: int) -> int:
    """Rounded up to three significant bits."""
    step = 1 << max(length.bit_length() - 3, 1)
    return -(-length // step) * step


@lru_cache(4096)
def _coarse_width(length: int) -> int:
    return length and bucket(length, 16, 4)
