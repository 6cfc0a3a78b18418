"""After training: keep a corpus's few broad topics from drowning the differences between its words."""

import numpy as np
from jaxtyping import Float32, Int

WORDS = 1 << 15
"""The commonest words are levelled. The others have hardly moved."""
SHARE = 8
"""At most one direction in this many is levelled."""


def levelled(
    start: Float32[np.ndarray, "commonest dim"],
    trained: Float32[np.ndarray, "words dim"],
    frequencies: Int[np.ndarray, " words"],
    directions: int,
) -> Float32[np.ndarray, "words dim"]:
    """Shrink the main `directions` in which the words moved, until each varies as much as the weakest of them."""
    directions, frequencies = min(directions, min(start.shape) // SHARE), frequencies[: len(start)]
    if directions <= 1:
        return trained
    shares = (frequencies / frequencies.sum()).astype(np.float32)
    moves = trained[: len(start)] - start
    moves -= shares @ moves
    scaled = moves * np.sqrt(shares)[:, None]
    variances, axes = np.linalg.eigh(scaled.T @ scaled)
    variances, axes = variances[-directions:].clip(1e-30), axes[:, -directions:]
    result = np.array(trained)
    result[: len(start)] -= (moves @ axes * (1 - np.sqrt(variances[0] / variances))) @ axes.T
    return result
