"""Large searches: a fast, rounded product rules out most rows, and only the rest get exact cosines."""

from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32, Int64

from jaxca.data.corpus import padded
from jaxca.data.vectors import cosines, unit_or_nan
from jaxca.runtime.devices import Devices, Resident

ROUNDING = 2**-7 + 2**-12
"""The most that a cosine can be off by, when both unit vectors are rounded to bfloat16."""


@jax.jit
def screen(queries: Float[Array, "dim q"], rows: Float[Array, "n dim"], floors: Float[Array, " q"]) -> Bool[Array, "n"]:
    """The rows whose cosine with some unit query may reach that query's floor."""
    rows = unit_or_nan(rows)
    # The barrier keeps XLA from folding the rounding into the product, which would cost it the fast kernel.
    rows, queries = jax.lax.optimization_barrier((rows.astype(jnp.bfloat16), queries.astype(jnp.bfloat16)))
    return (jnp.dot(rows, queries, preferred_element_type=jnp.float32) >= floors[None] - ROUNDING).any(1)


@jax.jit
def exact(queries: Float[Array, "dim q"], rows: Float[Array, "n dim"]) -> Float[Array, "q n"]:
    with jax.default_matmul_precision("highest"):
        return cosines(queries.T, rows)


def screened_tiles(
    queries: Float32[np.ndarray, "q dim"],
    vectors: Float32[np.ndarray, "all dim"],
    floors: Float32[np.ndarray, " q"],
    shape: tuple[int, int],
    devices: Devices,
) -> Iterator[tuple[Int64[np.ndarray, " n"], Float32[np.ndarray, "q n"]]]:
    """The rows that pass, in order, with their cosines. `shape` is the queries and rows of one screening."""
    side, length = shape
    columns, starts = Resident(padded(queries, side, np.nan).T.copy()), range(0, len(vectors), length)

    def screened(device: object, start: int) -> Array:
        return screen(columns(device), padded(vectors[start : start + length], length), padded(floors.copy(), side))

    waiting = np.empty(0, np.int64)
    for start, passed in zip(starts, devices.in_turn(screened, starts), strict=True):
        waiting = np.append(waiting, start + np.flatnonzero(passed))
        while len(waiting) >= side or (start == starts[-1] and len(waiting)):
            rows, waiting = waiting[:side], waiting[side:]
            yield (
                rows,
                np.asarray(exact(columns(devices.local[0]), padded(vectors[rows], side)))[: len(queries), : len(rows)],
            )
