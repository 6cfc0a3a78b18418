"""The w-DBOW loss, which skip-gram shares, and the solver that embeds texts against fixed context vectors."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int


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


class Solver(NamedTuple):
    steps: int
    rate: float
    negative: float
    bias: float


class Descent(NamedTuple):
    d: Float[Array, "documents dim"]
    squares: Float[Array, "documents 1"]


@partial(jax.jit, static_argnums=(4, 5))
def infer(
    contexts: Float[Array, "chunks slots dim"],
    weights: Float[Array, "chunks slots"],
    owners: Int[Array, " chunks"],
    negatives: Float[Array, "negatives dim"],
    documents: int,
    solver: Solver,
) -> Float[Array, "documents dim"]:
    """Adagrad steps from zero on the w-DBOW loss. A document is the chunks that it owns; with none it stays zero."""
    totals = jax.ops.segment_sum(weights.sum(-1), owners, documents)
    # Adagrad ignores a document's scale; dividing it out keeps tiny weights clear of underflow.
    shares = weights / jnp.where(totals > 0, totals, 1)[owners, None]

    def step(_: int, descent: Descent) -> Descent:
        return _descend(descent, _pull(descent.d, contexts, shares, owners, solver), totals > 0, negatives, solver)

    return jax.lax.fori_loop(0, solver.steps, step, _at_zero(documents, contexts.shape[-1])).d


def infer_in_parts(
    parts: Callable[[], Iterable[tuple[Float[ArrayLike, "chunks slots dim"], Float[ArrayLike, "chunks slots"]]]],
    negatives: Float[ArrayLike, "negatives dim"],
    solver: Solver,
) -> Float[Array, "1 dim"]:
    """`infer` for one document that is too large for a batch. `parts` gives its contexts and weights that sum to 1."""
    descent = _at_zero(1, np.shape(negatives)[-1])
    for _ in range(solver.steps):
        pulls = (_pull(descent.d, c, shares, np.zeros(np.shape(c)[0], np.int32), solver) for c, shares in parts())
        descent = _descend(descent, sum(map(np.asarray, pulls)), np.ones(1, bool), negatives, solver)
    return descent.d


def _at_zero(documents: int, size: int) -> Descent:
    return Descent(jnp.zeros((documents, size), jnp.float32), jnp.full((documents, 1), 1e-20, jnp.float32))


@partial(jax.jit, static_argnums=4, inline=True)
def _pull(d: Array, contexts: Array, shares: Array, owners: Array, solver: Solver) -> Float[Array, "documents dim"]:
    """The gradient of the attraction."""
    return jax.grad(lambda d: jax.vmap(attraction, (0, 0, 0, None))(d[owners], contexts, shares, solver.bias).sum())(d)


@partial(jax.jit, static_argnums=4, inline=True)
def _descend(descent: Descent, pull: Array, present: Array, negatives: Array, solver: Solver) -> Descent:
    push = jax.grad(lambda d: jnp.where(present, repulsion(d, negatives, solver.bias), 0).sum())(descent.d)
    gradient = pull + solver.negative * push
    squares = descent.squares + (gradient * gradient).sum(-1, keepdims=True)
    return Descent(descent.d - solver.rate * gradient * jax.lax.rsqrt(squares), squares)
