"""The step that DBOW and skip-gram share: differentiate with respect to gathered rows, and update only those."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Float32, Int

from jaxca.models.dbow import dbow_loss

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
    """Apply gradients to the rows that they name. Rows may repeat."""
    vectors, squares = table
    # Every accumulator first: each write then depends on every read, and XLA needs no copy of the table.
    for rows, gradient in gradients:
        squares = squares.at[rows].add((gradient * gradient).sum(-1), mode="promise_in_bounds")  # type: ignore[union-attr]
    for rows, gradient in gradients:
        scale = -rate * jax.lax.rsqrt(squares[rows])
        vectors = vectors.at[rows].add(gradient * scale[..., None], mode="promise_in_bounds")  # type: ignore[union-attr]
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
        def total(d: Array, c: Array, noise: Array) -> Array:
            return dbow_loss(d, c, weights, noise, self.negative, self.bias).sum()

        gathered = inputs.vectors[rows], contexts.vectors[words], contexts.vectors[negatives]
        loss, (for_rows, for_words, for_negatives) = jax.value_and_grad(total, argnums=(0, 1, 2))(*gathered)
        inputs = adagrad(inputs, self.input_rate, (rows, for_rows))
        contexts = adagrad(contexts, self.context_rate, (words, for_words), (negatives, for_negatives))
        return inputs, contexts, loss
