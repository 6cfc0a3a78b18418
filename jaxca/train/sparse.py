"""Tables that are sharded by rows, and updates that touch only a batch's rows. All of it runs inside `shard_map`.

A device works on the occurrences of the words whose rows it holds. Word rows, which are nearly all of a step's data,
then never leave their device: only one vector for each text does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jaxca.runtime.devices import AXIS

T = TypeVar("T")
EPSILON = 1e-6


class Table(NamedTuple):
    """Vectors with their row-wise Adagrad accumulators, which add up the squared gradient of each use of a row."""

    vectors: Float[Array | np.ndarray, "rows dim"]
    squares: Float[Array | np.ndarray, " rows"]

    @classmethod
    def of(cls, vectors: Float[Array | np.ndarray, "rows dim"], damping: float = 0.0) -> "Table":
        """Start the accumulators at `damping`, so that a row with little evidence moves little."""
        return cls(vectors, np.full(len(vectors), damping + EPSILON, np.float32))


class Slots(NamedTuple):
    """Weighted uses of a table's rows, in chunks. A chunk belongs to one of the batch's texts; weight 0 is padding."""

    rows: Int[Array, "chunks width"]
    weights: Float[Array, "chunks width"]
    texts: Int[Array, " chunks"]


class Share(NamedTuple):
    """One device's slots of a batch, with rows counted from the start of its shard.

    How many it gets varies, so it works through them in pieces of one size, and stops after the last one in use.
    """

    slots: Slots
    used: Int[Array, ""]
    piece: int

    @classmethod
    def of(cls, batch: Slots, used: Int[Array, ""] | int, shard_rows: int, pieces: int) -> "Share":
        """Pick this device's slots from the batch's first `used` chunks. An even share takes `pieces` pieces."""
        devices = jax.lax.axis_size(AXIS)
        if devices > 1:
            rows, weights = batch.rows.ravel() - jax.lax.axis_index(AXIS) * shard_rows, batch.weights.ravel()
            own = (rows >= 0) & (rows < shard_rows) & (weights != 0)
            used = own.sum(dtype=jnp.int32)
            chosen = jnp.zeros_like(rows).at[jnp.where(own, jnp.cumsum(own) - 1, len(rows))]
            places = chosen.set(jnp.arange(len(rows), dtype=rows.dtype), mode="drop")
            weights = jnp.where(jnp.arange(len(rows)) < used, weights[places], 0)
            texts = batch.texts[places // batch.rows.shape[1]]
            batch = Slots(rows[places].clip(0, shard_rows - 1)[:, None], weights[:, None], texts)
        piece = -(-len(batch.texts) // (devices * pieces))
        spare = -len(batch.texts) % piece
        slots = jax.tree.map(lambda x: jnp.pad(x, [(0, spare)] + [(0, 0)] * (x.ndim - 1)), batch)
        return cls(slots, jnp.asarray(used, jnp.int32), piece)

    def fold(self, step: Callable[[T, Slots, Array], T], state: T) -> T:
        """Apply `step(state, piece, start)` to each piece in use."""

        def body(number: Array, state: T) -> T:
            start = number * self.piece
            piece = jax.tree.map(lambda x: jax.lax.dynamic_slice_in_dim(x, start, self.piece), self.slots)
            return step(state, piece, start)

        return jax.lax.fori_loop(0, jax.lax.div(self.used + (self.piece - 1), np.int32(self.piece)), body, state)

    def pool(self, vectors: Float[Array, "rows dim"], texts: int) -> Float[Array, "texts dim"]:
        """Return this device's part of each text's weighted sum of rows."""
        zeros = jnp.zeros((texts, vectors.shape[1]), vectors.dtype)
        return self.fold(lambda sums, piece, _: add_rows(sums, piece.texts, weighted_sum(vectors, piece)), zeros)

    def descend(self, table: Table, gradients: Float[Array, "texts dim"], rate: Array) -> Table:
        """Take an Adagrad step, in which a slot's gradient is its weight times its text's."""
        lengths = (gradients * gradients).sum(1)

        def add_squares(squares: Array, piece: Slots, _: Array) -> Array:
            return add_rows(squares, piece.rows, piece.weights**2 * take(lengths, piece.texts)[:, None])

        def add_steps(vectors: Array, piece: Slots, _: Array) -> Array:
            steps = -rate * piece.weights * jax.lax.rsqrt(take(squares, piece.rows))
            return add_rows(vectors, piece.rows, steps[..., None] * take(gradients, piece.texts)[:, None])

        squares: Any = self.fold(add_squares, jnp.asarray(table.squares))
        return Table(self.fold(add_steps, jnp.asarray(table.vectors)), squares)


def pieces_for(slots: int, platform: str) -> int:
    """Choose the pieces in a device's share: small enough for a CPU's cache, and few on an accelerator."""
    return max(slots // 2048, 2) if platform == "cpu" else 4


def weighted_sum(vectors: Float[Array, "rows dim"], slots: Slots) -> Float[Array, "chunks dim"]:
    """Add up each chunk's weighted rows. Written column by column, XLA fuses the gathers into the sum."""
    terms = [take(vectors, slots.rows[:, i]) * slots.weights[:, i, None] for i in range(slots.rows.shape[1])]
    return sum(terms[1:], terms[0])


def take(table: Array, rows: Int[Array, "*slots"]) -> Array:
    return table.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_rows(table: Array, rows: Int[Array, "*slots"], values: Array) -> Array:
    return table.at[rows].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


def own_rows(shard: Table, rows: Int[Array, "*slots"]) -> tuple[Int[Array, "*slots"], Float[Array, "*slots"]]:
    """Count rows from the start of this device's shard, and give 1 for its own and 0 for another device's."""
    size = len(shard.vectors)
    rows = rows - jax.lax.axis_index(AXIS) * size
    return rows.clip(0, size - 1), ((rows >= 0) & (rows < size)).astype(jnp.float32)


def gather_rows(shard: Table, rows: Int[Array, "*slots"]) -> Float[Array, "*slots dim"]:
    """Return the rows that this device holds, and zeros for the others. Summed over the devices, they are whole."""
    rows, own = own_rows(shard, rows)
    return take(jnp.asarray(shard.vectors), rows) * own[..., None]


def accumulate(shard: Table, rows: Int[Array, "*slots"], gradients: Float[Array, "*slots dim"]) -> Table:
    """Add squared gradients to the accumulators of the rows that this device holds. Rows may repeat."""
    rows, own = own_rows(shard, rows)
    return shard._replace(squares=add_rows(jnp.asarray(shard.squares), rows, own * (gradients * gradients).sum(-1)))


def move(shard: Table, rows: Int[Array, "*slots"], gradients: Float[Array, "*slots dim"], rate: Array) -> Table:
    """Take Adagrad's step. Accumulate all of a batch first: XLA then needs no copy of the table."""
    rows, own = own_rows(shard, rows)
    scales = -rate * own * jax.lax.rsqrt(take(jnp.asarray(shard.squares), rows))
    return shard._replace(vectors=add_rows(jnp.asarray(shard.vectors), rows, gradients * scales[..., None]))
