"""The flat-array arithmetic, against the same thing done with lists."""

import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from jaxca.data import spool
from jaxca.data.bags import Bags
from jaxca.data.corpus import Corpus, bucket, offsets_of, ranges, split
from jaxca.data.sampling import Sampler, keep_probability
from jaxca.embed.context.batches import plan, room_for_words

WORDS = list("abcdefghijkl")
corpora = st.lists(st.lists(st.integers(0, len(WORDS) - 1), max_size=30), max_size=10)


def corpus_of(documents):
    lengths = np.array([len(document) for document in documents], np.int64)
    return Corpus(np.array([*itertools.chain(*documents)], np.int32), offsets_of(lengths))


def lists_of(corpus):
    return [corpus.tokens[start:stop].tolist() for start, stop in itertools.pairwise(corpus.offsets)]


@given(corpora, st.lists(st.integers(0, 9)), st.integers(0, 10), st.integers(0, 10))
def test_slicing_and_taking_select_documents(documents, chosen, start, count):
    corpus, chosen = corpus_of(documents), [i for i in chosen if i < len(documents)]
    assert lists_of(corpus[start : start + count]) == documents[start : start + count]
    assert lists_of(corpus.take(np.array(chosen, np.int64))) == [documents[i] for i in chosen]


@given(corpora)
def test_owners_first_occurrences_and_originals(documents):
    corpus = corpus_of(documents * 2)
    occurrences = [(number, word) for number, document in enumerate(documents * 2) for word in document]
    assert corpus.owners.tolist() == [number for number, _ in occurrences]
    assert corpus.first_places().tolist() == [occurrences.index(occurrence) for occurrence in occurrences]
    assert corpus.originals().tolist() == [documents.index(document) for document in documents * 2]


@given(st.lists(st.tuples(st.integers(0, 2**40), st.integers(0, 5))))
def test_ranges_lie_end_to_end(pairs):
    starts, lengths = np.array(pairs, np.int64).reshape(-1, 2).T
    assert ranges(starts, lengths).tolist() == [i for start, length in pairs for i in range(start, start + length)]


@given(st.lists(st.integers(0, 20)), st.integers(1, 30), st.integers(1, 6))
def test_runs_cover_every_item_within_their_bounds_and_are_full(sizes, capacity, most):
    runs = split(offsets_of(np.array(sizes, np.int64)), capacity, most)
    assert [i for run in runs for i in range(run.start, run.stop)] == list(range(len(sizes)))
    for run in runs:
        assert len(sizes[run]) == 1 or (sum(sizes[run]) <= capacity and len(sizes[run]) <= most)
    for run in runs[:-1]:
        assert len(sizes[run]) == most or sum(sizes[run]) + sizes[run.stop] > capacity


@given(st.integers(0, 10**6), st.integers(1, 64), st.integers(2, 4))
def test_a_bucket_is_the_first_size_that_fits(size, smallest, growth):
    assert bucket(size, smallest, growth) == min(s for n in range(21) if (s := smallest * growth**n) >= size)


@given(corpora, st.integers(0, 10), st.integers(1, 40))
def test_batches_by_length_hold_each_words_summed_weight_once(documents, cut, slots):
    parts, found = (corpus_of(documents[:cut]), corpus_of(documents[cut:])), {}
    bags = Bags.join(Bags.summing(part, 1.0 + part.tokens) for part in parts)
    for rows, places in bags.by_length(slots):
        assert places.size <= slots or len(rows) == 1
        for row, own in zip(rows, places, strict=True):
            assert row not in found
            found[row] = [(bags.tokens[place], bags.weights[place]) for place in own[own >= 0]]
    counts = ((row, Counter(document)) for row, document in enumerate(documents) if document)
    assert found == {row: [(word, (1 + word) * n) for word, n in counted.items()] for row, counted in counts}


@given(st.lists(st.integers(0, 700), max_size=12), st.integers(8, 300))
def test_passages_are_even_pieces_that_cover_each_document(lengths, longest):
    passages, documents = corpus_of([[0] * length for length in lengths]).passages(longest)
    for number, length in enumerate(lengths):
        pieces = passages.lengths[documents == number]
        assert (pieces.sum(), len(pieces)) == (length, -(-length // longest))
        assert length == 0 or pieces.max() <= min(longest, pieces.min() + 1)


@given(st.lists(st.integers(1, 12) | st.integers(1, 2048), max_size=80), st.sampled_from([256, 1024]), st.booleans())
def test_a_plan_gives_each_passage_one_place_in_a_batch_that_holds_it(lengths, slots, recurrent):
    corpus, chosen = corpus_of([range(length) for length in lengths]), np.arange(len(lengths))[::-2]
    batches = plan(corpus, chosen, slots, recurrent)
    room = room_for_words(corpus, batches)
    assert sorted(i for _, members in batches for i in members) == sorted(chosen)
    for shape, members in batches:
        texts = corpus.take(members)
        assert len(texts) <= shape.texts
        assert len(texts.tokens) <= shape.slots <= max(slots, 4 * max(lengths))
        assert len(set(texts.tokens)) <= room[shape]
        assert not recurrent or texts.lengths.max() <= shape.longest


@given(st.lists(st.integers(0, 50), min_size=1, max_size=20).filter(any), st.integers(1, 200))
def test_stratified_draws_follow_the_mass_to_within_two(mass, count):
    mass = np.array(mass)
    drawn = np.bincount(Sampler(mass).draw(np.random.default_rng(0), count), minlength=len(mass))
    assert (abs(drawn - count * mass / mass.sum()) < 2).all()
    assert not drawn[mass == 0].any()


def test_subsampling_is_word2vecs():
    share = np.array([0.5, 1e-2, 1e-3, 1e-6])
    assert_allclose(keep_probability(share, 1e-3), np.minimum((np.sqrt(share / 1e-3) + 1) * 1e-3 / share, 1), rtol=1e-6)
    assert_array_equal(keep_probability(share, 0), 1)


@pytest.mark.parametrize("limit", [0, 50, 10**6])
def test_a_spool_gives_the_same_array_from_disk_as_from_memory(monkeypatch, limit):
    monkeypatch.setattr(spool, "IN_MEMORY_BYTES", limit)
    whole = np.arange(30, dtype=np.float32).reshape(10, 3)
    assert_array_equal(spool.spooled(np.split(whole, [0, 2, 2, 7]), np.float32, 3), whole)
    assert_array_equal(spool.spooled(np.split(whole, [0, 2, 2, 7]), np.float32, 3, rows=10), whole)
