import math
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from jaxca import JaxcaError
from jaxca.cli.main import run
from jaxca.search import bm25, postings

QUERIES = ["stolen wallet", "I cannot reset my password", "the card never arrived"]


@given(st.lists(st.sampled_from(["card", "cards", "wallet", "the", "unheard"]), max_size=40))
def test_a_document_has_the_saturated_counts_of_bm25(tickets, words):
    model = tickets()
    reader = model.model.encoder.reader
    mean_length = np.mean([len(own) for own in reader.tokenize(model.labels.texts)])
    terms = reader.search_terms(words)
    norm = bm25.K1 * (1 - bm25.B + bm25.B * len(terms) / mean_length)
    expected = [count / (count + norm) for count in Counter(terms + terms[: postings.OPENING_WORDS]).values()]
    assert sorted(model.sparse([" ".join(words)]).data) == pytest.approx(sorted(expected))


def test_a_product_is_positive_just_where_a_content_word_is_shared(tickets):
    model = tickets()
    documents = model.sparse(["my wallet was stolen", "the wallets", "it was the parcel", "", "un élève", "zorblat"])
    queries = model.sparse(["was the wallet stolen", "eleve", "zorblat", ""], query=True)
    scores = (queries @ documents.T).toarray()
    assert [np.flatnonzero(row).tolist() for row in scores] == [[0, 1], [4], [5], []]
    assert scores[0, 0] > scores[0, 1]
    assert model.sparse([]).shape == (0, documents.shape[1])


def test_columns_outlive_changes_to_the_model(tickets):
    before = tickets().sparse(QUERIES, query=True)
    after = tickets().remove(["T001", "T004"]).add(["a brand new word"]).sparse(QUERIES, query=True)
    assert np.array_equal(before.indices, after.indices)


@pytest.mark.parametrize("keep_texts", [True, False])
def test_the_export_equals_the_weights_of_the_texts(tickets, tmp_path, keep_texts):
    model = tickets(keep_texts=keep_texts).add(["getUserName fails"])
    model.export(tmp_path / "weights.npz", sparse=True)
    expected = model.sparse([*tickets().labels.texts, "getUserName fails"])
    assert (scipy.sparse.load_npz(tmp_path / "weights.npz") != expected).nnz == 0
    with pytest.raises(JaxcaError, match=r"\.parquet or \.npz"):
        model.export(tmp_path / "weights.npy", sparse=True)


def test_qdrant_ranks_the_export_as_the_product_does(tickets, tmp_path):
    qdrant = pytest.importorskip("qdrant_client")
    model = tickets()
    model.save(tmp_path / "model")
    assert run(["export", str(tmp_path / "model"), "--sparse", "-o", str(tmp_path / "weights.parquet")]) == 0

    client = qdrant.QdrantClient(":memory:")
    client.create_collection("tickets", {}, sparse_vectors_config={"words": qdrant.models.SparseVectorParams()})
    points = []
    for number, row in enumerate(pq.read_table(tmp_path / "weights.parquet").to_pylist()):
        vector = qdrant.models.SparseVector(indices=row.pop("indices"), values=row.pop("values"))
        points.append(qdrant.models.PointStruct(id=number, vector={"words": vector}, payload=row))
    client.upsert("tickets", points)

    queries = model.sparse(QUERIES, query=True)
    expected = (queries @ model.sparse(model.labels.texts).T).toarray()
    firsts = []
    for query, scores in zip(queries, expected, strict=True):
        vector = qdrant.models.SparseVector(indices=query.indices.tolist(), values=query.data.tolist())
        found = client.query_points("tickets", vector, using="words", limit=100).points
        assert {point.id for point in found} == set(np.flatnonzero(scores).tolist())
        assert all(math.isclose(point.score, scores[point.id], rel_tol=1e-5) for point in found)
        firsts.append(found[0].payload)
    assert firsts[0] == {"id": "T004", "team": "cards"}
