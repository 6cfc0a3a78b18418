"""Training a classifier: a support vector machine, self-training on unlabelled texts, and calibration."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Float32, Int64

from jaxca.analysis.class_features import Counted, Dense, Features, Rows
from jaxca.analysis.classes import Classes, calibrated
from jaxca.analysis.groups import AnchorGraph, centred, mean_direction
from jaxca.analysis.kmeans import Vectors
from jaxca.models.svm import fit_svm
from jaxca.runtime.random import random

Labels = Int64[np.ndarray, " texts"]
"""Each text's class, or -1 where it has no label."""

FOLDS, ENOUGH_HELD_OUT = 5, 1500
"""Folds are held out in turn until so many texts have been."""
MOST_UNLABELLED, LEAST_UNLABELLED = 20_000, 0.5
"""Self-training uses at most so many texts, and is tried from this many for each labelled one."""
GUESS_COST = 0.1
"""Of a confident guess, against a given label."""
BLENDS = (0, 0.5, 0.85)
"""The shares of the self-trained model from which the held-out texts choose."""
DAMPINGS = (0, 0.5, 1.5, 4)
"""They choose among these too, as multiples of the scores' usual standard deviation."""


class Trained(NamedTuple):
    classes: Classes
    held_out_accuracy: float | None
    """None where no class has two labelled texts."""


def fit_classes(
    counted: Counted,
    labels: Labels,
    embed: Callable[[Rows], Vectors],
    cost: float,
    seed: int,
    advance: Callable[[int], object],
) -> Trained:
    """Train on all labels, with the share of self-training and the temperature that suit held-out ones."""
    rng, count, graph = random(seed, 22), int(labels.max()) + 1, None
    labelled = np.flatnonzero(labels >= 0)
    unlabelled = rng.permutation(np.flatnonzero((labels < 0) & (np.diff(counted.counts.indptr) > 0)))[:MOST_UNLABELLED]
    pool = rng.permutation(np.concatenate([labelled, unlabelled]))
    if len(unlabelled) >= LEAST_UNLABELLED * len(labelled):
        graph = AnchorGraph.of(centred(points := embed(pool), mean_direction(points)))

    def train(held_out: Rows) -> tuple[Features, Float32[np.ndarray, "models _ classes"]]:
        """Return the weights from the other labels alone and, given enough other texts, after self-training."""
        rows = np.setdiff1d(labelled, held_out)
        features = Features(counted, rows, labels[rows], count)

        def fit(rows: Rows, targets: Rows, costs: np.ndarray) -> Dense:
            signs = 2 * np.eye(count, dtype=np.float32)[targets] - 1
            return features.weights(rows, fit_svm(features.gram(rows), signs, (cost * costs).astype("f4"), seed))

        weights = [fit(labelled, labels[labelled], np.isin(labelled, rows))]  # the same shapes need no new program
        if graph:
            guesses, confidence = _guesses(features.scores(pool, weights[0]), graph)
            costs = np.where(labels[pool] < 0, GUESS_COST * confidence, np.isin(pool, rows))
            weights.append(fit(pool, np.where(labels[pool] < 0, guesses, labels[pool]), costs))
        advance(len(rows))
        return features, np.stack(weights)

    def held_out_scores(fold: Rows) -> Float32[np.ndarray, "models texts classes"]:
        features, weights = train(fold)
        return np.stack([features.scores(fold, own) for own in weights])

    mixes = np.array([[1 - share, share] for share in BLENDS] if graph else [[1]], np.float32)
    (features, weights), best, calibration, accuracy = train(labelled[:0]), len(mixes) // 2, (2.0, 0.0), None
    if folds := _folds(labelled, labels, rng):
        scores = np.tensordot(mixes, np.concatenate(list(map(held_out_scores, folds)), axis=1), 1)
        truth = labels[np.concatenate(folds)]
        # Labels are often given to equally many texts of each class, however common the classes are.
        sizes = np.bincount(np.append(labels[labelled], features.scores(unlabelled, weights[-1]).argmax(1)))
        shares = sizes[truth] / np.bincount(truth)[truth]
        tried = (
            (*_calibration(own, truth, shares / shares.sum(), damping), number)
            for number, own in enumerate(scores)
            for damping in DAMPINGS
        )
        _, calibration, best = min(tried)
        accuracy = float(np.mean(scores[best].argmax(1) == truth))
    return Trained(features.classes(np.tensordot(mixes[best], weights, 1), calibration), accuracy)


def _guesses(scores: Dense, graph: AnchorGraph) -> tuple[Rows, Float32[np.ndarray, " texts"]]:
    """Return each text's class by its own scores and its neighbours', with a confidence from 0 to 1."""
    scores = scores - scores.mean(1, keepdims=True)
    votes = graph.to_anchors @ graph.votes(scores)
    scores = scores / (scores.std() + 1e-9) + votes / (votes.std() + 1e-9)
    margins = np.diff(np.sort(scores)[:, -2:])[:, 0]
    return scores.argmax(1), np.minimum(margins / (np.median(margins) + 1e-9), 1)


def _folds(rows: Rows, labels: Labels, rng: np.random.Generator) -> list[Rows]:
    """Return stratified folds to hold out. A class's only text is in none."""
    rows = rng.permutation(rows[np.bincount(labels[rows])[labels[rows]] > 1])
    rows = rows[labels[rows].argsort(kind="stable")]
    wanted = min(-(-ENOUGH_HELD_OUT * FOLDS // max(len(rows), 1)), FOLDS, len(rows))
    return [rows[fold::FOLDS] for fold in range(wanted)]


def _calibration(
    scores: Dense, truth: Rows, shares: Float[np.ndarray, " texts"], damping: float
) -> tuple[float, tuple[float, float]]:
    """Find the factor at which the mean confidence equals the accuracy. Returns the Brier score and the calibration.

    The accuracy is smoothed, so that a few texts with no mistake do not yield certainty.
    """
    accuracy = (len(truth) * (shares @ (scores.argmax(1) == truth)) + 0.5) / (len(truth) + 1)
    low, high, damping = 0.1, 1000.0, damping / max(float(scores.std(1).mean()), 1e-6)
    for _ in range(14):
        factor = (low * high) ** 0.5
        probabilities = calibrated(scores, factor, damping)
        low, high = (low, factor) if shares @ probabilities.max(1) > accuracy else (factor, high)
    probabilities[np.arange(len(truth)), truth] -= 1
    return float(shares @ np.square(probabilities).sum(1)), (factor, damping)
