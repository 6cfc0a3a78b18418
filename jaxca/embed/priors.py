"""What a word's frequency says about its weight. Each function also gives a last entry, for unseen words."""

import numpy as np
from jaxtyping import Float32, Float64, Int, Real

from jaxca.data.sampling import keep_probability

LEAST_MEAN_SHARE = 1 / 2500
"""A huge corpus has so many rare words that their mean `df` would put the knee below its content words."""


def idf(frequencies: Real[np.ndarray, " rows"], documents: int) -> Float32[np.ndarray, " rows+1"]:
    """Return `ln(N / df)`, the paper's raw weight. An unseen word counts as occurring in one document."""
    return np.log(documents / np.append(frequencies, 1).astype(np.float32))


def log_rarity(
    frequencies: Real[np.ndarray, " rows"], documents: int, knee: float, fade: float, slope: float = 0.5
) -> Float64[np.ndarray, " rows+1"]:
    """Return the log of the default IDF, which levels off for rare words and vanishes for those in every document."""
    knee *= max(frequencies.mean(), LEAST_MEAN_SHARE * documents)
    df = np.append(frequencies, 1).astype(np.float64)
    return fade * np.log1p(-df / (documents + 1)) - slope * np.log1p(df / knee)


def subsampling(counts: Int[np.ndarray, " rows"], sample: float) -> Float32[np.ndarray, " rows+1"] | None:
    """Return word2vec's chance of keeping each word, or None where all are kept."""
    return keep_probability(np.append(counts / counts.sum(), 0), sample) if sample else None
