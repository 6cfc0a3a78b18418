"""The compiled steps against dense ones that visit each occurrence in turn."""

import jax
import jax.numpy as jnp
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.embed.fit import dbow, passages
from jaxca.embed.fit.examples import Draw, Examples
from jaxca.models.dbow import dbow_loss
from jaxca.models.passages import passage_loss
from jaxca.train.sparse import Table

rng = np.random.default_rng(0)
LENGTHS = np.array([2, 9, 5, 7, 3], np.int32)
STARTS, DRAW = LENGTHS.cumsum(dtype=np.int32) - LENGTHS, Draw(np.int32(0), np.uint32(5), np.uint32(9))
TOKENS, PSI = rng.integers(12, size=26, dtype=np.int32), 0.5 + rng.random(26, np.float32)
PASSAGES = jax.device_put(Examples(TOKENS, PSI, STARTS, LENGTHS, LENGTHS, np.int32(5)))
DOCUMENTS = np.array([4, 0, 0, 2, 1], np.int32)


def table(rows):
    return Table(rng.standard_normal((rows, 6), np.float32), 1 + rng.random(rows, np.float32))


def assert_descends(before, after, gradient, rate):
    assert_allclose(after.vectors, before.vectors - rate * gradient / np.sqrt(after.squares)[:, None], atol=1e-5)
    assert_array_equal(after.squares > before.squares, np.asarray(gradient).any(1))


def views(examples):
    slots, used, lengths = passages.draw_views(examples, DRAW, 6, 20)
    real = np.asarray(slots.weights) > 0
    assert not real[int(used) :].any()
    return slots, lengths, [np.asarray(slots.rows)[real & (np.asarray(slots.texts) == t)[:, None]] for t in range(12)]


def test_the_two_views_are_a_run_and_the_rest_of_each_passage():
    _, lengths, found = views(PASSAGES._replace(tokens=jnp.arange(26)))
    pairs = [(run, rest) for run, rest in zip(found[::2], found[1::2], strict=True) if len(run)]
    assert sorted(sorted([*run, *rest]) for run, rest in pairs) == [
        [*range(s, s + n)] for s, n in zip(STARTS, LENGTHS, strict=True)
    ]
    assert all((np.diff(run) == 1).all() and len(run) <= len(rest) for run, rest in pairs)
    assert sorted(lengths.tolist()) == [0, *sorted(LENGTHS)]


def test_a_passage_step_is_adagrad_on_the_loss_of_the_pooled_views():
    before, (slots, lengths, _) = table(12), views(PASSAGES)
    bags = np.zeros((12, 12), np.float32)
    np.add.at(bags, (np.asarray(slots.texts)[:, None], np.asarray(slots.rows)), np.asarray(slots.weights))

    def dense(vectors):
        pooled = (bags @ vectors).reshape(2, 3, 2, 6)  # groups, passages, views
        weights = (jnp.minimum(lengths / 8, 1) ** passages.LENGTH_POWER).reshape(2, 3)
        return sum(passage_loss(pooled[g, :, 0], pooled[g, :, 1], weights[g], 0.3).sum() for g in range(2))

    fixed = {"examples": PASSAGES, "rate": 0.7, "temperature": 0.3, "full_length": 8.0}
    after, loss, _ = jax.jit(passages.PassageStep(2, 3, 20, 3))({"words": before}, DRAW, fixed)
    expected, gradient = jax.value_and_grad(dense)(jnp.asarray(before.vectors))
    assert_allclose(loss, expected, rtol=1e-5)
    assert_descends(before, after["words"], 0.3 * gradient, 0.7)


def test_a_dbow_step_is_adagrad_on_equation_2():
    documents, contexts, noise = table(6), table(12), jnp.array([3, 3, 7, 10])
    places = STARTS[:, None] + np.arange(9)
    words = TOKENS.take(places, mode="clip")
    weights = PSI.take(places, mode="clip") * (np.arange(9) < LENGTHS[:, None])

    def dense(d, c):
        return dbow_loss(d[DOCUMENTS], c[words], weights, c[noise], 4.0, -1.0).sum()

    rates = {"document_rate": 0.7, "context_rate": 0.3, "negative": 4.0, "bias": -1.0}
    step = jax.jit(dbow.DbowStep(6, 9, 4, 4))
    fixed = rates | {"examples": PASSAGES._replace(labels=DOCUMENTS), "noise": noise}
    after, loss, weight = step({"documents": documents, "contexts": contexts}, (DRAW, None), fixed)
    expected, gradients = jax.value_and_grad(dense, (0, 1))(
        jnp.asarray(documents.vectors), jnp.asarray(contexts.vectors)
    )
    assert_allclose([loss, weight], [expected, weights.sum()], rtol=1e-5)
    assert_descends(documents, after["documents"], gradients[0], 0.7)
    assert_descends(contexts, after["contexts"], gradients[1], 0.3)
