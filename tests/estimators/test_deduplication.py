import pytest

from jaxca import JaxcaError


def test_a_model_groups_its_copies_but_not_its_empty_texts(trained, corpus):
    model = trained().add([corpus.texts[3], "", corpus.texts[3].title(), ""], ids=["x", "blank", "y", "void"])
    found = [[document["id"] for document in group] for group in model.duplicates(0.9999)]
    assert found[0] == ["doc-3", "x", "y"]
    assert not [group for group in found if "blank" in group]


@pytest.mark.parametrize("threshold", [0, 95, float("nan")])
def test_a_threshold_out_of_range_is_refused(trained, threshold):
    with pytest.raises(JaxcaError, match="threshold"):
        trained().duplicates(threshold)
