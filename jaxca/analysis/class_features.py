"""The features on which a classifier is trained, as products of sparse matrices that are never multiplied out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32, Int, Int64
from scipy.sparse import diags_array, hstack

from jaxca.analysis.classes import Classes, Keys, WordFeatures, frequencies, inverse_lengths, sparse_rows
from jaxca.data.corpus import Corpus, offsets_of

Rows = Int[np.ndarray, " rows"]
Dense = Float32[np.ndarray, "_ classes"]

OWN, STEM, LETTER_RUNS, PAIRS, VECTORS, BIAS = 0.7, 0.5, 0.8, 0.9, 0.55, 0.2
"""The weight of each kind of feature."""
RELEVANCE_POWER, RELEVANCE_TEXTS = 0.55, 30
"""A feature counts by this power of what it tells of the class, and less so under this many texts for each class."""
PRIOR_TEXTS, LEAST_RELEVANCE = 6, 0.1
MOST_COEFFICIENTS = 1 << 25
"""Beyond this, the rarest pairs and runs of letters are left out."""


@dataclass(frozen=True)
class Counted:
    """The labelled and unlabelled texts, before any label is looked at."""

    words: WordFeatures
    stem_keys: Keys
    run_keys: Keys
    pair_keys: Keys
    stems: Int64[np.ndarray, " words"]
    counts: Any
    """Texts by words."""
    pairs: Any
    """Texts by pairs."""
    runs: Any
    """Words by runs of letters."""
    vectors: Float32[np.ndarray, "stems dim"]

    @classmethod
    def of(
        cls, corpus: Corpus, words: WordFeatures, vectors: Float32[np.ndarray, "words dim"], classes: int
    ) -> "Counted":
        stem_keys, firsts, stems = np.unique(words.stems, return_index=True, return_inverse=True)
        most = max(MOST_COEFFICIENTS // classes, 1)
        pair_keys, pairs = _repeated(
            Corpus(words.pairs(corpus), corpus.offsets), np.ones(len(corpus.tokens), "f4"), most
        )
        run_keys, runs = _repeated(words.letter_runs, words.run_shares(), most)
        counts = frequencies(corpus, len(stems))
        return cls(words, stem_keys, run_keys, pair_keys, stems, counts, pairs, runs, vectors[firsts])

    @cached_property
    def to_stems(self) -> Any:
        count = len(self.stems)
        return sparse_rows(np.ones(count, np.float32), self.stems, np.arange(count + 1), len(self.stem_keys))

    @cached_property
    def holders(self) -> list[Any]:
        """Whether each text holds each word, each stem, each run of letters and each pair."""
        matrices = self.counts, self.counts @ self.to_stems, self.counts @ self.runs, self.pairs
        return [sparse_rows(np.ones_like(m.data), m.indices, m.indptr, m.shape[1]) for m in map(_merged, matrices)]

    @cached_property
    def idf(self) -> Float32[np.ndarray, " stems+1"]:
        """Of each stem, and of one that no text holds."""
        return _idf(np.append(self.holders[1].sum(0), np.zeros(1)), self.counts.shape[0])

    @cached_property
    def texts(self) -> Any:
        """Texts by words and then pairs, each text divided by the length of its TF-IDF vector."""
        scales = diags_array(inverse_lengths(self.counts, self.idf[self.stems]))
        return hstack([scales @ self.counts, scales @ self.pairs], "csr", np.float32)

    @cached_property
    def vector_length(self) -> float:
        """The mean length of the texts' pooled word vectors."""
        sample = self.texts[:: max(self.texts.shape[0] // 1000, 1), : len(self.stems)] @ self.to_stems
        return max(float(np.linalg.norm(sample @ (self.vectors * self.idf[:-1, None]), axis=1).mean()), 1e-9)


class Features:
    """The features of counted texts, each weighted by its rarity and by what it tells of some texts' labels."""

    def __init__(self, counted: Counted, rows: Rows, labels: Rows, classes: int) -> None:
        own, stems, runs, pairs = (_weights(holders, rows, labels, classes) for holders in counted.holders)
        runs /= np.sqrt(np.square(runs[counted.runs.indices]).sum() / max(counted.runs.nnz, 1))  # they come with an IDF
        weights = OWN * own, STEM * stems, LETTER_RUNS * runs, PAIRS * pairs
        self._counted, self._squares = counted, [np.square(weight)[:, None] for weight in weights]
        self._word_idf = counted.idf[counted.stems, None]

    def gram(self, rows: Rows) -> Any:
        """Return the function that multiplies by the Gram matrix of these texts."""
        texts = self._counted.texts[rows]
        return lambda values: texts @ self._spread(texts.T @ values) + np.float32(BIAS**2) * values.sum(0)

    def weights(self, rows: Rows, coefficients: Dense) -> Dense:
        """Return the combination of these texts as totals for each word and each pair, and a last one for the bias."""
        return np.vstack([self._counted.texts[rows].T @ coefficients, coefficients.sum(0)])

    def scores(self, rows: Rows, weights: Dense) -> Dense:
        return self._counted.texts[rows] @ self._spread(weights[:-1]) + np.float32(BIAS**2) * weights[-1]

    def classes(self, weights: Dense, calibration: tuple[float, float]) -> Classes:
        """Return the classifier that gives any text the `scores` of these weights."""
        counted, tables = self._counted, self._tables(weights[:-1])
        keys = np.concatenate([counted.words.own, counted.stem_keys, counted.run_keys, counted.pair_keys])
        order = np.append(keys.argsort(), len(keys))
        idf = np.full(len(keys) + 1, counted.idf[-1])
        idf[len(counted.stems) :][: len(counted.stem_keys)] = counted.idf[:-1]
        coefficients = np.vstack([*tables, 0 * weights[-1]])[order].astype(np.float16)
        biases = np.float32(BIAS**2) * weights[-1]
        return Classes(keys[order[:-1]], coefficients, idf[order], biases, np.array(calibration, np.float32))

    def _tables(self, totals: Dense) -> tuple[Dense, Dense, Dense, Dense]:
        """Return the rows of the words, the stems, the runs of letters and the pairs."""
        counted, (words, pairs) = self._counted, np.split(totals, [len(self._word_idf)])
        by_feature = words, counted.to_stems.T @ words, counted.runs.T @ (words * self._word_idf), pairs
        own, stems, runs, pairs = (total * square for total, square in zip(by_feature, self._squares, strict=True))
        scales = counted.idf[:-1, None] * np.float32(VECTORS / counted.vector_length)
        return own, stems + scales * (counted.vectors @ (counted.vectors.T @ (scales * by_feature[1]))), runs, pairs

    def _spread(self, totals: Dense) -> Dense:
        """Return the score of each word, through all of its features, and of each pair."""
        counted, (own, stems, runs, pairs) = self._counted, self._tables(totals)
        return np.vstack([own + stems[counted.stems] + counted.runs @ runs * self._word_idf, pairs])


def _repeated(keys: Corpus, values: Float32[np.ndarray, " n"], most: int) -> tuple[Keys, Any]:
    """Return the `most` frequent of the keys that occur more than once, and the documents' sparse values for them."""
    distinct, columns, counts = np.unique(keys.tokens, return_inverse=True, return_counts=True)
    kept = counts > (np.sort(counts)[-most - 1] if len(counts) > most else 1)
    used = kept[columns]
    offsets = offsets_of(used)[keys.offsets]
    return distinct[kept], sparse_rows(values[used], offsets_of(kept)[columns[used]], offsets, int(kept.sum()))


def _merged(matrix: Any) -> Any:
    merged = matrix.copy()
    merged.sum_duplicates()
    return merged


def _idf(holders: np.ndarray, texts: int) -> Float32[np.ndarray, " features"]:
    return (1 + np.log((1 + texts) / (1 + holders))).astype(np.float32)


def _weights(holders: Any, rows: Rows, labels: Rows, classes: int) -> Float32[np.ndarray, " features"]:
    """Return each feature's IDF times a power of its relevance.

    Relevance is the Kullback-Leibler divergence between the classes of the texts that hold it and those of all.
    """
    members = np.eye(classes, dtype=np.float32)[labels]
    held, prior = holders[rows].T @ members, members.mean(0) + np.float32(1e-9)
    totals = held.sum(1)
    shares = (held + PRIOR_TEXTS * prior) / (totals[:, None] + PRIOR_TEXTS)
    divergence = (shares * np.log(shares / prior)).sum(1).clip(0)
    relevance = divergence / (divergence @ totals / max(totals.sum(), 1) + 1e-9) + LEAST_RELEVANCE
    power = RELEVANCE_POWER * len(rows) / (len(rows) + RELEVANCE_TEXTS * classes)
    return _idf(holders.sum(0), holders.shape[0]) * relevance**power
