"""The features on which a classifier is trained, as products of sparse matrices that are never multiplied out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Bool, Float32, Int, Int64
from scipy.sparse import diags_array, hstack

from jaxca.analysis.class_calibration import Members
from jaxca.analysis.class_familiarity import Centres
from jaxca.analysis.classes import Classes, Keys, Scores, WordFeatures, frequencies, inverse_lengths, sparse_rows
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.models.svm import Gram

Rows = Int[np.ndarray, " rows"]
Dense = Float32[np.ndarray, "_ classes"]

# The weight of each kind of feature.
OWN = 0.7
STEM = 0.5
LETTER_RUNS = 1.0
PAIRS = 1.4
VECTORS = 0.55
BIAS = 0.2

RELEVANCE_POWER = 0.65
RELEVANCE_TEXTS = 30
"""A feature counts by this power of what it tells of the class, and less so under this many texts for each class."""
PRIOR_TEXTS = 6
"""A feature's classes are smoothed with so many texts of the usual classes, so that a rare one tells little."""
LEAST_RELEVANCE = 0.1
MOST_COEFFICIENTS = 1 << 25
MOST_FEATURES = 1 << 18
"""Beyond either, the rarest pairs and runs of letters are left out."""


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
    labelled: Bool[np.ndarray, " texts"]

    @classmethod
    def of(
        cls,
        corpus: Corpus,
        words: WordFeatures,
        vectors: Float32[np.ndarray, "words dim"],
        classes: int,
        labelled: Bool[np.ndarray, " texts"],
    ) -> Self:
        stem_keys, firsts, stems = np.unique(words.stems, return_index=True, return_inverse=True)
        most = min(MOST_COEFFICIENTS // classes, MOST_FEATURES)
        all_pairs = Corpus(words.pairs(corpus), corpus.offsets)
        pair_keys, pairs = _repeated(all_pairs, np.ones(len(corpus.tokens), np.float32), most)
        run_keys, runs = _repeated(words.letter_runs, words.run_shares(), most)
        counts = frequencies(corpus, len(stems))
        return cls(words, stem_keys, run_keys, pair_keys, stems, counts, pairs, runs, vectors[firsts], labelled)

    @cached_property
    def to_stems(self) -> Any:
        """Words by stems."""
        count = len(self.stems)
        return sparse_rows(np.ones(count, np.float32), self.stems, np.arange(count + 1), len(self.stem_keys))

    @cached_property
    def holders(self) -> list[Any]:
        """Whether each text holds each word, each stem, each run of letters and each pair."""
        pairs = self.pairs.copy()
        pairs.sum_duplicates()
        matrices = [self.counts, self.counts @ self.to_stems, self.counts @ self.runs, pairs]
        return [sparse_rows(np.ones_like(own.data), own.indices, own.indptr, own.shape[1]) for own in matrices]

    @cached_property
    def idf(self) -> Float32[np.ndarray, " stems+1"]:
        """Of each stem, and of one that no text holds."""
        return np.append(self.idf_of(self.holders[1]), np.float32(1 + np.log1p(self.labelled.sum())))

    @cached_property
    def word_idf(self) -> Float32[np.ndarray, " words"]:
        return self.idf[self.stems]

    @cached_property
    def texts(self) -> Any:
        """Texts by words and then pairs, each text divided by the length of its TF-IDF vector."""
        scales = diags_array(inverse_lengths(self.counts, self.word_idf))
        return hstack([scales @ self.counts, scales @ self.pairs], "csr", np.float32)

    @cached_property
    def scaled_vectors(self) -> Float32[np.ndarray, "stems dim"]:
        """The stems' vectors times their IDF, at the scale that gives the texts' sums a mean length of `VECTORS`."""
        weighted = self.vectors * self.idf[:-1, None]
        sample = self.texts[:: max(self.texts.shape[0] // 1000, 1), : len(self.stems)] @ self.to_stems
        mean_length = float(np.linalg.norm(sample @ weighted, axis=1).mean())
        return weighted * np.float32(VECTORS / max(mean_length, 1e-9))

    def idf_of(self, holders: Any) -> Float32[np.ndarray, " features"]:
        """Return the features' IDF among the labelled texts.

        A few labels can teach nothing of the rarest words, so unlabelled texts must not make those count more.
        """
        counts = self.labelled.astype(np.float32) @ holders
        return (1 + np.log((1 + self.labelled.sum()) / (1 + counts))).astype(np.float32)

    def centres(self, rows: Rows, members: Members) -> Centres:
        """Return the classes' centres, which know every stem of these texts, whether they have a label or not."""
        sums = (self.texts[rows].T @ members.astype(np.float32))[: len(self.stems)]
        sums = self.to_stems.T @ sums * self.idf[:-1, None]
        sums /= np.linalg.norm(sums, axis=0) + np.float32(1e-9)
        known = self.holders[1][rows].sum(0) > 0
        values = np.vstack([sums[known], np.zeros(sums.shape[1])])
        return Centres(self.stem_keys[known], values.astype(np.float16))


class Machine(NamedTuple):
    """A trained machine, as the combination of the training texts that its weights are."""

    totals: Float32[np.ndarray, "words_and_pairs classes"]
    biases: Float32[np.ndarray, " classes"]

    def blended(self, other: "Machine", share: float) -> "Machine":
        return Machine(*((1 - share) * own + share * others for own, others in zip(self, other, strict=True)))


class Features:
    """The features of counted texts, each weighted by its rarity and by what it tells of some texts' labels."""

    def __init__(self, counted: Counted, rows: Rows, members: Members) -> None:
        own, stems, runs, pairs = (
            counted.idf_of(holders) * _relevance(holders[rows], members) for holders in counted.holders
        )
        # A word's runs are multiplied by its own IDF, so their weights are only relative.
        runs /= np.sqrt(np.square(runs[counted.runs.indices]).sum() / max(counted.runs.nnz, 1) + 1e-30)
        # Unlike a word, a pair counts each time in full, so one that repeats within texts is weighed down.
        pairs *= counted.holders[3].sum(0) / counted.pairs.sum(0)
        # A pair has to repeat among the texts that are learnt from, whatever the others hold.
        pairs *= counted.pairs[rows].sum(0) > 1
        weights = [OWN * own, STEM * stems, LETTER_RUNS * runs, PAIRS * pairs]
        self._counted = counted
        self._squares = [np.square(weight)[:, None] for weight in weights]

    def gram(self, rows: Rows) -> Gram:
        """Return the function that multiplies by the Gram matrix of these texts."""
        texts = self._counted.texts[rows]
        return lambda values: texts @ self._spread(texts.T @ values) + np.float32(BIAS**2) * values.sum(0)

    def machine(self, rows: Rows, coefficients: Dense, offset: float = 0) -> Machine:
        """Return the machine that combines these texts, and adds `offset` to every score."""
        biases = np.float32(BIAS**2) * coefficients.sum(0) + np.float32(offset)
        return Machine(self._counted.texts[rows].T @ coefficients, biases)

    def scores(self, rows: Rows, machine: Machine) -> Scores:
        return self._counted.texts[rows] @ self._spread(machine.totals) + machine.biases

    def classes(self, machine: Machine) -> Classes:
        """Return the classifier that gives any text the `scores` of this machine."""
        counted = self._counted
        keys = np.concatenate([counted.stem_keys, counted.words.own, counted.run_keys, counted.pair_keys])
        order = np.append(keys.argsort(), len(keys))
        idf = np.full(len(keys) + 1, counted.idf[-1])
        idf[: len(counted.stem_keys)] = counted.idf[:-1]
        own, stems, runs, pairs = self._tables(machine.totals)
        coefficients = np.vstack([stems, own, runs, pairs, np.zeros_like(machine.biases)], dtype=np.float16)
        return Classes(keys[order[:-1]], coefficients[order], idf[order], machine.biases)

    def _tables(self, totals: Dense) -> tuple[Dense, Dense, Dense, Dense]:
        """Return the rows of the words, the stems, the runs of letters and the pairs."""
        counted = self._counted
        of_words, of_pairs = np.split(totals, [len(counted.stems)])
        of_stems = counted.to_stems.T @ of_words
        of_runs = counted.runs.T @ (of_words * counted.word_idf[:, None])
        by_feature = [of_words, of_stems, of_runs, of_pairs]
        own, stems, runs, pairs = (total * square for total, square in zip(by_feature, self._squares, strict=True))
        stems += counted.scaled_vectors @ (counted.scaled_vectors.T @ of_stems)
        return own, stems, runs, pairs

    def _spread(self, totals: Dense) -> Dense:
        """Return the score of each word, through all of its features, and of each pair."""
        counted = self._counted
        own, stems, runs, pairs = self._tables(totals)
        return np.vstack([own + stems[counted.stems] + counted.runs @ runs * counted.word_idf[:, None], pairs])


def _repeated(keys: Corpus, values: Float32[np.ndarray, " n"], most: int) -> tuple[Keys, Any]:
    """Return the `most` frequent of the keys that occur more than once, and the documents' sparse values for them."""
    distinct, columns, counts = np.unique(keys.tokens, return_inverse=True, return_counts=True)
    too_few = np.sort(counts)[-most - 1] if len(counts) > most else 1
    kept = counts > too_few
    used = kept[columns]
    offsets = offsets_of(used)[keys.offsets]
    return distinct[kept], sparse_rows(values[used], offsets_of(kept)[columns[used]], offsets, int(kept.sum()))


def _relevance(holders: Any, members: Members) -> Float32[np.ndarray, " features"]:
    """Return a power of each feature's relevance, given the labelled texts that hold it.

    Relevance is the Kullback-Leibler divergence between the labels of the texts that hold it and those of all. Its
    generalised form is used, because a text can have any number of labels.
    """
    totals = holders.sum(0)
    prior = members.mean(0, dtype=np.float32) + np.float32(1e-9)
    shares = (holders.T @ members.astype(np.float32) + PRIOR_TEXTS * prior) / (totals[:, None] + PRIOR_TEXTS)
    divergence = (shares * np.log(shares / prior) - shares + prior).sum(1).clip(0)
    relevance = divergence / (divergence @ totals / max(totals.sum(), 1) + 1e-9) + LEAST_RELEVANCE
    power = RELEVANCE_POWER * len(members) / (len(members) + RELEVANCE_TEXTS * members.shape[1])
    return relevance**power
