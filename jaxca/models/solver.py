"""Embedding a text in a w-DBOW space: Adagrad steps from zero on its loss, with the context vectors fixed.

Written to the array API, so the same lines run in NumPy, with nothing to compile, and under `jax.jit`.
"""

import math
from typing import Any, NamedTuple

from jaxtyping import Float

from jaxca.models.pooling import PerSlot, PerText, WordVectors


class Solver(NamedTuple):
    steps: int
    rate: float
    negative: float
    bias: float


def infer(words: WordVectors, shares: PerSlot, negatives: Float[Any, "negatives dim"], solver: Solver) -> PerText:
    """Return the vector that best predicts each text's words, whose shares sum to 1.

    BLAS rounds a row's product by its place in the batch. With `negatives` in float64 that is too little to reach the
    result, so equal texts get equal bits.
    """
    xp, chance = shares.__array_namespace__(), _sigmoid(math, solver.bias)  # at zero every logit is the bias
    descent = words.pool(shares * (1 - chance))
    descent -= (solver.negative * chance * negatives.mean(0, keepdims=True)).astype(descent.dtype)
    d, squares = 0, 1e-20
    for step in range(solver.steps):
        if step:
            descent = _pull(xp, d, words, shares, solver.bias) - _push(xp, d, negatives, solver)
        squares = squares + xp.vecdot(descent, descent)[:, None]
        d = d + descent * (solver.rate / xp.sqrt(squares))
    return d * (words.total(shares.sum(1)) > 0)[:, None]


def _pull(xp: Any, d: Any, words: WordVectors, shares: Any, bias: float) -> PerText:
    """Return minus the gradient of `dbow.attraction`."""
    return words.pool(shares * _sigmoid(xp, -bias - words.dots(d)))


def _push(xp: Any, d: Any, negatives: Any, solver: Solver) -> PerText:
    """Return the gradient of `dbow.repulsion`, for `negative` samples."""
    chances = _sigmoid(xp, (d @ negatives.T).astype(d.dtype) + solver.bias)
    return ((solver.negative / len(negatives) * chances) @ negatives).astype(d.dtype)


def _sigmoid(xp: Any, x: Any) -> Any:
    return 0.5 + 0.5 * xp.tanh(0.5 * x)
