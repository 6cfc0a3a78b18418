import pytest

from jaxca.config.documents import WordSettings
from jaxca.data.text import compounds
from jaxca.data.text.compounds import Compounds
from jaxca.data.text.packing import pack_strings
from jaxca.data.text.reader import TextReader

WORDS = ["kreditkarten", "kartenleser", "karte", "autoschlüssel", "abkarte", "eintrittskartenverkauf", "platform"]


def found(language, word, holders=0, version=3):
    reader = TextReader(WordSettings(language=language), version)
    return Compounds(reader, pack_strings(WORDS)).of(reader.search_terms([word])[0], holders)


@pytest.mark.parametrize("scans", [0, 100], ids=["sorted", "scanned"])
def test_a_compound_starts_or_ends_with_the_term(scans, monkeypatch):
    monkeypatch.setattr(compounds, "_SCANS", scans)
    assert found("de", "karten", holders=1000) == ["kartenles", "kreditkart"]
    assert found("de", "schlüssel") == ["autoschlussel"]


def test_english_and_older_models_do_not_look_inside_words_for_a_common_term():
    assert found("en", "form") == ["platform"]
    assert found("en", "form", holders=1000) == [] and found("de", "karten", version=2) == []
