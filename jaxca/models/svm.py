"""One-against-the-rest support vector machines with the squared hinge loss, by nonlinear conjugate gradients.

The weights stay a combination of the examples, `Xᵀ · coefficients`, so the features are only ever needed as the
product with their Gram matrix `X Xᵀ`, which the caller takes in whatever way their sparsity allows. That one product
serves all classes in each step.
"""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float32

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


def fit_svm(
    gram: Gram,
    signs: PerClass,
    costs: Float32[np.ndarray, " examples"],
    offset: float = 0,
    tolerance: float = TOLERANCE,
) -> PerClass:
    """Return the coefficients that minimise `‖weights‖² / 2 + Σ cost · max(0, 1 - sign · (score + offset))²`."""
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
        squared_norm = _dot(gradient, gradient_scores)
        if squared_norm.sum() <= tolerance**2 * squared_weights.sum():
            break

        # Polak and Ribière's direction, which starts afresh where the last one no longer helps.
        momentum = _ratio(squared_norm - _dot(last_gradient, gradient_scores), last_squared_norm).clip(0)
        direction *= momentum
        direction -= gradient
        direction_scores *= momentum
        direction_scores -= gradient_scores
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
