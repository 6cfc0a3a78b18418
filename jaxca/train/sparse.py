"""Tables of vectors, and row-wise Adagrad steps that touch only a batch's rows."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

EPSILON = 1e-6
CPU_PIECE_SLOTS = 256
"""XLA writes out a piece's rows before it scatters them, and this many stay in a core's cache."""
ACCELERATOR_PIECES = 4


class Table(NamedTuple):
    """Vectors with their row-wise Adagrad accumulators, which add up the squared gradient of each use of a row."""

    vectors: Float[Array | np.ndarray, "rows dim"]
    squares: Float[Array | np.ndarray, " rows"]

    @classmethod
    def of(cls, vectors: Float[Array | np.ndarray, "rows dim"], damping: float = 0.0) -> "Table":
        """Start the accumulators at `damping`, so that a row with little evidence moves little."""
        return cls(vectors, np.full(len(vectors), damping + EPSILON, np.float32))


Tables = dict[str, Table]


class Slots(NamedTuple):
    """Weighted uses of a table's rows, in chunks. A chunk belongs to one of the batch's texts; weight 0 is padding."""

    rows: Int[Array, "chunks width"]
    weights: Float[Array, "chunks width"]
    texts: Int[Array, " chunks"]


class Pieces(NamedTuple):
    """A batch's slots, worked through in pieces of `size` chunks until the `used` chunks are done."""

    slots: Slots
    used: Int[Array, ""] | int
    size: int

    def pool(self, vectors: Float[Array, "rows dim"], texts: int) -> Float[Array, "texts dim"]:
        """Return each text's weighted sum of rows."""

        def add_piece(sums: Array, piece: Slots) -> Array:
            return add_rows(sums, piece.texts, weighted_sum(vectors, piece))

        return self._fold(add_piece, jnp.zeros((texts, vectors.shape[1]), vectors.dtype))

    def descend(self, table: Table, gradients: Float[Array, "texts dim"], rate: Array) -> Table:
        """Take an Adagrad step, in which a slot's gradient is its weight times its text's."""
        rows, weights, texts = self.slots
        lengths = (gradients * gradients).sum(1)
        squares = add_rows(jnp.asarray(table.squares), rows, weights**2 * take(lengths, texts)[:, None])
        steps = -rate * weights * jax.lax.rsqrt(take(squares, rows))

        def add_piece(vectors: Array, piece: Slots) -> Array:
            return add_rows(vectors, piece.rows, piece.weights[..., None] * take(gradients, piece.texts)[:, None])

        scaled = self._replace(slots=Slots(rows, steps, texts))
        return Table(scaled._fold(add_piece, jnp.asarray(table.vectors)), squares)

    def _fold(self, add_piece: Callable[[Array, Slots], Array], total: Array) -> Array:
        spare = -len(self.slots.texts) % self.size
        slots = jax.tree.map(lambda x: jnp.pad(x, [(0, spare)] + [(0, 0)] * (x.ndim - 1)), self.slots)
        pieces = jax.tree.map(lambda x: x.reshape(-1, self.size, *x.shape[1:]), slots)

        def body(number: Array, total: Array) -> Array:
            return add_piece(total, jax.tree.map(lambda x: x[number], pieces))

        return jax.lax.fori_loop(0, (self.used + self.size - 1) // self.size, body, total)


def piece_size(chunks: int, width: int, platform: str) -> int:
    """Choose the chunks in a piece: few enough for a CPU's cache, and many on an accelerator."""
    if platform == "cpu":
        return min(max(CPU_PIECE_SLOTS // width, 1), chunks)
    return -(-chunks // ACCELERATOR_PIECES)


def weighted_sum(vectors: Float[Array, "rows dim"], slots: Slots) -> Float[Array, "chunks dim"]:
    """Add up each chunk's weighted rows. Written column by column, XLA fuses the gathers into the sum."""
    terms = [take(vectors, slots.rows[:, i]) * slots.weights[:, i, None] for i in range(slots.rows.shape[1])]
    return sum(terms[1:], terms[0])


def take(table: Array | np.ndarray, rows: Int[Array, "*slots"]) -> Array:
    """Return these rows, which must exist."""
    return jnp.asarray(table).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def add_rows(table: Array | np.ndarray, rows: Int[Array, "*slots"], values: Array) -> Array:
    """Add values to these rows, which must exist and may repeat."""
    return jnp.asarray(table).at[rows].add(values, mode="promise_in_bounds", wrap_negative_indices=False)


def accumulate(table: Table, rows: Int[Array, "*slots"], gradients: Float[Array, "*slots dim"]) -> Table:
    """Add squared gradients to the accumulators of these rows."""
    return table._replace(squares=add_rows(table.squares, rows, (gradients * gradients).sum(-1)))


def move(table: Table, rows: Int[Array, "*slots"], gradients: Float[Array, "*slots dim"], rate: Array) -> Table:
    """Take Adagrad's step. Accumulate all of a batch first: XLA then needs no copy of the table."""
    scales = -rate * jax.lax.rsqrt(take(table.squares, rows))
    return table._replace(vectors=add_rows(table.vectors, rows, gradients * scales[..., None]))
