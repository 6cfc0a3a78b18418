"""The source's dynamic memory: slices' word vectors, rotated into one frame and averaged by recency and persistence.

Scores are logarithms throughout, because 2^n leaves float64's range after about a thousand slices.
"""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from jaxtyping import Float, Float32, Int

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import padded
from jaxca.data.vectors import unit

Logs = Float[np.ndarray, " words"]
TokenVectors = Float32[np.ndarray, "words size"]
TopicCounts = Int[np.ndarray, " topics"]


def recency(earlier: Logs, log_p: Logs, n: int) -> Logs:
    """Return Σ P_n·2^n, from the sum before slice n."""
    return np.logaddexp(earlier, log_p + n * math.log(2))


def persistence(earlier: Logs, log_p: Logs, n: int, decay: bool) -> Logs:
    """Return Σ P_n·2^−n as printed, which rewards early words; or without `decay` Σ P_n, for lasting ones."""
    return np.logaddexp(earlier, log_p - n * math.log(2) if decay else log_p)


def recency_weight(counts: TopicCounts, previous: TopicCounts | None) -> float:
    """Return a_t: the more the topics moved since the previous slice, the more recency counts."""
    return 0.5 if previous is None else min(1.0, math.sqrt(np.abs(counts - previous).sum() / max(counts.sum(), 1)))


def interpolate(recent: Logs, lasting: Logs, weight: float) -> Logs:
    """Return score_t = a_t·R_t + (1 − a_t)·S_t, with R and S each normalised over the vocabulary."""
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log(weight) + _normalized(recent), np.log1p(-weight) + _normalized(lasting))


def procrustes(source: TokenVectors, target: TokenVectors) -> Float32[np.ndarray, "size size"]:
    """Return Q_t, the orthogonal map that takes the unit rows of `source` closest to those of `target`."""
    left, _, right = np.linalg.svd((unit(source).T @ unit(target)).astype(np.float64))
    return (left @ right).astype(np.float32)


def dynamic_memory(mean: TokenVectors, total: Logs, vectors: TokenVectors, scores: Logs) -> tuple[TokenVectors, Logs]:
    """Return Σ score·v / Σ score and log Σ score after one more slice, which hold both sums without underflow."""
    total = np.logaddexp(total, scores)
    return mean + np.exp(scores - total).astype(np.float32)[:, None] * (vectors - mean), total


class Slice(NamedTuple):
    """What one slice's skip-gram model found, already in the memory's frame."""

    tokens: Int[np.ndarray, " words"]
    counts: Int[np.ndarray, " words"]
    vectors: TokenVectors
    topic_counts: TopicCounts


@dataclass
class DynamicMemory:
    """A token that no slice has held has a zero vector, and sums of −∞."""

    vectors: TokenVectors
    total: Logs
    recent: Logs
    lasting: Logs
    topic_counts: TopicCounts
    """Of the last slice."""
    slices: int

    @classmethod
    def empty(cls, size: int, topics: int) -> Self:
        none = np.empty(0)
        return cls(np.empty((0, size), np.float32), none, none, none, np.zeros(topics, int), 0)

    @classmethod
    def restore(cls, arrays: dict[str, Any]) -> Self:
        """Return the memory whose fields these are, after they have all been stored as arrays."""
        return dataclasses.replace(cls(**arrays), slices=int(arrays["slices"]))

    def resized(self, tokens: int) -> "DynamicMemory":
        """Return a copy with room for this many tokens."""
        vectors = self.vectors.copy() if tokens == len(self.vectors) else padded(self.vectors, tokens)
        total, recent, lasting = (
            padded(logs, tokens, -np.inf).copy() for logs in (self.total, self.recent, self.lasting)
        )
        return DynamicMemory(vectors, total, recent, lasting, self.topic_counts, self.slices)

    def take(self, tokens: Int[np.ndarray, " kept"]) -> "DynamicMemory":
        """Return the memory of only these tokens."""
        sums = self.total[tokens], self.recent[tokens], self.lasting[tokens]
        return DynamicMemory(self.vectors[tokens], *sums, self.topic_counts, self.slices)

    def holds(self, tokens: Int[np.ndarray, " words"]) -> np.ndarray:
        """Tell which of these tokens any slice has held."""
        return np.isfinite(self.total[tokens])

    def aligned(self, tokens: Int[np.ndarray, " words"], vectors: TokenVectors) -> TokenVectors:
        """Return v·Q. Fewer shared words than dimensions leave Q undetermined, so nothing is rotated then."""
        shared = self.holds(tokens)
        if shared.sum() < vectors.shape[1]:
            return vectors
        return vectors @ procrustes(vectors[shared], self.vectors[tokens[shared]])

    def absorb(self, new: Slice, config: TopicSettings) -> None:
        """Add one slice, in place."""
        if not len(new.tokens):  # all its rows were forgotten
            return
        tokens = new.tokens
        log_p = np.log(new.counts / new.counts.sum())
        n = self.slices + 1
        self.recent[tokens] = recency(self.recent[tokens], log_p, n)
        self.lasting[tokens] = persistence(self.lasting[tokens], log_p, n, config.persistence == "decay")
        weight = recency_weight(new.topic_counts, self.topic_counts if self.slices else None)
        if not config.recency:
            weight = 0.0
        elif config.persistence == "none":
            weight = 1.0
        scores = interpolate(self.recent, self.lasting, weight)[tokens]
        self.vectors[tokens], self.total[tokens] = dynamic_memory(
            self.vectors[tokens], self.total[tokens], new.vectors, scores
        )
        self.topic_counts = new.topic_counts
        self.slices = n


class SlicedMemory(NamedTuple):
    closed: DynamicMemory
    """The memory without its last slice."""
    open: Slice
    """The last slice, kept apart so that an update can fit it again."""

    def vectors(self, tokens: int, config: TopicSettings) -> TokenVectors:
        """Return each token's vector, the last slice included."""
        memory = self.closed.resized(tokens)
        memory.absorb(self.open, config)
        return memory.vectors


def _normalized(logs: Logs) -> Logs:
    shifted = logs - logs.max()
    return shifted - np.log(np.exp(shifted).sum())
