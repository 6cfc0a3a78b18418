"""Laying out texts of any length in chunks of one width, inside a compiled program."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int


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
