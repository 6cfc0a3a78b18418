"""The passage loss: a run of words has to find the rest of its passage among those of the batch."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def passage_loss(
    runs: Float[Array, "*groups passages dim"],
    rests: Float[Array, "*groups passages dim"],
    weights: Float[Array, "*groups passages"],
    temperature: Float[Array, ""] | float = 0.15,
) -> Float[Array, "*groups passages"]:
    """Return each passage's weighted cross-entropy of a softmax over cosines, from run to rest plus from rest to run.

    `runs` and `rests` are the pooled vectors of the two views. A passage's negatives are the others of its group.
    One of weight 0 is padding, and takes no part.
    """
    present = (weights > 0).astype(runs.dtype)
    runs, rests = _unit(runs), _unit(rests)
    # A cosine is at most 1, so one exponential serves both softmaxes and cannot overflow.
    odds = jnp.exp((runs @ rests.mT - 1) / temperature)
    from_run = jnp.einsum("...ij,...j->...i", odds, present) + (1 - present)
    from_rest = jnp.einsum("...i,...ij->...j", present, odds) + (1 - present)
    own = ((runs * rests).sum(-1) - 1) / temperature
    return weights * (jnp.log(from_run) + jnp.log(from_rest) - 2 * own)


def _unit(views: Float[Array, "*passages dim"]) -> Float[Array, "*passages dim"]:
    """Scale views to length 1. One whose words all weigh 0 stays zero, and gets no gradient."""
    squares = (views * views).sum(-1, keepdims=True)
    return views * jnp.where(squares > 1e-20, jax.lax.rsqrt(squares + 1e-20), 0)
