"""Vector arithmetic that both systems use."""

from typing import Any

import numpy as np
from jaxtyping import Float


def unit(vectors: Float[np.ndarray, "*n dim"]) -> Float[np.ndarray, "*n dim"]:
    """Vectors of length 1. Zero stays zero."""
    return vectors / np.sqrt(np.einsum("...d,...d->...", vectors, vectors)).clip(1e-20)[..., None]


def inverse_norms(vectors: Float[Any, "n dim"]) -> Float[Any, "n 1"]:
    """In NumPy or JAX. NaN for a zero vector, whose cosines therefore pass no comparison."""
    xp = vectors.__array_namespace__()
    squares = xp.vecdot(vectors, vectors)[:, None]
    return 1 / xp.sqrt(xp.where(squares > 0, squares, xp.nan))


def unit_or_nan(vectors: Float[Any, "n dim"]) -> Float[Any, "n dim"]:
    return vectors * inverse_norms(vectors)


def cosines(unit_queries: Float[Any, "q dim"], rows: Float[Any, "n dim"]) -> Float[Any, "q n"]:
    return unit_queries @ rows.T * inverse_norms(rows).T
