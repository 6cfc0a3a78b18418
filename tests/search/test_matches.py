import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca.search import matches
from jaxca.search.bm25 import Term
from jaxca.search.matches import Matches, Tally

SIZE = 200
TALLY = Tally(SIZE)  # shared, so that what one query left behind would show in the next


@st.composite
def queries(draw):
    """Gives weighted terms, of which some have a table, and every document's score by a plain product."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    terms = []
    scores = np.zeros(SIZE)
    for share in draw(st.lists(st.sampled_from([0.01, 0.1, 0.9]), max_size=5)):
        table = (rng.integers(1, 256, SIZE) * (rng.random(SIZE) < share)).astype(np.uint8)
        table[rng.integers(SIZE)] = 255
        rows = np.flatnonzero(table).astype(np.int32)
        weight = rng.uniform(0.1, 5)
        terms.append((Term(1.0, rows, table[rows], table if draw(st.booleans()) else None), weight))
        scores += weight * table / 255
    return Matches(terms, TALLY), scores, rng.random(SIZE) < draw(st.sampled_from([0, 0.3, 1]))


@given(queries())
def test_every_way_to_score_equals_a_plain_product(query):
    found, scores, allowed = query
    assert found.dense(SIZE) == pytest.approx(scores, abs=1e-4)
    assert np.array_equal(found.at(np.arange(SIZE)).scores, found.dense(SIZE))
    every = found.every(allowed)
    assert np.array_equal(np.sort(every.rows), np.flatnonzero(allowed & (scores > 0)))
    assert np.array_equal(every.scores, found.dense(SIZE)[every.rows])


@given(queries())
def test_the_best_are_exact_where_no_impact_is_thought_unlikely(query):
    found, _, allowed = query
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(matches, "LIKELY_IMPACT", 1.001)
        assert found.best(20, 5, allowed).best(5).pairs() == found.every(allowed).best(5).pairs()
