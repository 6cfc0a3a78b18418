"""A log seen user by user: which rows can be predicted, and the rows before each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Int64

from jaxca.topics.queries import Queries, RowNumbers


class Past(NamedTuple):
    """Some users' rows, the latest first. An absent one repeats the latest, so that no slot holds a later row."""

    rows: Int64[np.ndarray, "batch depth"]
    present: Bool[np.ndarray, "batch depth"]


@dataclass(frozen=True)
class ByUser:
    """An index of a log's rows by their user."""

    queries: Queries

    @cached_property
    def order(self) -> Int64[np.ndarray, " rows"]:
        """The rows by user, and by time within a user."""
        return np.argsort(self.queries.users, kind="stable")

    @cached_property
    def latest(self) -> Int64[np.ndarray, " users"]:
        """Each user's last row, by ascending token."""
        users = self._sorted_users
        return self.order[(users >= 0) & np.append(users[1:] != users[:-1], True)]

    @cached_property
    def targets(self) -> RowNumbers:
        """The rows that have a topic, and whose user has an earlier row with one."""
        rows = self.order[(self.queries.topic[self.order] >= 0) & (self._sorted_users >= 0)]
        return np.sort(rows[1:][self.queries.users[rows[1:]] == self.queries.users[rows[:-1]]])

    def previous(self, targets: RowNumbers) -> RowNumbers:
        """Return the same user's row before each."""
        return self.order[self._places[targets] - 1]

    def past(self, last: RowNumbers, depth: int) -> Past:
        """Return these rows, and up to `depth - 1` of the same user before each."""
        places = self._places[last, None]
        back = np.arange(depth)
        present = back <= places - self._sorted_users.searchsorted(self.queries.users[last])[:, None]
        return Past(self.order[places - back * present], present)

    @cached_property
    def _sorted_users(self) -> Int[np.ndarray, " rows"]:
        return self.queries.users[self.order]

    @cached_property
    def _places(self) -> Int64[np.ndarray, " rows"]:
        """Where each row is in `order`."""
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places))
        return places
