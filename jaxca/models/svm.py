"""One-against-the-rest support vector machines with the squared hinge loss, trained with Optax.

The weights stay a combination of the examples, `Xᵀ · coefficients`, so the features are only ever needed as the
product with their Gram matrix `X Xᵀ`, which the caller takes in whatever way their sparsity allows.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Float32

Gram = Callable[[Float32[np.ndarray, "examples n"]], Float32[np.ndarray, "examples n"]]
PerClass = Float[Any, "examples classes"]

STEPS, MOMENTUM, DAMPED = 35, 0.78, 48
HEAD_START = 0.8
"""With many classes, every score starts this far below 0, since most texts are not in most classes."""


class Preconditioner(NamedTuple):
    """Damps the gradient along the features' main directions, which would otherwise limit the step's size."""

    directions: Float[Any, "examples damped"]
    shares: Float[Any, "examples damped"]

    @classmethod
    def of(cls, gram: Gram, examples: int, rng: np.random.Generator) -> "Preconditioner":
        basis = np.linalg.qr(gram(rng.standard_normal((examples, min(DAMPED, examples)), np.float32)))[0]
        basis = np.linalg.qr(gram(basis))[0]
        values, rotation = np.linalg.eigh(basis.T @ (images := gram(basis)))
        values = values.clip(max(values[0], 1))
        return cls(basis @ rotation, images @ rotation * ((1 - values[0] / values) / values))

    def __call__(self, gradient: Float[Any, "examples n"]) -> Float[Any, "examples n"]:
        return gradient - self.directions @ (self.shares.T @ gradient)


def squared_hinge_loss(scores: PerClass, signs: PerClass, costs: Float[Array, "examples 1"]) -> Float[Array, ""]:
    return (costs * optax.losses.hinge_loss(scores, signs) ** 2).sum()


def fit_svm(
    gram: Gram, signs: Float32[np.ndarray, "examples classes"], costs: Float32[np.ndarray, " examples"], seed: int
) -> Float32[np.ndarray, "examples classes"]:
    """Return the coefficients that minimise `‖weights‖² / 2 + Σ cost · hinge²`. `signs` are 1 or -1."""
    rng, costs = np.random.default_rng(seed), costs[:, None]
    preconditioner = Preconditioner.of(gram, len(signs), rng)
    probe = rng.standard_normal((len(signs), 1), np.float32)
    for _ in range(10):  # power iteration for the loss's largest curvature
        probe = preconditioner(2 * costs * gram(probe / (np.linalg.norm(probe) + 1e-30)))
    rate = np.float32(1 / (1 + 1.1 * np.linalg.norm(probe)))
    coefficients, fixed = jnp.zeros_like(signs), jax.device_put((signs, costs, preconditioner, rate))
    state = _optimiser(rate).init(coefficients)
    for _ in range(STEPS):
        coefficients, state = _step(coefficients, state, gram(np.asarray(coefficients)), *fixed)
    return np.asarray(coefficients)


def _optimiser(rate: Any) -> optax.GradientTransformation:
    return optax.sgd(rate, MOMENTUM, nesterov=True)


@jax.jit
def _step(
    coefficients: Array, state: Any, scores: Array, signs: Array, costs: Array, damp: Preconditioner, rate: Array
) -> tuple[Array, Any]:
    scores -= HEAD_START * (1 - 2 / signs.shape[1])
    with jax.default_matmul_precision("highest"):
        gradient = damp(coefficients + jax.grad(squared_hinge_loss)(scores, signs, costs))
    updates, state = _optimiser(rate).update(gradient, state)
    return coefficients + updates, state
