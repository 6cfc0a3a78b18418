"""Stored vectors on the devices, which take each shard's best rows and send back only those."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Float32, Int, Real

from jaxca.data.corpus import bucket, padded, rounded_up
from jaxca.runtime.devices import Devices, Resident
from jaxca.search.dense import Tile, VectorIndex, tile_cosines
from jaxca.search.found import Mask

MOST_ROWS = 1 << 17
"""In a shard. With a full batch of queries, its cosines take 512 MB."""
SPARE = 6
"""The rows beyond `k` that a shard returns, so that rounding seldom leaves a doubt."""


@partial(jax.jit, static_argnames="width")
def top_cosines(
    unit_queries: Float[Array, "q dim"], codes: Real[Array, "n dim"], allowed: Bool[Array, " n"], width: int
) -> tuple[Float[Array, "q width"], Int[Array, "q width"]]:
    """Return each query's highest cosines with the allowed rows, and those rows."""
    with jax.default_matmul_precision("highest"):
        tile = tile_cosines(codes.astype(jnp.float32), unit_queries).T
    scores, rows = jax.lax.top_k(jnp.where(allowed[None] & ~jnp.isnan(tile), tile, -jnp.inf), width)
    return scores, rows


class Shards:
    """Equal runs of rows, as many for each device. They stay there, unless they would take half of its memory."""

    def __init__(self, index: VectorIndex, devices: Devices) -> None:
        self._index = index
        self._devices = devices
        self.resident: dict[int, Array] = {}
        count = len(devices.local)
        codes = index.parts[0].codes
        runs_for_each = math.ceil(len(index) / (count * MOST_ROWS))
        self._size = rounded_up(math.ceil(len(index) / (count * runs_for_each)))
        memory = (devices.local[0].memory_stats() or {}).get("bytes_limit", np.inf)
        self._most_resident = count * memory / (2 * self._size * codes.shape[1] * codes.itemsize)

    def tiles(
        self, unit_queries: Float32[np.ndarray, "q dim"], k: int, allowed: Mask, left_out: Float32[np.ndarray, " q"]
    ) -> Iterator[Tile]:
        """Yield each shard's best rows, and raise `left_out` to the most that any other row's cosine can be."""
        size = self._size
        count = len(unit_queries)
        width = min(bucket(k + SPARE), size)
        queries = Resident(padded(unit_queries, bucket(count, 1, 4)))
        allowed = np.ones(len(self._index), bool) if allowed is None else allowed

        def start(device: Any, first: int) -> tuple[int, Any]:
            own = padded(allowed[first : first + size], size)
            return first, top_cosines(queries(device), self._codes(first, device), own, width=width)

        for first, best in self._devices.in_turn(start, range(0, len(self._index), size)):
            scores, rows = (array[:count] for array in jax.device_get(best))
            if width < size:
                np.maximum(left_out, scores[:, -1], out=left_out)
            yield rows.T.astype(np.int64) + first, scores.T

    def _codes(self, first: int, device: Any) -> Array:
        codes = self.resident.get(first)
        if codes is None:
            rows = np.arange(first, min(first + self._size, len(self._index)))
            codes = jax.device_put(padded(self._index.codes(rows), self._size), device)
            if len(self.resident) + 1 <= self._most_resident:
                self.resident[first] = codes
        return codes
