"""The hashes of jaxca: xxh3 for strings, and one mixer for integers. Stored models depend on both."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import UInt64
from xxhash import xxh3_64_intdigest

ODD = np.uint64(0x9E3779B97F4A7C15)
"""2⁶⁴ divided by the golden ratio, whose multiples spread evenly."""


def keys_of(words: Sequence[str]) -> UInt64[np.ndarray, " words"]:
    """Hash strings. Sorted keys serve as a dictionary that needs no building when a model is opened."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, words)), np.uint64, len(words))


def key_of(word: str) -> np.uint64:
    """Hash one string as `keys_of` does."""
    return np.uint64(xxh3_64_intdigest(word.encode()))


def mix(values: UInt64[Any, "*shape"]) -> UInt64[Any, "*shape"]:
    """Scramble 64-bit integers one to one, in NumPy or under `jax.jit` with 64-bit integers enabled.

    Hash a sequence as `mix(mix(first) + second)`, and so on. Mix once more where the low bits must look random.
    Zero stays zero.
    """
    values = values * ODD
    return values ^ (values >> np.uint64(29))
