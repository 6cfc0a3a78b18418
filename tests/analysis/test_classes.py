import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse import random_array
from scipy.special import expit
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from jaxca.analysis.class_calibration import SeveralLabels
from jaxca.analysis.class_familiarity import Familiarity
from jaxca.analysis.class_features import Counted, Features
from jaxca.analysis.class_scores import calibration_error, class_scores, summary_scores
from jaxca.analysis.classes import WordFeatures, frequencies
from jaxca.data.text.rules import Rules
from jaxca.data.text.tokens import cut
from jaxca.models.svm import TOLERANCE, fit_svm


@pytest.mark.parametrize("cost", [1e-6, 0.01, 0.3, 10, 100])
@pytest.mark.parametrize("width", [60, 900], ids=["noisy", "separable"])
def test_the_solver_finds_what_liblinear_finds_at_any_cost(cost, width):
    rng = np.random.default_rng(0)
    x = normalize(random_array((400, width), density=12 / width, rng=rng).toarray() + 0.01).astype(np.float32)
    labels = (x @ rng.standard_normal((width, 3)) + 0.3 * rng.standard_normal((400, 3))).argmax(1)
    signs = np.where(labels[:, None] == np.arange(3), 1, -1).astype(np.float32)
    weights = rng.uniform(0.2, 2, 400).astype(np.float32)
    liblinear = LinearSVC(C=cost, fit_intercept=False, dual=False, tol=1e-10, max_iter=100_000)
    expected = liblinear.fit(x.astype(float), labels, weights).coef_.T

    def solved(**options):
        return x.T @ fit_svm(lambda values: x @ (x.T @ values), signs, cost * weights, **options)

    def objective(w):
        return np.square(w).sum() / 2 + cost * weights @ np.square((1 - signs * (x @ w)).clip(0)).sum(1)

    assert objective(solved()) == pytest.approx(objective(expected), rel=TOLERANCE**2)
    assert np.linalg.norm(solved() - expected) < TOLERANCE * np.linalg.norm(expected)
    assert np.linalg.norm(solved(tolerance=0.002) - expected) < 0.005 * np.linalg.norm(expected)


@given(st.lists(st.lists(st.sampled_from(["a", "card", "cards", "carding", "lost", "銀"]), max_size=30), min_size=2))
def test_the_stored_classifier_gives_the_trained_scores_and_its_words_add_up_to_them(texts):
    rng = np.random.default_rng(0)
    corpus = cut(Rules(), [*texts, ["a"]])
    rows = np.arange(len(corpus))
    words = WordFeatures.of(corpus.words, [word[:4] for word in corpus.words])
    counted = Counted.of(corpus, words, rng.standard_normal((len(corpus.words), 5), np.float32), 3, rows >= 0)
    features = Features(counted, rows, np.eye(3, dtype=bool)[rows % 3])
    coefficients = rng.standard_normal((len(rows), 3), np.float32)
    classes = features.classes(features.machine(rows, coefficients))
    expected = features.gram(rows)(coefficients)

    scored = classes.of_words(words)
    scores = classes.scores(corpus, frequencies(corpus, len(corpus.words)), scored)
    assert_allclose(scores, expected, atol=0.01 * np.abs(expected).max())
    added = classes.contributions(corpus, scored, rows % 3)
    beyond = scores - classes.biases
    assert_allclose(added.sums(added.weights), beyond[rows, rows % 3] - beyond.mean(1), atol=1e-3, rtol=1e-3)


@given(st.integers(0, 2**32 - 1), st.integers(1, 12))
def test_scores_equal_scikit_learns(seed, texts):
    truth, chosen = np.random.default_rng(seed).random((2, texts, 4)) < 0.3
    expected = precision_recall_fscore_support(truth, chosen, average=None, zero_division=np.nan)
    assert_allclose(np.array([list(own.values()) for own in class_scores(truth, chosen)], float).T, expected)
    means = [f1_score(truth, chosen, average=average, zero_division=np.nan) for average in ("micro", "macro")]
    found = np.array(list(summary_scores(truth, chosen).values()), float)
    assert_allclose(found, [accuracy_score(truth, chosen), *means])


def test_the_calibration_error_weighs_each_bins_gap_by_its_size():
    confidence = np.array([1, 0.9, 0.95, 0.55])
    right = np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.45)


def test_each_label_gets_the_sigmoid_that_made_its_data_and_a_rare_one_a_lower_threshold():
    rng = np.random.default_rng(0)
    scores = rng.standard_normal((20_000, 2), np.float32)
    chances = expit(scores * [4, 1.5] + [0, -3])
    rule = SeveralLabels.fit(scores, rng.random(scores.shape) < chances, np.ones(len(scores)), False)
    assert_allclose(rule.probabilities(scores, np.ones(len(scores))), chances, atol=0.03)
    assert rule.thresholds[1] < rule.thresholds[0] < 0.5


@pytest.mark.parametrize("held_out", [10, 20, 1000])
def test_at_most_one_in_twenty_texts_like_the_held_out_ones_is_unfamiliar(held_out):
    rng = np.random.default_rng(0)
    new = rng.standard_normal((2000, 3), np.float32)
    rules = [Familiarity.fit(rng.standard_normal((held_out, 3), np.float32)) for _ in range(200)]
    assert 0.02 < np.mean([rule.trust(new) < 1 for rule in rules]) < 0.06
