import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import orthogonal_procrustes
from scipy.stats import ortho_group

from jaxca.config.topics import TopicSettings
from jaxca.topics import memory
from jaxca.topics.memory import DynamicMemory, Slice


def absorbed(slices, tokens, **options):
    config = TopicSettings(topics=2, vector_size=2, **options)
    result = DynamicMemory.empty(2, 2).resized(tokens)
    for counts, vectors, topics in slices:
        held = np.flatnonzero(counts)
        result.absorb(Slice(held, np.array(counts)[held], np.float32(vectors)[held], np.array(topics)), config)
    return result


def test_recency_and_persistence_match_sums_worked_by_hand():
    recent = printed = mean = np.full(2, -np.inf)
    for n, p in enumerate(np.log([[0.75, 0.25], [0.5, 0.5]]), 1):
        recent = memory.recency(recent, p, n)
        printed, mean = memory.persistence(printed, p, n, True), memory.persistence(mean, p, n, False)
    assert np.exp(recent) == pytest.approx([3.5, 2.5])
    assert np.exp(printed) == pytest.approx([0.5, 0.25])
    assert np.exp(mean) == pytest.approx([1.25, 0.75])
    assert np.exp(memory.interpolate(recent, printed, 0.25)) == pytest.approx([31 / 48, 17 / 48])


@pytest.mark.parametrize(
    ("counts", "previous", "expected"),
    [([5, 3], None, 0.5), ([5, 3], [5, 3], 0), ([5, 3], [4, 4], 0.5), ([1, 0], [0, 9], 1), ([0, 0], [0, 0], 0)],
)
def test_the_recency_weight_is_the_capped_root_of_the_change(counts, previous, expected):
    assert memory.recency_weight(np.array(counts), previous and np.array(previous)) == expected


def test_procrustes_agrees_with_scipy_on_unit_rows():
    source, target = np.random.default_rng(0).normal(size=(2, 40, 6)).astype(np.float32) * np.arange(1, 41)[:, None]
    expected = orthogonal_procrustes(*(x / np.linalg.norm(x, axis=1, keepdims=True) for x in (source, target)))[0]
    np.testing.assert_allclose(memory.procrustes(source, target), expected, atol=1e-5)


@pytest.mark.parametrize(("shared", "undone"), [(4, True), (3, False)])
def test_a_rotation_is_undone_unless_too_few_words_are_shared(shared, undone):
    config = TopicSettings(topics=2, vector_size=4)
    vectors = np.random.default_rng(0).normal(size=(9, 4)).astype(np.float32)
    held = DynamicMemory.empty(4, 2).resized(9)
    held.absorb(Slice(np.arange(shared), np.ones(shared), vectors[:shared], np.ones(2)), config)
    rotated = vectors @ ortho_group.rvs(4, random_state=0).astype(np.float32)
    np.testing.assert_allclose(held.aligned(np.arange(9), rotated), vectors if undone else rotated, atol=1e-4)


def exact_memory(slices, recency=True, persistence="mean"):
    """The equations as printed, in fractions, which neither overflow nor underflow."""
    size = len(slices[0][0])
    recent, lasting, total = (np.full(size, Fraction(0)) for _ in range(3))
    weighted, previous = np.full((size, 2), Fraction(0)), None
    for n, (counts, vectors, topics) in enumerate(slices, 1):
        p = np.array([Fraction(count, sum(counts)) for count in counts])
        recent, lasting = recent + p * 2**n, lasting + (p / 2**n if persistence == "decay" else p)
        a = 0.5 if n == 1 else min(1, math.sqrt(np.abs(np.subtract(topics, previous)).sum() / sum(topics)))
        a = Fraction(0 if not recency else 1 if persistence == "none" else a)
        score = (a * recent / recent.sum() + (1 - a) * lasting / lasting.sum()) * (p > 0)
        total, weighted, previous = total + score, weighted + score[:, None] * np.array(vectors, object), topics
    return np.array([row / weight if weight else row for row, weight in zip(weighted, total, strict=True)], float)


slice_strategy = st.tuples(
    st.lists(st.integers(0, 5), min_size=4, max_size=4).filter(any),
    st.lists(st.tuples(st.integers(-9, 9), st.integers(-9, 9)), min_size=4, max_size=4),
    st.tuples(st.integers(1, 9), st.integers(0, 9)),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    st.lists(slice_strategy, min_size=1, max_size=6),
    st.sampled_from([{}, {"persistence": "decay"}, {"persistence": "none"}, {"recency": False}]),
)
def test_the_memory_is_the_score_weighted_mean_of_its_slices(slices, options):
    np.testing.assert_allclose(absorbed(slices, 4, **options).vectors, exact_memory(slices, **options), atol=1e-4)


def test_a_word_that_first_appears_after_1200_slices_keeps_its_vector():
    """Unchanged topics leave only persistence, whose score of about 2^-1200 is below any float."""
    old, new = ([1, 0], [[1, 2], [0, 0]], [3, 3]), ([1, 1], [[1, 2], [5, 7]], [3, 3])
    np.testing.assert_allclose(absorbed([old] * 1200 + [new], 2, persistence="decay").vectors, [[1, 2], [5, 7]])
