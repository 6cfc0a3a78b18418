"""Ranks, intervals and calibration."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from jaxca.runtime.random import random
from jaxca.topics.queries import DAY

PerRow = Float[np.ndarray, " scored"]

CALIBRATION_BINS = 10
LEAST_GAIN = 1.1
"""A forecast counts as better than the population's if it expects a reciprocal rank this many times as high."""


class Bootstrap:
    """95% intervals. One user's queries of one day go together, so those groups are resampled, and not rows."""

    def __init__(self, users: Int[np.ndarray, " scored"], instants: Int[np.ndarray, " scored"]) -> None:
        groups = np.unique(np.stack([users, instants // DAY], 1), axis=0, return_inverse=True)[1]
        count = min(groups.max(initial=0) + 1, 5000)
        self._groups = groups % count  # pooling independent groups changes the cost and not the interval
        self._draws = random(0).multinomial(count, np.full(count, 1 / count), 1000).astype(float)

    def ratio(self, values: PerRow, others: PerRow) -> dict[str, float] | None:
        """Return Σ values / Σ others, with both resampled alike, or None if that can be undefined."""
        above, below = (
            self._draws @ np.bincount(self._groups, column, self._draws.shape[1]) for column in (values, others)
        )
        if not below.all():
            return None
        low, high = np.quantile(above / below, [0.025, 0.975]).tolist()
        return {"value": float(values.sum() / others.sum()), "low": low, "high": high}

    def mean(self, values: PerRow) -> dict[str, float] | None:
        return self.ratio(values, np.ones(len(values)))


def ranking(scores: Float[np.ndarray, "targets topics"]) -> Int[np.ndarray, "targets topics"]:
    """Return the topics from the highest score to the lowest. Ties go to the lower id."""
    return np.argsort(-scores, axis=1, kind="stable").astype(np.int16)


def ranks_of(
    truth: Int[np.ndarray, " targets"], ranked: Int[np.ndarray, "targets topics"]
) -> Int[np.ndarray, " targets"]:
    """Return the place of each true topic, counted from 1."""
    return 1 + (ranked == truth[:, None]).argmax(1)


def expected_gain(
    forecasts: Float[np.ndarray, "batch topics"], population: Float[np.ndarray, "#batch topics"]
) -> Float[np.ndarray, " batch"]:
    """Return the reciprocal rank that each forecast expects of its own order, over that of the population's order."""
    reciprocals = 1 / np.arange(1, forecasts.shape[1] + 1)
    theirs = np.take_along_axis(forecasts, ranking(population), 1)
    return np.vecdot(np.sort(forecasts)[:, ::-1], reciprocals) / np.vecdot(theirs, reciprocals)


def calibration_of(forecasts: Float[np.ndarray, "scored classes"], truth: Int[np.ndarray, " scored"]) -> dict[str, Any]:
    """Compare the first choice's probability with how often it is right, in bins with equal numbers of rows."""
    said = forecasts.max(1).astype(float)
    right = forecasts.argmax(1) == truth
    parts = np.array_split(np.argsort(said, kind="stable"), min(CALIBRATION_BINS, len(said)))
    bins = [{"rows": len(p), "probability": float(said[p].mean()), "accuracy": float(right[p].mean())} for p in parts]
    return {
        "error": sum(part["rows"] * abs(part["probability"] - part["accuracy"]) for part in bins) / len(said),
        "probability": float(said.mean()),
        "accuracy": float(right.mean()),
        "log_loss": -float(np.log(forecasts[np.arange(len(truth)), truth].clip(1e-30)).mean(dtype=float)),
        "bins": bins,
    }
