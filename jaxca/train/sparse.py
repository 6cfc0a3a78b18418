"""The step that DBOW and skip-gram share: differentiate with respect to gathered rows, and update only those."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int

from jaxca.models.dbow import dbow_loss
from jaxca.train import mesh

EPSILON = 1e-6


class Table(NamedTuple):
    """Vectors with their row-wise Adagrad accumulators."""

    vectors: Float[Array | np.ndarray, "rows dim"]
    squares: Float[Array | np.ndarray, " rows"]

    @classmethod
    def of(cls, vectors: Float32[np.ndarray, "rows dim"], damping: float = 0.0) -> "Table":
        """`damping` is where the accumulators start: a row with little evidence moves little."""
        return cls(vectors, np.full(len(vectors), damping + EPSILON, np.float32))


def adagrad(table: Table, rate: float, *gradients: tuple[Int[Array, "*slots"], Float[Array, "*slots dim"]]) -> Table:
    """Apply gradients to the rows that they name. Rows may repeat. On a mesh, those past the end are left out."""
    (vectors, squares), mode = table, "drop" if mesh.tracing() else "promise_in_bounds"
    # Every accumulator first: each write then depends on every read, and XLA needs no copy of the table.
    for rows, gradient in gradients:
        squares = squares.at[rows].add((gradient * gradient).sum(-1), mode=mode)  # type: ignore[union-attr]
    for rows, gradient in gradients:
        scale = -rate * jax.lax.rsqrt(squares[rows])
        vectors = vectors.at[rows].add(gradient * scale[..., None], mode=mode)  # type: ignore[union-attr]
    return Table(vectors, squares)


@dataclass(frozen=True)
class Kernel:
    """One update of an input table (documents or centre words) and the context table."""

    input_rate: float
    context_rate: float
    negative: float
    bias: float

    def __call__(
        self,
        inputs: Table,
        contexts: Table,
        rows: Int[Array, "groups *rows"],
        words: Int[Array, "groups slots"],
        weights: Float[Array, "groups *rows slots"],
        negatives: Int[Array, " negatives"],
    ) -> tuple[Table, Table, Float[Array, ""]]:
        update: Any = self._update
        if mesh.tracing():
            specs = (mesh.ROWS, mesh.ROWS, *[mesh.WHOLE] * 4)
            update = jax.shard_map(self._update_shards, in_specs=specs, out_specs=specs[:3], check_vma=False)
        return update(inputs, contexts, rows, words, weights, negatives)

    def _update_shards(
        self, inputs: Table, contexts: Table, rows: Array, words: Array, weights: Array, negatives: Array
    ) -> tuple[Table, Table, Array]:
        """The loss is linear in the weights, so each device takes the occurrences of the words that it holds.

        Context rows, which are nearly all of a step's data, then never leave their device.
        """
        rows, words, negatives = _local(inputs, rows), _local(contexts, words), _local(contexts, negatives)
        own = jnp.expand_dims(words < len(contexts.vectors), range(1, weights.ndim - 1))
        return self._update(inputs, contexts, rows, words, jnp.where(own, weights, 0), negatives)

    def _update(
        self, inputs: Table, contexts: Table, rows: Array, words: Array, weights: Array, negatives: Array
    ) -> tuple[Table, Table, Array]:
        def total(d: Array, c: Array, noise: Array) -> Array:
            return dbow_loss(d, c, weights, noise, self.negative, self.bias).sum()

        d, noise = _summed(_take(inputs, rows), _take(contexts, negatives))
        loss, (for_rows, for_words, for_noise) = jax.value_and_grad(total, (0, 1, 2))(d, _take(contexts, words), noise)
        loss, for_rows, for_noise = _summed(loss, for_rows, for_noise)
        inputs = adagrad(inputs, self.input_rate, (rows, for_rows))
        contexts = adagrad(contexts, self.context_rate, (words, for_words), (negatives, for_noise))
        return inputs, contexts, loss


def _local(shard: Table, rows: Int[Array, "*slots"]) -> Int[Array, "*slots"]:
    """Rows counted from the start of this device's shard. Another device's rows point past its end."""
    size = len(shard.vectors)
    rows = rows - jax.lax.axis_index(mesh.AXIS) * size
    return jnp.where((rows >= 0) & (rows < size), rows, size)


def _take(table: Table, rows: Int[Array, "*slots"]) -> Float[Array, "*slots dim"]:
    vectors = jnp.asarray(table.vectors)
    return vectors.at[rows].get(mode="fill", fill_value=0) if mesh.tracing() else vectors[rows]


def _summed(*parts: Array) -> tuple[Array, ...]:
    return jax.lax.psum(parts, mesh.AXIS) if mesh.tracing() else parts
