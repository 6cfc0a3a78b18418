"""LDA's topics, with a vectorised E-step that gives each query its own and needs no gensim."""

import dataclasses
from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float32, Int, Int32

from jaxca.data.corpus import Corpus
from jaxca.topics.labelling import Labeller
from jaxca.topics.words import summed_rows

E_STEP_ITERATIONS = 50
E_STEP_TOLERANCE = 1e-3
"""The number of iterations and the tolerance are gensim's defaults."""
LEAST_WEIGHT = 1e-15


@dataclass(frozen=True)
class LdaTopics(Labeller):
    """A query gets the topic to which LDA ascribes most of its words."""

    weights: Float32[np.ndarray, "words topics"]
    """exp E[log β], which is all that inference needs."""
    discounts: Float32[np.ndarray, " topics"] | None = None
    """Below 1 for a topic of general words, which then gets only the queries that fit no other."""

    BY_WORD = ("weights",)

    def scores(self, documents: Corpus) -> Float32[np.ndarray, "documents topics"]:
        counts = expected_counts(documents, self.weights)
        return counts if self.discounts is None else counts * self.discounts

    def top_words(self, count: int) -> list[Int[np.ndarray, " tokens"]]:
        best = self.words[np.argsort(-self.weights.T, axis=1, kind="stable")[:, :count]]
        return [
            words if filled else words[:0]
            for words, filled in zip(best, self.weights.max(0) > LEAST_WEIGHT, strict=True)
        ]

    def _trimmed(self, ids: Int32[np.ndarray, " tokens"], held: Bool[np.ndarray, "words topics"]) -> Self:
        return dataclasses.replace(self, weights=np.where(held.any(0), self.weights, LEAST_WEIGHT))


def exp_digamma(x: Float32[np.ndarray, "*shape"]) -> Float32[np.ndarray, "*shape"]:
    """Return exp ψ(x) to four digits, several times faster than SciPy: three steps of ψ's recurrence, then a series."""
    z = x + 2.5
    return (z + 1 / (24 * z)) * np.exp(-1 / x - 1 / (x + 1) - 1 / (x + 2))


def expected_counts(documents: Corpus, weights: Float32[np.ndarray, "words topics"]) -> Float32[np.ndarray, "n topics"]:
    """Return γ − α of LDA's E-step, for documents that are not empty.

    gensim starts γ at random. This starts it flat and stops each document on its own, so its text alone decides.
    """
    alpha = 1 / weights.shape[1]
    result = np.ones((len(documents), weights.shape[1]), np.float32)
    active = np.arange(len(documents))
    for _ in range(E_STEP_ITERATIONS):
        if not len(active):
            break
        before = result[active]
        beta = weights[documents.tokens]
        theta = exp_digamma(before + alpha) + 1e-15  # the floor keeps slow denormal numbers out of the products
        norms = np.einsum("tk,tk->t", theta.repeat(documents.lengths, 0), beta)
        result[active] = after = theta * summed_rows(weights, documents, 1 / norms)
        moving = np.flatnonzero(np.abs(after - before).mean(1) >= E_STEP_TOLERANCE)
        active = active[moving]
        documents = documents.take(moving)
    return result
