"""Step 2 of the paper: fit a network from word vectors to document vectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, PyTree, UInt32

from jaxca.config.documents import DocumentSettings
from jaxca.data.corpus import offsets_of, padded, ranges
from jaxca.data.text.vocabulary import Encoded
from jaxca.embed.context.batches import Shape, pack, plan, room_for_words
from jaxca.embed.encoder import Encoder
from jaxca.embed.fit.training_set import TrainingSet
from jaxca.models.regressor import Regressor, Texts, cosine_distance
from jaxca.runtime.exchange import own_rows
from jaxca.runtime.processes import summed_over_processes
from jaxca.runtime.random import random
from jaxca.train import loop
from jaxca.train.run import Run

LEAST_SLOTS = 1024
"""A larger batch shrinks towards this on a small corpus."""
LONGEST_SAMPLED = 16
"""Passages from one document, so that a huge one does not fill the sample."""
SAMPLED_SHARDS = 64
JUDGED_STEPS = 32
"""Convergence is judged over an epoch, or over enough of a small corpus's epochs to make this many steps."""
HELD_OUT = 0.05
LEAST_HELD_OUT = 20
"""With fewer passages than this to spare, convergence is judged on the training passages."""


class Batch(NamedTuple):
    texts: Texts
    targets: Float[Array | np.ndarray, "texts dim"]
    seed: UInt32[Array | np.ndarray, ""]


def sample_for(settings: DocumentSettings, shards: Sequence[Encoded], vocabulary: int) -> Encoded:
    """Return the documents that the regressor learns from: all, or a random `regressor_tokens` of a large corpus."""
    rng, unseen = random(settings.start.seed, 7), dict[str, int]()
    if len(shards) > SAMPLED_SHARDS:
        shards = [shards[number] for number in rng.choice(len(shards), SAMPLED_SHARDS, replace=False)]
    share = settings.regressor.regressor_tokens / max(sum(len(shard.tokens) for shard in shards), 1)
    all_tokens, all_lengths = [], []
    for shard in shards:
        order = rng.permutation(np.flatnonzero(shard.lengths))
        lengths = shard.lengths[order].clip(max=LONGEST_SAMPLED * settings.training.passage)
        count = int(lengths.cumsum().searchsorted(share * len(shard.tokens))) + 1
        tokens = shard.tokens[ranges(shard.offsets[order[:count]], lengths[:count])]
        # Each shard numbers the terms that have no row in its own way.
        rowless = np.flatnonzero(tokens >= vocabulary)
        terms = [shard.unseen[token - vocabulary] for token in tokens[rowless].tolist()]
        tokens[rowless] = [vocabulary + unseen.setdefault(term, len(unseen)) for term in terms]
        all_tokens.append(tokens)
        all_lengths.append(lengths[:count])
    return Encoded(np.concatenate(all_tokens), offsets_of(np.concatenate(all_lengths)), list(unseen))


@partial(jax.jit, static_argnums=(0, 3))
def summed_loss(network: Regressor, params: PyTree[Array], batch: Batch, training: bool) -> Float[Array, ""]:
    """Add up the cosine distances between the network's outputs and the targets."""
    outputs: Any = network.apply(params, batch.texts, jax.random.key(batch.seed) if training else None)
    return jnp.where(batch.texts.lengths > 0, cosine_distance(outputs, jnp.asarray(batch.targets)), 0).sum()


@dataclass(frozen=True)
class RegressionStep:
    network: Regressor

    def __call__(self, state: tuple[Any, Any], batch: Batch, fixed: dict[str, Any]) -> tuple[Any, Array, Array]:
        params, moments = state
        loss, gradient = jax.value_and_grad(summed_loss, 1)(self.network, params, batch, True)
        updates, moments = optax.adam(fixed["rate"]).update(gradient, moments)
        return (optax.apply_updates(params, updates), moments), loss, (batch.texts.lengths > 0).sum(dtype=jnp.float32)

    def initial_state(self, seed: int) -> tuple[Any, Any]:
        """Return fresh parameters and Adam's moments."""
        one_word = Texts(jnp.zeros((1, self.network.size), "f4"), jnp.zeros(1, "i4"), jnp.ones(1, "i4"))
        params = self.network.init(jax.random.key(seed), one_word)
        return params, optax.adam(1.0).init(params)


def fit_regressor(
    run: Run, settings: DocumentSettings, network: Regressor, first_round: Encoder, data: TrainingSet
) -> PyTree[np.ndarray]:
    """Train until the cosine distance on held-out passages stops falling, and return the best parameters."""
    own, seed, table = settings.regressor, settings.start.seed, first_round.table
    sample = sample_for(settings, [shard.encoded for shard in data.shards], len(first_round.vocabulary))
    targets = first_round.embed(sample, "float32", run.devices).codes
    lookup = table.lookup(sample.tokens, sample.unseen, table.word_vectors)
    passages, documents = sample.passages(settings.training.passage)
    shuffled = random(seed, 4).permutation(np.unique(passages.originals()))
    slots = own.regressor_batch
    while slots > LEAST_SLOTS and len(sample.tokens) < slots * JUDGED_STEPS:
        slots //= 2
    spare = int(len(shuffled) * HELD_OUT)
    held_out, training = (shuffled[:spare], shuffled[spare:]) if spare >= LEAST_HELD_OUT else (shuffled, shuffled)
    # Batches keep their members, so that their shapes are known once. Their order changes every epoch.
    batches, checks = (plan(passages, chosen, slots, network.recurrent) for chosen in (training, held_out))
    room = room_for_words(passages, batches + checks)

    def batch(planned: tuple[Shape, np.ndarray], seed: int = 0) -> Batch:
        shape, members = planned
        texts = pack(lookup, passages.take(members), shape, room[shape])
        return Batch(texts, padded(targets[documents[members]], shape.texts), np.array(seed, np.uint32))

    def epoch(number: int) -> loop.Epoch:
        rng = random(seed, 4, number)
        order, seeds = rng.permutation(len(batches)), rng.integers(2**32, size=len(batches))
        return loop.Epoch(len(batches), lambda a, b: loop.stack([batch(batches[i], seeds[i]) for i in order[a:b]]))

    def validate(state: tuple[Any, Any]) -> float:
        params, own_checks = jax.device_put(state[0], run.devices.local[0]), checks[own_rows(len(checks))]
        total = sum(float(summed_loss(network, params, batch(check), False)) for check in own_checks)
        return float(summed_over_processes(np.array(total, float))) / len(held_out)

    step, lanes = RegressionStep(network), loop.lanes_for(len(batches), settings.training.lanes)
    task = loop.Task(
        settings.weighting.weights,
        step,
        epoch,
        own.regressor_epochs,
        int(passages.lengths[training].sum()),
        fixed={"rate": np.float32(own.regressor_rate)},
        steps_per_call=16 if len(room) == 1 else 1,
        validate=validate,
        patience=math.ceil(JUDGED_STEPS / len(batches)),
        tolerance=own.regressor_tolerance,
        lanes=lanes,
    )
    return loop.train(run, task, jax.jit(step.initial_state)(np.uint32(seed)))[0]
