"""Training a classifier: a support vector machine, self-training on unlabelled texts, and calibration."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float32

from jaxca.analysis.class_calibration import Members, OneLabel, SeveralLabels
from jaxca.analysis.class_familiarity import Centres, Familiarity, Signals
from jaxca.analysis.class_features import Counted, Features, Machine, Rows
from jaxca.analysis.classes import Classes, Scores
from jaxca.analysis.groups import AnchorGraph, centred, mean_direction
from jaxca.analysis.kmeans import Vectors
from jaxca.data.threads import mapped
from jaxca.models.svm import fit_svm
from jaxca.runtime.random import random

FOLDS = 5
ENOUGH_HELD_OUT = 1500
"""Folds are held out in turn until so many texts have been."""
LARGEST_FOLD = 10_000
HEAD_START = 0.8
"""With many classes, every score starts this far below 0, since most texts are not in most classes."""
MOST_UNLABELLED = 20_000
LEAST_UNLABELLED = 0.5
"""Self-training is tried from this many unlabelled texts for each labelled one."""
GUESS_COST = 0.1
"""Of a confident guess, against a given label."""
SELF_TRAINED_SHARE = 0.85
"""Of the final machine, where the held-out texts show that self-training is safe."""
LEAST_KAPPA = 1 / 3
"""Self-training needs guesses that are surely this much of the way from chance to being always right."""
CHANCE_MISTAKES = 2
"""It may get so many more held-out texts wrong than the labels alone do, since it helps more often than it harms."""


class Targets(NamedTuple):
    """What is known of each text."""

    members: Members
    labelled: Bool[np.ndarray, " texts"]
    weights: Float32[np.ndarray, " texts"]
    multi_label: bool


class Trained(NamedTuple):
    classes: Classes
    calibration: OneLabel | SeveralLabels
    centres: Centres
    familiarity: Familiarity
    held_out_truth: Members
    held_out_chosen: Members


def fit_classes(
    counted: Counted,
    targets: Targets,
    embed: Callable[[Rows], Vectors],
    cost: float,
    seed: int,
    advance: Callable[[int], object],
) -> Trained:
    """Train on all labels. Held-out ones decide on self-training, the calibration and what is familiar."""
    rng = random(seed, 22)
    trainer = _Trainer(counted, targets, cost, _Pool.of(counted, targets, embed, rng))
    folds = _folds(targets, rng)
    held_out = np.concatenate([np.empty(0, np.int64), *folds])
    truth = targets.members[held_out]
    weights = targets.weights[held_out] / targets.weights[targets.labelled].mean()
    all_machines = mapped(trainer.train, [held_out[:0], *folds])
    final = next(all_machines)
    advance(int(targets.labelled.sum()))
    tests = [trainer.test(fold, machines) for fold, machines in zip(folds, all_machines, strict=True)]

    no_scores = np.empty((0, truth.shape[1]), np.float32)
    scores = np.concatenate([no_scores, *(test.scores for test in tests)])
    self_trained_scores = np.concatenate([no_scores, *(test.self_trained_scores for test in tests)])
    machine = final.supervised
    if trainer.pool is not None:
        if _is_safe(self_trained_scores, scores, truth):
            machine = final.self_trained
            scores = self_trained_scores
        # Labels are often given to equally many texts of each class, however common the classes are.
        sizes = np.bincount(final.features.scores(trainer.pool.rows, machine).argmax(1), minlength=truth.shape[1]) + 1
        weights = weights * (truth @ (sizes / truth.sum(0).clip(1)))

    calibration: OneLabel | SeveralLabels
    if targets.multi_label:
        always_labelled = bool(targets.members[targets.labelled].any(1).all())
        calibration = SeveralLabels.fit(scores, truth, weights, always_labelled)
    else:
        calibration = OneLabel.fit(scores, truth.argmax(1), weights)
    signals = np.concatenate([np.empty((0, 3), np.float32), *(test.signals for test in tests)])
    signals[:, 0] = scores.max(1)
    return Trained(
        final.features.classes(machine),
        calibration,
        counted.centres(np.arange(len(targets.members)), targets.members),
        Familiarity.fit(signals),
        truth,
        calibration.chosen(calibration.probabilities(scores, np.ones(len(scores)))),
    )


def _is_safe(self_trained: Scores, supervised: Scores, truth: Members) -> bool:
    """Tell whether held-out texts speak for self-training.

    It draws the classes towards the texts' subjects, which harms those of another kind, such as sentiment. A few dozen
    texts cannot show a harm of some points, but they do show whether its guesses are far better than chance.
    """
    texts = len(truth)
    if not texts:
        return False
    rows = np.arange(texts)
    guesses = self_trained.argmax(1)
    right = truth[rows, guesses].sum()
    if right + CHANCE_MISTAKES < truth[rows, supervised.argmax(1)].sum():
        return False
    accuracy = (right + 2) / (texts + 4)  # Agresti and Coull's interval
    least_accuracy = accuracy - 2 * math.sqrt(accuracy * (1 - accuracy) / (texts + 4))
    chance = truth.mean(0)[guesses].mean()
    return bool(least_accuracy - chance > LEAST_KAPPA * (1 - chance))


class _Pool(NamedTuple):
    """The labelled and unlabelled texts that take part in self-training, and the graph of their vectors."""

    rows: Rows
    graph: AnchorGraph

    @staticmethod
    def of(
        counted: Counted, targets: Targets, embed: Callable[[Rows], Vectors], rng: np.random.Generator
    ) -> "_Pool | None":
        """Return None where there are too few unlabelled texts, or where a text can have several labels."""
        labelled = np.flatnonzero(targets.labelled)
        has_words = np.diff(counted.counts.indptr) > 0
        unlabelled = rng.permutation(np.flatnonzero(~targets.labelled & has_words))[:MOST_UNLABELLED]
        if targets.multi_label or len(unlabelled) < LEAST_UNLABELLED * len(labelled):
            return None
        rows = rng.permutation(np.concatenate([labelled, unlabelled]))
        vectors = embed(rows)
        graph = AnchorGraph.of(centred(vectors, mean_direction(vectors)))
        return None if graph is None else _Pool(rows, graph)

    def guesses(self, scores: Scores) -> tuple[Members, Float32[np.ndarray, " texts"]]:
        """Return each text's class by its own scores and its neighbours', with a confidence from 0 to 1."""
        scores = scores - scores.mean(1, keepdims=True)
        votes = self.graph.to_anchors @ self.graph.votes(scores)
        scores = scores / (scores.std() + 1e-9) + votes / (votes.std() + 1e-9)
        margins = np.diff(np.sort(scores)[:, -2:])[:, 0]
        confidence = np.minimum(margins / (np.median(margins) + 1e-9), 1)
        return scores.argmax(1)[:, None] == np.arange(scores.shape[1]), confidence


class _Machines(NamedTuple):
    features: Features
    supervised: Machine
    self_trained: Machine
    """The supervised one again, where there is no self-training."""


class _Test(NamedTuple):
    """What the machines that were trained without a fold make of its texts."""

    scores: Scores
    self_trained_scores: Scores
    signals: Signals


@dataclass(frozen=True)
class _Trainer:
    counted: Counted
    targets: Targets
    cost: float
    pool: _Pool | None

    def train(self, held_out: Rows) -> _Machines:
        """Train on the labels of all texts but those that are held out."""
        members, labelled, weights, _ = self.targets
        rows = np.setdiff1d(np.flatnonzero(labelled), held_out)
        features = Features(self.counted, rows, members[rows])
        supervised = self._fit(features, rows, members[rows], weights[rows])
        if self.pool is None:
            return _Machines(features, supervised, supervised)

        pool = self.pool.rows
        guesses, confidence = self.pool.guesses(features.scores(pool, supervised))
        pool_members = np.where(labelled[pool, None], members[pool], guesses)
        pool_weights = np.where(labelled[pool], weights[pool], GUESS_COST * confidence * weights[rows].mean())
        used = ~np.isin(pool, held_out)
        self_trained = self._fit(features, pool[used], pool_members[used], pool_weights[used])
        return _Machines(features, supervised, supervised.blended(self_trained, SELF_TRAINED_SHARE))

    def test(self, fold: Rows, machines: _Machines) -> _Test:
        """Score a fold with the machines that were trained without it."""
        features, supervised, self_trained = machines
        scores = features.scores(fold, supervised)
        others = np.setdiff1d(np.arange(len(self.targets.members)), fold)
        centres = self.counted.centres(others, self.targets.members[others])
        words = centres.of_words(self.counted.words.stems, self.counted.word_idf)
        return _Test(scores, features.scores(fold, self_trained), words.signals(self.counted.counts[fold], scores))

    def _fit(self, features: Features, rows: Rows, members: Members, weights: np.ndarray) -> Machine:
        signs = np.where(members, np.float32(1), np.float32(-1))
        offset = -HEAD_START * (1 - 2 / members.shape[1])
        coefficients = fit_svm(features.gram(rows), signs, (self.cost * weights).astype(np.float32), offset)
        return features.machine(rows, coefficients, offset)


def _folds(targets: Targets, rng: np.random.Generator) -> list[Rows]:
    """Return folds to hold out, stratified by each text's rarest label. A label's only text is in none."""
    sizes = targets.members.sum(0, dtype=np.int32)
    rows = rng.permutation(np.flatnonzero(targets.labelled))
    rows = rows[~targets.members[rows][:, sizes == 1].any(1)]
    rarest = np.where(targets.members[rows], sizes, len(targets.members) + 1).argmin(1)
    rows = rows[rarest.argsort(kind="stable")]
    count = max(FOLDS, math.ceil(len(rows) / LARGEST_FOLD))
    wanted = min(math.ceil(ENOUGH_HELD_OUT * count / max(len(rows), 1)), count, len(rows))
    return [rows[fold::count] for fold in range(wanted)]
