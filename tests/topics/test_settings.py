from pathlib import Path

import pytest

from jaxca.config.settings import gather
from jaxca.config.topics import TopicSettings
from jaxca.errors import JaxcaError

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, ("vectors", "successors", False)),
        ({"lda_passes": 2}, ("lda", "successors", False)),
        ({"lda_words": 99, "memory": "zero"}, ("lda", "zero", False)),
        ({"align": False}, ("vectors", "dynamic", True)),
        ({"further_inputs": False}, ("vectors", "dynamic", True)),
        ({"memory": "static", "topic_weights": False}, ("vectors", "static", False)),
    ],
)
def test_a_setting_of_one_method_selects_it_and_survives_being_stored(given, expected):
    settings = TopicSettings.of(given)
    assert (settings.topic_model, settings.memory, settings.topic_weights) == expected
    assert TopicSettings.of(settings.flat()) == settings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"topic_model": "vectors", "lda_passes": 3}, "topic_model='vectors' has no setting 'lda_passes'"),
        ({"memory": "successors", "window": 3}, "memory='successors' has no setting 'window'"),
        ({"half_life": 10**5, "recency": False}, "memory='dynamic' has no setting 'half_life'"),
        ({"memory": "successors", "further_inputs": False}, "Choose memory='dynamic'"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(given, message):
    with pytest.raises(JaxcaError, match=message):
        TopicSettings.of(given)


def test_the_recipes_hold_valid_settings_and_the_sources_pins_its_model():
    fast, paper = (TopicSettings.of(gather(ROOT / f"configs/topics-{n}.toml", {}, [])) for n in ("fast", "paper"))
    assert fast != TopicSettings()
    assert (paper.topic_model, paper.memory, paper.units, paper.further_inputs) == ("lda", "dynamic", 512, False)


def test_every_setting_is_documented():
    page = (ROOT / "docs/topics.md").read_text(encoding="utf-8")
    assert [name for name in TopicSettings.defaults() if f"`{name}`" not in page] == []
