"""The w-DBOW loss, which skip-gram shares, and the compiled form of its solver."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxca.models.solver import Noise, Solver, infer


def normalize_weights(raw: Float[Array, " occurrences"], temperature: float) -> Float[Array, " occurrences"]:
    """ψ for raw weights that fit in one array. A corpus streams through `jaxca.embed.weights.Normalizer` instead."""
    return raw.size * jax.nn.softmax((raw - raw.max()) / temperature)


def attraction(
    d: Float[Array, "*rows dim"], contexts: Float[Array, "slots dim"], weights: Float[Array, "*rows slots"], bias: float
) -> Float[Array, "*rows"]:
    """`Σ_j ψ_j softplus(−c_j·d − b)`: the pull of a document's own words."""
    return (weights * jax.nn.softplus(-(d @ contexts.T) - bias)).sum(-1)


def repulsion(d: Float[Array, "*rows dim"], negatives: Float[Array, "k dim"], bias: float) -> Float[Array, "*rows"]:
    """`mean_c' softplus(c'·d + b)`: the push of one negative sample, in expectation."""
    return jax.nn.softplus(d @ negatives.T + bias).mean(-1)


@jax.jit
def dbow_loss(
    documents: Float[Array, "groups *rows dim"],
    contexts: Float[Array, "groups slots dim"],
    weights: Float[Array, "groups *rows slots"],
    negatives: Float[Array, "negatives dim"],
    negative: float = 5.0,
    bias: float = 0.0,
) -> Float[Array, "groups *rows"]:
    """Equation 2 for each document, with `negative` samples for each occurrence.

    The batch shares its negatives, so that their term is one matrix product. A slot of weight 0 is padding.
    Skip-gram passes a run of centre words, `rows`, that share one group's contexts.
    """

    def one(d: Array, c: Array, psi: Array) -> Array:
        return attraction(d, c, psi, bias) + psi.sum(-1) * negative * repulsion(d, negatives, bias)

    return jax.vmap(one)(documents, contexts, weights)


@partial(jax.jit, static_argnums=5)
def embed_rows(
    known: Float[Array, "words dim"],
    noise: Noise,
    unseen: Float[Array, "unseen dim"],
    words: Int[Array, "documents width"],
    shares: Float[Array, "documents width"],
    solver: Solver,
) -> Float[Array, "documents dim"]:
    """`infer` on a device, which gathers the rows from its own copy of the table."""
    contexts = jnp.where(words[..., None] < len(known), known[words], unseen[jnp.maximum(words - len(known), 0)])
    with jax.default_matmul_precision("highest"):  # so that a text gets the vector that NumPy gives it
        return infer(lambda: [(contexts, shares)], noise, solver)
