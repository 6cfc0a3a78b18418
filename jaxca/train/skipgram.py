"""Skip-gram on the DBOW kernel. A run of centre words shares one gathered run of contexts, as a matrix product."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int32

from jaxca.data.corpus import Corpus, padded, ranges
from jaxca.data.sampling import Sampler, keep_probability
from jaxca.train import loop, mesh
from jaxca.train.sparse import Kernel, Table

RUN = 32
"""Centre words that share their contexts."""
SPAN = 256
"""Shuffling moves stretches of this many tokens. The cuts shift every epoch, so no pair is always lost."""


class Stream(NamedTuple):
    """A batch of consecutive words. Only words of one segment are each other's context; padding is segment 0."""

    words: Int32[Array | np.ndarray, "*steps slots"]
    segments: Int32[Array | np.ndarray, "*steps slots"]
    negatives: Int32[Array | np.ndarray, "*steps negatives"]


@dataclass(frozen=True)
class SkipGramStep:
    kernel: Kernel
    window: int

    def __call__(
        self, tables: tuple[Table, Table], stream: Stream, fixed: None = None
    ) -> tuple[tuple[Table, Table], Float[Array, ""], Float[Array, ""]]:
        reach = np.arange(RUN + 2 * self.window)
        around = np.arange(0, len(stream.words), RUN)[:, None] + reach
        contexts, theirs = (jnp.pad(x, self.window)[around] for x in (stream.words, stream.segments))
        centres, ours = jnp.reshape(stream.words, (-1, RUN)), jnp.reshape(stream.segments, (-1, RUN, 1))
        # word2vec draws each window's width at random; this is the expected result.
        distance = np.abs(np.arange(RUN)[:, None] + self.window - reach)
        nearness = np.where(distance > 0, 1 - (distance - 1) / self.window, 0).clip(0).astype(np.float32)
        weights = jnp.where((ours == theirs[:, None, :]) & (ours > 0), nearness[None], 0)
        words, context, loss = self.kernel(*tables, centres, contexts, weights, jnp.asarray(stream.negatives))
        return (words, context), loss, weights.sum()


class Streams:
    """Epochs of subsampled, shuffled text in batches of `slots` words."""

    def __init__(self, corpus: Corpus, vocabulary: int, *, seed: int, sample: float, negatives: int) -> None:
        counts = np.zeros(vocabulary + 1, np.int64)
        for run in corpus.blocks():
            np.add.at(counts, corpus[run].tokens.clip(max=vocabulary), 1)
        self._corpus, self._seed, self._negatives = corpus, seed, negatives
        self._keep = keep_probability(counts / max(len(corpus.tokens), 1), sample)
        self._keep[-1] = 0  # words outside the vocabulary
        self._noise = Sampler(counts[:-1] ** 0.75)
        self._spans = len(corpus.tokens) // SPAN + 2
        # The margin is for batches that keep more than their share; the rare excess counts as subsampled.
        self._room = min(SPAN, 1.1 * SPAN * float(counts @ self._keep) / max(len(corpus.tokens), 1))

    def steps_for(self, slots: int) -> int:
        return math.ceil(self._spans / max(slots // max(self._room, 1), 1))

    def slots_for(self, steps: int) -> int:
        return RUN * math.ceil(math.ceil(self._spans / steps) * self._room / RUN)

    def epoch(self, number: int, steps: int, slots: int) -> loop.Epoch:
        rng = loop.random(self._seed, 1, number)
        starts = rng.permutation(self._spans) * SPAN - rng.integers(SPAN)

        def batch(step: int) -> Stream:
            rng, own = loop.random(self._seed, 1, number, step), starts[step::steps]
            first, last = (edge.clip(0, len(self._corpus.tokens)) for edge in (own, own + SPAN))
            places = ranges(first, last - first)
            keep = self._keep.take(self._corpus.tokens[places], mode="clip")
            places = places[rng.random(len(places), np.float32) < keep][:slots]
            documents = self._corpus.offsets.searchsorted(places, "right")
            spans = (places - starts[0]) // SPAN
            segments = ((np.diff(documents, prepend=-1) != 0) | (np.diff(spans, prepend=0) != 0)).cumsum(dtype=np.int32)
            words = padded(self._corpus.tokens[places], slots)
            return Stream(words, padded(segments, slots), self._noise.draw(rng, self._negatives))

        return loop.Epoch(steps, lambda start, stop: loop.stack([batch(step) for step in range(start, stop)]))


def train_skipgram(
    corpus: Corpus,
    words: Float32[np.ndarray, "vocabulary dim"],
    contexts: Float32[np.ndarray, "vocabulary dim"],
    *,
    name: str = "skip-gram",
    seed: int = 0,
    epochs: int = 2,
    window: int = 5,
    sample: float = 0.0,
    rate: float = 0.5,
    negative: float = 5.0,
    bias: float = -1.6,
    batch_size: int = 2048,
    shared_negatives: int = 64,
) -> tuple[Float32[np.ndarray, "vocabulary dim"], Float32[np.ndarray, "vocabulary dim"], loop.History]:
    """Train word and context vectors from the given start. One program serves every corpus with these table shapes."""
    streams = Streams(corpus, len(words), seed=seed, sample=sample, negatives=shared_negatives)
    slots = max(SPAN, batch_size // RUN * RUN)
    task = loop.Task(
        name,
        SkipGramStep(Kernel(rate, rate, negative, bias), window),
        lambda number: streams.epoch(number, streams.steps_for(slots), slots),
        epochs,
        len(corpus.tokens),
    )
    tables, history = loop.train(task, (Table.of(words), Table.of(contexts)))
    return mesh.fetch(tables[0].vectors, len(words)), mesh.fetch(tables[1].vectors, len(contexts)), history
