"""One-against-the-rest support vector machines with the squared hinge loss, by nonlinear conjugate gradients.

The weights stay a combination of the examples, `Xᵀ · coefficients`, so the features are only ever needed as the
product with their Gram matrix `X Xᵀ`, which the caller takes in whatever way their sparsity allows. That one product
serves all classes in each step.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float32
from scipy.linalg import qr

from jaxca.errors import log

PerClass = Float32[np.ndarray, "examples classes"]
Gram = Callable[[PerClass], PerClass]

TOLERANCE = 0.1
"""Training ends when the gradient's norm is this share of the weights'.

The objective's curvature is at least 1, so the best weights are then no further away, and its least value is within
the square of this share. The bound is loose: a tenth of this tolerance changes hardly any prediction.
"""
MOST_STEPS = 5000
LINE_STEPS = 20
LINE_TOLERANCE = 0.05
"""A line search ends when a Newton step changes its length by less than this share."""
DAMPED = 32
ACTIVE_SHARE = 0.2
"""About this share of the scores lie inside the margin, where the loss has any curvature."""


class Preconditioner(NamedTuple):
    """Damps a gradient along the features' main directions, whose curvature would otherwise keep every step short."""

    directions: Float32[np.ndarray, "examples damped"]
    direction_scores: Float32[np.ndarray, "examples damped"]
    dampings: Float32[np.ndarray, "damped 1"]

    @classmethod
    def of(cls, gram: Gram, costs: Float32[np.ndarray, " examples"]) -> Self:
        """Find the directions by randomised subspace iteration. They change the steps, and not where those lead."""
        probes = np.random.default_rng(0).standard_normal((len(costs), min(DAMPED, len(costs))), np.float32)
        basis = qr(gram(probes), mode="economic")[0]
        images = gram(basis)
        variances, rotation = np.linalg.eigh(basis.T @ images)
        variances = variances.clip(1e-3)
        curvatures = 1 + 2 * costs.mean() * ACTIVE_SHARE * variances
        dampings = (1 - curvatures[0] / curvatures) / variances
        return cls(basis @ rotation, images @ rotation, dampings[:, None])

    def __call__(self, gradient: PerClass, scores: PerClass) -> tuple[PerClass, PerClass]:
        """Take a gradient and its product with the Gram matrix, and return both damped."""
        along = self.dampings * (self.directions.T @ scores)
        return gradient - self.directions @ along, scores - self.direction_scores @ along


def fit_svm(
    gram: Gram,
    signs: PerClass,
    costs: Float32[np.ndarray, " examples"],
    offset: float = 0,
    tolerance: float = TOLERANCE,
) -> PerClass:
    """Return the coefficients that minimise `‖weights‖² / 2 + Σ cost · max(0, 1 - sign · (score + offset))²`."""
    precondition = Preconditioner.of(gram, costs)
    curvatures = 2 * costs[:, None]
    coefficients = np.zeros_like(signs)
    # How far each score lies beyond the margin. Only those on its wrong side are lost.
    residuals = np.float32(offset) - signs
    squared_weights = np.zeros(signs.shape[1], np.float32)
    direction = np.zeros_like(signs)
    direction_scores = np.zeros_like(signs)
    last_gradient = np.zeros_like(signs)
    last_squared_norm = np.ones(signs.shape[1], np.float32)

    for _ in range(MOST_STEPS):
        slopes = residuals * curvatures * (residuals * signs < 0)
        gradient = coefficients + slopes
        gradient_scores = gram(gradient)
        if _dot(gradient, gradient_scores).sum() <= tolerance**2 * squared_weights.sum():
            break

        # Polak and Ribière's direction, which starts afresh where the last one no longer helps.
        damped, damped_scores = precondition(gradient, gradient_scores)
        squared_norm = _dot(gradient, damped_scores)
        momentum = _ratio(squared_norm - _dot(last_gradient, damped_scores), last_squared_norm).clip(0)
        direction *= momentum
        direction -= damped
        direction_scores *= momentum
        direction_scores -= damped_scores
        length = _line_search(coefficients, residuals, direction, direction_scores, signs, curvatures)
        squared_weights += length * _dot(2 * coefficients + length * direction, direction_scores)
        coefficients += length * direction
        residuals += length * direction_scores
        last_gradient = gradient
        last_squared_norm = squared_norm
    else:
        log.warning(f"The classifier had not converged after {MOST_STEPS:,} steps. A lower cost converges sooner.")
    return coefficients


def _line_search(
    coefficients: PerClass,
    residuals: PerClass,
    direction: PerClass,
    direction_scores: PerClass,
    signs: PerClass,
    curvatures: Float32[np.ndarray, "examples 1"],
) -> Float32[np.ndarray, " classes"]:
    """Return how far each class should go in its direction, by Newton's method on the piecewise quadratic."""
    penalty_slope = _dot(coefficients, direction_scores)
    penalty_curvature = _dot(direction, direction_scores)
    weighted = curvatures * direction_scores
    length = np.zeros(signs.shape[1], np.float32)
    moved = residuals
    for _ in range(LINE_STEPS):
        active = weighted * (moved * signs < 0)
        slope = penalty_slope + length * penalty_curvature + _dot(active, moved)
        change = _ratio(slope, penalty_curvature + _dot(active, direction_scores))
        length -= change
        if (np.abs(change) <= LINE_TOLERANCE * np.abs(length)).all():
            break
        moved = residuals + length * direction_scores
    return length


def _dot(left: PerClass, right: PerClass) -> Float32[np.ndarray, " classes"]:
    return np.einsum("ec,ec->c", left, right)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """Divide, with 0 for a class that has nothing left to improve."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 1e-30)
