"""The compiled steps against dense ones that visit each occurrence in turn."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.embed.fit import dbow, passages
from jaxca.embed.fit.examples import Examples, Room, Runs, Spans, Text
from jaxca.models.dbow import dbow_loss
from jaxca.models.passages import passage_loss
from jaxca.train.sparse import Table

rng = np.random.default_rng(0)
LENGTHS = np.array([2, 9, 5, 7, 3, 0], np.int32)
STARTS = LENGTHS.cumsum(dtype=np.int32) - LENGTHS
TOKENS, PSI = rng.integers(12, size=26, dtype=np.int32), 0.5 + rng.random(26, np.float32)
slots_of = jax.jit(passages.slots_of, static_argnums=2)


def table(rows):
    return Table(rng.standard_normal((rows, 6), np.float32), 1 + rng.random(rows, np.float32))


def assert_descends(before, after, gradient, rate):
    assert_allclose(after.vectors, before.vectors - rate * gradient / np.sqrt(after.squares)[:, None], atol=1e-5)
    assert_array_equal(after.squares > before.squares, np.asarray(gradient).any(1))


def one_batch(seed, chunks=20):
    chances = np.random.default_rng(seed).random((2, 1, 6), np.float32)
    batches = passages.draw_batches(Spans(STARTS[None], LENGTHS[None], LENGTHS[None]), chances, chunks, 8.0)
    return jax.tree.map(lambda x: x[0], batches)


@given(st.lists(st.lists(st.integers(1, 5), max_size=9), max_size=3), st.integers(1, 7))
def test_an_epoch_takes_each_example_once(blocks, batch):
    runs = [
        Runs(np.repeat(lengths, lengths), np.ones(sum(lengths)), np.array(lengths, int), np.array(lengths, int))
        for lengths in (np.array(block, int) for block in blocks)
    ]
    examples = Examples.join(runs, Room(27, 135, 0, 0, 0))
    starts, lengths, labels = (x.ravel() for x in examples.take(examples.shuffled(np.random.default_rng(0), batch)))
    assert sorted(lengths[lengths > 0]) == sorted(length for block in blocks for length in block)
    assert len(set(starts[lengths > 0])) == (lengths > 0).sum()
    for start, length, label in zip(starts, lengths, labels, strict=True):
        assert examples.text.tokens[start : start + length].tolist() == [label] * length


@given(st.integers(0, 1000), st.sampled_from([9, 20]))
def test_the_two_views_are_a_run_and_the_rest_of_each_passage_that_fits(seed, chunks):
    batch = one_batch(seed, chunks)
    places, weights, owners = jax.device_get(slots_of(Text(np.arange(26), PSI), batch, chunks))
    views = [places[(weights > 0) & (owners == view)[:, None]] for view in range(12)]
    assert not weights[batch.used :].any() and (batch.importance > 0).sum() in ([5] if chunks == 20 else range(1, 5))
    for passage in np.flatnonzero(batch.importance):
        run, rest = views[passage], views[6 + passage]
        assert sorted([*run, *rest]) == list(range(STARTS[passage], STARTS[passage] + LENGTHS[passage]))
        assert (np.diff(run) == 1).all() and 0 < len(run) <= len(rest)
        assert batch.importance[passage] == pytest.approx(min(LENGTHS[passage] / 8, 1) ** passages.LENGTH_POWER)


@pytest.mark.parametrize("groups", [1, 2])
def test_a_passage_step_is_adagrad_on_the_loss_of_the_pooled_views(groups):
    before, batch = table(12), one_batch(0)
    rows, weights, owners = jax.device_get(slots_of(Text(TOKENS, PSI), batch, 20))
    bags = np.zeros((12, 12), np.float32)
    np.add.at(bags, (owners[:, None], rows), weights)

    def dense(vectors):
        runs, rests = (bags @ vectors).reshape(2, groups, -1, 6)
        importance = jnp.asarray(batch.importance).reshape(groups, -1)
        return sum(passage_loss(runs[g], rests[g], importance[g], 0.3).sum() for g in range(groups))

    fixed = {"text": Text(TOKENS, PSI), "rate": 0.7, "temperature": 0.3}
    after, loss, _ = jax.jit(passages.PassageStep(groups, 20, 3))({"words": before}, batch, fixed)
    expected, gradient = jax.jit(jax.value_and_grad(dense))(before.vectors)
    assert_allclose(loss, expected, rtol=1e-5)
    assert_descends(before, after["words"], 0.3 * gradient, 0.7)


def test_a_dbow_step_is_adagrad_on_equation_2():
    documents, contexts = table(6), table(12)
    owners, noise = np.array([4, 0, 0, 2, 1, 3]), np.array([3, 3, 7, 10])
    places = STARTS[:, None] + np.arange(9)
    words = TOKENS.take(places, mode="clip")
    weights = PSI.take(places, mode="clip") * (np.arange(9) < LENGTHS[:, None])

    def dense(d, c):
        return dbow_loss(d[owners], c[words], weights, c[noise], 4.0, -1.0).sum()

    fixed = {"document_rate": 0.7, "context_rate": 0.3, "negative": 4.0, "bias": -1.0, "text": Text(TOKENS, PSI)}
    batch = dbow.Batch(Spans(STARTS, LENGTHS, owners), noise, None)
    after, loss, weight = jax.jit(dbow.DbowStep(9, 4))({"documents": documents, "contexts": contexts}, batch, fixed)
    expected, gradients = jax.jit(jax.value_and_grad(dense, (0, 1)))(documents.vectors, contexts.vectors)
    assert_allclose([loss, weight], [expected, weights.sum()], rtol=1e-5)
    assert_descends(documents, after["documents"], gradients[0], 0.7)
    assert_descends(contexts, after["contexts"], gradients[1], 0.3)
