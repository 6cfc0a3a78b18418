"""Drawing batches inside a compiled step, by integer hashes that compile far faster than `jax.random`."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32


def scramble(values: Int[Array, "*n"] | UInt32[Array, "*n"], key: Any) -> UInt32[Array, "*n"]:
    """Hash integers under a key, with MurmurHash3's finaliser."""
    x = values.astype(jnp.uint32) * np.uint32(0x9E3779B9) + key
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def uniform(values: Int[Array, "*n"], key: Any) -> Float[Array, "*n"]:
    """Return a number in [0, 1) for each integer."""
    return (scramble(values, key) >> 8).astype(jnp.float32) / (1 << 24)


def shuffled(places: Int[Array, "*n"], count: Int[Array, ""], key: UInt32[Array, ""]) -> Int[Array, "*n"]:
    """Return the items at these places of a random order of `range(count)`, without building that order.

    The map is a bijection on the next power of two, and is applied again to whatever lands past the end.
    """
    limit = count.astype(jnp.uint32)
    bits = 32 - jax.lax.clz(limit)
    mask, half = (np.uint32(1) << bits) - 1, (bits + 1) >> 1

    def permute(x: Array) -> Array:
        for odd in np.array([0x9E3779B9, 0x85EBCA6B, 0xC2B2AE35], np.uint32):
            x = (x + key) * odd & mask
            x ^= x >> half
        return x

    def walk(state: tuple[Array, Array]) -> tuple[Array, Array]:
        x = jnp.where(state[1], permute(state[0]), state[0])
        return x, x >= limit

    first = jnp.minimum(places.astype(jnp.uint32), limit - 1), jnp.ones(places.shape, bool)
    return jax.lax.while_loop(lambda state: state[1].any(), walk, first)[0].astype(jnp.int32)


def chunked(
    lengths: Int[Array, " texts"], chunks: int, width: int
) -> tuple[Int[Array, " chunks"], Int[Array, "chunks width"], Int[Array, " texts"]]:
    """Lay texts out in chunks. Returns each chunk's text, each slot's position in that text, and each text's end.

    A position at or past the text's length is padding, and so is everything after the last text.
    """
    counts = jax.lax.div(lengths + (width - 1), np.int32(width))
    ends = jnp.cumsum(counts, dtype=jnp.int32)
    texts = jnp.cumsum(jnp.zeros(chunks, jnp.int32).at[ends[:-1]].add(1, mode="drop"))
    firsts = (jnp.arange(chunks, dtype=jnp.int32) - (ends - counts)[texts]) * width
    return texts, firsts[:, None] + jnp.arange(width, dtype=jnp.int32)[None], ends
