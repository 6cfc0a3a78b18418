"""The w-DBOW loss, which skip-gram shares."""

import jax
from jaxtyping import Array, Float

Scalar = Float[Array, ""] | float


def normalize_weights(raw: Float[Array, " occurrences"], temperature: float) -> Float[Array, " occurrences"]:
    """Return ψ for raw weights that fit in one array. A corpus streams through `embed.weighting.Normalizer`."""
    return raw.size * jax.nn.softmax((raw - raw.max()) / temperature)


def attraction(logits: Float[Array, "*rows slots"], weights: Float[Array, "*rows slots"]) -> Float[Array, "*rows"]:
    """Return `Σ_j ψ_j softplus(−logit_j)`, the pull of a document's own words. A logit is `c_j·d + b`."""
    return (weights * jax.nn.softplus(-logits)).sum(-1)


def repulsion(d: Float[Array, "*rows dim"], negatives: Float[Array, "k dim"], bias: Scalar) -> Float[Array, "*rows"]:
    """Return `mean_c' softplus(c'·d + b)`, the push of one negative sample in expectation."""
    return jax.nn.softplus(d @ negatives.T + bias).mean(-1)


@jax.jit
def dbow_loss(
    documents: Float[Array, "groups *rows dim"],
    contexts: Float[Array, "groups slots dim"],
    weights: Float[Array, "groups *rows slots"],
    negatives: Float[Array, "negatives dim"],
    negative: Scalar = 5.0,
    bias: Scalar = 0.0,
) -> Float[Array, "groups *rows"]:
    """Return equation 2 for each document, with `negative` samples for each occurrence.

    The batch shares its negatives, so that their term is one matrix product. A slot of weight 0 is padding.
    Skip-gram passes a run of centre words, `rows`, that share one group's contexts.
    """

    def one(d: Array, c: Array, psi: Array) -> Array:
        return attraction(d @ c.T + bias, psi) + psi.sum(-1) * negative * repulsion(d, negatives, bias)

    return jax.vmap(one)(documents, contexts, weights)
