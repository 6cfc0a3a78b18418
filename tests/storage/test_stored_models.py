"""Models that were saved in each released format, with what they gave then. They are never regenerated."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxca
from jaxca.cli.main import run

FIXTURES = Path(__file__).parents[1] / "fixtures"


def recorded(name):
    return jaxca.load(FIXTURES / "format-1" / name), json.loads((FIXTURES / "format-1" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", ["idf", "cnn", "gru"])
def test_a_document_model_of_format_1_gives_the_recorded_results(name):
    model, expected = recorded(name)
    assert model.labels.ids == expected["ids"]
    assert model.labels.columns["team"] == expected["teams"]
    np.testing.assert_allclose(model.transform(model.labels.texts), model.vectors, atol=2e-3)
    np.testing.assert_allclose(model.transform([expected["text"]])[0], expected["vector"], atol=2e-3)
    tokens, weights = model.word_weights([expected["text"]])[0]
    assert tokens == expected["tokens"]
    np.testing.assert_allclose(weights, expected["weights"], rtol=2e-3)


def test_a_topic_model_of_format_1_gives_the_recorded_forecast():
    model, expected = recorded("topics")
    forecast = model.predict(expected["user"], k=3)
    assert [topic["words"] for topic in forecast["topics"]] == [topic["words"] for topic in expected["topics"]]
    chances = [[topic["probability"] for topic in one["topics"]] for one in (forecast, expected)]
    np.testing.assert_allclose(*chances, atol=5e-3)
    np.testing.assert_allclose(forecast["time"]["probabilities"], expected["time"]["probabilities"], atol=5e-3)


@pytest.mark.parametrize("name", ["idf", "cnn", "gru"])
def test_a_document_model_of_format_1_takes_changes_and_keeps_its_rules_and_precision(name, tmp_path):
    (old, expected), folder = recorded(name), shutil.copytree(FIXTURES / "format-1" / name, tmp_path / "model")
    (tmp_path / "new.csv").write_text(f"id,text\nnew,{expected['text']}\n")
    assert run(["add", str(folder), str(tmp_path / "new.csv")]) == run(["remove", str(folder), old.labels.ids[0]]) == 0
    model = jaxca.load(folder)
    assert not list(folder.glob("data-*")) and model.labels.ids == [*expected["ids"][1:], "new"]
    np.testing.assert_array_equal(model.vectors[:-1], old.vectors[1:])
    np.testing.assert_allclose(model.vectors[-1], expected["vector"], atol=2e-3)
    np.testing.assert_allclose(model.transform(model.labels.texts[:-1]), model.vectors[:-1], atol=2e-3)
    assert model.word_weights(["C# -500"])[0].tokens == ["c", "500"]


def test_a_topic_model_of_format_1_takes_an_update(tmp_path):
    model, expected = recorded("topics")
    row = {"user": expected["user"], "time": "2024-06-01T10:00Z", "text": "airport tickets"}
    assert model.update([row])["added"] == 1
    model.save(tmp_path / "model")
    assert jaxca.load(tmp_path / "model").predict(expected["user"]) == model.predict(expected["user"])
