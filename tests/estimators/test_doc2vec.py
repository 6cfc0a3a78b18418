import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.data.read import read_pairs

NEW = ["the unheardof word", "", "with a"]


def test_stored_vectors_agree_with_transform(any_model, corpus):
    assert (any_model.vectors.shape, any_model.vectors.dtype) == ((240, 32), np.float32)
    assert_allclose(any_model.transform(corpus.texts), any_model.vectors, atol=1e-4)


def test_neighbours_share_their_topic(any_model, corpus):
    found = [[corpus.ids.index(hit["id"]) for hit in hits] for hits in any_model.similar(ids=corpus.ids, k=5)]
    assert (corpus.topics[found] == corpus.topics[:, None]).mean() > 0.85


@pytest.mark.parametrize("weights", ["context", "cnn"])
def test_identical_texts_get_identical_vectors(corpus, tiny, weights):
    texts = [*corpus.texts[:-2], corpus.texts[0], corpus.texts[0].upper()]
    vectors = Doc2Vec(weights=weights, **tiny).fit(texts).vectors
    assert_array_equal(vectors[-2:], vectors[[0, 0]])


def test_a_saved_and_moved_model_gives_the_same_results(any_model, corpus, tmp_path):
    any_model.save(tmp_path / "here")
    loaded = jaxca.load(shutil.move(tmp_path / "here", tmp_path / "there"))
    assert_array_equal(loaded.vectors, any_model.vectors)
    assert_array_equal(loaded.transform(NEW), any_model.transform(NEW))
    assert_array_equal(loaded.word_weights(NEW)[0].weights, any_model.word_weights(NEW)[0].weights)
    assert_array_equal(*(model.model.encoder.table.word_vectors.codes for model in (loaded, any_model)))
    assert (loaded.labels.ids, loaded.labels.texts) == (corpus.ids, corpus.texts)
    assert (loaded.get_params(), loaded.history) == (any_model.get_params(), any_model.history)


def test_loading_unpickles_nothing(trained, tmp_path, monkeypatch):
    trained("cnn").save(tmp_path / "model")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("a model was unpickled"))
    assert jaxca.load(tmp_path / "model").weights == "cnn"


def test_texts_can_be_left_out_of_the_folder(trained, corpus, tmp_path):
    for keep in (True, False):
        trained(keep_texts=keep).save(tmp_path / "model")
        assert list(pd.read_parquet(*tmp_path.glob("*/*/*.parquet"))) == [*["id", "text"][: 1 + keep], "lookup"]
    assert list(jaxca.load(tmp_path / "model").similar(corpus.texts[:1])[0][0]) == ["id", "score"]


@pytest.mark.parametrize("settings", [{"dbow_words": True}, {"objective": "skipgram"}], ids=["joint", "words only"])
def test_skipgram_finds_words_of_the_same_topic(gensim, trained, corpus, settings):
    model = trained(spelling=False, word_sample=0, epochs=20, **settings)
    alike = [
        corpus.topic_of.get(other) == topic
        for word, topic in corpus.topic_of.items()
        for other, _ in model.wv.most_similar(word, topn=3)
    ]
    assert np.mean(alike) > 0.9  # chance is about a fifth
    assert_allclose(model.transform(corpus.texts), model.vectors, atol=1e-4)


@pytest.mark.parametrize(
    "form",
    [
        lambda corpus: (text for text in corpus.texts),
        lambda corpus: corpus.tokens,
        lambda corpus: pd.Series(corpus.texts, range(1000, 760, -1)),
        lambda corpus: pd.DataFrame({"Text": corpus.texts}),
    ],
    ids=["generator", "tokens", "series", "frame"],
)
def test_any_form_of_the_corpus_gives_the_same_model(trained, corpus, tiny, form):
    assert_array_equal(Doc2Vec(weights="idf", **tiny).fit_transform(form(corpus)), trained("idf").vectors)


def test_gensims_everyday_names_work(gensim, corpus):
    documents = [
        gensim.models.doc2vec.TaggedDocument(words, [label])
        for words, label in zip(corpus.tokens, corpus.ids, strict=True)
    ]
    settings = {"vector_size": 32, "min_count": 2, "epochs": 3, "negative": 5, "sample": 1e-2, "window": 3}
    model = Doc2Vec(dm=0, dbow_words=0, **settings).fit(documents)
    assert {name: getattr(model, name) for name in settings} == settings
    assert isinstance(model.dv, gensim.models.KeyedVectors) and isinstance(model.wv, gensim.models.KeyedVectors)
    assert model.dv.index_to_key == corpus.ids
    assert model.wv.get_vecattr("the", "count") == sum(words.count("the") for words in corpus.tokens)
    vector = model.infer_vector(corpus.tokens[17], epochs=50)
    assert_allclose(vector, model.dv["doc-17"], atol=1e-4)
    assert model.dv.most_similar([vector])[0][0] == "doc-17"
    assert [key for key, _ in model.dv.most_similar("doc-17")] == [
        hit["id"] for hit in model.similar(ids=["doc-17"])[0]
    ]


@pytest.mark.parametrize("tags", [(["a"], ["a"]), (["a", "b"], ["c"])], ids=["shared", "multiple"])
def test_shared_or_multiple_tags_are_refused(gensim, tags):
    with pytest.raises(JaxcaError, match=r"tag|duplicate id"):
        Doc2Vec().fit([gensim.models.doc2vec.TaggedDocument(["word"], own) for own in tags])


def test_min_count_and_the_cap_bound_the_vocabulary(gensim, trained, corpus, tiny):
    everything = trained().wv.index_to_key
    counted = Doc2Vec(min_count=2, **tiny).fit([*corpus.texts[:-1], "hapax legomenon"])
    assert set(counted.wv.index_to_key) == set(everything)
    assert counted.vectors[-1].any()
    assert list(trained(max_vocab_size=10).wv.expandos["count"]) == list(trained().wv.expandos["count"][:10])


def test_a_single_string_is_never_read_as_characters(trained):
    model = trained()
    for call in (model.fit, model.transform, model.word_weights, model.similar, model.add, model.remove):
        with pytest.raises(JaxcaError, match="list"):
            call("doc-1")
    with pytest.raises(JaxcaError, match="list"):
        model.fit(["one", "two"], ids="ab")


def test_no_texts_give_no_rows(any_model):
    assert any_model.transform([]).shape == (0, 32)
    assert any_model.word_weights([]) == any_model.similar([]) == []


@pytest.mark.parametrize("texts", [[], ["", " \t"]])
def test_a_failed_fit_keeps_the_earlier_model(trained, texts):
    model = trained()
    with pytest.raises(JaxcaError, match="empty"):
        model.fit(texts)
    assert model.vectors is trained().vectors


def test_an_untrained_model_says_so():
    with pytest.raises(JaxcaError, match="not trained"):
        Doc2Vec().transform(["text"])
    assert not hasattr(Doc2Vec(), "dv")


def test_evaluation_matches_scipy(trained, pairs_file):
    model, pairs = trained(), read_pairs(pairs_file)
    a, b = model.transform(pairs.first), model.transform(pairs.second)
    cosines = (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    pearson, spearman = (measure(cosines, pairs.scores).statistic for measure in (stats.pearsonr, stats.spearmanr))
    assert model.evaluate(pairs_file) == pytest.approx(
        {"pairs": 120, "pearson": pearson, "spearman": spearman}, abs=1e-4
    )


def test_removal_leaves_the_others_as_they_were(gensim, trained, corpus):
    model = trained()
    assert "doc-1" in model.dv
    model.remove(["doc-1", "doc-239"])
    assert model.dv.index_to_key == [corpus.ids[0], *corpus.ids[2:-1]]
    assert_array_equal(model.vectors, np.delete(trained().vectors, [1, 239], 0))
    assert corpus.texts[1] not in model.labels.texts
    assert "doc-1" not in [hit["id"] for hit in model.similar([corpus.texts[1]], k=1000)[0]]


def test_default_ids_go_on_and_are_never_reused(trained):
    model = trained().add(["one", "two"]).remove([241]).add(["three"])
    assert model.labels.ids[-2:] == ["240", "242"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.add(["text"], ids=["doc-3"]), "duplicate id 'doc-3'"),
        (lambda model: model.add(["text"], ids=["a", "b"]), "2 ids for 1 texts"),
        (lambda model: model.remove(["doc-3", "absent"]), "'absent'"),
        (lambda model: model.remove(model.labels.ids), "every document"),
    ],
)
def test_a_refused_change_changes_nothing(trained, corpus, change, message):
    model = trained()
    with pytest.raises(JaxcaError, match=message):
        change(model)
    assert (model.labels.ids, model.labels.texts, len(model.vectors)) == (corpus.ids, corpus.texts, 240)
