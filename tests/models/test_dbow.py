import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from jaxca.models.dbow import dbow_loss, normalize_weights
from jaxca.models.pooling import WordVectors
from jaxca.models.solver import Solver, infer

NEGATIVE, BIAS = 3.0, -1.5


@pytest.fixture
def batch():
    rng = np.random.default_rng(0)
    documents, contexts, negatives = (rng.normal(size=s).astype(np.float32) for s in [(3, 4), (3, 5, 4), (6, 4)])
    weights = rng.random((3, 5), np.float32)
    weights[1, 3:] = 0
    return documents, contexts, weights, negatives


def by_occurrence(documents, contexts, weights, negatives):
    """The loss of each document and the three gradients, one occurrence and one negative at a time."""
    loss = np.zeros(len(documents))
    for_documents, for_contexts, for_negatives = (np.zeros(x.shape) for x in (documents, contexts, negatives))
    for (i, j), psi in np.ndenumerate(weights):
        d, c = documents[i], contexts[i, j]
        loss[i] -= psi * np.log(expit(c @ d + BIAS))
        for_documents[i] -= psi * expit(-c @ d - BIAS) * c
        for_contexts[i, j] -= psi * expit(-c @ d - BIAS) * d
        share = psi * NEGATIVE / len(negatives)
        for k, noise in enumerate(negatives):
            loss[i] -= share * np.log(expit(-noise @ d - BIAS))
            for_documents[i] += share * expit(noise @ d + BIAS) * noise
            for_negatives[k] += share * expit(noise @ d + BIAS) * d
    return loss, (for_documents, for_contexts, for_negatives)


def test_the_loss_is_weighted_negative_sampling(batch):
    assert_allclose(dbow_loss(*batch, NEGATIVE, BIAS), by_occurrence(*batch)[0], rtol=1e-5)


def test_the_gradient_inside_a_users_jit_matches_the_hand_derived_one(batch):
    gradients = jax.jit(jax.grad(lambda *arrays: dbow_loss(*arrays, NEGATIVE, BIAS).sum(), (0, 1, 3)))(*batch)
    for found, expected in zip(gradients, by_occurrence(*batch)[1], strict=True):
        assert_allclose(found, expected, rtol=1e-4, atol=1e-5)


def test_padding_and_batch_mates_do_not_change_a_loss(batch):
    documents, contexts, weights, negatives = batch
    alone = dbow_loss(documents[1:2], contexts[1:2, :3], weights[1:2, :3], negatives, NEGATIVE, BIAS)
    assert_allclose(alone[0], dbow_loss(*batch, NEGATIVE, BIAS)[1], rtol=1e-5)


def test_huge_logits_give_a_finite_loss(batch):
    assert np.isfinite(dbow_loss(batch[0] * 1e6, *batch[1:], NEGATIVE, BIAS)).all()


@pytest.mark.parametrize("run", [lambda function: function, jax.jit], ids=["numpy", "jax"])
@pytest.mark.parametrize("parts", [1, 5])
def test_inference_takes_adagrad_steps_from_zero_on_the_loss(batch, run, parts):
    _, contexts, weights, negatives = batch

    def solve(contexts, shares, noise):
        owners = np.arange(3).repeat(parts) if parts > 1 else None
        words = WordVectors(contexts.reshape(3 * parts, -1, 4), owners=owners, texts=3)
        return infer(words, shares.reshape(3 * parts, -1), noise, Solver(4, 0.7, NEGATIVE, BIAS))

    d, squares = np.zeros((3, 4)), 0
    for _ in range(4):
        gradient = by_occurrence(d, contexts, weights, negatives)[1][0]
        squares += (gradient**2).sum(1, keepdims=True)
        d -= 0.7 * gradient / np.sqrt(squares)
    assert_allclose(run(solve)(contexts, weights / weights.sum(1, keepdims=True), negatives), d, atol=1e-5)


def test_normalized_weights_are_the_softmax_at_mean_one_even_at_a_tiny_temperature():
    raw = jax.numpy.array([0.1, 0.4, 0.2])
    np.testing.assert_allclose(normalize_weights(raw, 0.5), np.exp(2 * raw) / np.exp(2 * raw).mean(), rtol=1e-5)
    np.testing.assert_allclose(normalize_weights(raw, 1e-20), [0, 3, 0])
