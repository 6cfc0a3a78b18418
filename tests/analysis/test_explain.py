from pathlib import Path

import numpy as np
import pytest

import jaxca
from jaxca import JaxcaError

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
LISTS = ("words", "other_words", "pairs")


def check(model, first, second, largest_remainder):
    result, (a, b) = model.explain(first, second), model.transform([first, second]).astype(float)
    assert result["score"] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)
    for name in LISTS:
        assert sum(one["part"] for one in result[name]) + result["remainders"][name] == pytest.approx(result["score"])
        assert abs(result["remainders"][name]) < largest_remainder
    assert {one["word"] for one in result["words"]} == set(model.word_weights([first])[0].tokens)


def test_the_parts_sum_to_the_cosine_for_every_kind_of_model(any_model, corpus):
    solved = any_model.settings["objective"] == "dbow"
    check(any_model, f"{corpus.texts[0]} unheard {corpus.tokens[0][1]}s", corpus.texts[4], 0.5 if solved else 1e-4)


@pytest.mark.parametrize("name", ["idf", "cnn"])
def test_the_parts_sum_to_the_cosine_in_format_1(name):
    model = jaxca.load(FORMAT_1 / name)
    check(model, *model.labels.texts[:2], 0.7)


def test_a_pair_adds_the_product_of_its_weighted_word_vectors(trained, corpus):
    model, texts = trained(), corpus.texts[:2]
    encoder, sides = model.model.encoder, []
    for tokens, weights in model.word_weights(texts):
        rows = encoder.table.rows.take(encoder.vocabulary.look_up(tokens, encoder.reader.terms)[0]) * weights[:, None]
        sides.append({word: rows[np.array(tokens) == word].sum(0) / np.linalg.norm(rows.sum(0)) for word in tokens})
    pairs = model.explain(*texts, pairs=None)["pairs"]
    assert len(pairs) == len(sides[0]) * len(sides[1])
    for one in pairs:
        assert one["part"] == pytest.approx(sides[0][one["word"]] @ sides[1][one["other"]], abs=1e-4)
    largest = sorted(pairs, key=lambda one: -abs(one["part"]))[:3]
    assert model.explain(*texts, pairs=3)["pairs"] == [one for one in pairs if one in largest]


def test_a_stored_document_gives_the_score_of_similar_with_or_without_its_text(trained, corpus):
    for model in (trained(), trained(keep_texts=False)):
        hit = model.similar([corpus.texts[0]], 2)[0][1]
        result = model.explain(corpus.texts[0], ids=[hit["id"]])
        assert sum(one["part"] for one in result["words"]) == pytest.approx(hit["score"], abs=1e-4)
        assert bool(result["other_words"]) == ("text" in hit)


def test_a_text_without_words_explains_nothing_and_one_text_is_refused(trained):
    result = trained().explain("", "the")
    assert (result["score"], result["words"], result["pairs"]) == (0, [], [])
    with pytest.raises(JaxcaError, match="two texts"):
        trained().explain("the")
