import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.embed.fit.whitening import Whitening

rng = np.random.default_rng(0)
START, FREQUENCIES = rng.standard_normal((500, 32), np.float32), rng.integers(1, 6, 500)
MOVES = rng.standard_normal((500, 32), np.float32) * np.geomspace(9, 0.1, 32, dtype=np.float32) + 1


def levelled(start, trained, frequencies, directions):
    return Whitening.fit(trained - start, frequencies / frequencies.sum(), directions)(start, trained)


def spectrum(moves):
    """Each word counts once for every document that holds it."""
    return np.linalg.eigvalsh(np.cov(moves.repeat(FREQUENCIES, 0), rowvar=False))[::-1]


def test_the_strongest_directions_shrink_to_one_level_and_the_rest_stays():
    moves, before = levelled(START, START + MOVES, FREQUENCIES, 4) - START, spectrum(MOVES)
    assert_allclose(spectrum(moves), np.minimum(before, before[3]), rtol=1e-3)
    assert_allclose(FREQUENCIES @ moves, FREQUENCIES @ MOVES, rtol=1e-3)


def test_words_stay_as_they_are_if_they_never_moved_or_one_direction_is_levelled():
    assert_array_equal(levelled(START, START + MOVES, FREQUENCIES, 1), START + MOVES)
    assert_array_equal(levelled(START, START, FREQUENCIES, 4), START)
