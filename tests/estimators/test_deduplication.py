import copy
import dataclasses

import pytest

from jaxca import JaxcaError
from jaxca.search.collection import Collection


def test_a_model_groups_its_copies_but_not_its_empty_texts(trained, corpus):
    model = trained().add([corpus.texts[3], "", corpus.texts[3].title(), ""], ids=["x", "blank", "y", "void"])
    found = [[document["id"] for document in group] for group in model.duplicates(0.9999)]
    assert found[0] == ["doc-3", "x", "y"]
    assert not [group for group in found if "blank" in group]


@pytest.mark.parametrize("threshold", [0, 95, float("nan")])
def test_a_threshold_out_of_range_is_refused(trained, threshold):
    with pytest.raises(JaxcaError, match="threshold"):
        trained().duplicates(threshold)


def test_a_model_is_refused_as_the_other_texts(trained):
    with pytest.raises(JaxcaError, match="got a model"):
        trained().duplicates(against=trained())


def test_an_unknown_keyword_is_refused(trained):
    with pytest.raises(JaxcaError, match="Did you mean 'threshold'"):
        trained().duplicates(treshold=0.9)


@pytest.mark.parametrize("keep_texts", [True, False])
def test_a_model_finds_edited_copies_and_leaks_with_or_without_its_texts(trained, corpus, caplog, keep_texts):
    long = " ".join(corpus.texts[:9])
    model = trained(keep_texts=keep_texts).add([long, long + " unseen"], ids=["a", "b"])
    found = [[member["id"] for member in group] for group in model.duplicates()]
    assert [group for group in found if "a" in group] == [["a", "b"]]
    assert ("without their order" in caplog.text) != keep_texts
    (leak,) = model.duplicates(against=["something else", corpus.texts[7].upper()])
    assert [(member["id"], member["score"]) for member in leak] == [("1", 1), ("doc-7", 1)]


def test_a_footer_makes_no_copies_in_a_model_without_texts(trained, corpus):
    footer = " ".join(f"footer{letter}{other}" for letter in "abcdefghi" for other in "abcdefghi")
    model = trained(keep_texts=False)
    before = model.duplicates()
    assert len(model.add([f"{text} {footer}" for text in corpus.texts[:60]]).duplicates()) == len(before)


def test_a_model_with_neither_texts_nor_words_groups_equal_vectors(trained, corpus, caplog):
    model = trained(keep_texts=False).add([corpus.texts[3], "", ""], ids=["x", "blank", "void"])
    for part in (parts := [copy.copy(part) for part in model.model.collection.parts]):
        vars(part)["postings"] = None
    model._model = dataclasses.replace(model.model, collection=Collection(tuple(parts), 0))
    found = [[member["id"] for member in group] for group in model.duplicates()]
    assert ["doc-3", "x"] in found and ["blank", "void"] not in found
    assert "same vector" in caplog.text
    assert [member["id"] for member in model.duplicates(against=[corpus.texts[7]])[0]] == ["0", "doc-7"]
