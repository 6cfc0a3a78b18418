"""Training a vector space: w-DBOW, alone or jointly with skip-gram."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Array, Float, Float32, Int32

from jaxca.config.embed import Resolved
from jaxca.data.bags import Bags, Chunks
from jaxca.data.corpus import BLOCK_TOKENS, padded
from jaxca.data.sampling import Sampler
from jaxca.data.spool import release
from jaxca.data.vocabulary import Encoded, Vocabulary
from jaxca.embed import levelling
from jaxca.embed.space import Space
from jaxca.train import loop, mesh
from jaxca.train.skipgram import SkipGramStep, Stream, Streams, train_skipgram
from jaxca.train.sparse import Kernel, Table

LEAST_STEPS = 32
"""Batches shrink, down to a floor, until an epoch has this many: a small corpus needs its share of updates."""


class Tables(NamedTuple):
    documents: Table
    contexts: Table
    words: Table | None


class Batch(NamedTuple):
    rows: Int32[Array | np.ndarray, "*steps chunks"]
    words: Int32[Array | np.ndarray, "*steps chunks width"]
    weights: Float32[Array | np.ndarray, "*steps chunks width"]
    negatives: Int32[Array | np.ndarray, "*steps negatives"]


@dataclass(frozen=True)
class DbowStep:
    kernel: Kernel
    skipgram: SkipGramStep | None = None

    def __call__(
        self, tables: Tables, batches: tuple[Any, Stream | None], fixed: None = None
    ) -> tuple[Tables, Float[Array, ""], Float[Array, ""]]:
        (batch, stream), words = batches, tables.words
        documents, contexts, loss = self.kernel(tables.documents, tables.contexts, *batch)
        if self.skipgram and words and stream:
            (words, contexts), _, _ = self.skipgram((words, contexts), stream)
        return Tables(documents, contexts, words), loss, batch.weights.sum()


def train_space(
    name: str,
    config: Resolved,
    vocabulary: Vocabulary,
    encoded: Encoded,
    bags: Bags,
    start: Callable[[], Float32[np.ndarray, "words dim"]],
) -> tuple[Space, loop.History]:
    """Fit context vectors from `start()`. Words outside the vocabulary take no part."""
    noise = Sampler(_noise_mass(config, vocabulary, bags) ** config.noise_power)
    if config.objective == "skipgram":
        first = start()
        contexts, _, history = train_skipgram(
            encoded.corpus,
            first,
            first * 0,
            seed=config.seed,
            epochs=config.epochs,
            window=config.window,
            sample=config.word_sample,
            rate=config.word_rate,
        )
        words = None
    else:
        # The list is emptied, so that the first tables are freed once the devices have their copy.
        initial = [_tables(config, bags, start())]
        commonest = np.array(initial[0].contexts.vectors[: levelling.WORDS])
        tables, history = loop.train(_task(name, config, encoded, bags, noise), initial.pop())
        contexts = mesh.fetch(tables.contexts.vectors, len(vocabulary))
        words = None if tables.words is None else mesh.fetch(tables.words.vectors, len(vocabulary))
        del tables  # the documents' rows, which are most of the memory, have done their job
        contexts = levelling.levelled(commonest, contexts, vocabulary.frequencies, config.levelled)
    negatives = noise.draw(loop.random(config.seed, 3), config.stored_negatives)
    return Space(contexts, contexts[negatives], words), history


def negatives_for(config: Resolved, slots: int) -> int:
    """`shared_negatives` for every 4,096 slots, up to 16 times. With fewer, a large batch learns worse vectors."""
    return config.shared_negatives * min(max(round(slots / 4096), 1), 16)


def _tables(config: Resolved, bags: Bags, start: Float32[np.ndarray, "words dim"]) -> Tables:
    documents = np.zeros((len(bags.corpus), config.vector_size), np.float32)
    return Tables(Table.of(documents), Table.of(start, config.damping), Table.of(start) if config.dbow_words else None)


def _task(name: str, config: Resolved, encoded: Encoded, bags: Bags, noise: Sampler) -> loop.Task:
    chunks = Chunks(bags, bags.best_width())
    size = max(config.batch_size // chunks.width, 1)
    while size * chunks.width > 1024 and len(chunks) < size * LEAST_STEPS:
        size //= 2
    steps = math.ceil(len(chunks) / size)
    shared = negatives_for(config, size * chunks.width)
    streams, skipgram = None, None
    if config.dbow_words:
        streams = Streams(encoded.corpus, encoded.known, seed=config.seed, sample=config.word_sample, negatives=shared)
        skipgram = SkipGramStep(
            Kernel(config.word_rate, config.context_rate, config.negative, config.bias), config.window
        )

    def epoch(number: int) -> loop.Epoch:
        order = loop.random(config.seed, 2, number).permutation(len(chunks))
        text = streams and streams.epoch(number, steps, streams.slots_for(steps))

        def take(start: int, stop: int) -> tuple[Batch, Stream | None]:
            rows, words, weights = chunks.take(order[start * size : stop * size])
            known = words < encoded.known
            parts = (padded(x, (stop - start) * size) for x in (rows, words * known, weights * known))
            stacked = [part.reshape(stop - start, size, *part.shape[1:]) for part in parts]
            rngs = (loop.random(config.seed, 2, number, step) for step in range(start, stop))
            negatives = np.stack([noise.draw(rng, shared) for rng in rngs])
            return Batch(*stacked, negatives), text.take(start, stop) if text else None  # type: ignore[call-arg]

        return loop.Epoch(steps, take)

    step = DbowStep(Kernel(config.document_rate, config.context_rate, config.negative, config.bias), skipgram)
    return loop.Task(name, step, epoch, config.epochs, len(encoded.corpus.tokens))


def _noise_mass(config: Resolved, vocabulary: Vocabulary, bags: Bags) -> Float[np.ndarray, " words"]:
    """Negatives that follow the weighted counts cancel, on average, what all documents have in common."""
    if config.noise == "counts":
        return vocabulary.counts.astype(np.float64)
    mass = np.zeros(len(vocabulary) + 1)
    for start in range(0, len(bags.weights), BLOCK_TOKENS):
        block = slice(start, start + BLOCK_TOKENS)
        np.add.at(mass, bags.corpus.tokens[block].clip(max=len(vocabulary)), bags.weights[block].astype(np.float64))
    release(bags.corpus.tokens, bags.weights)
    return mass[:-1]
