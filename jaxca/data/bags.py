"""Documents as bags of words: each distinct word once, with the summed weight of its occurrences."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float, Float32, Int64

from jaxca.data.corpus import Corpus, offsets_of, rounded_up
from jaxca.data.spool import Spool, pieces


@dataclass(frozen=True)
class Bags(Corpus):
    """Pooling and w-DBOW are linear in the weights, so merging a word's occurrences changes nothing but the work."""

    weights: Float32[np.ndarray, " entries"]

    @classmethod
    def counting(cls, corpus: Corpus) -> tuple["Bags", Int64[np.ndarray, " occurrences"]]:
        """Return bags whose weights are the words' counts, and the entry that each occurrence went into."""
        firsts = corpus.first_places()
        opens = firsts == np.arange(len(firsts))
        before = offsets_of(opens)
        entries = before[firsts]
        counts = np.bincount(entries, minlength=before[-1]).astype(np.float32)
        return cls(corpus.tokens[opens], before[corpus.offsets], counts), entries

    @classmethod
    def summing(cls, corpus: Corpus, weights: Float[np.ndarray, " occurrences"]) -> "Bags":
        """Return bags from a weight for each occurrence."""
        bags, entries = cls.counting(corpus)
        return bags.with_weights(np.bincount(entries, weights, len(bags.tokens)))

    @classmethod
    def join(cls, parts: Iterable["Bags"]) -> "Bags":
        tokens, weights, lengths = Spool(np.int32), Spool(np.float32), Spool(np.int64)
        for part in parts:
            tokens.append(part.tokens)
            weights.append(part.weights)
            lengths.append(part.lengths)
        return cls(tokens.finish(), offsets_of(lengths.finish()), weights.finish())

    def with_weights(self, weights: Float[np.ndarray, " entries"]) -> "Bags":
        return Bags(self.tokens, self.offsets, weights.astype(np.float32, copy=False))

    def __getitem__(self, documents: slice) -> "Bags":
        part, start = super().__getitem__(documents), self.offsets[documents.start or 0]
        return Bags(part.tokens, part.offsets, self.weights[start : start + len(part.tokens)])

    def by_length(self, slots: int) -> Iterator[tuple[Int64[np.ndarray, " n"], Int64[np.ndarray, "n width"]]]:
        """Yield batches of documents of one width, each with the places of its entries. Padding is place -1.

        A document's width follows from its own length, so its batch mates cannot change how its sums are rounded.
        """
        lengths = self.lengths
        distinct, inverse = np.unique(lengths, return_inverse=True)
        widths = np.array([rounded_up(length) for length in distinct.tolist()], np.int64)[inverse]
        for width in np.unique(widths[lengths > 0]).tolist():
            members, columns, size = np.flatnonzero(widths == width), np.arange(width), max(slots // width, 1)
            places = np.where(columns < lengths[members, None], self.offsets[members, None] + columns, -1)
            for start in range(0, len(members), size):
                yield members[start : start + size], places[start : start + size]

    def word_totals(
        self, words: int, of: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> Float[np.ndarray, "words"]:
        """Add up a function `of` each word's weights over all bags. The last total also takes all higher tokens."""
        totals = np.zeros(words)
        for tokens, weights in zip(pieces(self.tokens), pieces(self.weights), strict=True):
            totals += np.bincount(np.minimum(tokens, words - 1), of(weights), words)
        return totals
