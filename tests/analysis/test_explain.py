from pathlib import Path

import numpy as np
import pytest

import jaxca
from jaxca import JaxcaError

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"
LISTS = ("words", "other_words", "pairs")


def word_vectors(model, text):
    """Return each word's vector times its summed weight, from the weights that the model shows."""
    encoder = model.model.encoder
    ((words, weights),) = model.word_weights([text])
    tokens, unseen = encoder.vocabulary.look_up(words, encoder.reader.terms)
    if encoder.weighting.keep is not None:
        weights = weights * encoder.weighting.keep.take(tokens, mode="clip")
    # Forms that share a row share its weight evenly.
    weights = np.array([weights[tokens == token].mean() for token in tokens])
    rows = encoder.table.lookup(tokens, unseen)(tokens).astype(float) * weights[:, None]
    return {word: rows[np.array(words) == word].sum(0) for word in words}


def check(model, first, second, is_plain_sum):
    """Compare every word's part with one computed here, and their sum with the cosine of `transform`."""
    result = model.explain(first, second)
    vectors = model.transform([first, second]).astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosine = vectors[0] @ vectors[1]
    assert result["score"] == pytest.approx(cosine, abs=1e-5)
    for name, text, (own, other) in ("words", first, vectors), ("other_words", second, vectors[::-1]):
        of_words = word_vectors(model, text)
        total = sum(of_words.values())
        (scale,) = np.linalg.lstsq(total[:, None], own)[0]
        expected = {word: scale * vector @ other for word, vector in of_words.items()}
        assert {one["word"]: one["part"] for one in result[name]} == pytest.approx(expected, abs=1e-4)
        assert result["remainders"][name] == pytest.approx((own - scale * total) @ other, abs=1e-4)
    if is_plain_sum:
        for name in LISTS:
            assert sum(one["part"] for one in result[name]) == pytest.approx(cosine, abs=1e-4)


def test_the_parts_are_the_words_shares_of_the_cosine_for_every_kind_of_model(any_model, corpus):
    first = f"{corpus.texts[0]} unheard {corpus.tokens[0][1]}s"
    check(any_model, first, corpus.texts[4], is_plain_sum=any_model.settings["objective"] != "dbow")


@pytest.mark.parametrize("name", ["idf", "cnn"])
def test_the_parts_are_the_words_shares_of_the_cosine_in_format_1(name):
    model = jaxca.load(FORMAT_1 / name)
    check(model, *model.labels.texts[:2], is_plain_sum=False)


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
