"""Topics over time, and which of them continue into the next slice."""

from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int

from jaxca.config.topics import TopicSettings
from jaxca.topics.memory import interpolate, persistence, recency, recency_weight
from jaxca.topics.queries import Queries
from jaxca.topics.slices import slice_of

SliceCounts = Int[np.ndarray, "slices topics"]

_OUTLOOKS = {(True, True): "continues", (False, True): "rises", (True, False): "fades"}
"""By whether a topic is active now, and in the forecast."""


def counts_by_slice(queries: Queries, config: TopicSettings) -> tuple[Int[np.ndarray, " slices"], SliceCounts]:
    """Return the numbers of the slices that hold a topic, and their topics' counts."""
    rows = queries.topic >= 0
    numbers, slices = np.unique(slice_of(queries.instants[rows], config), return_inverse=True)
    cells = slices * config.topics + queries.topic[rows]
    return numbers, np.bincount(cells, minlength=len(numbers) * config.topics).reshape(-1, config.topics)


def next_shares(counts: SliceCounts) -> Float[np.ndarray, "slices topics"]:
    """Forecast the topic shares after each slice by the source's score, applied to topics in place of words.

    It sums counts and not shares, so that a slice of a few queries counts for little.
    """
    recent = lasting = np.full(counts.shape[1], -np.inf)
    forecasts = np.empty(counts.shape)
    for n, logs in enumerate(np.log(counts.clip(1e-9))):
        recent = recency(recent, logs, n)
        lasting = persistence(lasting, logs, n, decay=False)
        forecasts[n] = np.exp(interpolate(recent, lasting, recency_weight(counts[n], counts[n - 1] if n else None)))
    return forecasts


def active(counts: np.ndarray) -> Bool[np.ndarray, "*slices topics"]:
    """Tell which topics have at least an even share. Nearly every topic merely occurs in a large slice."""
    return counts * counts.shape[-1] >= counts.sum(-1, keepdims=True)


def continuation(counts: SliceCounts) -> list[dict[str, Any]]:
    """Return the topics that are active now or will be, the largest first."""
    # A slice that has only just opened says little, so until it is half full the one before it counts too.
    last = counts[-2:].sum(0) if 2 * counts[-1].sum() < counts[-2:][0].sum() else counts[-1]
    shares = last / last.sum()
    forecast = next_shares(counts)[-1]
    active_now = active(last)
    active_next = active(forecast)
    return [
        {
            "topic": topic,
            "outlook": _OUTLOOKS[active_now[topic], active_next[topic]],
            "share": float(shares[topic]),
            "next_share": float(forecast[topic]),
        }
        for topic in np.argsort(-forecast, kind="stable").tolist()
        if active_now[topic] or active_next[topic]
    ]


def score_continuation(counts: SliceCounts, first: int) -> dict[str, Any]:
    """Forecast each slice from `first` on, given those before it. Slices weigh by their queries."""
    first = max(first, 1)
    if first >= len(counts):
        return {"slices": 0, "methods": {}}
    shares = counts / counts.sum(1, keepdims=True)
    sizes = counts[first:].sum(1)

    def score(forecasts: Float[np.ndarray, "slices topics"]) -> dict[str, float]:
        said = forecasts[first - 1 : -1]
        seen = shares[first:]
        return {
            "accuracy": float(np.average((active(said) == active(seen)).mean(1), weights=sizes)),
            "share_error": float(np.average(np.abs(said - seen).sum(1) / 2, weights=sizes)),
        }

    methods = {"recency and persistence": score(next_shares(counts)), "same as the last slice": score(shares)}
    return {"slices": len(sizes), "methods": methods}
