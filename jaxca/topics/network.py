"""Training the next-query network on a timeline, and running it in batches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Float32, Int, PyTree

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import padded
from jaxca.models.histories import Histories
from jaxca.models.next_query import Logits, NextQuery
from jaxca.runtime.devices import require_jax
from jaxca.runtime.random import random
from jaxca.topics.queries import Rows
from jaxca.topics.timeline import Timeline
from jaxca.train.loop import Epoch, Task, train
from jaxca.train.run import Run

Weights = Any
"""The network's parameters, as nested dictionaries of arrays."""
Probabilities = tuple[Float32[np.ndarray, "batch topics"], Float32[np.ndarray, "batch buckets"]]

REPLAY = 4096
"""Fine-tuning mixes in as many older examples as new ones, and at least this many, so that nothing is unlearnt."""
_ADAM = optax.scale_by_adam(b2=0.99)


def network_of(config: TopicSettings) -> NextQuery:
    logistic = config.network == "logistic"
    return NextQuery(config.topics, config.buckets, config.units, config.dropout, config.further_inputs, logistic)


def cross_entropy(logits: Logits, topic: Int[Array, " batch"], bucket: Int[Array, " batch"]) -> Float[Array, " batch"]:
    loss = optax.softmax_cross_entropy_with_integer_labels
    return loss(logits[0], topic) + loss(logits[1], bucket)


def rate_at(step: Array, steps: Array) -> Array:
    """A share of the peak learning rate: up over the first tenth of the steps, then down to nothing."""
    return jnp.minimum((step + 1) / (steps / 10 + 1), 1 - step / steps)


@dataclass(frozen=True)
class Step:
    """The rate and the length of the run are data, so that training and fine-tuning share one program."""

    network: NextQuery

    def __call__(self, params: Any, batch: Any, fixed: Any) -> tuple[Any, Array, Array]:
        (weights, moments), (past, topic, bucket) = params, batch
        step = moments.count
        dropout = jax.random.fold_in(jax.random.key(fixed["seed"]), step)

        def loss(weights: Weights) -> Array:
            logits: Any = self.network.apply({"params": weights}, past, training=True, rngs={"dropout": dropout})
            return cross_entropy(logits, topic, bucket).mean()

        value, gradients = jax.value_and_grad(loss)(weights)
        directions, moments = _ADAM.update(gradients, moments)
        rate = fixed["rate"] * rate_at(step, fixed["steps"])
        weights = jax.tree.map(partial(_moved, rate), weights, directions)
        return (weights, moments), value, jnp.ones((), jnp.float32)


def fit_network(run: Run, timeline: Timeline, targets: Rows, held_out: Rows) -> Weights:
    """Train from scratch, and keep the epoch that does best on the held-out targets."""
    config = timeline.config
    sample = np.sort(random(config.seed, 2).permutation(held_out)[:10_000])
    truth = timeline.queries.topic[sample], timeline.queries.bucket(sample, config.buckets)

    def validate(params: Any) -> float:
        forecasts = forecast(config, params[0], len(sample), lambda batch: timeline.before(sample[batch]))
        chances = (p[np.arange(len(sample)), labels] for p, labels in zip(forecasts, truth, strict=True))
        return float(-sum(np.log(chance.clip(1e-30)).mean() for chance in chances))

    weights = _initial(network_of(config), np.uint32(config.seed), timeline.before(targets[:1]))
    size = min(len(targets), config.examples)
    epochs = config.epochs or int(np.clip(40_000 // size, 3, 6))
    # Habits drift, so the latest quarter of the targets is drawn three times as often as the rest.
    pool = np.concatenate([targets, np.tile(targets[len(targets) * 3 // 4 :], 2)])
    return _train(run, "network", timeline, weights, pool, size, epochs, config.learning_rate, validate)


def fine_tune(run: Run, timeline: Timeline, weights: Weights, new_rows: Rows) -> Weights:
    """One gentle pass over the targets among `new_rows`, mixed with older ones."""
    config, is_new = timeline.config, np.isin(timeline.targets, new_rows)
    if not is_new.any():
        return weights
    draw = random(config.seed, 3, len(timeline.queries))
    new = draw.permutation(timeline.targets[is_new])[: config.examples // 4 + 1]
    older = draw.permutation(timeline.targets[~is_new][-config.examples :])[: max(len(new), REPLAY)]
    targets = np.concatenate([new, older])
    return _train(run, "fine-tuning", timeline, weights, targets, len(targets), 1, config.update_rate, None)


def forecast(
    config: TopicSettings, weights: Weights, count: int, histories: Callable[[slice], Histories]
) -> Probabilities:
    """Both softmaxes for `count` histories, which are built a batch at a time."""
    require_jax()
    size = 1 if count == 1 else 256
    topics, times = np.empty((count, config.topics), np.float32), np.empty((count, config.buckets), np.float32)
    for start in range(0, count, size):
        batch = slice(start, min(start + size, count))
        past = jax.tree.map(lambda x: padded(x, size, 1), histories(batch))
        topics[batch], times[batch] = (
            np.asarray(p)[: count - start] for p in _softmaxes(network_of(config), weights, past)
        )
    return topics, times


def _train(
    run: Run,
    name: str,
    timeline: Timeline,
    weights: Weights,
    targets: Rows,
    size: int,
    epochs: int,
    rate: float,
    validate: Callable[[Any], float] | None,
) -> Weights:
    config, queries = timeline.config, timeline.queries
    assert config.batch_size is not None, "fitting sets it"
    batch_size, steps = config.batch_size, math.ceil(size / config.batch_size)

    def epoch(number: int) -> Epoch:
        # The last batch is filled from the first, so every batch is whole and needs no mask.
        order = np.resize(random(config.seed, 4, number).permutation(targets), (steps, batch_size))

        def take(start: int, stop: int) -> PyTree[np.ndarray]:
            rows = order[start:stop].ravel()
            batch = timeline.before(rows), queries.topic[rows].astype(np.int32), queries.bucket(rows, config.buckets)
            return jax.tree.map(lambda x: x.reshape(stop - start, batch_size, *x.shape[1:]), batch)

        return Epoch(steps, take)

    fixed = {"seed": np.uint32(config.seed), "rate": np.float32(rate), "steps": np.float32(steps * epochs)}
    task = Task(name, Step(network_of(config)), epoch, epochs, size, "queries", fixed, 4, validate, patience=2)
    # Copied, because the loop takes over the buffers that it is given.
    weights, _ = train(run, task, (jax.tree.map(np.array, weights), _moments(weights)))
    return jax.tree.map(np.asarray, weights)


@partial(jax.jit, static_argnums=0)
def _initial(network: NextQuery, seed: Array, past: Histories) -> Weights:
    return network.init(jax.random.key(seed), past)["params"]


@partial(jax.jit, static_argnums=0)
def _softmaxes(network: NextQuery, weights: Weights, past: Histories) -> tuple[Array, Array]:
    return jax.tree.map(jax.nn.softmax, network.apply({"params": weights}, past))


def _moved(rate: Array, weight: Array, direction: Array) -> Array:
    """Adam moves every number alike, so layers with few inputs need a higher rate. Wide ones overfit, and decay."""
    wide = weight.ndim > 1 and weight.shape[-2] > 100
    return weight - rate * (direction + 2 * weight if wide else 10 * direction)


def _moments(weights: Weights) -> PyTree[np.ndarray]:
    return jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_ADAM.init, weights))
