"""Cutting a log into time slices, and training one skip-gram model on each."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Int, Int64

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, bucket, padded
from jaxca.data.text.spelling import Spelling
from jaxca.runtime.random import random
from jaxca.topics.memory import Memory, Slice, Vectors
from jaxca.topics.queries import DAY, MONDAY, Queries, Rows, Vocabulary
from jaxca.train import stages
from jaxca.train.run import Run
from jaxca.train.skipgram import train_skipgram

WIDTHS = (1 / 24, 1, 7, 28, 91, 364)
"""In days. Whole days and weeks, so that a slice's topics do not just reflect its hours or weekdays."""
MOST_SLICES = 100


def slice_days(instants: Int64[np.ndarray, " rows"]) -> float:
    """The narrowest width that cuts the log into at most a hundred slices. A few stray dates do not count."""
    stray = len(instants) // 200
    days = (instants[-1 - stray] - instants[stray]) / DAY
    return next((width for width in WIDTHS if days <= MOST_SLICES * width), WIDTHS[-1])


def slice_of(instants: Int64[np.ndarray, " rows"], config: TopicSettings) -> Int64[np.ndarray, " rows"]:
    """Slices are counted from a fixed Monday in UTC, so later rows never move an edge."""
    return (instants - MONDAY) // _width(config)


def slice_start(numbers: Int[np.ndarray, " slices"], config: TopicSettings) -> np.ndarray:
    return (numbers * _width(config) + MONDAY).astype("datetime64[us]")


def topic_counts(topic: Int[np.ndarray, " rows"], topics: int) -> Int[np.ndarray, " topics"]:
    return np.bincount(topic[topic >= 0], minlength=topics)


def learn_slices(
    run: Run,
    closed: Memory,
    queries: Queries,
    vocabulary: Vocabulary,
    config: TopicSettings,
    first_open: int = -(2**62),
) -> tuple[Memory, Slice, Queries]:
    """Learn from the rows that no closed slice holds. The last slice stays open: it is returned beside the memory.

    Rows from before `first_open`, the slice that was open so far, came late. They join that slice.
    """
    closed, pending = closed.resized(len(vocabulary)), np.flatnonzero(~queries.settled)
    numbers = slice_of(queries.instants[pending], config).clip(first_open) * (config.memory == "dynamic")
    groups = np.split(pending, np.flatnonzero(np.diff(numbers)) + 1)
    # One table size for all slices, so that one compiled program trains them all.
    most = max(np.count_nonzero(np.bincount(queries.sentences(rows, config.buckets).tokens)) for rows in groups)
    settled = queries.settled.copy()
    settled[pending[: -len(groups[-1])]] = True
    with run.reporting("memory", len(pending), "queries") as stage:

        def learn(run: Run, memory: Memory, rows: Rows) -> Slice:
            own = dataclasses.replace(run, history=[])
            fitted = _fit_slice(own, memory, queries, rows, vocabulary, config, bucket(int(most), 1024))
            run.history.extend(own.history[-1:])
            stage.advance(len(rows))
            return fitted

        def absorb(run: Run, arrays: dict[str, Any], rows: Rows) -> dict[str, Any]:
            memory = _memory(arrays)
            memory.absorb(learn(run, memory, rows), config)
            return vars(memory)

        closed = _memory(stages.fold(run, "memory", absorb, vars(closed), groups[:-1]))
        return closed, learn(run, closed, groups[-1]), dataclasses.replace(queries, settled=settled)


def _memory(arrays: dict[str, Any]) -> Memory:
    return dataclasses.replace(Memory(**arrays), slices=int(arrays["slices"]))


def _fit_slice(
    run: Run,
    memory: Memory,
    queries: Queries,
    rows: Rows,
    vocabulary: Vocabulary,
    config: TopicSettings,
    table_rows: int,
) -> Slice:
    sentences = queries.sentences(rows, config.buckets)
    counts = np.bincount(sentences.tokens)
    tokens, local = np.flatnonzero(counts), np.cumsum(counts > 0, dtype=np.int32) - 1
    topics = topic_counts(queries.topic[rows], config.topics)
    start, new = memory.vectors[tokens], ~memory.holds(tokens)
    if config.memory == "zero":
        return Slice(tokens, counts[tokens], start, topics)
    start[new] = _first_vectors([vocabulary.tokens[token] for token in tokens[new]], config)
    words, _ = train_skipgram(
        run,
        Corpus(local[sentences.tokens], sentences.offsets),
        padded(start, table_rows),
        np.zeros((table_rows, config.vector_size), np.float32),
        name=f"skip-gram, slice {memory.slices + 1}",
        seed=int(random(config.seed, 1, memory.slices).integers(2**32)),
        epochs=max(1, min(config.skipgram_epochs, config.skipgram_epochs * config.skipgram_queries // len(queries))),
        window=config.window,
    )
    vectors = np.array(np.asarray(words)[: len(tokens)])
    return Slice(tokens, counts[tokens], memory.aligned(tokens, vectors) if config.align else vectors, topics)


def _first_vectors(tokens: list[str], config: TopicSettings) -> Vectors:
    """A word starts from its spelling. Users and times start like codes, since like names mean nothing."""
    spelt = [f"0{token}" if " " in token else token for token in tokens]
    return Spelling(config.vector_size, config.seed).vectors(spelt)


def _width(config: TopicSettings) -> int:
    assert config.slice_days is not None, "fitting sets it"
    return round(config.slice_days * DAY)
