"""A trained model goes into the real MTEB and BEIR as it is. All data is local."""

import socket

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics.pairwise import paired_cosine_distances


@pytest.fixture(autouse=True)
def _no_network(monkeypatch):
    def refuse(*arguments, **options):
        pytest.fail(f"a host was looked up: {arguments}")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)


@pytest.fixture
def judged(corpus):
    """Documents, queries and judgements as BEIR holds them."""
    documents = {
        key: {"title": tokens[1], "text": " ".join(tokens[2:])}
        for key, tokens in zip(corpus.ids, corpus.tokens, strict=True)
    }
    queries = {f"q{row}": " ".join(corpus.tokens[row][:3]) for row in range(8)}
    grades = {f"q{query}": {f"doc-{row}": 1 for row in range(query % 4, 240, 8)} for query in range(8)}
    return documents, queries, grades


def expected_ndcg(model, documents, queries, grades):
    from sklearn.metrics import ndcg_score
    from sklearn.metrics.pairwise import cosine_similarity

    vectors = model.transform([f"{own['title']} {own['text']}" for own in documents.values()])
    gains = [[grades[query].get(key, 0) for key in documents] for query in queries]
    return ndcg_score(gains, cosine_similarity(model.transform(list(queries.values())), vectors), k=10)


def test_beir_searches_with_a_model(trained, judged):
    pytest.importorskip("beir")
    from beir.retrieval.evaluation import EvaluateRetrieval
    from beir.retrieval.search.dense import DenseRetrievalExactSearch

    documents, queries, grades = judged
    retriever = EvaluateRetrieval(DenseRetrievalExactSearch(trained()), k_values=[10])
    ndcg = retriever.evaluate(grades, retriever.retrieve(documents, queries), [10])[0]
    assert ndcg["NDCG@10"] == pytest.approx(expected_ndcg(trained(), *judged), abs=1e-4)


def test_mteb_evaluates_a_model_and_caches_each_model_apart(trained, corpus, judged, tmp_path, monkeypatch):
    monkeypatch.setenv("MTEB_CACHE", str(tmp_path))
    mteb = pytest.importorskip("mteb")
    from datasets import Dataset, DatasetDict

    documents, queries, grades = judged
    first, second = corpus.texts[:100], [corpus.texts[row + 1 + row % 5] for row in range(100)]
    ratings = [5.0 * (row % 5 == 3) + row % 3 / 10 for row in range(100)]

    def local(name, dataset):
        task = mteb.get_task(name)
        task.dataset = dataset
        task.data_loaded = True
        return task

    def scores(model):
        split = {
            "corpus": Dataset.from_list([{"id": key, **own} for key, own in documents.items()]),
            "queries": Dataset.from_dict({"id": list(queries), "text": list(queries.values())}),
            "relevant_docs": grades,
            "top_ranked": None,
        }
        pairs = Dataset.from_dict({"sentence1": first, "sentence2": second, "score": ratings})
        tasks = [local("SciFact", {"default": {"test": split}}), local("STS15", DatasetDict(test=pairs))]
        results = mteb.evaluate(model, tasks, cache=mteb.ResultCache(tmp_path), co2_tracker=False)
        return [result.get_score() for result in results.task_results]

    for model in (trained(), trained("none")):
        cosines = 1 - paired_cosine_distances(model.transform(first), model.transform(second))
        expected = [expected_ndcg(model, *judged), stats.spearmanr(cosines, ratings).statistic]
        assert scores(model) == pytest.approx(expected, abs=1e-4)


def test_encode_takes_a_text_or_a_list_as_sentence_transformers_does(trained, corpus):
    model = trained()
    vectors = model.transform(corpus.texts[:3])
    np.testing.assert_array_equal(model.encode(corpus.texts[:3], batch_size=2), vectors)
    np.testing.assert_array_equal(model.encode(corpus.texts[0]), vectors[0])
    np.testing.assert_allclose(np.diag(model.similarity(vectors, vectors)), 1, atol=1e-6)
