"""The division of a corpus among lanes, and their merge, against plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.runtime import devices
from jaxca.train import loop
from jaxca.train.merging import Merge, SharedTable, union
from jaxca.train.plans import Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.sparse import Table

shard_lengths = st.lists(st.lists(st.sampled_from([0, 1, 7, 300, 5000]), max_size=8), min_size=1, max_size=4)


@given(shard_lengths, st.integers(1, 9), st.booleans())
def test_pages_hold_each_token_once_and_list_their_rows(lengths, lanes, whole_documents):
    firsts = offsets_of(np.array([sum(own) for own in lengths]))
    shards = [
        Corpus(np.arange(first, first + sum(own)), offsets_of(np.array(own, int)))
        for first, own in zip(firsts, lengths, strict=False)
    ]
    known = int(firsts[-1]) // 2
    plan = Plan.of(shards, known, 0, rounds_for(int(firsts[-1]), lanes, 4096), whole_documents)
    seen = []
    for page in plan.pages.values():
        texts = [block.of(shards[block.shard]) for block in page.blocks]
        tokens = [token for text in texts for token in text.tokens.tolist()]
        assert page.rows.tolist() == sorted(token for token in tokens if token < known)
        for block, text in zip(page.blocks, texts, strict=True):
            whole = shards[block.shard].lengths[block.documents]
            assert text.lengths.sum() == len(text.tokens)
            assert (text.lengths == whole).all() if whole_documents else (text.lengths <= whole).all()
        seen += tokens
    assert sorted(seen) == list(range(firsts[-1]))


@pytest.mark.parametrize(("tokens", "lanes"), [(10, 1), (4_000_000, 1), (20_000_000, 8), (10**9, 64), (10**12, 64)])
def test_lanes_grow_with_the_corpus_and_pages_stay_within_their_limit(tokens, lanes):
    rounds = rounds_for(tokens, most_page_tokens=1 << 29)
    assert rounds[-1].lanes == lanes and sum(share for _, share in rounds) == pytest.approx(1)
    assert all(tokens * share / count <= 1 << 29 for count, share in rounds)


@given(st.integers(0, 1000), st.integers(1, 5), st.sampled_from([0, 0.1, 2]))
def test_the_merge_follows_its_formula_row_by_row(seed, lanes, curvature):
    rng = np.random.default_rng(seed)
    start, damping = rng.standard_normal((1200, 3), np.float32), 4.0
    used = [np.flatnonzero(rng.random(1200) < 0.6) for _ in range(lanes)]
    table = SharedTable(1200, start, damping)
    table.begin_round(union(used, 1200), Merge(curvature, directions=1))
    pulls, gains = np.zeros((1200, 3)), np.zeros(1200)
    for rows in used:
        own = table.take(rows, 1280)
        assert_array_equal(own.vectors[: len(rows)], start[rows])
        moves, gained = rng.standard_normal((1280, 3), np.float32), 9 * rng.random(1280, np.float32)
        table.add(rows, Table(own.vectors + moves, own.squares + gained))
        for row, move, gain in zip(rows, moves, gained, strict=False):
            pulls[row] += (np.sqrt(damping + gain) + curvature * gain) * move
            gains[row] += gain
    table.end_round()
    expected = start + pulls / (np.sqrt(damping + gains) + curvature * gains)[:, None]
    assert_allclose(table.vectors, expected, atol=1e-4)
    assert_allclose(table.squares, damping + gains, rtol=1e-5)


def test_lanes_that_each_correct_the_mean_of_all_texts_do_not_make_it_grow():
    """Each lane has rare words of its own, and moves them all by the whole error. The plain sum would diverge."""

    def error_after_rounds(directions):
        rng = np.random.default_rng(0)
        table = SharedTable(800, np.full((800, 32), 0.01, np.float32), damping=100)
        for _ in range(6):
            table.begin_round(np.arange(800), Merge(0.0, directions))
            for rows in np.arange(800).reshape(8, 100):
                own, error = table.take(rows, 100), table.vectors.sum(0)
                noise = 0.01 * rng.standard_normal((100, 32), np.float32)
                table.add(rows, Table(own.vectors - error / 100 + noise, own.squares + rng.random(100, np.float32)))
            table.end_round()
        return np.abs(table.vectors.sum(0)).max()

    assert error_after_rounds(4) < 20 < 10_000 < error_after_rounds(1)


def descend(position, target, fixed):
    return position + 0.1 * (target - position), (target - position) ** 2, np.float32(1)


def test_a_networks_lanes_take_each_batch_once_and_are_averaged_after_each_round():
    targets = np.random.default_rng(0).standard_normal(2 * loop.ROUND_STEPS + 5, np.float32)
    epoch = loop.Epoch(len(targets), lambda start, stop: targets[start:stop])
    task = loop.Task("toy", descend, lambda _: epoch, 1, len(targets), steps_per_call=4, lanes=2)
    expected = 3.0
    for together in np.split(targets, [2 * loop.ROUND_STEPS]):
        ends = []
        for own in np.array_split(together, 2):
            position = expected
            for target in own:
                position = descend(position, target, {})[0]
            ends.append(position)
        expected = np.mean(ends)
    assert loop.train(Run(), task, np.float32(3)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("settings", [{}, {"dbow_words": True}, {"objective": "skipgram", "word_sample": 0}])
def test_lanes_learn_the_topics_and_the_number_of_cores_changes_nothing(corpus, monkeypatch, settings):
    def vectors(cores):
        monkeypatch.setattr(devices, "cores", lambda: cores)
        return jaxca.Doc2Vec(vector_size=16, spelling=False, lanes=4, **settings).fit(corpus.texts).vectors

    alone = vectors(1)
    assert_array_equal(vectors(3), alone)
    alone = alone - alone.mean(0)
    alone /= np.linalg.norm(alone, axis=1, keepdims=True)
    nearest = np.argsort(-alone @ alone.T, axis=1)[:, 1:31]
    assert (corpus.topics[nearest] == corpus.topics[:, None]).mean() > 0.8  # by chance, 0.25


@pytest.mark.parametrize("settings", [{}, {"dbow_words": True}, {"objective": "skipgram"}])
def test_more_lanes_than_words_leave_pages_empty_and_do_no_harm(settings):
    model = jaxca.Doc2Vec(vector_size=4, lanes=16, epochs=1, min_count=2, **settings).fit(["red apple", "", "red pie"])
    assert np.isfinite(model.vectors).all() and model.vectors[0].any()
