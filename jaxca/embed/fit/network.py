"""Training a network's weights end to end: the weighted sum of a run's words should be the teacher's vector of it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from jaxca.data.read import Documents
from jaxca.data.vectors import unit
from jaxca.embed.encoder import Encoder
from jaxca.embed.network import WeightNetwork
from jaxca.embed.teacher import Vectors
from jaxca.embed.weighting import Normalizer
from jaxca.models.occurrence_weights import LARGEST_LOG_WEIGHT, Params, initial_params, log_weights
from jaxca.runtime.random import random
from jaxca.train import loop
from jaxca.train.run import Run

WIDTH = 14
"""Words of a run. The few longer ones are left out."""
BATCH = 128
EPOCHS = 3
RATE = 3e-3


def with_network(run: Run, kind: str, encoder: Encoder, texts: list[str], targets: Vectors, seed: int) -> Encoder:
    """Return the encoder with a trained network. The table must not have seen the runs, as it will not see queries."""
    (read,) = encoder.read([Documents([*texts])])
    encoded = read.encoded
    distinct, tokens = np.unique(encoded.tokens, return_inverse=True)
    places = encoded.offsets[:-1, None] + np.arange(WIDTH)
    is_word = (places < encoded.offsets[1:, None]) & (encoded.lengths <= WIDTH)[:, None]
    examples = {
        "tokens": tokens.take(places, mode="clip").astype(np.int32),
        "prior": encoder.weighting.psi(encoded).take(places, mode="clip") * is_word,
        "targets": targets,
    }
    steps = -(-len(texts) // BATCH)

    def epoch(number: int) -> loop.Epoch:
        order = np.resize(random(seed, 34, number).permutation(len(texts)), (steps, BATCH))
        return loop.Epoch(steps, lambda start, stop: {name: x[order[start:stop]] for name, x in examples.items()})

    rows = encoder.table.lookup(distinct, encoded.unseen)(distinct)
    task = loop.Task(kind, _step, epoch, EPOCHS, len(texts), "texts", {"rows": rows}, effort="some")
    params = initial_params(kind, rows.shape[1], random(seed, 35))
    params, _ = loop.train(run, task, (params, optax.adam(RATE).init(params)))

    # ψ is clipped at the largest logit, which the network may now exceed.
    top, log_mean = encoder.weighting.normalizer
    normalizer = Normalizer(top + LARGEST_LOG_WEIGHT, log_mean - LARGEST_LOG_WEIGHT)
    weighting = dataclasses.replace(encoder.weighting, shift_power=1.0, normalizer=normalizer)
    return dataclasses.replace(encoder, weighting=weighting, network=WeightNetwork(params))


def _step(state: tuple[Params, Any], batch: dict[str, Array], fixed: dict[str, Any]) -> tuple[Any, Array, Array]:
    params, moments = state
    rows = fixed["rows"][batch["tokens"]]
    is_text = batch["prior"][:, 0] > 0

    def loss(params: Params) -> Array:
        weights = batch["prior"] * jnp.exp(log_weights(params, rows, batch["prior"]))
        vectors = unit((weights[:, None] @ rows)[:, 0] + 1e-6)  # an empty text's gradient must be finite
        return jnp.where(is_text, 1 - jnp.vecdot(vectors, batch["targets"]), 0).sum()

    value, gradient = jax.value_and_grad(loss)(params)
    updates, moments = optax.adam(RATE).update(gradient, moments)
    return (optax.apply_updates(params, updates), moments), value, is_text.sum()
