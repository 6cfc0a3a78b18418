"""The default memory: for each word and each topic, which topics came next, for any user.

Like the source's memory it keeps a persistent view and a recent one. It is counted in the order of the rows, and a
target reads only the counts of the blocks before its own, so the network never trains on what a later row gave away.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float16, Float32, Int, Int32

from jaxca.data.corpus import Corpus
from jaxca.topics.queries import Queries, RowNumbers, known
from jaxca.topics.users import ByUser, Past
from jaxca.topics.words import positions_of, summed_rows, within

REMEMBERED_HALF_LIVES = 6
COUNTED_TOGETHER = 1 << 14
RECALLED = 16
"""The last queries of a user whose cues are looked up."""
RECALL_DECAYS = (0.0, 0.85)
"""Their weights fall by each of these factors a query."""


class Trace(NamedTuple):
    """One way to credit a row's topic to the cues of the user's queries up to it."""

    credits: tuple[float, ...]
    """By the number of queries back, where 0 is the row itself."""
    speed: int
    """How many times it halves in one half-life."""
    prior: float
    """The counts of the population's topics that every cue starts with."""


_SOON = (0.0, *(0.7**lag for lag in range(8)))
TRACES = {
    "words": (Trace((1.0,), 1, 5), Trace(_SOON, 1, 30), Trace(_SOON, 10, 30)),
    "topic": (Trace((0.0, 1.0), 1, 50), Trace((0.0, *(0.9**lag for lag in range(16))), 1, 200)),
}
"""By the kind of cue."""


def cues_of(kind: str, queries: Queries, rows: RowNumbers) -> Corpus:
    """Return the words of these rows, or their topics."""
    if kind == "words":
        return queries.words.take(rows)
    return known(Corpus(queries.topic[rows].astype(np.int32), np.arange(len(rows) + 1)))


@dataclass(frozen=True)
class Lifts:
    """For some cues, the log of how much likelier each topic was after them than in general."""

    cues: Int32[np.ndarray, " cues"]
    values: Float16[np.ndarray, "cues traces topics"]

    def sums(self, cues: Corpus) -> Float32[np.ndarray, "queries traces*topics"]:
        """Add up the lifts of each query's cues. One that was never seen adds nothing."""
        found = within(cues, self._positions)
        used, columns = np.unique(found.tokens, return_inverse=True)
        rows = self.values[used].astype(np.float32).reshape(len(used), self.values.shape[1] * self.values.shape[2])
        return summed_rows(rows, Corpus(columns, found.offsets))

    @cached_property
    def _positions(self) -> Int32[np.ndarray, " tokens"]:
        return positions_of(self.cues)


Successors = dict[str, Lifts]
"""The memory after a log's last row, by the kind of cue."""


def recall(
    sums: Mapping[str, Callable[[Corpus], np.ndarray]], queries: Queries, past: Past, topics: int
) -> Float32[np.ndarray, "batch features topics"]:
    """Return each trace's lifts, pooled over the cues of each user's last queries at several speeds."""
    rows, places = np.unique(past.rows[:, :RECALLED], return_inverse=True)
    weights = (np.array(RECALL_DECAYS)[:, None] ** np.arange(RECALLED)).astype("f4") * past.present[:, None, :RECALLED]
    parts = []
    for kind in TRACES:
        cues = cues_of(kind, queries, rows)
        # Cues that agree are not independent witnesses, so their sum grows only with the root of their number.
        scaled = weights / np.sqrt(weights @ cues.lengths.astype(np.float32)[places, None] + 1)
        parts.append((scaled @ sums[kind](cues)[places]).reshape(len(places), -1, topics))
    return np.concatenate(parts, 1)


class SuccessorCounts:
    """The counts of one kind of cue, which advance through a log."""

    def __init__(self, kind: str, by_user: ByUser, topics: int, half_life: int, first_read: int) -> None:
        self._kind = kind
        self._by_user = by_user
        queries = by_user.queries
        traces = TRACES[kind]
        cues = int(queries.words.tokens.max(initial=0)) + 1 if kind == "words" else topics
        self._counts = np.zeros((cues, len(traces), topics), np.float32)
        self._totals = np.ones((len(traces), topics))
        self._rates = np.array([trace.speed for trace in traces]) / half_life
        self._priors = np.array([[trace.prior] for trace in traces], np.float32)
        # Rather than shrink every count at every row, later rows add more, relative to the row `_origin`.
        self._now = self._origin = max(first_read - REMEMBERED_HALF_LIVES * half_life, 0)

    def advance(self, stop: int) -> None:
        """Count the rows before `stop`."""
        while self._now < stop:
            growth = self._growth(self._now)
            if growth.max() > 1e9:
                self._counts /= growth.astype(np.float32)[:, None]
                self._counts[self._counts < 1e-9] = 0  # denormal numbers are slow
                self._totals = (self._totals / growth[:, None]).clip(1e-9)
                self._origin = self._now
            rows = np.arange(self._now, min(self._now + COUNTED_TOGETHER, stop))
            self._count(rows[self._by_user.queries.topic[rows] >= 0])
            self._now += len(rows)

    def sums(self, cues: Corpus) -> Float32[np.ndarray, "queries traces*topics"]:
        """Add up the present lifts of each query's cues."""
        used, columns = np.unique(cues.tokens, return_inverse=True)
        return summed_rows(self._lifts(used).reshape(len(used), self._totals.size), Corpus(columns, cues.offsets))

    def lifts(self) -> Lifts:
        """Return the present lifts of every cue that has any."""
        cues = np.flatnonzero(self._counts.any((1, 2))).astype(np.int32)
        return Lifts(cues, self._lifts(cues).astype(np.float16))

    def _growth(self, rows: Int[np.ndarray, "*n"] | int) -> np.ndarray:
        """Return, for each trace, what a count at these rows is worth beside one at the origin."""
        return np.exp2(np.multiply.outer(rows - self._origin, self._rates))

    def _count(self, rows: RowNumbers) -> None:
        """Credit the topic of each row to the cues of its user's queries up to it."""
        queries = self._by_user.queries
        _, traces, topics = self._counts.shape
        past = self._by_user.past(rows, max(len(trace.credits) for trace in TRACES[self._kind]))
        past.present[queries.users[rows] < 0, 1:] = False  # rows without a user follow nothing
        owners, lags = past.present.nonzero()
        cues = cues_of(self._kind, queries, past.rows[past.present])
        growth = self._growth(rows)
        lengths = cues.lengths
        topic = queries.topic[rows]
        cells = cues.tokens.astype(np.int64) * (traces * topics) + topic[owners].repeat(lengths)
        for number, trace in enumerate(TRACES[self._kind]):
            credits = np.array([*trace.credits, 0]).take(lags, mode="clip") * growth[owners, number]
            np.add.at(self._counts.reshape(-1)[number * topics :], cells, credits.astype(np.float32).repeat(lengths))
            self._totals[number] += np.bincount(topic, growth[:, number], topics)

    def _lifts(self, cues: Int[np.ndarray, " cues"]) -> Float32[np.ndarray, "cues traces topics"]:
        """Return the log of each topic's smoothed share after a cue, over its share in general."""
        shares = (self._totals + self._growth(self._now)[:, None]).astype(np.float32)
        shares /= shares.sum(1, keepdims=True)
        counts = self._counts[cues]
        priors = self._priors * self._growth(self._now).astype(np.float32)[:, None]
        totals = counts @ np.ones((counts.shape[2], 1), np.float32) + priors
        counts /= shares
        counts += priors
        counts /= totals
        return np.log(counts, out=counts)


def count_successors(by_user: ByUser, topics: int, half_life: int) -> Successors:
    """Return the memory after the last row."""
    end = len(by_user.queries)
    memory = {}
    for kind in TRACES:
        counts = SuccessorCounts(kind, by_user, topics, half_life, end)
        counts.advance(end)
        memory[kind] = counts.lifts()
    return memory
