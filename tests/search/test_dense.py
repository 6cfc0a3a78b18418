import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from jaxca.data.vectors import Rounded
from jaxca.runtime.devices import Devices
from jaxca.search import dense as search

HERE, STORAGES = Path(__file__).parent, ["int8", "int16", "float32"]


def nearest(queries, vectors, k):
    index = search.VectorIndex([Rounded.of(vectors, "float32")])
    return [found.pairs() for found in index.nearest(queries, k, Devices())]


def cosines(a, b):
    a, b = (x / np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True).clip(1e-30) for x in (a, b))
    return a @ b.T


@pytest.fixture(params=["one block", "many blocks"])
def vectors(request, monkeypatch):
    """Some are zero, and some are copies that lie far from their originals."""
    if request.param != "one block":
        monkeypatch.setattr(search, "QUERIES", 16)
        monkeypatch.setattr(search, "ROWS", 32)
    vectors = np.random.default_rng(0).standard_normal((150, 4), np.float32)
    vectors[[0, 1, 77]] = 0
    vectors[[100, 149]] = vectors[5]
    return vectors


@pytest.mark.parametrize("k", [1, 5, 31, 40, 1000])
def test_neighbours_equal_brute_force(vectors, k):
    queries, real = vectors[:48], np.flatnonzero(vectors.any(1))
    for query, scores, found in zip(queries, cosines(queries, vectors), nearest(queries, vectors, k), strict=True):
        expected = real[np.argsort(-scores[real].round(12), kind="stable")[:k]] if query.any() else real[:0]
        assert [row for row, _ in found] == expected.tolist()
        assert_allclose([score for _, score in found], scores[expected], atol=1e-6)


@given(st.data())
def test_filters_and_copies_change_nothing_but_the_work(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 999)))
    distinct = rng.standard_normal((data.draw(st.integers(1, 12)), 8), np.float32)
    stored = Rounded.of(distinct[rng.integers(len(distinct), size=60)], data.draw(st.sampled_from(STORAGES)))
    index = search.VectorIndex([Rounded(*(x[run] for x in stored)) for run in (slice(7), slice(7, 60))])
    queries, k = rng.standard_normal((3, 8), np.float32), data.draw(st.integers(1, 70))
    allowed = rng.random(60) < data.draw(st.sampled_from([0, 0.3, 0.9, 1]))
    for scores, found in zip(
        cosines(queries, stored.floats()), index.nearest(queries, k, Devices(), allowed), strict=True
    ):
        assert found.rows.tolist() == [r for r in np.argsort(-scores.round(9), kind="stable") if allowed[r]][:k]
    assert len(index.copies.rows) == 60 - len(np.unique(stored.codes, axis=0))


def test_several_devices_hold_the_vectors_and_agree_with_the_host():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu", "PYTHONPATH": str(HERE.parents[1])}
    done = subprocess.run([sys.executable, HERE / "on_devices.py"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_model_finds_what_brute_force_finds_and_skips_the_query_itself(trained, corpus):
    model = trained()
    scores = cosines(model.vectors[7:8], model.vectors)[0]
    expected = [
        {"id": corpus.ids[row], "score": pytest.approx(scores[row], abs=1e-4), "text": corpus.texts[row]}
        for row in np.argsort(-scores)[:4]
    ]
    assert model.similar([corpus.texts[7]], k=4) == [expected]
    assert model.similar(ids=["doc-7"], k=3) == [expected[1:]]


def test_copies_of_a_vector_come_in_their_stored_order_in_any_batch():
    distinct = np.random.default_rng(0).standard_normal((301, 300), np.float32)
    vectors = np.tile(distinct, (17, 1))
    together = nearest(distinct, vectors, 3)
    assert [[row for row, _ in found] for found in together] == [[i, i + 301, i + 602] for i in range(301)]
    assert together[::50] == [nearest(query[None], vectors, 3)[0] for query in distinct[::50]]
