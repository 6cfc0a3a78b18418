"""A linear classifier of texts, in NumPy. It knows words only by their hashes.

A word's score for each class is the sum of three kinds of rows: its own, its stem's, and those of its runs of
letters. What the word vectors have taught is already added into the stems' rows. Pairs of stems have rows too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int, Int32, UInt64
from scipy.sparse import csr_array

from jaxca.analysis.shingles import fitting, shingles
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.hashing import keys_of, mix

Keys = UInt64[np.ndarray, " n"]
Scores = Float32[np.ndarray, "texts classes"]

LETTERS = 4
LEAD = 3.0
LEAD_WORDS = 20
"""A text's first word counts `1 + LEAD` times, and the extra fades over so many words: titles name the subject."""
START = 1
"""The key that stands for the word before a text's first."""


@dataclass(frozen=True)
class WordFeatures:
    """The keys of some words' features."""

    words: Keys
    stems: Keys
    letter_runs: Corpus
    """Each word is a document of keys."""

    @classmethod
    def of(cls, words: Sequence[str], stems: Sequence[str]) -> Self:
        marked = "".join(f"<{word}>" for word in words)
        lengths = np.fromiter(map(len, words), np.int64, len(words)) + 2
        letters = Corpus(np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), "<u4"), offsets_of(lengths))
        runs = shingles(letters, LETTERS)[fitting(letters, LETTERS)]
        run_counts = (lengths - LETTERS + 1).clip(0)
        return cls(keys_of(words), keys_of(stems), Corpus(runs, offsets_of(run_counts)))

    @property
    def own(self) -> Keys:
        """The keys of the words as written, which differ from those of stems with the same spelling."""
        return mix(self.words)

    @staticmethod
    def paired(first: Keys, second: Keys) -> Keys:
        return mix(mix(first) + second)

    def pairs(self, corpus: Corpus) -> Keys:
        """Return the key of each stem with the one before it."""
        stems = self.stems[corpus.tokens]
        before = np.roll(stems, 1)
        before[corpus.offsets[:-1][corpus.lengths > 0]] = START
        return self.paired(before, stems)

    def run_shares(self) -> Float32[np.ndarray, " runs"]:
        """Return a weight for each run of letters, such that every word's runs make a vector of length 1."""
        lengths = self.letter_runs.lengths
        return (lengths.clip(1).astype(np.float32) ** -0.5).repeat(lengths)


def emphasis(corpus: Corpus) -> Float32[np.ndarray, " occurrences"]:
    """Return how many times each occurrence counts, by its place in its text."""
    counts = 1 + LEAD * np.exp(-np.arange(16 * LEAD_WORDS, dtype=np.float32) / LEAD_WORDS)
    places = ranges(np.zeros(len(corpus), np.int64), corpus.lengths)
    return counts.take(places, mode="clip")


def frequencies(corpus: Corpus, width: int) -> Any:
    """Return the sublinear, emphasised count of each of `width` words in each text, as a sparse matrix."""
    counts = sparse_rows(emphasis(corpus), corpus.tokens.copy(), corpus.offsets.copy(), width)
    counts.sum_duplicates()
    counts.data = 1 + np.log(counts.data)
    return counts


def inverse_lengths(counts: Any, idf: Float32[np.ndarray, " words"]) -> Float32[np.ndarray, " texts"]:
    """Return 1 over the length of each text's weighted counts, or 0 for a text with no words."""
    squares = sparse_rows(counts.data**2, counts.indices, counts.indptr, len(idf)) @ idf**2
    return (squares > 0) / np.sqrt(squares + np.float32(1e-30))


def sparse_rows(values: np.ndarray, columns: np.ndarray, offsets: np.ndarray, width: int) -> Any:
    return csr_array((values, columns.astype(np.int32, copy=False), offsets.astype("i4")), (len(offsets) - 1, width))


class WordScores(NamedTuple):
    """What a classifier makes of some words, before they are put into texts."""

    features: WordFeatures
    idf: Float32[np.ndarray, " words"]
    scores: Float32[np.ndarray, "words classes"]


@dataclass(frozen=True)
class Classes:
    """The arrays of features have a last row for all that are not known."""

    keys: Keys
    """Sorted."""
    coefficients: Float[np.ndarray, "features+1 classes"]
    idf: Float32[np.ndarray, " features+1"]
    """The IDF of each stem."""
    biases: Float32[np.ndarray, " classes"]

    def of_words(self, features: WordFeatures) -> WordScores:
        """Score each word once, for all the texts that hold it."""
        table = self._table
        stems = self._rows(features.stems)
        runs = features.letter_runs
        spelt = sparse_rows(features.run_shares(), self._rows(runs.tokens), runs.offsets, len(table)) @ table
        scores = table[self._rows(features.own)] + table[stems] + spelt * self.idf[stems, None]
        return WordScores(features, self.idf[stems], scores)

    def scores(self, corpus: Corpus, counts: Any, words: WordScores) -> Scores:
        """Score each text for each class. Its tokens number the `words`, whose `frequencies` are `counts`."""
        pairs = self._rows(words.features.pairs(corpus))
        paired = sparse_rows(np.ones(len(pairs), np.float32), pairs, corpus.offsets, len(self._table)) @ self._table
        return (counts @ words.scores + paired) * inverse_lengths(counts, words.idf)[:, None] + self.biases

    def contributions(self, corpus: Corpus, words: WordScores, classes: Int[np.ndarray, " texts"]) -> Bags:
        """Return what each word of each text adds to its score for this class, beyond its mean for all classes.

        The two words of a pair share what the pair adds.
        """
        owners = corpus.owners
        bags, entries = Bags.counting(corpus)

        pairs = self._rows(words.features.pairs(corpus))
        halves = (self._table[pairs, classes[owners]] - self._row_means[pairs]) / 2
        earlier = np.maximum(np.arange(len(owners)) - 1, corpus.offsets[owners])
        from_pairs = np.bincount(entries, halves) + np.bincount(entries[earlier], halves, len(bags.tokens))

        own = words.scores[bags.tokens, classes[bags.owners]] - words.scores.mean(1)[bags.tokens]
        from_words = own * (1 + np.log(np.bincount(entries, emphasis(corpus))))

        scales = inverse_lengths(frequencies(corpus, len(words.idf)), words.idf)
        return bags.with_weights((from_words + from_pairs) * scales[bags.owners])

    def _rows(self, keys: Keys) -> Int[np.ndarray, " n"]:
        """Look keys up. Most slots of the hash table hold one key at most, and the others are searched."""
        shift, slots, held = self._slots
        rows = slots[(keys >> shift).view(np.int64)]
        crowded = np.flatnonzero(rows < 0)
        rows[crowded] = self.keys.searchsorted(keys[crowded])
        return np.where(held[rows] == keys, rows, len(self.keys))

    @cached_property
    def _slots(self) -> tuple[np.uint64, Int32[np.ndarray, " slots"], Keys]:
        """The shift that takes a key to its slot, each slot's row (-1 where it has several), and each row's key."""
        bits = len(self.keys).bit_length() + 2
        shift = np.uint64(64 - bits)
        places = (self.keys >> shift).view(np.int64)
        slots = np.full(1 << bits, len(self.keys), np.int32)
        slots[places] = np.arange(len(places))
        slots[places[1:][places[1:] == places[:-1]]] = -1
        return shift, slots, np.append(self.keys, np.uint64(0))

    @cached_property
    def _table(self) -> Float32[np.ndarray, "features+1 classes"]:
        return self.coefficients.astype(np.float32)

    @cached_property
    def _row_means(self) -> Float32[np.ndarray, " features+1"]:
        return self._table.mean(1)
