from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


def test_replacing_keeps_the_rows_of_words_that_stay_and_drops_the_others(corpus):
    model = Doc2Vec(vector_size=32).fit([*corpus.texts[1:], "zorblat quuxly"], ids=[*corpus.ids[1:], "x"])
    vector = model.transform(["zorblat"])
    model.add(["zorblat", "brand new"], ids=["x", "y"], replace=True)
    assert model.labels.ids[-3:] == ["doc-239", "x", "y"] and model.unknown_share_ == pytest.approx(2 / 3)
    assert_array_equal(model.vectors[-2:-1], vector)
    assert_array_equal(model.transform(["zorblat"]), vector)
    assert {"zorblat", "quuxly"} & set(model.model.encoder.vocabulary.words) == {"zorblat"}
    assert model.search(['"quuxly"', '"brand new"'], syntax=True, marks=None)[0] == []


def test_replacing_needs_ids_and_is_never_implied(trained):
    with pytest.raises(JaxcaError, match="need their ids"):
        trained().add(["the"], replace=True)
    with pytest.raises(JaxcaError, match="replace=True"):
        trained().add(["the"], ids=["doc-1"])


def test_retraining_equals_training_on_what_the_model_holds(trained, corpus, tmp_path):
    model = trained(seed=3).add(
        [{"text": "zorblat the", "team": "x"}, {"text": "", "team": "y"}], keep_columns=["team"]
    )
    model.remove(["241", "doc-0"]).save(tmp_path)
    old = jaxca.load(tmp_path)
    jaxca.load(tmp_path).retrain().save(tmp_path)
    new = jaxca.load(tmp_path)
    assert_array_equal(new.vectors, Doc2Vec(**model.get_params()).fit(old.labels.texts).vectors)
    assert new.labels == old.labels and new.get_params() == old.get_params()
    assert (new.model.record.added, new.model.record.removed) == (2, 2)
    assert new.add(["zorblat"]).labels.ids[-1] == "242" and new.unknown_share_ == 0


def test_settings_can_be_changed_and_unset(trained):
    model = trained("idf", seed=3).retrain(weights=None, seed=None, storage="int8")
    assert [model.settings[name] for name in ("weights", "seed", "storage", "vector_size")] == [
        "context",
        0,
        "int8",
        32,
    ]
    assert (model.seed, model.storage) == (0, "int8")
    with pytest.raises(JaxcaError, match="Did you mean 'epochs'"):
        model.retrain(epocs=None)


def test_texts_that_were_tokens_are_tokens_again(corpus):
    texts = [["New York", "is", "n't", "e-mail", "."], "It isn't e-mail.", ["new", "a_b"], *corpus.tokens[3:]]
    model = Doc2Vec(vector_size=32).fit(texts)
    vectors, labels = model.vectors, model.labels
    assert_array_equal(model.retrain().vectors, vectors)
    assert model.labels == labels and {"new york", "n't", "isn't"} <= set(model.model.encoder.vocabulary.words)


def test_a_model_of_format_1_is_retrained_with_its_ids():
    model = jaxca.load(FORMAT_1 / "idf")
    labels = model.labels
    assert model.retrain(vector_size=32).labels == labels and model.model.encoder.reader.version > 1


def test_what_a_model_does_not_store_is_named(trained, treebank, tiny):
    with pytest.raises(JaxcaError, match="keep_texts=false"):
        trained(keep_texts=False).retrain()
    tagged = Doc2Vec(weights="cnn", substitutes="pos", **tiny).fit(treebank)
    with pytest.raises(JaxcaError, match="its own tags"):
        tagged.retrain()
    assert tagged.retrain(weights=None, substitutes=None).settings["weights"] == "context"
