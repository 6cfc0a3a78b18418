import numpy as np
from numpy.testing import assert_allclose

from jaxca.train.whitening import Whitening

rng = np.random.default_rng(0)
WEIGHTS = rng.integers(1, 6, 500)
MOVES = rng.standard_normal((500, 32), np.float32) * np.geomspace(9, 0.1, 32, dtype=np.float32) + 1


def spectrum(moves):
    """Each row counts as often as its weight says."""
    return np.linalg.svd(moves.repeat(WEIGHTS, 0), compute_uv=False)


def test_the_strongest_directions_shrink_to_one_level_and_the_rest_stays():
    whitened = MOVES - Whitening.fit(MOVES, WEIGHTS, 4).excess(MOVES)
    assert_allclose(spectrum(whitened), np.minimum(spectrum(MOVES), spectrum(MOVES)[3]), rtol=1e-3)


def test_nothing_is_taken_off_if_no_row_moved_or_only_one_direction_is_asked_for():
    assert not Whitening.fit(MOVES, WEIGHTS, 1).excess(MOVES).any()
    assert not Whitening.fit(0 * MOVES, WEIGHTS, 4).excess(MOVES).any()
