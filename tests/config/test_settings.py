import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone

from jaxca import Doc2Vec, JaxcaError
from jaxca.config.documents import DocumentSettings
from jaxca.config.settings import gather

RECIPES = sorted(path for path in (Path(__file__).parents[2] / "configs").glob("*.toml") if "topics" not in path.name)


def test_assignments_override_flags_which_override_the_recipe(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("seed = 1\nepochs = 2\nwindow = 3\n", encoding="utf-8-sig")
    merged = gather(recipe, {"seed": None, "epochs": 20, "window": 30}, ["window=40"])
    assert merged == {"seed": 1, "epochs": 20, "window": 40}


def test_assignments_take_the_type_that_they_look_like():
    given = ["widths=[2, 3]", "sample=1e-5", "spelling=False", "weights=cnn", "vector-size = 8", "stanza_dir=a/b=c"]
    config = DocumentSettings.of(gather(None, {}, given))
    assert config == DocumentSettings.of(
        {"widths": (2, 3), "sample": 1e-5, "spelling": False, "weights": "cnn", "vector_size": 8, "stanza_dir": "a/b=c"}
    )


def test_a_broken_recipe_or_assignment_is_named(tmp_path):
    (tmp_path / "broken.toml").write_text("epochs: 3")
    with pytest.raises(JaxcaError, match=r"broken\.toml"):
        gather(tmp_path / "broken.toml", {}, [])
    with pytest.raises(JaxcaError, match="KEY=VALUE"):
        gather(None, {}, ["epochs"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vector_sise": 8}, "Did you mean 'vector_size'"),
        ({"weights": "cn"}, "Did you mean 'cnn'"),
        ({"vector_size": 0}, "vector_size.*between"),
        ({"epochs": 2.5}, "epochs.*whole number"),
        ({"epochs": True}, "epochs.*whole number"),
        ({"seed": -1}, "seed"),
        ({"temperature": 0}, "temperature"),
        ({"temperature": float("nan")}, "temperature.*finite"),
        ({"bias": float("inf")}, "bias.*finite"),
        ({"widths": []}, "widths.*list"),
        ({"widths": [3, 0]}, "widths"),
        ({"lowercase": "no"}, "true or false"),
        ({"dm": 1}, "dm=0"),
        ({"objective": "passages", "negative": 5}, "objective='passages' was chosen.*'negative'"),
        ({"negative": 5, "passage_rate": 1}, "'negative' selects w-DBOW.*'passage_rate'"),
        ({"size": 100}, "vector_size"),
        ({"workers": 4}, "gensim's 'workers'"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named_with_a_remedy(settings, message):
    with pytest.raises(JaxcaError, match=message):
        DocumentSettings.of(settings)


def test_numpy_values_and_paths_survive_json():
    given = {"epochs": np.int64(3), "sample": np.float32(0.5), "dbow_words": 1, "init_vectors": Path("v.txt")}
    settings = DocumentSettings.of(given)
    assert DocumentSettings.of(json.loads(json.dumps(settings.given))) == settings


@pytest.mark.parametrize(
    ("given", "objective", "weights"),
    [
        ({}, "passages", "context"),
        ({"dm": 0}, "dbow", "idf"),
        ({"negative": 5, "weights": "context"}, "dbow", "context"),
        ({"window": 5, "dbow_words": 1}, "dbow", "idf"),
        ({"window": 5}, "passages", "context"),
        ({"window": 5, "dbow_words": 0, "sample": 0, "word_rate": 0.1, "target_steps": 3}, "passages", "context"),
    ],
)
def test_only_a_setting_that_shapes_w_dbow_selects_it(given, objective, weights):
    flat = DocumentSettings.of(DocumentSettings.defaults() | given).flat()
    assert (flat["objective"], flat["weights"]) == (objective, weights)
    assert ("negative" in flat, "passage_rate" in flat) == (objective == "dbow", objective == "passages")


@pytest.mark.parametrize(("length", "rate"), [(0, 2.2), (25, 2.2), (61.237, 1.0488), (1e6, 0.5)])
def test_the_corpus_fills_in_open_settings_and_leaves_chosen_ones(length, rate):
    corpus = {"median_length": length, "tokens": 1000, "passages": 50}
    resolved = DocumentSettings.of({"epochs": 7, "bias": 0.0}).for_corpus(**corpus, platform="gpu")
    assert (resolved.training.epochs, resolved.dbow.bias, resolved.dbow.document_rate) == (7, 0.0, rate)
    assert resolved.for_corpus(**corpus | {"median_length": 5}, platform="cpu") == resolved


def test_every_shipped_recipe_is_valid():
    for recipe in RECIPES:
        DocumentSettings.of(gather(recipe, {}, []))


def test_a_window_alone_leaves_the_default_model_as_it_is_and_says_so(trained, corpus, tiny, caplog):
    model = Doc2Vec(window=5, **tiny).fit(corpus.texts)
    np.testing.assert_array_equal(model.vectors, trained().vectors)
    assert "'window' has no effect" in caplog.text


def test_an_estimator_shows_the_settings_of_its_own_method():
    assert not {"negative", "window", "kernels", "samples"} & Doc2Vec().get_params().keys()
    assert {"negative", "window"} <= Doc2Vec(dm=0).get_params().keys()
    assert "kernels" in Doc2Vec(weights="cnn").get_params()
    assert clone(Doc2Vec(window=7, kernels=8)).get_params()["window"] == 7
    assert clone(Doc2Vec().set_params(negative=5)).get_params()["negative"] == 5
