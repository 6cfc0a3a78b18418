import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.data.text.spelling import Letters, Spelling, spell

WORDS = ["walking", "talking", "singing", "reading", "walked", "zebra"]


@given(st.lists(st.text(max_size=12), min_size=1, max_size=8))
def test_a_words_vector_has_unit_length_and_depends_on_that_word_alone(words):
    vectors = Spelling(64, 0).vectors(words)
    assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
    assert_allclose(vectors, [Spelling(64, 0).vectors([word])[0] for word in words], atol=1e-6)


def test_many_words_get_the_vectors_that_each_gets_alone():
    words = [f"word{number}" for number in range(5000)]
    assert_allclose(Spelling(16, 0).vectors(words)[::499], Spelling(16, 0).vectors(words[::499]), atol=1e-6)


def test_a_shared_start_counts_for_more_than_a_shared_ending():
    walking, walked, singing, zebra = Spelling(2048, 0).vectors(["walking", "walked", "singing", "zebra"])
    assert walking @ walked > walking @ singing + 0.1
    assert abs(walking @ zebra) < 0.1


def test_numbers_and_codes_that_are_spelt_alike_are_unrelated():
    vectors = Spelling(2048, 0).vectors(["1998", "1999", "inc0012345", "inc0012346"])
    assert_allclose(vectors @ vectors.T, np.eye(4), atol=0.15)


def test_the_seed_decides_the_vectors():
    assert_array_equal(Spelling(512, 1).vectors(WORDS), Spelling(512, 1).vectors(WORDS))
    assert abs((Spelling(512, 1).vectors(WORDS) * Spelling(512, 2).vectors(WORDS)).sum(1)).max() < 0.25


def test_whitening_spreads_words_evenly_and_keeps_like_spellings_close():
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice(list("abcdefgh"), 4)) + "ation" for _ in range(900)})
    frequencies = np.ones(len(words), np.int64)
    plain = Spelling(32, 0)
    even = Spelling.fit(plain.vectors(words), frequencies, len(words), seed=0)
    before, after = (np.linalg.svd(one.vectors(words), compute_uv=False) for one in (plain, even))
    assert after[0] / after[-1] < 1.3 < before[0] / before[-1]
    like, alike = even.vectors(["deadbeefcafe", "deadbeefcafes"])
    assert like @ alike > 0.6


def test_the_vectors_of_stored_models_stay_the_same_in_numpy_and_under_jit():
    ((_, letters),) = Letters.blocks(["hello", "e1042"], 100)
    with jax.enable_x64():
        compiled = jax.jit(spell, static_argnums=3)
        assert "bitcast" not in compiled.lower(letters, 3, None, 4).as_text()  # which a TPU lacks for 64 bits
        on_device = compiled(letters, 3, None, 4)
    as_released = [[0.9444, -0.0451, 0.2267, 0.2338], [-0.1915, -0.6482, -0.1044, -0.7296]]
    assert_allclose(Spelling(4, 3).vectors(["hello", "e1042"]), as_released, atol=1e-4)
    assert_allclose(on_device, as_released, atol=1e-4)
