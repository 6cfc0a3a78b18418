"""Cutting a log into time slices."""

import numpy as np
from jaxtyping import Int, Int64

from jaxca.config.topics import TopicSettings
from jaxca.topics.queries import DAY, MONDAY

SLICE_WIDTHS = (1 / 24, 1, 7, 28, 91, 364)
"""In days. Whole days and weeks, so that a slice's topics do not just reflect its hours or weekdays."""
MOST_SLICES = 100


def slice_days(instants: Int64[np.ndarray, " rows"]) -> float:
    """Return the narrowest width that cuts the log into at most a hundred slices. Stray dates do not count."""
    stray = len(instants) // 200
    days = (instants[-1 - stray] - instants[stray]) / DAY
    return next((width for width in SLICE_WIDTHS if days <= MOST_SLICES * width), SLICE_WIDTHS[-1])


def slice_of(instants: Int64[np.ndarray, " rows"], config: TopicSettings) -> Int64[np.ndarray, " rows"]:
    """Return each instant's slice. They are counted from a fixed Monday in UTC, so later rows never move an edge."""
    return (instants - MONDAY) // _width(config)


def slice_start(numbers: Int[np.ndarray, " slices"], config: TopicSettings) -> np.ndarray:
    return (numbers * _width(config) + MONDAY).astype("datetime64[us]")


def topic_counts(topic: Int[np.ndarray, " rows"], topics: int) -> Int[np.ndarray, " topics"]:
    return np.bincount(topic[topic >= 0], minlength=topics)


def _width(config: TopicSettings) -> int:
    assert config.slice_days is not None, "fitting sets it"
    return round(config.slice_days * DAY)
