"""Forecasts as users get them: in words, and with whether they beat the population's."""

from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import numpy as np

from jaxca.runtime.devices import Devices
from jaxca.topics import network
from jaxca.topics.metrics import LEAST_GAIN, expected_gain, ranking
from jaxca.topics.model import NextQueryModel
from jaxca.topics.network import Probabilities
from jaxca.topics.queries import RowNumbers
from jaxca.topics.timeline import Timeline


class Forecast(TypedDict):
    user: str | None
    known: bool
    """False where nothing is known of the user, and the forecast is the population's."""
    better_than_population: bool
    """False where the topics that are popular with everyone would do about as well."""
    expected_gain: float
    """The reciprocal rank that the forecast expects of itself, over that which it expects of the population's."""
    topics: list[dict[str, Any]]
    """`topic`, `words`, `typical_queries` and `probability`, the likeliest first."""
    time: dict[str, Any]
    """The likeliest `bucket`, its local `hours` and `probability`, and all buckets' `probabilities`."""


def probabilities_after(
    model: NextQueryModel, timeline: Timeline, last: RowNumbers, devices: Devices | None = None
) -> Probabilities:
    """Forecast what follows these rows of the timeline, given everyone's topics as they are at the model's end."""
    popular = model.timeline.popular(np.array([len(model.queries)]))
    return network.probabilities(model.weights, timeline.after(last, popular, model.successors), devices)


def named_topic(model: NextQueryModel, topic: int) -> dict[str, Any]:
    """Return a topic's id with its words and typical queries."""
    return {"topic": topic, "words": [*model.topic_words[topic]], "typical_queries": [*model.topic_queries[topic]]}


def in_words(
    model: NextQueryModel, users: Sequence[str | None], probabilities: Probabilities, k: int, known: bool = True
) -> Iterator[Forecast]:
    """Yield each user's forecast with its `k` likeliest topics."""
    best = ranking(probabilities[0])[:, :k]
    gains = expected_gain(probabilities[0], model.population[0])
    columns = best, np.take_along_axis(probabilities[0], best, 1), probabilities[1], gains
    for user, topics, chances, times, gain in zip(users, *(column.tolist() for column in columns), strict=True):
        bucket = times.index(max(times))
        yield Forecast(
            user=user,
            known=known,
            better_than_population=gain >= LEAST_GAIN,
            expected_gain=gain,
            topics=[named_topic(model, topic) | {"probability": p} for topic, p in zip(topics, chances, strict=True)],
            time={
                "bucket": bucket,
                "hours": _hours(bucket, len(times)),
                "probability": times[bucket],
                "probabilities": times,
            },
        )


def _hours(bucket: int, buckets: int) -> str:
    """Return a part of the day as text, such as `08:00-12:00`."""
    minutes = [edge * 24 * 60 // buckets for edge in (bucket, bucket + 1)]
    return "-".join(f"{minute // 60:02}:{minute % 60:02}" for minute in minutes)
