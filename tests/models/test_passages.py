import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from jaxca.data.vectors import unit
from jaxca.models.passages import passage_loss
from jaxca.models.pooling import WordVectors, pooling_shifts

rng = np.random.default_rng(0)
RUNS, RESTS = rng.standard_normal((2, 6, 5), np.float32)
WEIGHTS = rng.random(6, np.float32)


def test_the_loss_is_the_weighted_symmetric_cross_entropy_of_the_cosines():
    logits = unit(RUNS) @ unit(RESTS).T / 0.2
    expected = -WEIGHTS * (log_softmax(logits, 0) + log_softmax(logits, 1)).diagonal()
    assert_allclose(jax.jit(passage_loss)(RUNS, RESTS, WEIGHTS, 0.2), expected, rtol=1e-5)


def test_padding_is_nobodys_negative_and_gets_no_gradient():
    runs, rests, weights = (jnp.concatenate([x, 0 * x[:2]]) for x in (RUNS, RESTS, WEIGHTS))
    assert_allclose(passage_loss(runs, rests, weights)[:6], jax.jit(passage_loss)(RUNS, RESTS, WEIGHTS), rtol=1e-5)
    gradient = jax.grad(lambda runs: passage_loss(runs, rests, weights).sum())(runs)
    assert np.isfinite(gradient).all() and not gradient[6:].any()


def test_groups_do_not_compete_with_each_other():
    grouped = jax.jit(passage_loss)(*(jnp.reshape(x, (2, 3, *x.shape[1:])) for x in (RUNS, RESTS, WEIGHTS)))
    assert_allclose(grouped[1], jax.jit(passage_loss)(RUNS[3:], RESTS[3:], WEIGHTS[3:]), rtol=1e-5)


def test_the_closed_form_follows_the_shifts_that_substitution_gives():
    """The slow twin: replace each word by a mix of its context and noise, and measure how far the sum turns."""
    topic, noise = unit(rng.standard_normal(400)), unit(rng.standard_normal((30, 400)))
    words = unit(noise + np.linspace(0, 1.5, 30)[:, None] * topic)
    whole, measured = words.sum(0), []
    for word in words:
        substitutes = unit(rng.standard_normal((200, 400)))
        measured.append((1 - unit(whole - word + substitutes) @ unit(whole)).mean())
    cosines, shifts = words @ unit(whole), pooling_shifts(WordVectors(words[None]), np.ones((1, 30)))[0]
    assert np.corrcoef(measured, 1 - cosines**2 / 2)[0, 1] > 0.99 and np.corrcoef(measured, shifts)[0, 1] > 0.95
    with_rest = np.vecdot(words, unit(whole - words))
    assert_allclose(shifts, 1 - cosines**2 / 2 - with_rest, atol=1e-6)
