"""Skip-gram on the DBOW loss. A run of centre words shares one gathered run of contexts, as a matrix product."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Float32, Int32

from jaxca.data.corpus import Corpus, offsets_of, padded, ranges, rounded_up
from jaxca.data.sampling import Sampler, keep_probability
from jaxca.data.spool import release
from jaxca.models.dbow import dbow_loss
from jaxca.runtime.exchange import own_rows
from jaxca.runtime.random import random
from jaxca.train import lanes, loop
from jaxca.train.merging import Merge, SharedTable
from jaxca.train.plans import Page, Plan, rounds_for
from jaxca.train.run import Run
from jaxca.train.sparse import Tables, accumulate, move, take

RUN = 32
"""Centre words that share their contexts."""
SPAN = 256
"""Shuffling moves stretches of this many tokens. The cuts shift every epoch, so no pair is always lost."""
MERGE = Merge(curvature=0.004, directions=8)
"""For w-DBOW too. Their steps are short, so only the commonest words settle within a round."""
WARM_UP_LANES = 1
"""Even two lanes in the first round cost skip-gram alone two points on STS."""
BATCH_WORDS = 2048
SHARED_NEGATIVES = 64
NEGATIVE, BIAS = 5.0, -1.6
"""The negative samples for each pair, and the bias of a logit, where skip-gram trains alone."""


class Stream(NamedTuple):
    """A batch of consecutive words. Only words of one segment are each other's context; padding is segment 0."""

    words: Int32[Array | np.ndarray, "*steps slots"]
    segments: Int32[Array | np.ndarray, "*steps slots"]
    negatives: Int32[Array | np.ndarray, "*steps negatives"]


def rates_of(words: float, contexts: float, negative: float, bias: float) -> dict[str, np.float32]:
    """Return what a `SkipGramStep` expects as `fixed["skipgram"]`."""
    rates = {"words": words, "contexts": contexts, "negative": negative, "bias": bias}
    return {name: np.float32(value) for name, value in rates.items()}


@dataclass(frozen=True)
class SkipGramStep:
    """A step on the tables `words` and `contexts`."""

    window: int

    def __call__(
        self, tables: Tables, stream: Stream, fixed: dict[str, Any]
    ) -> tuple[Tables, Float[Array, ""], Float[Array, ""]]:
        words, contexts, rates = tables["words"], tables["contexts"], fixed["skipgram"]
        negatives = jnp.asarray(stream.negatives)
        centres, around, weights = self._pairs(stream)

        def total(d: Array, c: Array, noise: Array) -> Array:
            return dbow_loss(d, c, weights, noise, rates["negative"], rates["bias"]).sum()

        rows = take(words.vectors, centres), take(contexts.vectors, around), take(contexts.vectors, negatives)
        loss, (for_d, for_c, for_noise) = jax.value_and_grad(total, (0, 1, 2))(*rows)
        words = move(accumulate(words, centres, for_d), centres, for_d, rates["words"])
        contexts = accumulate(accumulate(contexts, around, for_c), negatives, for_noise)
        contexts = move(move(contexts, around, for_c, rates["contexts"]), negatives, for_noise, rates["contexts"])
        return tables | {"words": words, "contexts": contexts}, loss, weights.sum()

    def _pairs(self, stream: Stream) -> tuple[Array, Array, Array]:
        """Return the runs of centre words, the words around each run, and the weight of each pair of the two."""
        window = min(self.window, SPAN - 1)  # no segment is longer
        reach = np.arange(RUN + 2 * window)
        places = np.arange(0, len(stream.words), RUN)[:, None] + reach
        around, theirs = (jnp.pad(x, window)[places] for x in (stream.words, stream.segments))
        centres, ours = jnp.reshape(stream.words, (-1, RUN)), jnp.reshape(stream.segments, (-1, RUN, 1))
        # word2vec draws each window's width at random; this is the expected result.
        distance = np.abs(np.arange(RUN)[:, None] + window - reach)
        nearness = np.where(distance > 0, 1 - (distance - 1) / self.window, 0).clip(0).astype(np.float32)
        return centres, around, jnp.where((ours == theirs[:, None, :]) & (ours > 0), nearness[None], 0)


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

    @classmethod
    def of_page(cls, shards: Sequence[Corpus], page: Page, vocabulary: int, sample: float, negatives: int) -> "Streams":
        """Return the streams of a page's text, numbered by the page's rows."""
        numbers = page.numbering(vocabulary)
        tokens, lengths = [np.zeros(0, np.int32)], [np.zeros(0, np.int64)]
        for block in page.blocks:
            text = block.of(shards[block.shard])
            tokens.append(numbers.take(text.tokens, mode="clip"))
            lengths.append(text.lengths)
            release(text.tokens)
        corpus = Corpus(np.concatenate(tokens), offsets_of(np.concatenate(lengths)))
        return cls(corpus, max(len(page.rows), 1), seed=page.seed, sample=sample, negatives=negatives)

    def steps_for(self, slots: int) -> int:
        """Return the steps in an epoch with batches of this size."""
        return math.ceil(self._spans / max(slots // max(self._room, 1), 1))

    def slots_for(self, steps: int) -> int:
        """Return the size of batch that makes an epoch of this many steps, as one of a few sizes."""
        return RUN * rounded_up(max(math.ceil(math.ceil(self._spans / steps) * self._room / RUN), 1))

    def epoch(self, number: int, steps: int, slots: int) -> loop.Epoch:
        """Return an epoch's batches, which follow from the seed and its number."""
        rng = random(self._seed, 1, number)
        starts = rng.permutation(self._spans) * SPAN - rng.integers(SPAN)

        def batch(step: int) -> Stream:
            rng, own = random(self._seed, 1, number, step), starts[step::steps]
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


def skipgram_objective(
    name: str,
    shards: Sequence[Corpus],
    plan: Plan,
    vocabulary: int,
    *,
    epochs: int,
    window: int,
    sample: float = 0.0,
    rate: float = 0.5,
) -> lanes.Objective:
    """Return skip-gram on these shards, for the tables `words` and `contexts`."""
    tokens = sum(len(shard.tokens) for shard in shards)
    fixed = {"skipgram": rates_of(rate, rate, NEGATIVE, BIAS)}

    def task(page: Page) -> loop.Task:
        streams = Streams.of_page(shards, page, vocabulary, sample, SHARED_NEGATIVES)

        def epoch(number: int) -> loop.Epoch:
            return streams.epoch(number, streams.steps_for(BATCH_WORDS), BATCH_WORDS)

        return loop.Task(name, SkipGramStep(window), epoch, epochs, tokens, fixed=fixed)

    return lanes.Objective(name, plan, epochs, tokens, task, MERGE)


def train_skipgram(
    run: Run,
    corpus: Corpus,
    words: Float32[np.ndarray, "vocabulary dim"],
    contexts: Float32[np.ndarray, "vocabulary dim"],
    *,
    name: str = "skip-gram",
    seed: int = 0,
    epochs: int = 2,
    window: int = 5,
) -> tuple[Float32[np.ndarray, "vocabulary dim"], Float32[np.ndarray, "vocabulary dim"]]:
    """Train word and context vectors from a start that every process holds, and return them in every process."""
    rows = len(words)
    plan = Plan.of([corpus], rows, seed, rounds_for(len(corpus.tokens), warm_up_lanes=WARM_UP_LANES))
    tables = {
        "words": SharedTable(rows, words[own_rows(rows)]),
        "contexts": SharedTable(rows, contexts[own_rows(rows)]),
    }
    lanes.train(run, skipgram_objective(name, [corpus], plan, rows, epochs=epochs, window=window), tables)
    return np.asarray(tables["words"].whole().vectors), np.asarray(tables["contexts"].whole().vectors)
