import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.topics import successors
from jaxca.topics.queries import Queries
from jaxca.topics.successors import TRACES, SuccessorCounts
from jaxca.topics.users import ByUser

logs = st.lists(
    st.tuples(st.integers(-1, 1), st.lists(st.integers(0, 3), max_size=3), st.integers(-1, 2)), min_size=1, max_size=30
)


def by_user(log):
    users, words, topic = zip(*log, strict=True)
    corpus = Corpus(np.array([w for own in words for w in own], np.int32), offsets_of(np.array(list(map(len, words)))))
    times = np.arange(len(log)), np.zeros(len(log), np.int32)
    return ByUser(Queries(corpus, np.array(users, np.int32), *times, np.array(topic, np.int16), times[1] > 0))


def counted_row_by_row(log, kind, trace, half_life):
    counts, totals = np.zeros((4, 3)), np.ones(3)
    for row, (user, _, topic) in enumerate(log):
        if topic >= 0:
            totals[topic] += 1
            own = [earlier for earlier in log[row::-1] if earlier[0] == user] if user >= 0 else [log[row]]
            for credit, (_, words, before) in zip(trace.credits, own, strict=False):
                for cue in words if kind == "words" else [before] * (before >= 0):
                    counts[cue, topic] += credit
        counts, totals = (x * 0.5 ** (trace.speed / half_life) for x in (counts, totals))
    popular = (totals + 1) / (totals + 1).sum()
    return np.log((counts + trace.prior * popular) / (counts.sum(1, keepdims=True) + trace.prior) / popular)


@given(logs, st.sampled_from(list(TRACES)), st.sampled_from([5, 1000]), st.integers(1, 8))
def test_lifts_agree_with_counting_row_by_row_however_the_rows_are_batched(log, kind, half_life, together):
    counts = SuccessorCounts(kind, by_user(log), 3, half_life, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(successors, "COUNTED_TOGETHER", together)
        counts.advance(len(log))
    expected = np.hstack([counted_row_by_row(log, kind, trace, half_life) for trace in TRACES[kind]])
    each_cue = Corpus(np.arange(4), np.arange(5))
    np.testing.assert_allclose(counts.lifts().sums(each_cue), expected, atol=2e-3)


def test_a_word_foretells_the_theme_that_follows_its_own(predictor):
    model = predictor.model_
    tokens = model.lexicon.find(["airline", "hostel"])
    flights, hotels = model.topics.topics_of(model.topics.documents(Corpus(tokens, np.arange(3))))
    own, soon, _ = model.successors["words"].sums(Corpus(tokens[:1], np.arange(2))).reshape(3, 8)
    assert (own.argmax(), soon.argmax()) == (flights, hotels)
