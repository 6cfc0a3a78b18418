"""Training a word table on bags of words that fit in memory, by any loss of their pooled vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Float32, Int, PyTree

from jaxca.data.bags import Bags
from jaxca.data.corpus import bucket, offsets_of, padded, ranges
from jaxca.data.vectors import unit
from jaxca.train import loop
from jaxca.train.run import Run
from jaxca.train.sparse import Pieces, Slots, Table, piece_size

WIDTH = 4
MOST_ENTRIES = 256
"""A longer text is trained on by its heaviest words, so that one huge document cannot set the size of every batch."""

Loss = Callable[[Float[Array, "texts dim"], Any], tuple[Float[Array, ""], Float[Array, ""]]]
"""`loss(unit vectors, targets) -> (summed loss, its total weight)`."""
Members = Int[np.ndarray, " texts"]
"""The bags of one batch. All batches have the same length, and -1 is padding."""


class Schedule(NamedTuple):
    """What a table is trained on, and how fast."""

    epochs: list[list[Members]]
    targets: Callable[[Members], PyTree[np.ndarray]]
    """Gives what the loss needs for a batch."""
    loss: Loss
    rate: float
    damping: float


class _Batch(NamedTuple):
    slots: Slots
    used_chunks: Any
    targets: Any


@dataclass(frozen=True)
class _Step:
    loss: Loss
    texts: int
    piece: int

    def __call__(self, table: Table, batch: _Batch, fixed: dict[str, Any]) -> tuple[Table, Array, Array]:
        pieces = Pieces(batch.slots, batch.used_chunks, self.piece)
        sums = pieces.pool(jax.numpy.asarray(table.vectors), self.texts)
        gradient = jax.value_and_grad(lambda sums: self.loss(unit(sums), batch.targets), has_aux=True)
        (value, weight), gradients = gradient(sums)
        # A text without a vector has no direction to improve, and an unbounded gradient.
        gradients = jax.numpy.where((sums != 0).any(axis=1, keepdims=True), gradients, 0)
        return pieces.descend(table, gradients, fixed["rate"]), value, weight


def train_on_bags(
    run: Run, name: str, rows: Float32[np.ndarray, "rows dim"], bags: Bags, schedule: Schedule
) -> Float32[np.ndarray, "rows dim"]:
    """Return the rows after row-wise Adagrad. Words without a row take no part."""
    bags = _heaviest(bags, len(rows))
    chunk_counts = np.append(-(-bags.lengths // WIDTH), 0)
    chunks = bucket(max(int(chunk_counts[members].sum()) for epoch in schedule.epochs for members in epoch), 64)

    def batch(members: Members) -> _Batch:
        slots = _slots(bags, members, chunk_counts[members])
        used = np.int32(len(slots.texts))
        return _Batch(jax.tree.map(lambda x: padded(x, chunks), slots), used, schedule.targets(members))

    def epoch(number: int) -> loop.Epoch:
        batches = schedule.epochs[number]
        return loop.Epoch(len(batches), lambda start, stop: loop.stack([batch(one) for one in batches[start:stop]]))

    texts = len(schedule.epochs[0][0])
    task = loop.Task(
        name,
        _Step(schedule.loss, texts, piece_size(chunks, WIDTH, run.devices.platform)),
        epoch,
        epochs=len(schedule.epochs),
        size=sum(int(np.count_nonzero(members >= 0)) for members in schedule.epochs[0]),
        unit="texts",
        fixed={"rate": np.float32(schedule.rate)},
        steps_per_call=8,
        effort="some",
    )
    # Tables of like size share one compiled program.
    table = Table.of(padded(rows, -(-len(rows) // 4096) * 4096), schedule.damping)
    return np.asarray(loop.train(run, task, table).vectors)[: len(rows)]


def batches_of(order: Int[np.ndarray, " n"], size: int) -> list[Members]:
    """Cut an order into batches that are filled alike."""
    return [padded(part, size, fill=-1) for part in np.array_split(order, -(-len(order) // size))]


def _heaviest(bags: Bags, rows: int) -> Bags:
    """Keep each bag's heaviest words among those that have a row."""
    weights = np.where(bags.tokens < rows, bags.weights, 0)
    order = np.lexsort((-weights, bags.owners))
    ranks = ranges(np.zeros(len(bags), np.int64), bags.lengths)
    kept = order[(ranks < MOST_ENTRIES) & (weights[order] > 0)]
    lengths = np.bincount(bags.owners[kept], minlength=len(bags))
    return Bags(bags.tokens[kept], offsets_of(lengths), weights[kept])


def _slots(bags: Bags, members: Members, chunk_counts: Int[np.ndarray, " texts"]) -> Slots:
    """Lay out a batch's bags in chunks."""
    lengths = np.where(members >= 0, bags.offsets[members + 1] - bags.offsets[members], 0)
    sources = ranges(bags.offsets[members], lengths)
    places = ranges(WIDTH * offsets_of(chunk_counts)[:-1], lengths)
    rows = np.zeros(WIDTH * chunk_counts.sum(), np.int32)
    weights = np.zeros(len(rows), np.float32)
    rows[places] = bags.tokens[sources]
    weights[places] = bags.weights[sources]
    texts = np.arange(len(members), dtype=np.int32).repeat(chunk_counts)
    return Slots(rows.reshape(-1, WIDTH), weights.reshape(-1, WIDTH), texts)  # type: ignore[arg-type]
