"""A linear classifier of texts, in NumPy. It knows words only by their hashes.

A word's score for each class is the sum of three kinds of rows: its own, its stem's, and those of its runs of
letters. What the word vectors have taught is already added into the stems' rows. Pairs of stems have rows too.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Float64, Int, UInt64
from scipy.sparse import csr_array

from jaxca.analysis.shingles import fitting, shingles
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.vocabulary import keys_of

Keys = UInt64[np.ndarray, " n"]
Scores = Float32[np.ndarray, "texts classes"]

LETTERS = 4
LEAD, LEAD_WORDS = 3.0, 20
"""A text's first word counts `1 + LEAD` times, and the extra fades over so many words: titles name the subject."""
_WORD, _PAIR = np.uint64(0xD6E8FEB86659FD93), np.uint64(0xA0761D6478BD642F)


class WordFeatures(NamedTuple):
    """The keys of some words' features."""

    own: Keys
    stems: Keys
    letter_runs: Corpus
    """Each word is a document of keys."""

    @classmethod
    def of(cls, words: Sequence[str], stems: Sequence[str]) -> "WordFeatures":
        marked = f"<{'><'.join(words)}>" if words else ""
        lengths = np.fromiter(map(len, words), np.int64, len(words)) + 2
        letters = Corpus(np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), "<u4"), offsets_of(lengths))
        runs = shingles(letters, LETTERS)[fitting(letters, LETTERS)]
        return cls(keys_of(words) * _WORD, keys_of(stems), Corpus(runs, offsets_of((lengths - LETTERS + 1).clip(0))))

    def pairs(self, corpus: Corpus) -> Keys:
        """Return the key of each stem with the one before it. A text's first is paired with the start."""
        stems = self.stems[corpus.tokens]
        before = np.roll(stems, 1)
        before[corpus.offsets[:-1][corpus.lengths > 0]] = 1
        return (before * _PAIR + stems) * _WORD

    def run_shares(self) -> Float32[np.ndarray, " runs"]:
        """Return a weight for each run of letters, such that every word's runs make a vector of length 1."""
        lengths = self.letter_runs.lengths
        return (lengths.clip(1).astype(np.float32) ** -0.5).repeat(lengths)


def emphasis(corpus: Corpus) -> Float32[np.ndarray, " occurrences"]:
    """Return how many times each occurrence counts, by its place in its text."""
    counts = 1 + LEAD * np.exp(-np.arange(16 * LEAD_WORDS, dtype=np.float32) / LEAD_WORDS)
    return counts.take(ranges(np.zeros(len(corpus), np.int64), corpus.lengths), mode="clip")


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
    calibration: Float32[np.ndarray, "2"]
    """The `factor` and the `damping` of `calibrated`."""

    def of_words(self, features: WordFeatures) -> WordScores:
        stems, runs, table = self._rows(features.stems), features.letter_runs, self._table
        spelt = sparse_rows(features.run_shares(), self._rows(runs.tokens), runs.offsets, len(table)) @ table
        scores = table[self._rows(features.own)] + table[stems] + spelt * self.idf[stems, None]
        return WordScores(features, self.idf[stems], scores)

    def scores(self, corpus: Corpus, words: WordScores) -> Scores:
        """Return each text's score for each class. Its tokens number the `words`."""
        counts, pairs = frequencies(corpus, len(words.idf)), self._rows(words.features.pairs(corpus))
        paired = sparse_rows(np.ones(len(pairs), np.float32), pairs, corpus.offsets, len(self._table)) @ self._table
        return (counts @ words.scores + paired) * inverse_lengths(counts, words.idf)[:, None] + self.biases

    def probabilities(self, scores: Scores) -> Float64[np.ndarray, "texts classes"]:
        return calibrated(scores, *self.calibration)

    def contributions(self, corpus: Corpus, words: WordScores, classes: Int[np.ndarray, " texts"]) -> Bags:
        """Return what each word of each text adds to its score for this class, beyond its mean for all classes.

        The two words of a pair share what the pair adds.
        """
        owners, pairs = corpus.owners, self._rows(words.features.pairs(corpus))
        halves = (self._table[pairs, classes[owners]] - self._row_means[pairs]) / 2
        earlier = np.maximum(np.arange(len(owners)) - 1, corpus.offsets[owners])
        bags, entries = Bags.counting(corpus)
        added = np.bincount(entries, halves) + np.bincount(entries[earlier], halves, len(bags.tokens))
        own = words.scores[bags.tokens, classes[bags.owners]] - words.scores.mean(1)[bags.tokens]
        added = added + own * (1 + np.log(np.bincount(entries, emphasis(corpus))))
        return bags.with_weights(added * inverse_lengths(frequencies(corpus, len(words.idf)), words.idf)[bags.owners])

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _rows(self, keys: Keys) -> Int[np.ndarray, " n"]:
        """Look keys up. Most slots of the hash table hold one key at most, and the others are searched."""
        shift, slots, held = self._slots
        rows = slots[(keys >> shift).view(np.int64)]
        crowded = np.flatnonzero(rows < 0)
        rows[crowded] = self.keys.searchsorted(keys[crowded])
        return np.where(held[rows] == keys, rows, len(self.keys))

    @cached_property
    def _slots(self) -> tuple[np.uint64, Int[np.ndarray, " slots"], Keys]:
        bits = len(self.keys).bit_length() + 2
        places, slots = (self.keys >> np.uint64(64 - bits)).view(np.int64), np.full(1 << bits, len(self.keys), "i4")
        slots[places] = np.arange(len(places))
        slots[places[1:][places[1:] == places[:-1]]] = -1
        return np.uint64(64 - bits), slots, np.append(self.keys, np.uint64(0))

    @cached_property
    def _table(self) -> Float32[np.ndarray, "features+1 classes"]:
        return self.coefficients.astype(np.float32)

    @cached_property
    def _row_means(self) -> Float32[np.ndarray, " features+1"]:
        return self._table.mean(1)


def calibrated(scores: Scores, factor: float, damping: float) -> Float64[np.ndarray, "texts classes"]:
    """Return the softmax of the scores times `factor / (1 + damping · their standard deviation)`.

    A text with many telling words has wide scores even where they point to several classes, hence the damping.
    """
    logits = scores * (float(factor) / (1 + float(damping) * scores.std(1, dtype=float, keepdims=True)))
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
