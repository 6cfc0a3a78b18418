"""Vector arithmetic on the host that both systems use."""

import numpy as np
from jaxtyping import Float


def unit(vectors: Float[np.ndarray, "*n dim"]) -> Float[np.ndarray, "*n dim"]:
    """Vectors of length 1. Zero stays zero."""
    return vectors / np.sqrt(np.einsum("...d,...d->...", vectors, vectors)).clip(1e-20)[..., None]
