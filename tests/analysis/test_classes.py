import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import precision_recall_fscore_support
from sklearn.svm import LinearSVC

from jaxca.analysis.class_features import Counted, Features
from jaxca.analysis.class_scores import calibration_error, class_scores
from jaxca.analysis.classes import WordFeatures
from jaxca.data.text.rules import Rules
from jaxca.data.text.tokens import Tokenizer
from jaxca.models.svm import fit_svm


def test_the_solver_finds_what_liblinear_finds():
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((300, 80)) / np.arange(2, 82) + 0.05).astype(np.float32)
    labels, costs = x[:, :4].sum(1) > 0.2, rng.random(300, np.float32)
    signs = np.where(labels[:, None] == [False, True], 1, -1).astype(np.float32)
    weights = x.T @ fit_svm(lambda values: x @ (x.T @ values), signs, costs, 0)
    expected = LinearSVC(fit_intercept=False, tol=1e-8).fit(x, labels, costs).coef_[0]
    assert_allclose(weights.T, [-expected, expected], atol=0.03 * np.abs(expected).max())


@given(st.lists(st.lists(st.sampled_from(["a", "card", "cards", "carding", "lost", "銀"]), max_size=30), min_size=2))
def test_the_stored_classifier_gives_the_trained_scores_and_its_words_add_up_to_them(texts):
    tokenizer, rng, rows = Tokenizer(Rules()), np.random.default_rng(0), np.arange(len(texts) + 1)
    corpus = tokenizer.encode([*texts, ["a"]])
    words = WordFeatures.of(tokenizer.words, [word[:4] for word in tokenizer.words])
    counted = Counted.of(corpus, words, rng.standard_normal((len(words.own), 5), np.float32), 3)
    features, coefficients = Features(counted, rows, rows % 3, 3), rng.standard_normal((len(rows), 3), np.float32)
    classes, expected = (
        features.classes(features.weights(rows, coefficients), (1, 0)),
        features.gram(rows)(coefficients),
    )
    scores = classes.scores(corpus, scored := classes.of_words(words))
    assert_allclose(scores, expected, atol=0.01 * np.abs(expected).max())
    added, beyond = classes.contributions(corpus, scored, rows % 3), scores - classes.biases
    assert_allclose(added.sums(added.weights), beyond[rows, rows % 3] - beyond.mean(1), atol=1e-3, rtol=1e-3)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_class_scores_equal_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    expected = precision_recall_fscore_support(truth, predicted, labels=range(4), zero_division=np.nan)
    assert_allclose(np.array([list(own.values()) for own in class_scores(truth, predicted, 4)], float).T, expected)


def test_the_calibration_error_weighs_each_bins_gap_by_its_size():
    confidence, right = np.array([1, 0.9, 0.95, 0.55]), np.array([True, False, True, True])
    assert calibration_error(confidence, right) == pytest.approx(3 / 4 * (0.95 - 2 / 3) + 1 / 4 * 0.45)
