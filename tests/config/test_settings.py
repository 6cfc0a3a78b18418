import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

from jaxca import JaxcaError
from jaxca.config.embed import EmbedConfig
from jaxca.config.settings import gather

RECIPES = sorted(path for path in (Path(__file__).parents[2] / "configs").glob("*.toml") if "topics" not in path.name)


def test_assignments_override_flags_which_override_the_recipe(tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("seed = 1\nepochs = 2\nwindow = 3\n", encoding="utf-8-sig")
    merged = gather(recipe, {"seed": None, "epochs": 20, "window": 30}, ["window=40"])
    assert merged == {"seed": 1, "epochs": 20, "window": 40}


def test_assignments_take_the_type_that_they_look_like():
    given = ["widths=[2, 3]", "sample=1e-5", "spelling=False", "weights=cnn", "vector-size = 8", "stanza_dir=a/b=c"]
    config = EmbedConfig.of(gather(None, {}, given))
    assert config == EmbedConfig(
        widths=(2, 3), sample=1e-5, spelling=False, weights="cnn", vector_size=8, stanza_dir="a/b=c"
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
        ({"size": 100}, "vector_size"),
        ({"workers": 4}, "gensim's 'workers'"),
    ],
    ids=str,
)
def test_a_bad_setting_is_named_with_a_remedy(settings, message):
    with pytest.raises(JaxcaError, match=message):
        EmbedConfig.of(settings)


def test_numpy_values_and_paths_survive_json():
    config = EmbedConfig(epochs=np.int64(3), sample=np.float32(0.5), dbow_words=1, init_vectors=Path("v.txt"))
    assert EmbedConfig.of(json.loads(json.dumps(dataclasses.asdict(config)))) == config


@pytest.mark.parametrize("length", [0, 1, 60, 1e6])
@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_the_corpus_fills_in_open_settings_and_leaves_chosen_ones(length, platform):
    resolved = EmbedConfig(epochs=7, bias=0.0).resolved(length, 1000, platform)
    assert (resolved.epochs, resolved.bias) == (7, 0.0)
    assert None not in (resolved.document_rate, resolved.negative, resolved.infer_steps, resolved.batch_size)
    assert resolved.resolved(5, 10**9, "tpu") == resolved


def test_every_shipped_recipe_is_valid():
    for recipe in RECIPES:
        EmbedConfig.of(gather(recipe, {}, []))
