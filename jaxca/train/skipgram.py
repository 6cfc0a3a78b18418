"""Skip-gram on the DBOW loss. A run of centre words shares one gathered run of contexts, as a matrix product."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Float, Float32, Int32

from jaxca.data.corpus import Corpus, padded, ranges
from jaxca.data.sampling import Sampler, keep_probability
from jaxca.models.dbow import dbow_loss
from jaxca.runtime.devices import AXIS
from jaxca.runtime.mesh import ROWS, WHOLE, fetch
from jaxca.runtime.random import random
from jaxca.train import loop
from jaxca.train.run import Run
from jaxca.train.sparse import Table, accumulate, gather_rows, move, own_rows

RUN = 32
"""Centre words that share their contexts."""
SPAN = 256
"""Shuffling moves stretches of this many tokens. The cuts shift every epoch, so no pair is always lost."""


class Stream(NamedTuple):
    """A batch of consecutive words. Only words of one segment are each other's context; padding is segment 0."""

    words: Int32[Array | np.ndarray, "*steps slots"]
    segments: Int32[Array | np.ndarray, "*steps slots"]
    negatives: Int32[Array | np.ndarray, "*steps negatives"]


def rates_of(words: float, contexts: float, negative: float, bias: float) -> dict[str, np.float32]:
    """Return what a `SkipGramStep` expects as `fixed["skipgram"]`."""
    return dict(
        zip(("words", "contexts", "negative", "bias"), np.array([words, contexts, negative, bias], "f4"), strict=True)
    )


@dataclass(frozen=True)
class SkipGramStep:
    """Every device scans the whole batch, and takes the pairs whose context word it holds."""

    mesh: Mesh
    window: int

    def __call__(
        self, tables: tuple[Table, Table], stream: Stream, fixed: dict[str, Any]
    ) -> tuple[tuple[Table, Table], Float[Array, ""], Float[Array, ""]]:
        specs: Any = {"in_specs": (ROWS, WHOLE, WHOLE), "out_specs": (ROWS, WHOLE, WHOLE)}
        step = jax.shard_map(self._on_device, mesh=self.mesh, check_vma=False, **specs)
        return step(tables, stream, fixed["skipgram"])

    def _on_device(self, tables: tuple[Table, Table], stream: Stream, rates: dict[str, Array]) -> tuple[Any, ...]:
        (words, contexts), negatives = tables, jnp.asarray(stream.negatives)
        centres, around, weights = self._pairs(stream)
        own_weights = weights * own_rows(contexts, around)[1][:, None]

        def total(d: Array, c: Array, noise: Array) -> Array:
            return dbow_loss(d, c, own_weights, noise, rates["negative"], rates["bias"]).sum()

        d, noise = jax.lax.psum((gather_rows(words, centres), gather_rows(contexts, negatives)), AXIS)
        loss, (for_d, for_c, for_noise) = jax.value_and_grad(total, (0, 1, 2))(d, gather_rows(contexts, around), noise)
        loss, for_d, for_noise = jax.lax.psum((loss, for_d, for_noise), AXIS)
        words = move(accumulate(words, centres, for_d), centres, for_d, rates["words"])
        contexts = accumulate(accumulate(contexts, around, for_c), negatives, for_noise)
        contexts = move(move(contexts, around, for_c, rates["contexts"]), negatives, for_noise, rates["contexts"])
        return (words, contexts), loss, weights.sum()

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

    def steps_for(self, slots: int) -> int:
        return math.ceil(self._spans / max(slots // max(self._room, 1), 1))

    def slots_for(self, steps: int) -> int:
        return RUN * math.ceil(math.ceil(self._spans / steps) * self._room / RUN)

    def epoch(self, number: int, steps: int, slots: int) -> loop.Epoch:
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
    sample: float = 0.0,
    rate: float = 0.5,
    negative: float = 5.0,
    bias: float = -1.6,
    batch_size: int = 2048,
    shared_negatives: int = 64,
) -> tuple[Float32[np.ndarray, "vocabulary dim"], Float32[np.ndarray, "vocabulary dim"]]:
    """Train word and context vectors from the given start. One program serves every corpus with these table shapes."""
    streams = Streams(corpus, len(words), seed=seed, sample=sample, negatives=shared_negatives)
    slots = max(SPAN, batch_size // RUN * RUN)
    task = loop.Task(
        name,
        SkipGramStep(run.devices.mesh, window),
        lambda number: streams.epoch(number, streams.steps_for(slots), slots),
        epochs,
        len(corpus.tokens),
        fixed={"skipgram": rates_of(rate, rate, negative, bias)},
    )
    tables = loop.train(run, task, (Table.of(words), Table.of(contexts)))
    return fetch(tables[0].vectors, len(words)), fetch(tables[1].vectors, len(contexts))
