"""Models that were saved in format 2, with what they gave then. They are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxca
from jaxca.cli.main import run

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-2"
DOCUMENT_MODELS = ["default", "int8", "dbow", "cnn", "gru"]


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


@pytest.fixture(params=["as saved", "saved again"])
def opened(request, tmp_path):
    """Open a fixture as it is, or after it has been saved in today's format."""

    def open_model(name):
        model = jaxca.load(FIXTURES / name)
        if request.param == "as saved":
            return model
        model.save(tmp_path / name)
        return jaxca.load(tmp_path / name)

    return open_model


@pytest.mark.parametrize("name", DOCUMENT_MODELS)
def test_a_document_model_gives_the_recorded_results(opened, name):
    model, expected = opened(name), recorded(name)
    assert list(model.labels.ids) == expected["ids"]
    assert model.labels.texts == expected["stored_texts"]
    assert model.labels.columns == expected["columns"]
    np.testing.assert_allclose(model.vectors, expected["vectors"], atol=1e-5)
    np.testing.assert_allclose(model.transform(expected["texts"]), expected["new_vectors"], atol=1e-3)

    weighed = model.word_weights(expected["texts"])
    assert [text.tokens for text in weighed] == expected["tokens"]
    for text, weights in zip(weighed, expected["weights"], strict=True):
        np.testing.assert_allclose(text.weights, weights, rtol=2e-3, atol=1e-5)

    # Ranking may improve from release to release, but the old index has to be read right.
    for query, best in expected["top_hits"].items():
        assert best in [hit["id"] for hit in model.search([query], 3)[0]]
    assert [hit["id"] for hit in model.similar(expected["texts"][:1], 3)[0]] == expected["similar"]


def test_kept_columns_still_filter_as_numbers_and_dates():
    model = jaxca.load(FIXTURES / "default")
    where = {"team": "cards", "amount": {"<": 21}, "day": {">": "2024-03-03"}}
    assert sorted(hit["id"] for hit in model.search(["card"], where=where)[0]) == ["T004", "T005"]


@pytest.mark.parametrize("name", DOCUMENT_MODELS)
def test_a_document_model_takes_changes_and_keeps_its_other_documents(name, tmp_path):
    expected = recorded(name)
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    new = tmp_path / "new.csv"
    new.write_text(f"id,team,amount,day,subject,text\nnew,cards,7,2024-04-01,,{expected['texts'][0]}\n")

    assert run(["add", str(folder), str(new), "--id-column", "id"]) == 0
    assert run(["remove", str(folder), expected["ids"][0]]) == 0

    model = jaxca.load(folder)
    assert list(model.labels.ids) == [*expected["ids"][1:], "new"]
    np.testing.assert_allclose(model.vectors[:-1], expected["vectors"][1:], atol=1e-5)
    np.testing.assert_allclose(model.vectors[-1], expected["new_vectors"][0], atol=0.02)
    assert model.search(expected["texts"][:1], 1)[0][0]["id"] == "new"
    assert run(["info", str(folder), "--verify"]) == 0


def test_a_classifier_gives_the_recorded_predictions(opened):
    model, expected = opened("classifier"), recorded("classifier")
    assert model.classes_.tolist() == expected["classes"]
    assert model.predict(expected["texts"]).tolist() == expected["predictions"]
    np.testing.assert_allclose(model.predict_proba(expected["texts"]), expected["probabilities"], atol=1e-4)


def test_a_clusterer_gives_the_recorded_clusters(opened):
    model, expected = opened("clusterer"), recorded("clusterer")
    assert model.labels_.tolist() == expected["labels"]
    assert model.predict(expected["texts"]).tolist() == expected["predictions"]
    for cluster, then in zip(model.clusters_, expected["clusters"], strict=True):
        assert {key: cluster[key] for key in then} == then


@pytest.mark.parametrize("name", ["topics", "topics-paper"])
def test_a_topic_model_gives_the_recorded_forecasts(opened, name):
    model, expected = opened(name), recorded(name)
    assert model.describe()["counts"] == expected["counts"]
    for then in expected["forecasts"]:
        now = model.predict(then["user"], 4)
        assert now["known"] == then["known"]
        assert now["time"]["probabilities"] == pytest.approx(then["time"]["probabilities"], abs=1e-5)
        for topic, recorded_topic in zip(now["topics"], then["topics"], strict=True):
            assert topic == recorded_topic | {"probability": pytest.approx(recorded_topic["probability"], abs=1e-5)}


@pytest.mark.parametrize("name", ["topics", "topics-paper"])
def test_a_topic_model_forgets_a_user_in_place(name, tmp_path):
    folder = shutil.copytree(FIXTURES / name, tmp_path / "model")
    assert run(["topics", "forget", str(folder), "u0001"]) == 0
    model = jaxca.load(folder)
    assert not model.predict("u0001")["known"]
    assert model.predict("u0003")["known"]


@pytest.mark.parametrize("name", ["topics", "topics-paper"])
def test_a_topic_model_that_was_never_changed_does_not_count_as_changed(name):
    model = jaxca.load(FIXTURES / name).model_
    assert (model.added_rows, model.forgotten_users) == (0, 0)


def test_training_over_a_topic_model_that_forgot_a_user_needs_force(tmp_path, capsys):
    folder = shutil.copytree(FIXTURES / "topics-forgetful", tmp_path / "model")
    assert run(["topics", "train", str(tmp_path / "log.csv"), "-o", str(folder)]) == 2
    assert "--force" in capsys.readouterr().err
