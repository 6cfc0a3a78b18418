"""The w-DBOW loss, which skip-gram shares, and the solver that embeds a text against fixed context vectors."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


@jax.jit
def dbow_loss(
    documents: Float[Array, "groups *rows dim"],
    contexts: Float[Array, "groups slots dim"],
    weights: Float[Array, "groups *rows slots"],
    negatives: Float[Array, "negatives dim"],
    negative: float = 5.0,
    bias: float = 0.0,
) -> Float[Array, "groups *rows"]:
    """Equation 2 for each document: `Σ_j ψ_j [softplus(−c_j·d − b) + k · mean_c' softplus(c'·d + b)]`.

    `k` is `negative` and `b` is `bias`. The batch shares its negatives, so that their term is one matrix product.
    A slot of weight 0 is padding. Skip-gram passes a run of centre words, `rows`, that share one group's contexts.
    """

    def one(d: Array, c: Array, psi: Array) -> Array:
        attraction = (psi * jax.nn.softplus(-(d @ c.T) - bias)).sum(-1)
        repulsion = jax.nn.softplus(d @ negatives.T + bias).mean(-1)
        return attraction + psi.sum(-1) * negative * repulsion

    return jax.vmap(one)(documents, contexts, weights)
