"""A table that lanes on many processes train together.

Each process owns a run of the rows. For a round it fetches the other rows that its lanes use, adds up the lanes'
updates, and sends those sums to the owners. With `a` as a row's Adagrad accumulator before the round, `g` as what a
lane added to it, and `Δ` as that lane's move:

    a' = a + Σ g          row' = row + Σ precision(g) · Δ / precision(Σ g)          precision(g) = √(a + g) + c · g

With `c = 0` this applies the sum of all lanes' gradients at the merged Adagrad rate. That suits a rare word, which no
lane has finished learning. A frequent word reaches its place in every lane, and the sum would overshoot. The squared
gradients `g` estimate the loss's curvature, so `c · g` turns the sum into a mean as a row's evidence grows.

Many rare words together can also settle something in every lane, such as the mean of all texts. Their sum then
overshoots by more in each round. Such moves share a few directions, so the merged move is partly whitened.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxca.data.corpus import padded
from jaxca.data.spool import release
from jaxca.data.threads import mapped
from jaxca.runtime import processes
from jaxca.runtime.exchange import all_gather, all_to_all, own_rows, row_bounds
from jaxca.runtime.processes import summed_over_processes
from jaxca.train.sparse import EPSILON, Table
from jaxca.train.whitening import Whitening

Rows = Int[np.ndarray, " rows"]

BLOCK_ROWS = 512
"""Rows that are worked on at once, so that their temporary arrays stay in a core's cache."""


class Merge(NamedTuple):
    """How the moves of a round's lanes are joined."""

    curvature: float
    """`c`: how soon the sum of the lanes' moves turns into their mean."""
    directions: int
    """The main directions of the merged move that are shrunk to the weakest of them. With 1, none is."""


class SharedTable:
    """A table of which this process holds the rows that it owns, and those that it fetched for the round."""

    def __init__(
        self, rows: int, own_vectors: Float32[np.ndarray, "own dim"], damping: float = 0.0, scale: float = 1.0
    ) -> None:
        """Start from `scale` times the vectors of this process's own rows."""
        self.rows, self.own = rows, own_rows(rows)
        # Rows that are never written take no memory.
        self.vectors = np.zeros((rows, own_vectors.shape[1]), np.float32)
        self.squares = np.full(rows, damping + EPSILON, np.float32)
        own = self.vectors[self.own]
        in_blocks(lambda block: np.multiply(own_vectors[block], np.float32(scale), out=own[block]), len(own))
        release(own_vectors)
        self.used = np.zeros(0, np.int32)
        self._merge = Merge(0.0, 1)
        self._requested: list[Rows] = []
        self._sums = np.zeros((0, 0), np.float32)

    def whole(self) -> Table:
        """Return all rows, in every process."""
        return Table(all_gather(self.vectors[self.own]), all_gather(self.squares[self.own]))

    def begin_round(self, used: Rows, merge: Merge) -> None:
        """Fetch the sorted rows that this process's lanes will use."""
        self._merge = merge
        wanted = self._by_owner(used, used)
        self.used, self._requested = used, all_to_all(wanted)
        for array in (self.vectors, self.squares):
            answers = all_to_all([array[rows] for rows in _of_others(self._requested)])
            for rows, answer in zip(_of_others(wanted), answers, strict=True):
                array[rows] = answer
        # For each row, `Σ precision(g) · Δ`, and then `Σ g`.
        self._sums = np.zeros((len(used), self.vectors.shape[1] + 1), np.float32)

    def take(self, rows: Rows, room: int) -> Table:
        """Return a copy of these rows for a lane, padded to `room`."""
        vectors = np.zeros((room, self.vectors.shape[1]), np.float32)
        in_blocks(lambda block: self.vectors.take(rows[block], 0, vectors[block], mode="clip"), len(rows))
        return Table(vectors, padded(self.squares[rows], room, 1))

    def add(self, rows: Rows, trained: Table) -> None:
        """Add a lane's update of these rows to the round's sums."""
        places = self.used.searchsorted(rows)

        def add_block(block: slice) -> None:
            gained = np.asarray(trained.squares[block]) - self.squares[rows[block]]
            moves = self.vectors[rows[block]]
            np.subtract(trained.vectors[block], moves, out=moves)
            moves *= self._precision(rows[block], gained)[:, None]
            sums = self._sums[places[block]]
            sums[:, :-1] += moves
            sums[:, -1] += gained
            self._sums[places[block]] = sums

        in_blocks(add_block, len(rows))

    def end_round(self) -> None:
        """Send the sums to the rows' owners, and merge those that arrive into the own rows."""
        received = all_to_all(self._by_owner(self.used, self._sums))
        self._sums = np.zeros((0, 0), np.float32)
        senders = [(sent, sums) for sent, sums in zip(self._requested, received, strict=True) if len(sent)]
        gained = np.zeros(self.rows, np.float32)
        for sent, sums in senders:
            gained[sent] += sums[:, -1]

        def moves_of(rows: Rows) -> Float32[np.ndarray, "rows dim"]:
            total = np.zeros((len(rows), self.vectors.shape[1]), np.float32)
            for sent, sums in senders:
                places = sent.searchsorted(rows).clip(max=len(sent) - 1)
                total += sums[places, :-1] * (sent[places] == rows)[:, None]
            return total / self._precision(rows, gained[rows])[:, None]

        touched = union(self._requested, self.rows)
        total, count = summed_over_processes(np.array([gained.sum(dtype=float), len(touched)]))
        busy = np.flatnonzero(gained > total / max(count, 1))
        whitening = Whitening.fit(moves_of(busy), gained[busy], self._merge.directions)

        def merge_block(block: slice) -> None:
            moves = moves_of(touched[block])
            self.vectors[touched[block]] += moves - whitening.excess(moves)

        in_blocks(merge_block, len(touched))
        self.squares += gained

    def _precision(self, rows: Rows, gained: Float32[np.ndarray, " rows"]) -> Float32[np.ndarray, " rows"]:
        return np.sqrt(self.squares[rows] + gained) + self._merge.curvature * gained

    def _by_owner(self, rows: Rows, values: np.ndarray) -> list[np.ndarray]:
        return np.split(values, rows.searchsorted(row_bounds(self.rows)[1:-1]))


def union(sets: list[Rows], rows: int) -> Rows:
    """Return the rows that any of the sets holds, in order."""
    held = np.zeros(rows, bool)
    for members in sets:
        held[members] = True
    return np.flatnonzero(held).astype(np.int32)


def in_blocks(work: Callable[[slice], object], rows: int) -> None:
    """Call `work` for every block of a table's rows, on all cores."""
    stride = 8 * BLOCK_ROWS  # handing work to a thread costs about as much as one block

    def work_through(first: int) -> None:
        for start in range(first, min(first + stride, rows), BLOCK_ROWS):
            work(slice(start, min(start + BLOCK_ROWS, rows)))

    for _ in mapped(work_through, range(0, rows, stride)):
        pass


def _of_others(sets: list[Rows]) -> list[Rows]:
    """Empty this process's own entry in a list of rows for each process."""
    return [rows[:0] if number == processes.index() else rows for number, rows in enumerate(sets)]
