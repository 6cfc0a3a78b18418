"""The passage loss: a run of words has to find the rest of its passage among those of the batch."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def passage_loss(
    runs: Float[Array, "passages dim"],
    rests: Float[Array, "passages dim"],
    weights: Float[Array, " passages"],
    temperature: Float[Array, ""] | float = 0.15,
) -> Float[Array, " passages"]:
    """Return each passage's weighted cross-entropy of a softmax over cosines, from run to rest plus from rest to run.

    `runs` and `rests` are the pooled vectors of the two views. The other passages are a passage's negatives.
    One of weight 0 is padding, and takes no part.
    """
    present = (weights > 0).astype(runs.dtype)
    views = jnp.stack([runs, rests])
    squares = (views * views).sum(-1, keepdims=True)
    # A view whose words all weigh 0 stays zero, and gets no gradient.
    runs, rests = views * jnp.where(squares > 1e-20, jax.lax.rsqrt(squares + 1e-20), 0)
    # A cosine is at most 1, so one exponential serves both softmaxes and cannot overflow.
    odds = jnp.exp((runs @ rests.T - 1) / temperature)
    from_run, from_rest = odds @ present, present @ odds
    own = ((runs * rests).sum(1) - 1) / temperature
    return weights * (jnp.log(from_run + (1 - present)) + jnp.log(from_rest + (1 - present)) - 2 * own)
