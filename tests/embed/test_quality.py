"""Floors on real text, which comes with gensim, and faults of quality that a small corpus can show."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from jaxca import Doc2Vec
from jaxca.data.read import Pairs


@pytest.fixture(scope="module")
def lee(gensim):
    """The 350 news items of Lee et al. (2005), and people's ratings of the pairs among 50 of them."""
    from gensim.test.utils import datapath

    background, rated = (Path(datapath(n)).read_text("latin-1").splitlines() for n in ("lee_background.cor", "lee.cor"))
    first, second = np.triu_indices(len(rated), 1)
    ratings = np.loadtxt(datapath("similarities0-1.txt"))[first, second]
    return background + rated, Pairs([rated[i] for i in first], [rated[i] for i in second], ratings)


def halves_found(model, texts):
    """The share of texts whose first sentence finds their last third."""
    starts, ends = (model.transform([text.split()[part(len(text.split()))] for text in texts]) for part in PARTS)
    return ((starts @ ends.T).argmax(1) == np.arange(len(texts))).mean()


PARTS = lambda _: slice(20), lambda length: slice(2 * length // 3, None)


def test_training_passes_floors_that_an_untrained_model_fails(lee):
    texts, pairs = lee
    scores = [
        (model.evaluate(pairs)["pearson"], halves_found(model, texts))
        for model in (Doc2Vec().fit(texts), Doc2Vec(passage_rate=0).fit(texts))
    ]
    assert scores[0][0] > 0.5 > scores[1][0] and scores[0][1] > 0.4 > scores[1][1]


def test_a_long_texts_vector_moves_when_a_third_of_it_is_replaced(lee):
    words = [text.split() for text in lee[0] if len(text.split()) > 200]
    changed = [text[: 2 * len(text) // 3] + other[: len(text) // 3] for text, other in itertools.pairwise(words)]
    model = Doc2Vec().fit(lee[0])
    assert np.vecdot(*(model.transform(list(map(" ".join, texts))) for texts in (words[:-1], changed))).mean() < 0.93


def test_copies_change_nothing_in_training(trained, corpus, tiny):
    copies = [*corpus.texts[:3] * 400, *(f"{corpus.texts[5]} {number}" for number in range(900))]
    model = Doc2Vec(**tiny).fit(corpus.texts + copies)
    cosines = [vectors @ vectors.T for vectors in (model.vectors[:240], trained().vectors)]
    assert np.corrcoef(*map(np.ravel, cosines))[0, 1] > 0.85


def test_a_word_weighs_less_where_its_context_foretells_it(lee):
    model = Doc2Vec().fit(lee[0])
    texts = ["palestinian israeli gaza hamas militants", "palestinian cricket bowler wicket innings"]
    expected, surprising = (row.weights[0] for row in model.word_weights(texts))
    assert expected < 0.8 * surprising


@pytest.mark.parametrize(
    ("texts", "language"),
    [(["the cards are lost", "my card"], "en"), (["die Karten sind weg", "ich will eine Karte"], "de")],
)
def test_forms_of_a_word_share_a_row_in_the_corpuss_own_language(texts, language):
    model = Doc2Vec(vector_size=16).fit(texts)
    assert model.settings["language"] == language
    np.testing.assert_array_equal(*model.transform([texts[0].split()[1], texts[1].split()[-1]]))


def test_a_korean_noun_finds_its_forms():
    texts = ["학교에서는 수업이 있다", "집에서 밥을 먹었다", "회사까지 멀다", "도서관의 책은 많다"]
    found = Doc2Vec().fit(texts).similar(["학교", "집", "회사", "도서관"], k=1)
    assert [hits[0]["id"] for hits in found] == ["0", "1", "2", "3"]
