"""scikit-learn, and each export with the library that reads it."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from jaxca import Doc2Vec, JaxcaError


def test_a_clone_has_the_settings_and_no_training(trained, corpus):
    twin = clone(trained())
    assert twin.get_params() == trained().get_params()
    assert not hasattr(twin, "vectors")
    assert_array_equal(twin.fit(corpus.texts).vectors, trained().vectors)


def test_a_parallel_grid_search_tunes_a_pipeline(corpus, tiny, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", jax.config.jax_compilation_cache_dir)  # for the workers
    pipeline = make_pipeline(Doc2Vec(**tiny), KNeighborsClassifier(metric="cosine"))
    folds = [(np.arange(240), np.arange(1, 240, 2))]  # all of the corpus, whose programs are compiled already
    grid = {"doc2vec__weights": ["none", "idf"]}
    search = GridSearchCV(pipeline, grid, cv=folds, n_jobs=2, error_score="raise").fit(corpus.texts, corpus.topics)
    for settings, score in zip(search.cv_results_["params"], search.cv_results_["mean_test_score"], strict=True):
        here = clone(pipeline).set_params(**settings).fit(corpus.texts, corpus.topics)
        assert score == here.score(corpus.texts[1::2], corpus.topics[1::2]) > 0.8
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(corpus.texts), search.predict(corpus.texts))


def test_a_column_transformer_gets_named_features(trained, corpus, tiny):
    columns = ColumnTransformer([("body", Doc2Vec(weights="idf", **tiny), "body")])
    assert_array_equal(columns.fit_transform(pd.DataFrame({"body": corpus.texts})), trained("idf").vectors)
    assert len(set(columns.get_feature_names_out())) == 32


def test_a_column_transformer_joins_its_columns_but_a_table_gives_its_text(trained, corpus, tiny):
    titles, _, bodies = zip(*(text.partition(" ") for text in corpus.texts), strict=True)
    frame = pd.DataFrame({"title": titles, "text": bodies})
    columns = ColumnTransformer([("both", Doc2Vec(weights="idf", **tiny), ["title", "text"])])
    assert_array_equal(columns.fit_transform(frame), trained("idf").vectors)
    assert_array_equal(columns.transform(frame), trained("idf").vectors)
    table = pd.DataFrame({"team": "cards", "text": corpus.texts})
    assert_array_equal(Doc2Vec(weights="idf", **tiny).fit_transform(table), trained("idf").vectors)


@pytest.mark.parametrize("chosen", ["whole", ["whole"], ["title", "body"]])
def test_a_frozen_model_is_a_step_of_a_column_transformer(trained, corpus, chosen):
    titles, _, bodies = zip(*(text.partition(" ") for text in corpus.texts), strict=True)
    frame = pd.DataFrame({"whole": corpus.texts, "title": titles, "body": bodies}, corpus.ids)
    columns = clone(ColumnTransformer([("vector", FrozenEstimator(trained()), chosen)]))
    assert_array_equal(columns.fit_transform(frame), trained().transform(corpus.texts))
    assert len(columns.get_feature_names_out()) == 32
    assert list(columns.set_output(transform="pandas").fit_transform(frame).index) == corpus.ids


def test_an_array_of_two_columns_is_read_as_their_words(trained):
    assert_array_equal(trained().transform(np.array([["a b", "c d"]])), trained().transform(["a b c d"]))


def test_an_untrained_model_raises_scikit_learns_error():
    with pytest.raises(NotFittedError) as refusal:
        Doc2Vec().transform(["a"])
    assert isinstance(pickle.loads(pickle.dumps(refusal.value)), JaxcaError)


def read_back(gensim, path):
    if path.suffix == ".npy":
        return None, np.load(path)
    if path.suffix == ".parquet":
        frame = pd.read_parquet(path)
        return frame.id.tolist(), np.stack(frame.vector)
    if path.suffix == ".kv":
        table = gensim.models.KeyedVectors.load(str(path))
    else:
        table = gensim.models.KeyedVectors.load_word2vec_format(path, binary=path.suffix == ".bin")
    assert type(table) is gensim.models.KeyedVectors  # so that reading needs no jaxca
    return table.index_to_key, table.vectors


@pytest.mark.parametrize("words", [False, True], ids=["documents", "words"])
@pytest.mark.parametrize("ending", [".npy", ".parquet", ".txt", ".vec", ".bin", ".kv"])
def test_an_export_reads_back_exactly(gensim, trained, tmp_path, ending, words):
    model, path = trained().add(["the", "a", ""], ids=["007", "café", "NA"]), tmp_path / f"vectors{ending}"
    model.export(path, words=words)
    (keys, vectors), expected = read_back(gensim, path), model.wv if words else model.dv
    assert keys == (None if ending == ".npy" else expected.index_to_key)
    assert_array_equal(vectors, expected.vectors, strict=True)
    assert list(tmp_path.iterdir()) == [path]


def test_an_unknown_format_is_refused(trained, tmp_path):
    with pytest.raises(JaxcaError, match=r"\.npy"):
        trained().export(tmp_path / "vectors.xyz")


def test_a_pipeline_can_ask_for_data_frames(corpus):
    texts = pd.Series(corpus.texts, corpus.ids)
    model = clone(make_pipeline(Doc2Vec(vector_size=32)).set_output(transform="pandas"))
    frame = model.fit_transform(texts)
    assert list(frame.index) == corpus.ids and frame.columns[1] == "doc2vec1"
    pd.testing.assert_frame_equal(model.transform(texts), frame)
    assert model[0].similar(corpus.texts[:1], k=1)[0][0]["id"] == "0"


def test_threads_that_add_documents_lose_none(trained, corpus):
    model = trained()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda i: model.add([corpus.texts[i]], ids=[f"new-{i}"]), range(80)))
    assert set(model.labels.ids) == {*corpus.ids, *(f"new-{i}" for i in range(80))}


def test_blank_tokens_are_no_words(trained, corpus):
    assert not trained().transform([[""], [" ", "\n"]]).any()
    assert_array_equal(*trained().transform([corpus.tokens[0], ["", *corpus.tokens[0]]]))
