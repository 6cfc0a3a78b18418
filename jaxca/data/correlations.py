"""How well cosines match human ratings."""

import numpy as np
from jaxtyping import Float

from jaxca.data.vectors import unit


def pearson(a: Float[np.ndarray, " n"], b: Float[np.ndarray, " n"]) -> float | None:
    """None where either side does not vary."""
    return float(np.corrcoef(a, b)[0, 1]) if len(a) > 1 and np.ptp(a) > 0 and np.ptp(b) > 0 else None


def ranks(values: Float[np.ndarray, " n"]) -> Float[np.ndarray, " n"]:
    """Ties share their mean rank."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (counts.cumsum() - (counts - 1) / 2)[inverse]


def correlations(vectors: Float[np.ndarray, "2*n dim"], ratings: Float[np.ndarray, " n"]) -> dict[str, float | None]:
    """`vectors` holds the first texts of all pairs, and then the second ones."""
    cosines = np.einsum("nd,nd->n", *np.split(unit(vectors), 2))
    return {
        "pairs": len(ratings),
        "pearson": pearson(cosines, ratings),
        "spearman": pearson(ranks(cosines), ranks(ratings)),
    }
