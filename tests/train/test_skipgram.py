"""The sparse step against a dense NumPy one that visits each pair of words in turn."""

from types import SimpleNamespace

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from jaxca.data.corpus import Corpus, offsets_of
from jaxca.train.skipgram import RUN, SkipGramStep, Stream, Streams, rates_of
from jaxca.train.sparse import Table

KERNEL = SimpleNamespace(input_rate=0.7, context_rate=0.3, negative=4.0, bias=-1.0)


def random_table(rng, rows):
    return Table(rng.standard_normal((rows, 5), np.float32), 1 + rng.random(rows, np.float32))


def dense_gradients(inputs, contexts, pairs, negatives):
    loss, for_inputs, for_contexts = 0.0, np.zeros(inputs.shape), np.zeros(contexts.shape)
    for row, word, weight in pairs:
        noise = [(other, 0, weight * KERNEL.negative / len(negatives)) for other in negatives]
        for target, label, share in [(word, 1, weight), *noise]:
            probability = expit(inputs[row] @ contexts[target] + KERNEL.bias)
            loss -= share * np.log(probability if label else 1 - probability)
            for_inputs[row] += share * (probability - label) * contexts[target]
            for_contexts[target] += share * (probability - label) * inputs[row]
    return loss, for_inputs, for_contexts


def assert_moved_down(before, after, gradient, rate):
    """However a repeated row's accumulator grows, the row moves by its whole gradient at the accumulator's scale."""
    squares = np.asarray(after.squares)
    assert_allclose(after.vectors, before.vectors - rate * gradient / np.sqrt(squares)[:, None], atol=1e-5)
    assert_array_equal(squares > before.squares, gradient.any(1))


def test_a_skipgram_step_equals_the_sum_over_pairs():
    rng, window = np.random.default_rng(0), 3
    tables, negatives = (random_table(rng, 12), random_table(rng, 12)), np.array([3, 10, 3])
    segments = np.repeat([1, 2, 3, 4, 0], [5, 1, RUN, RUN - 10, 4])  # the third crosses from one run into the next
    words = rng.integers(10, size=len(segments))
    pairs = [
        (words[i], words[j], (window - abs(i - j) + 1) / window)  # the chance that word2vec's window reaches j
        for i in range(len(words))
        for j in range(len(words))
        if 0 < abs(i - j) <= window and segments[i] == segments[j] != 0
    ]
    updated, loss, weight = jax.jit(SkipGramStep(window))(
        {"words": tables[0], "contexts": tables[1]},
        Stream(words, segments, negatives),
        {"skipgram": rates_of(*vars(KERNEL).values())},
    )
    expected, *gradients = dense_gradients(tables[0].vectors, tables[1].vectors, pairs, negatives)
    assert_allclose([loss, weight], [expected, sum(pair[2] for pair in pairs)], rtol=1e-5)
    for update in zip(
        tables,
        (updated["words"], updated["contexts"]),
        gradients,
        (KERNEL.input_rate, KERNEL.context_rate),
        strict=True,
    ):
        assert_moved_down(*update)


def test_an_epoch_of_streams_holds_each_word_once_and_never_joins_documents():
    lengths = np.array([3, 0, 700, 1, 40, 300])
    corpus = Corpus(np.arange(lengths.sum(), dtype=np.int32), offsets_of(lengths))
    streams = Streams(corpus, lengths.sum(), seed=0, sample=0, negatives=4)
    steps = streams.steps_for(512)
    words, segments, _ = streams.epoch(0, steps, 512).take(0, steps)
    assert sorted(words[segments > 0]) == list(range(lengths.sum()))
    joined = (segments[:, 1:] == segments[:, :-1]) & (segments[:, 1:] > 0)
    left, right = words[:, :-1][joined], words[:, 1:][joined]
    assert_array_equal(right, left + 1)
    assert_array_equal(corpus.owners[left], corpus.owners[right])
    assert_array_equal(streams.epoch(0, steps, 512).take(1, 2).words[0], words[1])
    assert not np.array_equal(streams.epoch(1, steps, 512).take(0, steps).words, words)
