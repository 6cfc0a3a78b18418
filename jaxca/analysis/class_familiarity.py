"""Whether a text is like those that a classifier was trained on.

A linear rule gives every text a class, and can be sure of it on the strength of one word. So three *signals* are
measured beside it, and compared with those of held-out texts: the best score, the cosine with the nearest class's
mean TF-IDF vector, and the share of the text that is made of known stems.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float16, Float32

from jaxca.analysis.classes import Keys, Scores, inverse_lengths, sparse_rows
from jaxca.data.text.vocabulary import find_keys

Signals = Float32[np.ndarray, "texts 3"]

REFUSED = 0.045
"""The share of held-out texts that count as unfamiliar. It leaves room for chance under a promise of 5%."""
LEAST_HELD_OUT = 10
"""With fewer texts to compare, a text is unfamiliar only if under a tenth of it is known."""
LEAST_SPREAD = 0.05
"""A signal that never varies among the held-out texts must not make the least change of it decisive."""
FADING = 0.5
"""Trust falls by a factor of e for every so many standard deviations that a text lies under the limit."""


class WordCentres(NamedTuple):
    """What the centres make of some words, before they are put into texts."""

    idf: Float32[np.ndarray, " words"]
    known_idf: Float32[np.ndarray, " words"]
    """0 for a word whose stem is in no training text."""
    values: Float32[np.ndarray, "words classes"]

    def signals(self, counts: Any, scores: Scores) -> Signals:
        """Return the signals of texts with these `frequencies` of the words, and these scores."""
        scales = inverse_lengths(counts, self.idf)
        cosines = (counts @ self.values).max(1) * scales
        squares = sparse_rows(counts.data**2, counts.indices, counts.indptr, len(self.idf))
        known = squares @ self.known_idf**2 * scales**2
        return np.column_stack([scores.max(1), cosines, known])


@dataclass(frozen=True)
class Centres:
    """The mean TF-IDF vector of each class, at length 1."""

    stems: Keys
    """Sorted."""
    values: Float16[np.ndarray, "stems+1 classes"]
    """The last row is for stems that are not known."""

    def of_words(self, stems: Keys, idf: Float32[np.ndarray, " words"]) -> WordCentres:
        rows = find_keys(self.stems, stems)
        return WordCentres(idf, idf * (rows >= 0), self.values[rows] * idf[:, None])


@dataclass(frozen=True)
class Familiarity:
    """A weighted sum of the signals, in standard deviations above the limit under which a text fits no class."""

    weights: Float32[np.ndarray, "3"]
    limit: Float32[np.ndarray, "1"]

    @classmethod
    def fit(cls, held_out: Signals) -> Self:
        """Weigh the signals alike, and set the limit so that `REFUSED` of new texts like these fall under it."""
        if len(held_out) < LEAST_HELD_OUT:
            return cls(np.array([0, 0, 10], np.float32), np.ones(1, np.float32))
        weights = 1 / np.maximum(held_out.std(0), LEAST_SPREAD)
        weights /= max((held_out @ weights).std(), 1)
        sums = held_out @ weights
        # The lowest of n values has 1 / (n + 1) of new ones under it. Where that is too many, go further down.
        too_many = max(1 / (len(sums) + 1) / REFUSED, 1)
        limit = np.quantile(sums, REFUSED, method="weibull") - np.log(too_many)
        return cls(weights.astype(np.float32), np.array([limit], np.float32))

    def trust(self, signals: Signals) -> Float[np.ndarray, " texts"]:
        """Return 1 for a familiar text, and less the further a text lies under the limit."""
        shortfall = self.limit - signals.astype(float) @ self.weights
        return np.exp(-(shortfall / FADING).clip(0, 20))
