"""Vector arithmetic that every layer uses. It is written to the array API, and so runs in NumPy and under `jax.jit`."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Real


class Rounded(NamedTuple):
    """Vectors as small integers, with a scale for each row. Codes of float32 are the vectors themselves."""

    codes: Real[Any, "rows dim"]
    scales: Float[Any, " rows"]

    @classmethod
    def of(cls, vectors: Float[Any, "rows dim"], dtype: str) -> "Rounded":
        """Round each row so that its largest number takes the largest code."""
        xp = vectors.__array_namespace__()
        if dtype == "float32":
            return cls(vectors, xp.ones(len(vectors), vectors.dtype))
        scales = xp.abs(vectors).max(1) / _LARGEST[dtype]
        return cls(xp.rint(vectors / xp.maximum(scales, 1e-37)[:, None]).astype(dtype), scales)

    def floats(self) -> Float[Any, "rows dim"]:
        return self.codes * self.scales[:, None]

    def take(self, rows: Int[Any, "*n"]) -> Float[Any, "*n dim"]:
        """Return these rows as float32. A row past the end gives the last one."""
        vectors = self.codes.take(rows, 0, mode="clip").astype("float32")
        vectors *= self.scales.take(rows, mode="clip")[..., None]
        return vectors


_LARGEST = {"int8": 127, "int16": 32767}


def unit(vectors: Float[Any, "*n dim"]) -> Float[Any, "*n dim"]:
    """Scale vectors to length 1. Zero stays zero."""
    xp = vectors.__array_namespace__()
    return vectors / xp.sqrt(xp.maximum(xp.vecdot(vectors, vectors), 1e-36))[..., None]


def inverse_norms(vectors: Float[Any, "n dim"]) -> Float[Any, "n 1"]:
    """Return 1 / length, or NaN for a zero vector, whose cosines therefore pass no comparison."""
    xp = vectors.__array_namespace__()
    squares = xp.vecdot(vectors, vectors)[:, None]
    return 1 / xp.sqrt(xp.where(squares > 0, squares, xp.nan))


def unit_or_nan(vectors: Float[Any, "n dim"]) -> Float[Any, "n dim"]:
    return vectors * inverse_norms(vectors)


def cosines(unit_queries: Float[Any, "q dim"], rows: Float[Any, "n dim"]) -> Float[Any, "q n"]:
    return unit_queries @ rows.T * inverse_norms(rows).T


def segment_sum(values: Float[Any, "n *rest"], segments: Int[Any, " n"], count: int) -> Float[Any, "count *rest"]:
    """Add up the values of each of `count` segments."""
    totals = values.__array_namespace__().zeros((count, *values.shape[1:]), values.dtype)
    if not isinstance(totals, np.ndarray):
        return totals.at[segments].add(values)
    np.add.at(totals, segments, values)
    return totals
