"""Drawing words: negatives, substitutes and subsampling."""

import numpy as np
from jaxtyping import Float, Float32, Int32, Real


class Sampler:
    """Draws word ids in proportion to `mass`, one from each of equally likely strata, for low variance."""

    def __init__(self, mass: Real[np.ndarray, " words"]) -> None:
        self._order = np.argsort(-mass.astype(np.float64), kind="stable").astype(np.int32)
        self._cumulative = mass[self._order].cumsum(dtype=np.float64)

    def draw(self, rng: np.random.Generator, *shape: int) -> Int32[np.ndarray, "*shape"]:
        """Draw word ids. The last axis is stratified, from frequent words to rare ones."""
        return self._at((np.arange(shape[-1]) + rng.random(shape)) / shape[-1])

    def _at(self, quantiles: Float[np.ndarray, "*shape"]) -> Int32[np.ndarray, "*shape"]:
        return self._order[self._cumulative[:-1].searchsorted(quantiles * self._cumulative[-1])]


def keep_probability(share: Float[np.ndarray, " words"], sample: float) -> Float32[np.ndarray, " words"]:
    """Return word2vec's chance of keeping a word that makes up `share` of the corpus. `sample=0` keeps all."""
    if not sample:
        return np.ones(len(share), np.float32)
    ratio = sample / np.maximum(share, sample)
    return np.minimum(1, np.sqrt(ratio) + ratio).astype(np.float32)
