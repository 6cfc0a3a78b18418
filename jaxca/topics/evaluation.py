"""Scoring forecasts on the end of a log, beside the count baselines."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxca.config.topics import TopicSettings
from jaxca.data.read import Log
from jaxca.errors import JaxcaError
from jaxca.runtime.random import random
from jaxca.topics import network, trends
from jaxca.topics.baselines import Baselines, Scores
from jaxca.topics.model import Model, no_topic_share, prepare
from jaxca.topics.queries import DAY, Queries, Rows, Vocabulary, merged, unseen
from jaxca.topics.slices import slice_of
from jaxca.topics.timeline import Timeline
from jaxca.train.run import Run

NETWORK, SAME_BUCKET = "network", "same as the user's last"
PerRow = Float[np.ndarray, " scored"]


class Bootstrap:
    """95% intervals. One user's queries of one day go together, so those groups are resampled, and not rows."""

    def __init__(self, users: Int[np.ndarray, " scored"], instants: Int[np.ndarray, " scored"]) -> None:
        groups = np.unique(np.stack([users, instants // DAY], 1), axis=0, return_inverse=True)[1]
        count = min(groups.max() + 1, 5000)
        self._groups = groups % count  # pooling independent groups changes the cost and not the interval
        self._draws = random(0).multinomial(count, np.full(count, 1 / count), 1000).astype(float)

    def ratio(self, values: PerRow, others: PerRow) -> dict[str, float] | None:
        """Σ values / Σ others, with both resampled alike. None if that can be undefined."""
        above, below = (self._draws @ np.bincount(self._groups, column) for column in (values, others))
        if not below.all():
            return None
        low, high = np.quantile(above / below, [0.025, 0.975]).tolist()
        return {"value": float(values.sum() / others.sum()), "low": low, "high": high}

    def mean(self, values: PerRow) -> dict[str, float] | None:
        return self.ratio(values, np.ones(len(values)))


@dataclass(frozen=True)
class Evaluation:
    """`report` holds the figures. The rest is per row, for comparisons of one's own."""

    report: dict[str, Any]
    queries: Queries
    """The log's rows, in time order."""
    vocabulary: Vocabulary
    scored: Rows
    ranked: Int[np.ndarray, "scored topics"]
    buckets: Int[np.ndarray, " scored"]

    def predictions(self) -> Iterator[dict[str, Any]]:
        """A record for each row of the log, in time order."""
        splits = (name for name, count in self.report["rows"].items() for _ in range(count))
        places = dict(zip(self.scored.tolist(), range(len(self.scored)), strict=True))
        for row, (user, topic, split) in enumerate(zip(self.queries.users, self.queries.topic, splits, strict=True)):
            place = places.get(row)
            yield {
                "user": self.vocabulary.user(user),
                "topic": int(topic) if topic >= 0 else None,
                "split": split,
                "ranked": None if place is None else self.ranked[place].tolist(),
                "bucket": None if place is None else int(self.buckets[place]),
            }


def evaluate(run: Run, log: Log, config: TopicSettings) -> Evaluation:
    """Learn from the first 80% of the rows, stop early on the next 10%, and score the last 10%."""
    order, tenth = np.argsort(log.instants, kind="stable"), len(log.texts) // 10
    dev, test = len(order) - 2 * tenth, len(order) - tenth
    # The later rows are not even tokenised until the topics and the memory are fixed.
    model = prepare(run, _rows_of(log, order[:dev]), config)
    later, vocabulary = model.read(_rows_of(log, order[dev:]))
    timeline = model.timeline.over(merged(model.queries, later)[0])
    training, held_out, scored = np.split(timeline.targets, timeline.targets.searchsorted([dev, test]))
    _require(held_out, tenth, "development")
    _require(scored, tenth, "test")
    weights = network.fit_network(run, timeline, training, held_out)
    report, ranked, buckets = _score(timeline, weights, scored, test)
    dev_loss = min(epoch["held_out"] for epoch in run.history if "held_out" in epoch)
    report = {"rows": {"train": dev, "dev": tenth, "test": tenth}, "dev_loss": dev_loss, **report}
    return Evaluation(report, timeline.queries, vocabulary, scored, ranked, buckets)


def evaluate_later(model: Model, log: Log) -> Evaluation:
    """Score the log's rows that are later than all that the model has seen. Its earlier rows serve as history."""
    queries, vocabulary = model.read(log)
    end = model.queries.instants[-1]
    later = int(np.count_nonzero(queries.instants > end))
    if not later:
        raise JaxcaError(
            f"the log has no row after {end.astype('datetime64[us]')!s:.19} UTC, where the model's own rows end. "
            "Give later rows, or leave out --model to train on part of this log and test on the rest."
        )
    timeline = model.timeline.over(merged(model.queries, queries.take(unseen(model.queries, queries)))[0])
    test = len(timeline.queries) - later
    scored = timeline.targets[timeline.targets >= test]
    _require(scored, later, "later")
    report, ranked, buckets = _score(timeline, model.weights, scored, test)
    report = {"rows": {"train": len(queries) - later, "dev": 0, "test": later}, **report}
    return Evaluation(report, queries, vocabulary, scored - test + len(queries) - later, ranked, buckets)


def ranking(scores: Scores) -> Int[np.ndarray, "targets topics"]:
    return np.argsort(-scores, axis=1, kind="stable").astype(np.int16)


def ranks(ranked: Int[np.ndarray, "targets topics"], truth: Int[np.ndarray, " targets"]) -> Int[np.ndarray, " targets"]:
    return 1 + (ranked == truth[:, None]).argmax(1)


def _score(
    timeline: Timeline, weights: network.Weights, scored: Rows, test: int
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    config, queries, baselines = timeline.config, timeline.queries, Baselines(timeline)
    topics, times = network.forecast(config, weights, len(scored), lambda batch: timeline.before(scored[batch]))
    ranked, buckets = ranking(topics), times.argmax(1)
    blocks = [
        {name: ranks(ranking(scores), queries.topic[rows]) for name, scores in baselines.scores(rows).items()}
        for rows in np.array_split(scored, len(scored) // 16_384 + 1)
    ]
    found = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
    best = max(found, key=lambda name: (1 / found[name]).mean())
    found = {NETWORK: ranks(ranked, queries.topic[scored]), **found}
    truth, last = (queries.bucket(rows, config.buckets) for rows in (scored, timeline.previous(scored)))
    hits = {NETWORK: buckets == truth, SAME_BUCKET: last == truth}
    bootstrap = Bootstrap(queries.users[scored], queries.instants[scored])
    numbers, counts = trends.counts_by_slice(queries, config)
    report = {
        "scored": len(scored),
        "topics": config.topics,
        "no_topic_share": no_topic_share(queries.take(np.arange(test, len(queries)))),
        "topic": {
            name: {
                "top1": bootstrap.mean(rank == 1),
                "top5": bootstrap.mean(rank <= 5),
                "mrr": bootstrap.mean(1 / rank),
            }
            for name, rank in found.items()
        },
        "best_baseline": best,
        "mrr_ratio": bootstrap.ratio(1 / found[NETWORK], 1 / found[best]),
        "time_accuracy": {name: bootstrap.mean(hit) for name, hit in hits.items()},
        "time_ratio": bootstrap.ratio(hits[NETWORK], hits[SAME_BUCKET]),
        "continuation": trends.score_continuation(
            counts, int(numbers.searchsorted(slice_of(queries.instants[test:], config)[0]))
        ),
    }
    return report, ranked, buckets


def _require(targets: Rows, rows: int, name: str) -> None:
    if not len(targets):
        raise JaxcaError(
            f"the log is too small to evaluate: none of its {rows:,} {name} rows has both a topic and a user with an "
            "earlier query. Give more rows."
        )


def _rows_of(log: Log, rows: Rows) -> Log:
    chosen = rows.tolist()
    return Log([log.users[i] for i in chosen], log.instants[rows], log.offsets[rows], [log.texts[i] for i in chosen])
