"""Models that were saved in each released format, with what they gave then. They are never regenerated."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxca

FIXTURES = Path(__file__).parent / "fixtures"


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
