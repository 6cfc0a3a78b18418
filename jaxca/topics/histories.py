"""Users' past queries, and the network's further inputs that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float32, Int

DEPTH = 256
"""The further inputs count this many of a user's queries."""
WORDED = 32
"""The further inputs read the words of this many of a user's queries."""
QUERY_HALF_LIVES = (0.1, 1.5, 6, 25, 200)
HOUR_HALF_LIVES = (2, 100, 5000)


def _floats(*values: float) -> Float32[np.ndarray, " n"]:
    return np.array(values, np.float32)


@dataclass(frozen=True)
class Histories:
    """A batch of users' past queries, the latest first. Nothing here tells when the next one comes."""

    present: Bool[np.ndarray, "batch depth"]
    topic: Int[np.ndarray, "batch depth"]
    """-1 for none."""
    ages: Float32[np.ndarray, "batch depth"]
    """Hours before the latest query."""
    hours: Float32[np.ndarray, "batch depth"]
    """Local hours since Monday began."""
    mixtures: Float32[np.ndarray, "batch worded topics"]
    """The topics that each query's words lean to."""
    popular: Float32[np.ndarray, "batch spans topics"]
    """Everyone's topic shares, from the shortest span of recent rows to the longest."""

    @cached_property
    def gaps(self) -> Float32[np.ndarray, "batch depth"]:
        """Hours from each query back to the one before it; 0 for the earliest."""
        gaps = np.zeros_like(self.ages)
        gaps[:, :-1] = (self.ages[:, 1:] - self.ages[:, :-1]) * self.present[:, 1:]
        return gaps

    @cached_property
    def decays(self) -> Float32[np.ndarray, "batch kernels depth"]:
        """Weights over the past, fading by queries or by time, at several speeds."""

        def faded(ages: np.ndarray, half_lives: tuple[float, ...]) -> np.ndarray:
            # The cap keeps denormal numbers, which are slow, out of the products.
            return np.exp2(np.maximum(ages / -_floats(*half_lives)[:, None], -40)) * self.present[:, None]

        by_query = faded(np.arange(self.ages.shape[1], dtype=np.float32), QUERY_HALF_LIVES)
        return np.concatenate([by_query, faded(self.ages[:, None], HOUR_HALF_LIVES)], 1)


def step_times(past: Histories, steps: int) -> Float32[np.ndarray, "batch steps features"]:
    """Return the pause before each of the last queries, and its time of day and of the week."""
    pause = np.log1p(60 * past.gaps[:, :steps, None]) / 4
    angles = 2 * np.pi * past.hours[:, :steps, None] / _floats(12, 24, 168)
    return np.concatenate([pause, np.exp(-2 * pause), np.sin(angles), np.cos(angles)], -1)


def step_changes(
    past: Histories, repeats: Bool[np.ndarray, "batch steps"]
) -> Float32[np.ndarray, "batch steps features"]:
    """Return how clear each of the last queries' topic is, and how like the query before it is, whatever the topic."""
    steps = repeats.shape[1]
    mixtures = np.sqrt(past.mixtures[:, : steps + 1])
    follows = past.present[:, 1 : steps + 1]
    overlap = np.zeros(repeats.shape, np.float32)
    overlap[:, : mixtures.shape[1] - 1] = np.vecdot(mixtures[:, 1:], mixtures[:, :-1])
    stays = (past.topic[:, :steps] == past.topic[:, 1 : steps + 1]) & (past.topic[:, :steps] >= 0)
    changes = [x * follows for x in (follows, 2 * overlap, stays, repeats)]
    return np.stack([2 * past.mixtures[:, :steps].max(-1), *changes], -1, dtype=np.float32)


def habits(past: Histories) -> Float32[np.ndarray, "batch features"]:
    """Return how active the user has been, how often in bursts, and how often on the same topic twice running."""
    repeated = (past.topic[:, 1:] == past.topic[:, :-1]) & (past.topic[:, 1:] >= 0)
    events = np.stack([*(past.gaps[:, :-1] < limit for limit in _floats(0.1, 1, 8, 100)), repeated], 1, dtype="f4")
    pairs = past.decays[:, 1:4, :-1] * past.present[:, None, 1:]
    rates = (pairs @ events.mT) / (pairs.sum(-1, keepdims=True) + 1)
    return np.concatenate([np.log1p(past.decays.sum(-1)) / 2, rates.reshape(len(rates), -1)], -1)


def shares_and_lifts(
    counts: Float32[np.ndarray, "batch kernels classes"], prior: Float32[np.ndarray, "#batch 1 #classes"]
) -> list[Float32[np.ndarray, "batch kernels classes"]]:
    """Return weighted counts as smoothed shares, and as the logarithm of their lift over the prior."""
    shares = (counts + prior) / (counts @ np.ones((counts.shape[2], 1), np.float32) + 1)
    return [3 * shares, np.log(shares / prior) / 2]


def topic_evidence(past: Histories, touched_shares: bool) -> list[Float32[np.ndarray, "batch features topics"]]:
    """Return, for each topic, how much the user has asked about it, how much touched on it, and how popular it is."""
    topics = past.popular.shape[2]
    asked = _weighted_counts(past.decays, past.topic, topics)
    touched = past.decays[..., :WORDED] @ past.mixtures
    shares, lifts = shares_and_lifts(np.concatenate([asked, touched], 1), past.popular[:, -1:])
    return [shares if touched_shares else shares[:, : asked.shape[1]], lifts, np.log(topics * past.popular)]


def affinity_evidence(
    past: Histories, affinities: Float32[np.ndarray, "batch worded kinds topics"]
) -> list[Float32[np.ndarray, "batch features topics"]]:
    """Return, for each topic, the lift of the user's soft topics, and the mean cosine of their queries with it."""
    if not affinities.shape[2]:
        return []
    weights = past.decays[:, :4, :WORDED]
    lifts = shares_and_lifts(weights @ affinities[:, :, 0], past.popular[:, -1:])[1]
    return [lifts, 3 * weights / (weights.sum(-1, keepdims=True) + 0.5) @ affinities[:, :, 1]]


def time_evidence(past: Histories, buckets: int) -> list[Float32[np.ndarray, "batch features buckets"]]:
    """Return, for each bucket, how often the user is active in it, and how often their past pauses would end in it."""

    def bucket_of(hours: np.ndarray) -> np.ndarray:
        return np.eye(buckets, dtype=np.float32).take((hours * buckets / 24).astype(np.int64) % buckets, 0)

    now = past.hours[:, :1]
    own = bucket_of(past.hours)
    followed = past.decays[:, 2:5, :-1] * past.present[:, None, 1:]
    # What came after the past queries that were made at about this time of day.
    alike = np.exp(8 * (np.cos(2 * np.pi * (past.hours[:, None, 1:] - now[:, None]) / 24) - 1))
    counts = [past.decays @ own, followed @ bucket_of(now + past.gaps[:, :-1]), (followed * alike) @ own[:, :-1]]
    wait = (np.arange(1, buckets + 1, dtype=np.float32) - now * buckets / 24) % buckets  # until the bucket ends
    nearness = np.exp(np.maximum(-wait[:, None] / _floats(0.1, 0.5, 2)[:, None], -60))
    return [*shares_and_lifts(np.concatenate(counts, 1), np.full((1, 1, 1), 1 / buckets, np.float32)), nearness]


def _weighted_counts(
    weights: Float32[np.ndarray, "batch kernels depth"], labels: Int[np.ndarray, "batch depth"], classes: int
) -> Float32[np.ndarray, "batch kernels classes"]:
    """Add up the weights of each class. The label -1 counts for none."""
    batch, kernels, _ = weights.shape
    counts = np.zeros((batch, kernels, classes + 1), np.float32)
    starts = np.arange(batch * kernels).reshape(batch, kernels, 1) * (classes + 1) + 1
    np.add.at(counts.reshape(-1), (starts + labels[:, None]).ravel(), weights.ravel())
    return counts[..., 1:]
