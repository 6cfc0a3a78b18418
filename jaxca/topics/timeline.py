"""A log seen user by user: which rows can be predicted, and the history before each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Float32, Int, Int64
from scipy import sparse

from jaxca.config.topics import TopicSettings
from jaxca.data.vectors import unit
from jaxca.models.histories import DEPTH, WORDED, Histories
from jaxca.topics.lda import Topics
from jaxca.topics.memory import Vectors
from jaxca.topics.queries import HOUR, Queries, Rows

BLOCK = 256
"""Everyone's topics are counted in whole blocks of rows. Finer counts would hint at when the next query comes."""
SPANS = (2, 16, 256)
"""In blocks."""


@dataclass(frozen=True)
class Timeline:
    queries: Queries
    topics: Topics
    vectors: Vectors
    """The memory. Tokens past its end are unknown to it."""
    config: TopicSettings

    @cached_property
    def order(self) -> Int64[np.ndarray, " rows"]:
        """The rows by user, and by time within a user."""
        return np.argsort(self.queries.users, kind="stable")

    @cached_property
    def places(self) -> Int64[np.ndarray, " rows"]:
        """Where each row is in `order`."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places

    @cached_property
    def latest(self) -> Int64[np.ndarray, " users"]:
        """Each user's last row, by ascending token."""
        users = self.queries.users[self.order]
        return self.order[(users >= 0) & np.append(users[1:] != users[:-1], True)]

    @cached_property
    def _users(self) -> Int[np.ndarray, " users"]:
        return self.queries.users[self.latest]

    @cached_property
    def targets(self) -> Rows:
        """The rows that have a topic, and whose user has an earlier row with one."""
        rows = self.order[(self.queries.topic[self.order] >= 0) & (self.queries.users[self.order] >= 0)]
        return np.sort(rows[1:][self.queries.users[rows[1:]] == self.queries.users[rows[:-1]]])

    def over(self, queries: Queries) -> "Timeline":
        """Other queries, read with the same topics and memory."""
        return Timeline(queries, self.topics, self.vectors, self.config)

    def last_of(self, user: int) -> Rows:
        """The last row of a user who has one."""
        return self.latest[self._users.searchsorted(np.array([user], np.int32))]

    def previous(self, targets: Rows) -> Rows:
        """The same user's row before each."""
        return self.order[self.places[targets] - 1]

    @cached_property
    def _running_counts(self) -> Int64[np.ndarray, "blocks+1 topics"]:
        topics, rows = self.config.topics, np.flatnonzero(self.queries.topic >= 0)
        cells = (rows // BLOCK + 1) * topics + self.queries.topic[rows]
        return np.bincount(cells, minlength=(len(self.queries) // BLOCK + 2) * topics).reshape(-1, topics).cumsum(0)

    def popular(self, now: Int[np.ndarray, " batch"]) -> Float32[np.ndarray, "batch spans topics"]:
        """Everyone's topic shares over several spans of the rows before `now`."""
        ends = (now // BLOCK)[:, None]
        counts = self._running_counts[ends] - self._running_counts[(ends - np.array(SPANS)).clip(0)] + 2
        return (counts / counts.sum(-1, keepdims=True)).astype(np.float32)

    def embed(self, rows: Rows) -> Vectors:
        """A query is the sum of its tokens' unit vectors, scaled so that its numbers have a variance of about 1/4."""
        sentences = self.queries.sentences(rows, self.config.buckets)
        held = sentences.tokens < len(self.vectors)
        tokens, columns = np.unique(np.where(held, sentences.tokens, 0), return_inverse=True)
        bags = sparse.csr_array((held.astype(np.float32), columns, sentences.offsets), (len(rows), len(tokens)))
        return unit(bags @ unit(self.vectors[tokens])) * (self.vectors.shape[1] ** 0.5 / 2)

    def histories(self, last: Rows, popular: Float32[np.ndarray, "batch spans topics"]) -> Histories:
        """What is known of each user just after their row `last`."""
        queries, steps = self.queries, self.config.steps
        places = self.places[last, None] - np.arange(DEPTH)
        rows = self.order[places.clip(0)]
        present = (places >= 0) & (queries.users[rows] == queries.users[last, None])
        rows = np.where(present, rows, last[:, None])  # so that not even a masked slot holds a later row
        worded, repeats = np.unique(rows[:, :WORDED].ravel(), return_inverse=True)
        # The fields are typed as what they become inside `jit`.
        fields: tuple[Any, ...] = (
            self.embed(rows[:, :steps].ravel()).reshape(len(last), steps, -1),
            present,
            queries.topic[rows],
            self.topics.mixtures(queries.words.take(worded))[repeats].reshape(len(last), WORDED, -1),
            ((queries.instants[last, None] - queries.instants[rows]) / HOUR).astype(np.float32),
            queries.hours[rows],
            popular,
        )
        return Histories(*fields)

    def before(self, targets: Rows) -> Histories:
        """What is known just before each target."""
        return self.histories(self.previous(targets), self.popular(targets))
