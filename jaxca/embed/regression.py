"""Step 2 of the method: fit a network from word vectors to document vectors."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Float32, PyTree, UInt32

from jaxca.config.embed import Resolved
from jaxca.data.corpus import Corpus, offsets_of, padded, ranges
from jaxca.data.vocabulary import Encoded
from jaxca.embed.lexicon import Block
from jaxca.embed.passages import Passages, Shape, pack, plan, room_for_words
from jaxca.models.cnn import CNN
from jaxca.models.gru import GRU
from jaxca.models.regressor import Regressor, Texts, cosine_distance
from jaxca.train import loop

SLOTS = 1024
LONGEST_SAMPLED = 16
"""Passages from one document, so that a huge one does not fill the sample."""
JUDGED_STEPS = 32
"""Convergence is judged over an epoch, or over enough of a small corpus's epochs to make this many steps."""
HELD_OUT = 0.05
LEAST_HELD_OUT = 20
"""With fewer passages than this to spare, convergence is judged on the training passages."""


class Batch(NamedTuple):
    texts: Texts
    targets: Float[Array | np.ndarray, "texts dim"]
    seed: UInt32[Array | np.ndarray, ""]


def network_for(config: Resolved) -> Regressor:
    if config.weights == "gru":
        return GRU(config.vector_size, jnp.dtype(config.precision), config.units, config.dropout, config.horizon)
    return CNN(config.vector_size, jnp.dtype(config.precision), config.widths, config.kernels)


def sample_for(config: Resolved, encoded: Encoded) -> Encoded:
    """The documents that the regressor learns from: all of them, or a random `regressor_tokens` of a large corpus."""
    corpus = encoded.corpus
    order = loop.random(config.seed, 7).permutation(np.flatnonzero(corpus.lengths))
    lengths = corpus.lengths[order].clip(max=LONGEST_SAMPLED * config.passage)
    count = int(lengths.cumsum().searchsorted(config.regressor_tokens)) + 1
    tokens = corpus.tokens[ranges(corpus.offsets[order[:count]], lengths[:count])]
    return encoded.part(Corpus(tokens, offsets_of(lengths[:count])))


@partial(jax.jit, static_argnums=(0, 3))
def summed_loss(network: Regressor, params: PyTree[Array], batch: Batch, training: bool) -> Float[Array, ""]:
    outputs: Any = network.apply(params, batch.texts, jax.random.key(batch.seed) if training else None)
    return jnp.where(batch.texts.lengths > 0, cosine_distance(outputs, jnp.asarray(batch.targets)), 0).sum()


@dataclass(frozen=True)
class RegressionStep:
    network: Regressor
    rate: float

    def __call__(self, state: tuple[Any, Any], batch: Batch, fixed: None = None) -> tuple[Any, Array, Array]:
        params, moments = state
        loss, gradient = jax.value_and_grad(summed_loss, 1)(self.network, params, batch, True)
        updates, moments = optax.adam(self.rate).update(gradient, moments)
        return (optax.apply_updates(params, updates), moments), loss, (batch.texts.lengths > 0).sum(dtype=jnp.float32)

    def initial_state(self, seed: int) -> tuple[Any, Any]:
        one_word = Texts(jnp.zeros((1, self.network.size)), jnp.zeros(1, int), jnp.ones(1, int))
        params = self.network.init(jax.random.key(seed), one_word)
        return params, optax.adam(self.rate).init(params)


def fit_regressor(
    config: Resolved,
    sample: Block,
    table: Float32[np.ndarray, "words dim"],
    targets: Float32[np.ndarray, "documents dim"],
) -> tuple[PyTree[np.ndarray], loop.History]:
    """Train until the cosine distance on held-out passages stops falling."""
    network, passages = network_for(config), Passages.of(sample.corpus, config.passage)
    shuffled = loop.random(config.seed, 4).permutation(np.unique(passages.corpus.originals()))
    spare = int(len(shuffled) * HELD_OUT)
    held_out, training = (shuffled[:spare], shuffled[spare:]) if spare >= LEAST_HELD_OUT else (shuffled, shuffled)
    # Batches keep their members, so that their shapes are known once. Their order changes every epoch.
    batches, checks = (plan(passages.corpus, chosen, SLOTS, network.recurrent) for chosen in (training, held_out))
    room = room_for_words(passages.corpus, batches + checks)

    def batch(planned: tuple[Shape, np.ndarray], seed: int = 0) -> Batch:
        shape, members = planned
        texts = pack(sample, table, passages.corpus.take(members), shape, room[shape])
        return Batch(texts, padded(targets[passages.documents[members]], shape.texts), np.array(seed, np.uint32))

    def epoch(number: int) -> loop.Epoch:
        rng = loop.random(config.seed, 4, number)
        order, seeds = rng.permutation(len(batches)), rng.integers(2**32, size=len(batches))
        return loop.Epoch(len(batches), lambda a, b: loop.stack([batch(batches[i], seeds[i]) for i in order[a:b]]))

    def validate(state: tuple[Any, Any]) -> float:
        return sum(float(summed_loss(network, state[0], batch(check), False)) for check in checks) / len(held_out)

    step = RegressionStep(network, config.regressor_rate)
    task = loop.Task(
        config.weights,
        step,
        epoch,
        config.regressor_epochs,
        int(passages.corpus.lengths[training].sum()),
        steps_per_call=16 if len(room) == 1 else 1,
        validate=validate,
        patience=math.ceil(JUDGED_STEPS / len(batches)),
        tolerance=config.regressor_tolerance,
    )
    state, history = loop.train(task, jax.jit(step.initial_state)(np.uint32(config.seed)))
    return state[0], history
