import logging

import pytest
import Stemmer
from numpy.testing import assert_array_equal

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.data.text import stems

POLISH = ["Zgubiłem swoje karty kredytowe", "Przelewy zagraniczne trwają długo", "Hasła nie można zmienić", "karty"]


class Truncating:
    """A stemmer of another version."""

    def stemWords(self, words):
        return [word[:3] for word in words]


def install(monkeypatch, stemmer, version):
    monkeypatch.setattr(stems, "_stemmer", lambda language: stemmer)
    monkeypatch.setattr(Stemmer, "version", lambda: version)


@pytest.mark.parametrize("language", ["klingon", "xx", ""])
def test_an_unknown_language_is_refused_with_the_choices(language):
    with pytest.raises(JaxcaError, match=r"no language.*de, el, en"):
        Doc2Vec(language=language).fit(POLISH)


@pytest.mark.parametrize("language", ["de", "pt-BR", "en_US", "German", "zh"])
def test_codes_regions_and_names_are_languages(language):
    assert stems.check_language(language) is None


@pytest.mark.parametrize(("trained", "used"), [(None, Truncating()), (Truncating(), None), (Truncating(), "installed")])
def test_a_model_keeps_its_stems_when_the_stemmer_changes(trained, used, tmp_path, caplog):
    with pytest.MonkeyPatch.context() as patch:
        install(patch, trained, "3.0.0")
        model = Doc2Vec(language="pl", vector_size=16).fit(POLISH)
        model.save(tmp_path / "model")
        vectors, hits = model.transform(POLISH), model.search(POLISH)
    with pytest.MonkeyPatch.context() as patch, caplog.at_level(logging.WARNING):
        if used != "installed":
            install(patch, used, "4.0.0")
        loaded = jaxca.load(tmp_path / "model")
        assert_array_equal(loaded.transform(POLISH), vectors)
        assert [own[0]["id"] for own in loaded.search(POLISH)] == [own[0]["id"] for own in hits]
        assert loaded.search(["kredytowe"])[0][0]["marked"] == "Zgubiłem swoje karty **kredytowe**"
    assert ("PyStemmer 3.0.0" in caplog.text) == (used is None)
