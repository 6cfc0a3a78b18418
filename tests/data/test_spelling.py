import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.data.spelling import Spelling

WORDS = ["walking", "talking", "singing", "reading", "walked", "zebra"]


def spelling(seed=0):
    return Spelling.fit(WORDS, np.array([30, 300, 300, 300, 1, 1]), 1000, seed)


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8))
def test_a_words_vector_has_unit_length_and_depends_on_that_word_alone(words):
    vectors = spelling().vectors(words, 64)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert_allclose(vectors, [spelling().vectors([word], 64)[0] for word in words], atol=1e-6)


def test_many_words_get_the_vectors_that_each_gets_alone():
    words = [f"word{number}" for number in range(5000)]
    assert_allclose(spelling().vectors(words, 16)[::499], spelling().vectors(words[::499], 16), atol=1e-6)


def test_rare_shared_letters_count_for_more_than_common_ones():
    walking, walked, singing, zebra = spelling().vectors(["walking", "walked", "singing", "zebra"], 2048)
    assert walking @ walked > walking @ singing + 0.1
    assert abs(walking @ zebra) < 0.1


def test_the_seed_decides_the_vectors():
    assert_array_equal(spelling(1).vectors(WORDS, 512), spelling(1).vectors(WORDS, 512))
    assert abs((spelling(1).vectors(WORDS, 512) * spelling(2).vectors(WORDS, 512)).sum(1)).max() < 0.25


def test_whitening_spreads_words_evenly_and_keeps_like_spellings_close():
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abcdefgh"), 4)) + "ation" for _ in range(900)})
    frequencies = np.ones(len(words), np.int64)
    plain = Spelling.fit(words, frequencies, 10**6, seed=0)
    even = plain.whitened(words, frequencies, 32)
    before, after = (np.linalg.svd(one.vectors(words, 32), compute_uv=False) for one in (plain, even))
    assert after[0] / after[-1] < 1.3 < before[0] / before[-1]
    like, alike = even.vectors(["deadbeefcafe", "deadbeefcafes"], 32)
    assert like @ alike > 0.6
