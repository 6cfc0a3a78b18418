"""Training the source's memory: one skip-gram model on each time slice."""

import dataclasses
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, bucket, padded
from jaxca.data.text.spelling import Spelling
from jaxca.runtime.random import random
from jaxca.topics.memory import DynamicMemory, Slice, SlicedMemory, TokenVectors
from jaxca.topics.queries import Lexicon, Queries, RowNumbers
from jaxca.topics.slices import slice_of, topic_counts
from jaxca.train import stages
from jaxca.train.run import Run
from jaxca.train.skipgram import train_skipgram

SKIPGRAM_SIZE = 300


def learn_slices(
    run: Run,
    closed: DynamicMemory,
    queries: Queries,
    lexicon: Lexicon,
    config: TopicSettings,
    first_open: int = -(2**62),
) -> tuple[SlicedMemory, Queries]:
    """Learn from the rows that no closed slice holds. The last slice stays open.

    Rows from before `first_open`, the slice that was open so far, came late. They join that slice.
    """
    closed = closed.resized(len(lexicon))
    pending = np.flatnonzero(~queries.settled)
    groups = [pending]  # a static memory is one slice
    if config.memory == "dynamic":
        numbers = slice_of(queries.instants[pending], config).clip(first_open)
        groups = np.split(pending, np.flatnonzero(np.diff(numbers)) + 1)
    # One table size for all slices, so that one compiled program trains them all.
    most = max(np.count_nonzero(np.bincount(queries.sentences(rows, config.buckets).tokens)) for rows in groups)
    settled = queries.settled.copy()
    settled[pending[: -len(groups[-1])]] = True
    with run.reporting("memory", len(pending), "queries") as stage:

        def learn(run: Run, memory: DynamicMemory, rows: RowNumbers) -> Slice:
            own = dataclasses.replace(run, history=[])
            fitted = _fit_slice(own, memory, queries, rows, lexicon, config, bucket(int(most), 1024))
            run.history.extend(own.history[-1:])
            stage.advance(len(rows))
            return fitted

        def absorb(run: Run, arrays: dict[str, Any], rows: RowNumbers) -> dict[str, Any]:
            memory = DynamicMemory.restore(arrays)
            memory.absorb(learn(run, memory, rows), config)
            return vars(memory)

        closed = DynamicMemory.restore(stages.fold(run, "memory", absorb, vars(closed), groups[:-1]))
        return SlicedMemory(closed, learn(run, closed, groups[-1])), dataclasses.replace(queries, settled=settled)


def _fit_slice(
    run: Run,
    memory: DynamicMemory,
    queries: Queries,
    rows: RowNumbers,
    lexicon: Lexicon,
    config: TopicSettings,
    table_rows: int,
) -> Slice:
    """Train skip-gram on these rows, starting from the memory, and rotate the result into its frame."""
    sentences = queries.sentences(rows, config.buckets)
    counts = np.bincount(sentences.tokens)
    tokens = np.flatnonzero(counts)
    local = np.cumsum(counts > 0, dtype=np.int32) - 1
    topics = topic_counts(queries.topic[rows], config.topics)
    start = memory.vectors[tokens]
    new = ~memory.holds(tokens)
    start[new] = _first_vectors([lexicon.tokens[token] for token in tokens[new]], start.shape[1], config.seed)
    words, _ = train_skipgram(
        run,
        Corpus(local[sentences.tokens], sentences.offsets),
        padded(start, table_rows),
        np.zeros((table_rows, start.shape[1]), np.float32),
        name=f"skip-gram, slice {memory.slices + 1}",
        seed=int(random(config.seed, 1, memory.slices).integers(2**32)),
        epochs=max(1, min(config.skipgram_epochs, config.skipgram_epochs * config.skipgram_queries // len(queries))),
        window=config.window,
    )
    vectors = np.array(np.asarray(words)[: len(tokens)])
    return Slice(tokens, counts[tokens], memory.aligned(tokens, vectors) if config.align else vectors, topics)


def _first_vectors(tokens: list[str], size: int, seed: int) -> TokenVectors:
    """Start a word from its spelling, and users and times like codes, since like names mean nothing."""
    spelt = [f"0{token}" if " " in token else token for token in tokens]
    return Spelling(size, seed).vectors(spelt)
