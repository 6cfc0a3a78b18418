"""Groups of words that occur together, from which LDA starts.

From a random start, LDA on texts as short as queries settles on topics of unrelated words.
"""

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

from jaxca.analysis.kmeans import STEPS, kmeans
from jaxca.data.vectors import unit
from jaxca.topics.memory import TokenVectors


def associations(bags: sparse.csr_array) -> sparse.csr_array:
    """Return the positive pointwise mutual information of words in one bag, damped for rare pairs, in unit rows."""
    pairs = (bags.T @ bags).tocoo()
    apart = pairs.row != pairs.col
    rows = pairs.row[apart]
    columns = pairs.col[apart]
    counts = pairs.data[apart]
    totals = np.bincount(rows, counts)
    values = np.log(counts * counts.sum() / totals[rows] / totals[columns]).clip(0) * np.log1p(counts)
    values /= np.sqrt(np.bincount(rows, values**2)).clip(1e-12)[rows]
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), pairs.shape)


def principal_rows(matrix: sparse.csr_array, size: int, draw: np.random.Generator) -> TokenVectors:
    """Return the rows in the matrix's leading directions, found by subspace iteration, which copes with any rank."""
    basis = draw.standard_normal((matrix.shape[1], size), np.float32)
    for _ in range(4):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis))[0]
    return unit(matrix @ basis)


def heavy_centres(points: TokenVectors, weights: Float[np.ndarray, " words"], groups: int) -> TokenVectors:
    """Choose starting centres, each the heaviest point that is unlike those so far."""
    nearest = np.zeros(len(points))
    centres = np.empty((groups, points.shape[1]), np.float32)
    for group in range(groups):
        centres[group] = points[np.argmax(weights * (1 - nearest) ** 4 * points.any(1))]
        nearest = np.maximum(nearest, points @ centres[group])
    return centres


def word_groups(bags: sparse.csr_array, groups: int, draw: np.random.Generator) -> Int[np.ndarray, " words"]:
    """Return a group for each column. A word that occurs with no other gets one at random."""
    points = principal_rows(associations(bags), 2 * groups, draw)
    weights = np.sqrt(bags.sum(0))
    labels = kmeans(points, heavy_centres(points, weights, groups), STEPS, weights).labels
    return np.where(points.any(1), labels, draw.integers(groups, size=len(points)))
