import numpy as np
import pytest
from numpy.testing import assert_allclose

from jaxca.runtime.devices import Devices
from jaxca.search import dense as search
from jaxca.search.screen import screen


def cosines(a, b):
    a, b = (x / np.linalg.norm(x.astype(np.float64), axis=1, keepdims=True).clip(1e-30) for x in (a, b))
    return a @ b.T


@pytest.fixture(params=["one block", "many blocks", "screened"])
def vectors(request, monkeypatch):
    """Some are zero, and some are copies that lie far from their originals."""
    if request.param == "screened":
        monkeypatch.setattr(search, "LEAST_SCREENED", 0)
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
    for query, scores, found in zip(
        queries, cosines(queries, vectors), search.nearest(queries, vectors, k, Devices()), strict=True
    ):
        expected = real[np.argsort(-scores[real].round(12), kind="stable")[:k]] if query.any() else real[:0]
        assert [row for row, _ in found] == expected.tolist()
        assert_allclose([score for _, score in found], scores[expected], atol=1e-6)


def test_the_screen_passes_every_row_that_reaches_a_floor_and_few_others():
    rng = np.random.default_rng(0)
    queries, rows = rng.standard_normal((2, 500, 24), np.float32)
    queries /= np.linalg.norm(queries, axis=1, keepdims=True)
    for query, row, cosine in zip(queries, rows, cosines(queries, rows).diagonal(), strict=True):
        passed = (screen(query[:, None], row[None], np.float32([cosine + more])) for more in (0, 0.02))
        assert [bool(flags[0]) for flags in passed] == [True, False]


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
    together = search.nearest(distinct, vectors, 3, Devices())
    assert [[row for row, _ in found] for found in together] == [[i, i + 301, i + 602] for i in range(301)]
    assert together[::50] == [search.nearest(query[None], vectors, 3, Devices())[0] for query in distinct[::50]]
