"""Embedding a text: Adagrad steps from zero on the w-DBOW loss, with the context vectors fixed.

Written to the array API, so the same lines run in NumPy, with nothing to compile, and under `jax.jit`.
"""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from jaxtyping import Float

Part = tuple[Float[Any, "documents slots dim"], Float[Any, "documents slots"]]
"""Some of each document's context vectors, and their shares of its weight. A share of 0 is padding."""


class Solver(NamedTuple):
    steps: int
    rate: float
    negative: float
    bias: float


class Noise(NamedTuple):
    """The negatives, in each form that the solver reads.

    BLAS rounds a row's product by its place in the batch. In float64, which JAX lowers to float32, that is too little
    to reach the result, so equal texts get equal bits.
    """

    rows: Float[Any, "negatives dim"]
    columns: Float[Any, "dim negatives"]
    mean: Float[Any, "1 dim"]

    @classmethod
    def of(cls, negatives: Float[Any, "negatives dim"]) -> "Noise":
        return cls(negatives.astype(float), negatives.T.astype(float, order="C"), negatives.mean(0, keepdims=True))


def infer(parts: Callable[[], Iterable[Part]], noise: Noise, solver: Solver) -> Float[Any, "documents dim"]:
    """A document's shares sum to 1 over all `parts`, which are drawn once a step and so need not fit in memory."""
    xp, d, squares = noise.rows.__array_namespace__(), None, 1e-20
    for _ in range(solver.steps):
        if d is None:  # at zero every logit is the bias
            chance = _sigmoid(math, solver.bias)
            descent = reduce(add, (_weighted(shares * (1 - chance), contexts) for contexts, shares in parts()))
            descent -= solver.negative * chance * noise.mean
        else:
            descent = reduce(add, (_pull(xp, d, *part, solver.bias) for part in parts()))
            descent -= _push(xp, d, noise, solver)
        squares = squares + xp.vecdot(descent, descent)[:, None]
        descent *= solver.rate / xp.sqrt(squares)
        d = descent if d is None else d + descent
    return d


def _pull(xp: Any, d: Any, contexts: Any, shares: Any, bias: float) -> Float[Any, "documents dim"]:
    """Minus the gradient of `dbow.attraction`."""
    return _weighted(shares * _sigmoid(xp, -bias - (contexts @ d[:, :, None])[:, :, 0]), contexts)


def _push(xp: Any, d: Any, noise: Noise, solver: Solver) -> Float[Any, "documents dim"]:
    """The gradient of `dbow.repulsion`, for `negative` samples."""
    chances = _sigmoid(xp, (d @ noise.columns).astype(d.dtype) + solver.bias)
    return ((solver.negative / len(noise.rows) * chances) @ noise.rows).astype(d.dtype)


def _weighted(weights: Any, contexts: Any) -> Float[Any, "documents dim"]:
    return (weights[:, None] @ contexts)[:, 0]


def _sigmoid(xp: Any, x: Any) -> Any:
    return 0.5 + 0.5 * xp.tanh(0.5 * x)
