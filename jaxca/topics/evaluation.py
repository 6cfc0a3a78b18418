"""Scoring forecasts on the end of a log, beside the count baselines."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Bool, Float32, Int

from jaxca.data.read import Log
from jaxca.errors import JaxcaError
from jaxca.models.next_query import NetworkWeights
from jaxca.runtime.devices import Devices
from jaxca.topics import network, trends
from jaxca.topics.baselines import Baselines
from jaxca.topics.metrics import LEAST_GAIN, Bootstrap, calibration_of, expected_gain, ranking, ranks_of
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import Lexicon, Queries, RowNumbers, merged, text_hashes, unseen
from jaxca.topics.slices import slice_of
from jaxca.topics.timeline import POPULATION_SPAN, Timeline

NETWORK = "network"
SAME_BUCKET = "same as the user's last"
MethodRanks = dict[str, Int[np.ndarray, " scored"]]
"""The rank that each method gave the true topic."""


@dataclass(frozen=True)
class Evaluation:
    """The result of scoring a log: the figures in `report`, and each row's forecast for your own comparisons."""

    report: dict[str, Any]
    queries: Queries
    """The log's rows, in time order."""
    lexicon: Lexicon
    scored: RowNumbers
    ranked: Int[np.ndarray, "scored topics"]
    buckets: Int[np.ndarray, " scored"]
    probability: Float32[np.ndarray, " scored"]
    """Of the first ranked topic."""
    repeat: Bool[np.ndarray, " scored"]
    """Whether the query has the same words as its user's last."""

    def predictions(self) -> Iterator[dict[str, Any]]:
        """Yield a record for each row of the log, in time order."""
        splits = (name for name, count in self.report["rows"].items() for _ in range(count))
        places = dict(zip(self.scored.tolist(), range(len(self.scored)), strict=True))
        columns = {
            "ranked": self.ranked,
            "bucket": self.buckets,
            "probability": self.probability,
            "repeat": self.repeat,
        }
        for row, (user, topic, split) in enumerate(zip(self.queries.users, self.queries.topic, splits, strict=True)):
            place = places.get(row)
            own = {name: None if place is None else column[place].tolist() for name, column in columns.items()}
            yield {"user": self.lexicon.user(user), "topic": int(topic) if topic >= 0 else None, "split": split, **own}


def score_later_rows(model: NextQueryModel, log: Log, devices: Devices) -> Evaluation:
    """Score the log's rows that are later than all that the model has seen. Its earlier rows serve as history."""
    queries, lexicon = model.read(log)
    end = model.queries.instants[-1]
    later = int(np.count_nonzero(queries.instants > end))
    if not later:
        raise JaxcaError(
            f"the log has no row after {end.astype('datetime64[us]')!s:.19} UTC, where the model's own rows end. "
            "Give later rows, or leave out --model to train on part of this log and test on the rest."
        )
    timeline = model.timeline.over(merged(model.queries, queries.take(unseen(model.queries, queries)))[0])
    targets = timeline.by_user.targets
    scored = targets[targets >= len(timeline.queries) - later]
    require_targets(scored, later, "later")
    rows = {"train": len(queries) - later, "dev": 0, "test": later}
    result = score_targets(timeline, lexicon, model.weights, scored, {"rows": rows}, devices)
    return dataclasses.replace(result, queries=queries, scored=scored - len(timeline.queries) + len(queries))


def score_targets(
    timeline: Timeline,
    lexicon: Lexicon,
    weights: NetworkWeights,
    scored: RowNumbers,
    report: dict[str, Any],
    devices: Devices,
) -> Evaluation:
    """Forecast the targets among the last `report["rows"]["test"]` rows, and add the figures to the report."""
    config = timeline.config
    queries = timeline.queries
    first_test_row = len(queries) - report["rows"]["test"]
    previous = timeline.by_user.previous(scored)
    topics, times = network.probabilities(weights, timeline.before(scored), network.worth_using(devices, len(scored)))

    baselines = Baselines(queries, config.topics)
    ranks, ranks_without_last = _ranks(topics, baselines, queries, scored)
    is_repeat = text_hashes(queries.words.take(scored)) == text_hashes(queries.words.take(previous))
    changes_topic = queries.topic[scored] != baselines.last_topic(scored)

    bucket = queries.bucket(scored, config.buckets)
    time_hits = {NETWORK: times.argmax(1) == bucket, SAME_BUCKET: queries.bucket(previous, config.buckets) == bucket}
    bootstrap = Bootstrap(queries.users[scored], queries.instants[scored])

    slice_numbers, counts = trends.counts_by_slice(queries, config)
    first_test_slice = int(slice_numbers.searchsorted(slice_of(queries.instants[first_test_row:], config)[0]))
    report = report | {
        "topics": config.topics,
        "no_topic_share": float(np.mean(queries.topic[first_test_row:] < 0)),
        **_rank_figures(ranks, queries, scored, np.ones(len(scored), bool)),
        "no_repeat": _rank_figures(ranks, queries, scored, ~is_repeat),
        "topic_change": _rank_figures(ranks, queries, scored, changes_topic),
        "topic_change_without_last": _rank_figures(ranks_without_last, queries, scored, changes_topic),
        "calibration": {"topic": calibration_of(topics, queries.topic[scored]), "time": calibration_of(times, bucket)},
        "against_population": _against_population(timeline, scored, topics, ranks[NETWORK]),
        "time_accuracy": {name: bootstrap.mean(hits) for name, hits in time_hits.items()},
        "time_ratio": bootstrap.ratio(time_hits[NETWORK], time_hits[SAME_BUCKET]),
        "continuation": trends.score_continuation(counts, first_test_slice),
    }
    return Evaluation(report, queries, lexicon, scored, ranking(topics), times.argmax(1), topics.max(1), is_repeat)


def require_targets(targets: RowNumbers, rows: int, name: str) -> None:
    """Refuse a part of a log that holds nothing to predict."""
    if not len(targets):
        raise JaxcaError(
            f"the log is too small to evaluate: none of its {rows:,} {name} rows has both a topic and a user with an "
            "earlier query. Give more rows."
        )


def _ranks(
    forecasts: Float32[np.ndarray, "scored topics"], baselines: Baselines, queries: Queries, scored: RowNumbers
) -> tuple[MethodRanks, MethodRanks]:
    """Return every method's ranks, and the same with the user's last topic struck from each ranking."""
    plain: dict[str, list[np.ndarray]] = {}
    struck: dict[str, list[np.ndarray]] = {}
    for part in np.array_split(np.arange(len(scored)), len(scored) // 16_384 + 1):
        rows = scored[part]
        for name, scores in ({NETWORK: forecasts[part]} | baselines.scores(rows)).items():
            ranked = ranking(scores)
            rank = ranks_of(queries.topic[rows], ranked)
            plain.setdefault(name, []).append(rank)
            struck.setdefault(name, []).append(rank - (ranks_of(baselines.last_topic(rows), ranked) < rank))
    return (
        {name: np.concatenate(parts) for name, parts in plain.items()},
        {name: np.concatenate(parts) for name, parts in struck.items()},
    )


def _rank_figures(
    found: MethodRanks, queries: Queries, scored: RowNumbers, chosen: Bool[np.ndarray, " scored"]
) -> dict[str, Any]:
    """Return each method's figures on the chosen rows, and the network's MRR over that of the best baseline there."""
    rows = scored[chosen]
    found = {name: rank[chosen] for name, rank in found.items()}
    bootstrap = Bootstrap(queries.users[rows], queries.instants[rows])
    best = max((name for name in found if name != NETWORK), key=lambda name: (1 / found[name]).sum())
    return {
        "scored": len(rows),
        "topic": {
            name: {
                "top1": bootstrap.mean(rank == 1),
                "top5": bootstrap.mean(rank <= 5),
                "mrr": bootstrap.mean(1 / rank),
            }
            for name, rank in found.items()
        },
        "best_baseline": best if len(rows) else None,
        "mrr_ratio": bootstrap.ratio(1 / found[NETWORK], 1 / found[best]),
    }


def _against_population(
    timeline: Timeline, scored: RowNumbers, forecasts: Float32[np.ndarray, "scored topics"], rank: np.ndarray
) -> dict[str, Any]:
    """Return the MRR over the population's forecast, apart for the forecasts that claim to beat it and the others."""
    queries = timeline.queries
    population = timeline.popular(scored)[:, POPULATION_SPAN]
    claimed = expected_gain(forecasts, population) >= LEAST_GAIN
    theirs = ranks_of(queries.topic[scored], ranking(population))
    figures = {}
    for name, chosen in (("better", claimed), ("no_better", ~claimed)):
        bootstrap = Bootstrap(queries.users[scored[chosen]], queries.instants[scored[chosen]])
        figures[name] = {
            "scored": int(chosen.sum()),
            "mrr_ratio": bootstrap.ratio(1 / rank[chosen], 1 / theirs[chosen]),
        }
    return figures
