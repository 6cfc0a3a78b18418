"""Training the next-query network."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int

from jaxca.config.topics import TopicSettings
from jaxca.models.next_query import Logits, NetworkWeights, initial_weights, next_query_logits
from jaxca.runtime.random import random
from jaxca.topics.fit.examples import Examples
from jaxca.topics.network import probabilities
from jaxca.topics.queries import RowNumbers
from jaxca.train.loop import Epoch, Task, lanes_for, train
from jaxca.train.run import Run

RATE_SHARE = optax.join_schedules([optax.linear_schedule(0, 1, 10), optax.linear_schedule(1, 0, 90)], [10])
"""Of the peak learning rate, by the percentage of the run that is done."""
WIDE_LAYER = 100
"""Inputs, past which a layer counts as wide."""


def cross_entropy(logits: Logits, topic: Int[Array, " batch"], bucket: Int[Array, " batch"]) -> Float[Array, " batch"]:
    """Return the sum of both heads' losses."""
    loss = optax.softmax_cross_entropy_with_integer_labels
    return loss(logits[0], topic) + loss(logits[1], bucket)


def optimizer(rate: Any, steps: Any) -> optax.GradientTransformation:
    """Return AdamW. Adam moves every number alike, so narrow layers get a higher rate. Wide ones overfit, and decay."""

    def layers(wide: bool) -> Callable[[NetworkWeights], Any]:
        return lambda weights: jax.tree.map(lambda w: wide == (w.ndim > 1 and w.shape[-2] > WIDE_LAYER), weights)

    return optax.chain(
        # A softmax ignores what all classes share, so some gradients are only rounding. A small eps would magnify it.
        optax.scale_by_adam(b2=0.99, eps=1e-6),
        optax.masked(optax.scale(10), layers(wide=False)),
        optax.add_decayed_weights(2, layers(wide=True)),
        optax.scale_by_learning_rate(lambda step: rate * RATE_SHARE(100 * (step.astype("float32") + 0.5) / steps)),
    )


@dataclass(frozen=True)
class NextQueryStep:
    """The rate and the length of the run are data, so that training and fine-tuning share one program."""

    dropout: float

    def __call__(self, params: Any, batch: Any, fixed: Any) -> tuple[Any, Array, Array]:
        weights, state = params
        (inputs, topic, bucket), seed = batch
        key = jax.random.key(seed, impl="rbg")
        uses = itertools.count()

        def dropout(x: Array) -> Array:
            if not (self.dropout and x.size):
                return x
            kept = jax.random.bernoulli(jax.random.fold_in(key, next(uses)), np.float32(1 - self.dropout), x.shape)
            return jnp.where(kept, x / (1 - self.dropout), 0)

        def loss(weights: NetworkWeights) -> Array:
            return cross_entropy(next_query_logits(weights, inputs, dropout), topic, bucket).mean()

        value, gradients = jax.value_and_grad(loss)(weights)
        updates, state = optimizer(fixed["rate"], fixed["steps"]).update(gradients, state, weights)
        return (optax.apply_updates(weights, updates), state), value, jnp.ones((), jnp.float32)


def epochs_for(config: TopicSettings, targets: int) -> int:
    """Return the setting, or else a number that is higher for a small log."""
    return config.epochs or int(np.clip(40_000 // min(targets, config.examples), 3, 6))


def fit_network(run: Run, examples: Examples, targets: RowNumbers, held_out: RowNumbers) -> NetworkWeights:
    """Train from scratch, and keep the epoch that does best on the held-out targets."""
    config = examples.timeline.config
    parts = np.array_split(held_out, len(held_out) // 256 + 1)

    def validate(params: Any) -> float:
        weights, total = jax.device_get(params[0]), 0.0
        for inputs, *truth in map(examples.take, parts):
            for chances, labels in zip(probabilities(weights, [inputs]), truth, strict=True):
                total -= np.log(chances[np.arange(len(labels)), labels].clip(1e-30)).sum(dtype=float)
        return total / len(held_out)

    weights = initial_weights(config, examples.inputs, random(config.seed, 6))
    # Habits drift, so the latest quarter of the targets is drawn three times as often as the rest.
    pool = np.concatenate([targets, np.tile(targets[len(targets) * 3 // 4 :], 2)])
    size, epochs = min(len(targets), config.examples), epochs_for(config, len(targets))
    task = _task("network", examples, pool, size, epochs, config.learning_rate, validate)
    return _trained(run, task, weights)


def fine_tune(run: Run, examples: Examples, weights: NetworkWeights, targets: RowNumbers) -> NetworkWeights:
    """Take one gentle pass over these targets."""
    rate = examples.timeline.config.update_rate
    return _trained(run, _task("fine-tuning", examples, targets, len(targets), 1, rate, None), weights)


def _task(
    name: str,
    examples: Examples,
    targets: RowNumbers,
    size: int,
    epochs: int,
    rate: float,
    validate: Callable[[Any], float] | None,
) -> Task:
    config = examples.timeline.config
    assert config.batch_size is not None, "fitting sets it"
    batch_size, steps = config.batch_size, math.ceil(size / config.batch_size)

    def epoch(number: int) -> Epoch:
        draw = random(config.seed, 4, number)
        # The last batch is filled from the first, so every batch is whole and needs no mask.
        order = np.resize(draw.permutation(targets), (steps, batch_size))
        seeds = draw.integers(2**32, size=steps, dtype=np.uint32)
        return Epoch(steps, lambda start, stop: (examples.take(order[start:stop]), seeds[start:stop]))

    lanes = lanes_for(steps, config.lanes)
    fixed = {"rate": np.float32(rate), "steps": np.float32(math.ceil(steps / lanes) * epochs)}
    return Task(
        name,
        NextQueryStep(config.dropout),
        epoch,
        epochs,
        size,
        "queries",
        fixed,
        steps_per_call=4,
        validate=validate,
        patience=2,
        lanes=lanes,
    )


def _trained(run: Run, task: Task, weights: NetworkWeights) -> NetworkWeights:
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(optimizer(0, 1).init, weights))
    # Copied, because the loop takes over the buffers that it is given.
    weights, _ = train(run, task, (jax.tree.map(np.array, weights), state))
    return weights
