"""Random streams that follow from a seed and a purpose, so that any part of a run can be rebuilt."""

import numpy as np


def random(seed: int, *path: int) -> np.random.Generator:
    """Return an independent stream for each use of a seed, such as `(seed, purpose, epoch)`."""
    return np.random.default_rng([seed, len(path), *path])
