"""What counting alone achieves. Every count covers all the rows before the one predicted, test rows included."""

import numpy as np
from jaxtyping import Float, Int

from jaxca.topics.queries import Queries, RowNumbers

TopicScores = Float[np.ndarray, "targets topics"]
SMOOTHING = 20
"""A user's frequencies start from this many counts of everyone's."""
DECAY = 0.8
"""In a decayed history, each query weighs this much of the one after it."""
DECAYED_SHARE = 0.35


class RunningCounts:
    """How often each topic occurred in a group before a given row."""

    def __init__(self, groups: Int[np.ndarray, " rows"], topic: Int[np.ndarray, " rows"], topics: int) -> None:
        self.groups = groups.astype(np.int64)
        self.topics = topics
        self.keys = np.sort((self.groups * topics + topic) * len(topic) + np.arange(len(topic)))

    def before(self, rows: RowNumbers) -> Int[np.ndarray, "chosen topics"]:
        """Count each topic among the earlier rows of each row's group."""
        starts = (self.groups[rows] * self.topics + np.arange(self.topics)[:, None]) * len(self.groups)
        return (self.keys.searchsorted(starts + rows) - self.keys.searchsorted(starts)).T


class Baselines:
    """Five ways to rank the topics of a user's next query by counts."""

    def __init__(self, queries: Queries, topics: int) -> None:
        self.topics = topics
        self.rows = np.flatnonzero(queries.topic >= 0)
        self.topic = queries.topic[self.rows]
        users = queries.users[self.rows]
        order = np.argsort(users, kind="stable")
        follows = (users[order[1:]] == users[order[:-1]]) & (users[order[1:]] >= 0)
        self.previous = np.full(len(users) + 1, -1)  # the extra entry makes -1 lead to -1
        self.previous[order[1:][follows]] = order[:-1][follows]
        last_topic = np.append(self.topic, np.int16(-1))[self.previous[:-1]]
        self.everyone, self.by_user, self.by_last_topic = (
            RunningCounts(groups, self.topic, self.topics) for groups in (np.zeros_like(users), users, last_topic)
        )

    def last_topic(self, targets: RowNumbers) -> Int[np.ndarray, " targets"]:
        """Return the topic of the same user's last query that had one."""
        return self.topic[self.previous[self.rows.searchsorted(targets)]]

    def scores(self, targets: RowNumbers) -> dict[str, TopicScores]:
        """Return each baseline's scores. Popularity, which is below 1, orders the topics that one leaves tied."""
        rows = self.rows.searchsorted(targets)
        popular = _shares(self.everyone.before(rows))
        user = _shares(self.by_user.before(rows) + SMOOTHING * popular)
        return {
            "most popular topic": popular,
            "the user's last topic": (self.last_topic(targets)[:, None] == np.arange(self.topics)) + popular,
            "Markov chain": self.by_last_topic.before(rows) + popular,
            "the user's frequencies": user,
            "frequencies and decayed history": (1 - DECAYED_SHARE) * user + DECAYED_SHARE * self._decayed(rows),
        }

    def _decayed(self, rows: RowNumbers) -> TopicScores:
        counts = np.zeros((len(rows), self.topics))
        for lag in range(100):  # by then the weight is 2e-10
            rows = self.previous[rows]
            counts[np.flatnonzero(rows >= 0), self.topic[rows[rows >= 0]]] += DECAY**lag
        return _shares(counts)


def _shares(counts: np.ndarray) -> TopicScores:
    return counts / counts.sum(1, keepdims=True)
