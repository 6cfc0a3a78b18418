"""What the next-query network is given about a user, and the further inputs that follow from it."""

from typing import NamedTuple

import jax.numpy as jnp
from jax.nn import one_hot
from jaxtyping import Array, Bool, Float, Int

DEPTH = 256
"""The further inputs count this many of a user's queries."""
WORDED = 32
"""And they read the words of this many."""
QUERY_HALF_LIVES = (0.1, 1.5, 6, 25, 200)
HOUR_HALF_LIVES = (2, 100, 5000)


class Histories(NamedTuple):
    """A batch of users' past queries, the latest first. Nothing here tells when the next one comes."""

    vectors: Float[Array, "batch steps size"]
    """The last few queries, embedded through the memory."""
    present: Bool[Array, "batch depth"]
    topic: Int[Array, "batch depth"]
    """-1 for none."""
    mixtures: Float[Array, "batch worded topics"]
    """The topics that each query's words lean to."""
    ages: Float[Array, "batch depth"]
    """Hours before the latest query."""
    hours: Float[Array, "batch depth"]
    """Local hours since Monday began."""
    popular: Float[Array, "batch spans topics"]
    """Everyone's topic shares, from the shortest span of recent rows to the longest."""


def gaps(past: Histories) -> Float[Array, "batch depth"]:
    """Hours from each query back to the one before it; 0 for the earliest."""
    return jnp.pad(jnp.where(past.present[:, 1:], past.ages[:, 1:] - past.ages[:, :-1], 0), ((0, 0), (0, 1)))


def decays(past: Histories) -> Float[Array, "batch kernels depth"]:
    """Weights over the past, fading by queries or by time, at several speeds."""
    by_query = jnp.arange(past.ages.shape[1], dtype=float)[None, None] / jnp.array(QUERY_HALF_LIVES)[None, :, None]
    by_time = past.ages[:, None] / jnp.array(HOUR_HALF_LIVES)[None, :, None]
    exponents = jnp.concatenate([by_query.repeat(len(by_time), 0), by_time], 1)
    # The cap keeps denormal numbers, which are slow, out of the products.
    return jnp.where(past.present[:, None], jnp.exp2(-jnp.minimum(exponents, 40)), 0)


def step_inputs(past: Histories, steps: int) -> Float[Array, "batch steps features"]:
    """Of each of the last queries: its topics, the pause before it and its time."""
    pause = jnp.log1p(60 * gaps(past)[:, :steps, None]) / 4
    angles = 2 * jnp.pi * past.hours[:, :steps, None] / jnp.array([[[12.0, 24, 168]]])
    parts = [pause, jnp.exp(-2 * pause), jnp.sin(angles), jnp.cos(angles), 3 * past.mixtures[:, :steps]]
    return jnp.where(past.present[:, :steps, None], jnp.concatenate(parts, -1), 0)


def habits(past: Histories) -> Float[Array, "batch features"]:
    """How active the user has been, how often in bursts, and how often on the same topic twice running."""
    weights, pauses = decays(past), gaps(past)[:, :-1, None]
    repeated = ((past.topic[:, 1:] == past.topic[:, :-1]) & (past.topic[:, 1:] >= 0))[..., None]
    events = jnp.concatenate([pauses < jnp.array([[[0.1, 1, 8, 100]]]), repeated], -1).astype(float)
    pairs = jnp.where(past.present[:, None, 1:], weights[:, 1:4, :-1], 0)
    rates = (pairs @ events) / (pairs.sum(-1, keepdims=True) + 1)
    return jnp.concatenate([jnp.log1p(weights.sum(-1)) / 2, rates.reshape(len(rates), -1)], -1)


def evidence(
    counts: Float[Array, "batch kernels classes"], prior: Float[Array, "#batch 1 #classes"]
) -> Float[Array, "batch classes features"]:
    """Weighted counts as smoothed shares, and as the logarithm of their lift over the prior."""
    shares = (counts + prior) / (counts.sum(-1, keepdims=True) + 1)
    return jnp.concatenate([3 * shares, jnp.log(shares / prior) / 2], 1).mT


def topic_evidence(past: Histories, topics: int) -> Float[Array, "batch topics features"]:
    """For each topic: how much the user has asked about it, how much touched on it, and how popular it is."""
    weights = decays(past)
    counts = jnp.concatenate([weights @ one_hot(past.topic, topics), weights[..., :WORDED] @ past.mixtures], 1)
    return jnp.concatenate([evidence(counts, past.popular[:, -1:]), jnp.log(topics * past.popular).mT], -1)


def time_evidence(past: Histories, buckets: int) -> Float[Array, "batch buckets features"]:
    """For each bucket: how often the user is active in it, and how often their past pauses, taken now, end in it."""

    def bucket_of(hours: Array) -> Array:
        return one_hot((hours * buckets // 24).astype(int) % buckets, buckets)

    weights, now = decays(past), past.hours[:, :1]
    followed = jnp.where(past.present[:, None, 1:], weights[:, 2:5, :-1], 0)
    # What came after the past queries that were made at about this time of day.
    alike = jnp.exp(8 * (jnp.cos(2 * jnp.pi * (past.hours[:, None, 1:] - now[:, None]) / 24) - 1))
    counts = [
        weights @ bucket_of(past.hours),
        followed @ bucket_of(now + gaps(past)[:, :-1]),
        (followed * alike) @ bucket_of(past.hours[:, :-1]),
    ]
    wait = (jnp.arange(1.0, buckets + 1)[None] - now * buckets / 24)[..., None] % buckets  # until the bucket ends
    nearness = jnp.exp(-wait / jnp.array([[[0.1, 0.5, 2]]]))
    return jnp.concatenate([evidence(jnp.concatenate(counts, 1), jnp.full((1, 1, 1), 1 / buckets)), nearness], -1)
