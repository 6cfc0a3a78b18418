"""From a classifier's scores to probabilities and labels, by rules that are fitted to held-out texts.

Each rule also takes the `trust` in each text, from 0 to 1, which is below 1 for one that is unlike the training texts.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Float32, Float64, Int

from jaxca.analysis.classes import Scores

Probabilities = Float64[np.ndarray, "texts classes"]
Members = Bool[np.ndarray, "texts classes"]
"""Whether each text has each label."""
PerText = Float[np.ndarray, " texts"]

DAMPINGS = (0, 0.5, 1.5, 4)
"""The held-out texts choose among these, as multiples of the scores' usual standard deviation."""
USUAL_FACTOR = 8.0
USUAL_FACTOR_TEXTS = 30
"""With ten labels a class, most corpora want a factor near this. That counts as so many held-out texts."""
USUAL_SLOPE = 3.0
SHARED_SPREAD = 2.0
OWN_SPREAD = 1.0
"""The prior's standard deviations for the sigmoid that all labels share, and for each label's departure from it."""


@dataclass(frozen=True)
class OneLabel:
    """The softmax of the scores times `factor / (1 + damping · their standard deviation)`.

    A text with many telling words has wide scores even where they point to several classes, hence the damping.
    """

    factor: Float32[np.ndarray, "1"]
    damping: Float32[np.ndarray, "1"]

    @classmethod
    def fit(cls, scores: Scores, truth: Int[np.ndarray, " texts"], weights: PerText) -> "OneLabel":
        """Find the rule whose mean confidence is its accuracy, and whose Brier score is least."""
        if not len(truth):
            return cls._of(USUAL_FACTOR, 0)
        shares = weights / weights.sum()
        spread = max(float(scores.std(1).mean()), 1e-6)
        usual_confidence = shares @ cls._of(USUAL_FACTOR, 0).probabilities(scores).max(1)
        accuracy = shares @ (scores.argmax(1) == truth)
        # The accuracy on a few texts is mostly chance, and no mistake among them is no ground for certainty.
        confidence = np.average([accuracy, usual_confidence], weights=[len(truth), USUAL_FACTOR_TEXTS])

        def with_damping(damping: float) -> OneLabel:
            low = 0.1
            high = 1000.0
            for _ in range(14):
                factor = (low * high) ** 0.5
                rule = cls._of(factor, damping / spread)
                if shares @ rule.probabilities(scores).max(1) > confidence:
                    high = factor
                else:
                    low = factor
            return rule

        return min(map(with_damping, DAMPINGS), key=lambda rule: shares @ rule.brier_scores(scores, truth))

    def probabilities(self, scores: Scores, trust: PerText | None = None) -> Probabilities:
        """Return the probabilities. What is not trusted is spread evenly over the classes."""
        logits = scores * (self.factor / (1 + self.damping * scores.std(1, dtype=float, keepdims=True)))
        odds = np.exp(logits - logits.max(1, keepdims=True))
        probabilities = odds / odds.sum(1, keepdims=True)
        if trust is None:
            return probabilities
        return trust[:, None] * probabilities + (1 - trust[:, None]) / scores.shape[1]

    def brier_scores(self, scores: Scores, truth: Int[np.ndarray, " texts"]) -> PerText:
        errors = self.probabilities(scores)
        errors[np.arange(len(truth)), truth] -= 1
        return np.square(errors).sum(1)

    def chosen(self, probabilities: Probabilities) -> Members:
        return probabilities.argmax(1)[:, None] == np.arange(probabilities.shape[1])

    @classmethod
    def _of(cls, factor: float, damping: float) -> Self:
        return cls(np.array([factor], np.float32), np.array([damping], np.float32))


@dataclass(frozen=True)
class SeveralLabels:
    """Platt's sigmoid and a threshold for each label."""

    slopes: Float32[np.ndarray, " classes"]
    intercepts: Float32[np.ndarray, " classes"]
    thresholds: Float32[np.ndarray, " classes"]
    at_least_one: Bool[np.ndarray, "1"]
    """Whether every training text had a label, so that a text that reaches no threshold gets its likeliest."""

    @classmethod
    def fit(cls, scores: Scores, truth: Members, weights: PerText, at_least_one: bool) -> Self:
        """Fit the sigmoids, and set each threshold between the best for micro F1 and the best for macro F1.

        With calibrated probabilities, the threshold that gives the best F1 is half of that F1.
        """
        slopes, intercepts = _sigmoids(scores, truth, weights)
        probabilities = _sigmoid(scores * slopes + intercepts)
        overall = _best_f1(probabilities.ravel(), truth.ravel(), default=1)
        own = np.array([_best_f1(*label, default=overall) for label in zip(probabilities.T, truth.T, strict=True)])
        thresholds = (own + overall) / 4
        slopes, intercepts, thresholds = np.array([slopes, intercepts, thresholds], np.float32)
        return cls(slopes, intercepts, thresholds, np.array([at_least_one]))

    def probabilities(self, scores: Scores, trust: PerText) -> Probabilities:
        return trust[:, None] * _sigmoid(scores * self.slopes + self.intercepts)

    def chosen(self, probabilities: Probabilities) -> Members:
        chosen = probabilities >= self.thresholds
        if self.at_least_one:
            unlabelled = np.flatnonzero(~chosen.any(1))
            chosen[unlabelled, probabilities[unlabelled].argmax(1)] = True
        return chosen


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits.astype(float) / 2)) / 2


def _sigmoids(scores: Scores, truth: Members, weights: PerText) -> Float64[np.ndarray, "2 classes"]:
    """Return the likeliest slopes and intercepts. A rare label stays near those that all labels share."""
    from scipy.optimize import minimize

    count = scores.shape[1]
    means = np.zeros((2, 1 + count))
    means[0, 0] = USUAL_SLOPE
    spreads = np.array([SHARED_SPREAD] + [OWN_SPREAD] * count)

    def sigmoids(standardised: np.ndarray) -> np.ndarray:
        values = means + spreads * standardised.reshape(2, -1)
        return values[:, :1] + values[:, 1:]

    def loss_and_gradient(standardised: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, intercepts = sigmoids(standardised)
        logits = scores * slopes + intercepts
        loss = weights @ (np.logaddexp(0, logits) - truth * logits).sum(1)
        errors = _sigmoid(logits) - truth
        own = np.stack([weights @ (errors * scores), weights @ errors])
        gradient = spreads * np.column_stack([own.sum(1), own])
        return loss + standardised @ standardised / 2, gradient.ravel() + standardised

    found = minimize(loss_and_gradient, np.zeros(means.size), jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    return sigmoids(found.x)


def _best_f1(probabilities: Float[np.ndarray, " n"], truth: Bool[np.ndarray, " n"], default: float) -> float:
    """Return the best F1 that any threshold gives, or the `default` where nothing is true."""
    if not truth.any():
        return default
    found = truth[np.argsort(-probabilities, kind="stable")].cumsum()
    return float((2 * found / (np.arange(1, len(truth) + 1) + found[-1])).max())
