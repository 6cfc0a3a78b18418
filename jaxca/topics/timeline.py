"""From a log's rows to the network's inputs: all that is known of a user at some point of the log."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Float32, Int, Int64

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus
from jaxca.data.threads import mapped
from jaxca.data.vectors import unit
from jaxca.models.next_query import NetworkInputs
from jaxca.topics import histories
from jaxca.topics.histories import DEPTH, WORDED, Histories
from jaxca.topics.labelling import Labeller
from jaxca.topics.memory import TokenVectors
from jaxca.topics.queries import HOUR, Queries, RowNumbers, text_hashes
from jaxca.topics.successors import RECALLED, TRACES, SuccessorCounts, Successors, recall
from jaxca.topics.users import ByUser
from jaxca.topics.words import summed_rows

COUNTED_ROWS = 256
"""Everyone's topics are counted in whole blocks of this many rows. Finer counts would hint at when a query comes."""
POPULAR_BLOCKS = (2, 16, 256)
"""The spans over which a topic's popularity is measured."""
POPULATION_SPAN = 1
"""The index of the span that gives the population's forecast."""
HISTORIES_TOGETHER = 256

Recalled = Float32[np.ndarray, "batch features topics"]


@dataclass(frozen=True)
class Timeline:
    """A log with all that is needed to compute the network's inputs at any of its rows."""

    queries: Queries
    topics: Labeller
    vectors: TokenVectors
    """The skip-gram memory, which has no columns in a model without one. Tokens past its end are unknown to it."""
    config: TopicSettings

    @cached_property
    def by_user(self) -> ByUser:
        return ByUser(self.queries)

    def over(self, queries: Queries) -> "Timeline":
        """Return the timeline of other queries, read with the same topics and word vectors."""
        return dataclasses.replace(self, queries=queries)

    def popular(self, now: Int[np.ndarray, " batch"]) -> Float32[np.ndarray, "batch spans topics"]:
        """Return everyone's topic shares over several spans of the rows before `now`."""
        ends = (now // COUNTED_ROWS)[:, None]
        counts = self._running_counts[ends] - self._running_counts[(ends - np.array(POPULAR_BLOCKS)).clip(0)] + 2
        return (counts / counts.sum(-1, keepdims=True)).astype(np.float32)

    def before(self, targets: RowNumbers) -> Iterator[NetworkInputs]:
        """Yield, a batch at a time, what is known just before each of these ascending targets."""
        config = self.config
        counts: dict[str, SuccessorCounts] = {}
        if config.memory == "successors" and len(targets):
            assert config.half_life is not None, "fitting sets it"
            first = int(targets[0])
            counts = {
                kind: SuccessorCounts(kind, self.by_user, config.topics, config.half_life, first) for kind in TRACES
            }

        def recalled(rows: RowNumbers) -> Recalled:
            for own in counts.values():
                own.advance(int(rows[0]) // COUNTED_ROWS * COUNTED_ROWS)
            past = self.by_user.past(self.by_user.previous(rows), RECALLED)
            return recall({kind: own.sums for kind, own in counts.items()}, self.queries, past, config.topics)

        def with_memory(rows: RowNumbers) -> tuple[RowNumbers, list[Recalled]]:
            blocks = np.split(rows, np.flatnonzero(np.diff(rows // COUNTED_ROWS)) + 1)
            return rows, [np.concatenate(list(map(recalled, blocks)))] if counts else []

        # The memory has to advance in order. The rest of each batch is left to the threads.
        batches = map(with_memory, _in_batches(targets))
        return mapped(
            lambda batch: self._inputs(self.by_user.previous(batch[0]), self.popular(batch[0]), batch[1]), batches
        )

    def after(
        self, last: RowNumbers, popular: Float32[np.ndarray, "1 spans topics"], successors: Successors
    ) -> Iterator[NetworkInputs]:
        """Yield, a batch at a time, what is known of each user after their row `last`, given everyone's present."""
        sums = {kind: lifts.sums for kind, lifts in successors.items()}

        def inputs(rows: RowNumbers) -> NetworkInputs:
            past = self.by_user.past(rows, RECALLED)
            recalled = [recall(sums, self.queries, past, self.config.topics)] if sums else []
            return self._inputs(rows, popular.repeat(len(rows), 0), recalled)

        return mapped(inputs, _in_batches(last))

    def embed(self, rows: RowNumbers) -> TokenVectors:
        """Return each query as the sum of its tokens' unit vectors, scaled so that its numbers vary by about 1/2."""
        if not self.vectors.shape[1]:
            return np.zeros((len(rows), 0), np.float32)
        sentences = self.queries.sentences(rows, self.config.buckets)
        held = sentences.tokens < len(self.vectors)
        tokens, columns = np.unique(np.where(held, sentences.tokens, 0), return_inverse=True)
        sums = summed_rows(unit(self.vectors[tokens]), Corpus(columns, sentences.offsets), held.astype(np.float32))
        return unit(sums) * (self.vectors.shape[1] ** 0.5 / 2)

    def _inputs(
        self, last: RowNumbers, popular: Float32[np.ndarray, "batch spans topics"], recalled: list[Recalled]
    ) -> NetworkInputs:
        """Return the network's inputs for what follows each user's row `last`."""
        config = self.config
        queries = self.queries
        steps = self.config.steps
        rows, present = self.by_user.past(last, DEPTH if config.further_inputs else steps)
        vectors = self.embed(rows[:, :steps].ravel()).reshape(len(last), steps, self.vectors.shape[1])
        if not config.further_inputs:
            shapes = (steps, 0), (0,), (0,), (0, config.topics), (0, config.buckets)
            return NetworkInputs(present, vectors, *(np.zeros((len(last), *shape), np.float32) for shape in shapes))
        worded, places = np.unique(rows[:, :WORDED], return_inverse=True)
        words = queries.words.take(worded)
        ages = (queries.instants[last, None] - queries.instants[rows]) / HOUR
        mixtures = self.topics.mixtures(words)[places]
        past = Histories(present, queries.topic[rows], ages.astype(np.float32), queries.hours[rows], mixtures, popular)
        evidence = histories.topic_evidence(past, touched_shares=config.topic_weights) + recalled
        if config.topic_weights:
            subjects = 3 * mixtures[:, :steps]
        else:
            texts = text_hashes(queries.words.take(rows[:, : steps + 1].ravel())).reshape(len(last), -1)
            subjects = histories.step_changes(past, texts[:, 1:] == texts[:, :-1])
            evidence += histories.affinity_evidence(past, self.topics.affinities(words)[places])
        return NetworkInputs(
            present[:, :steps],
            vectors,
            np.concatenate([histories.step_times(past, steps), subjects], -1) * present[:, :steps, None],
            histories.habits(past),
            mixtures[:, 0] if config.topic_weights else mixtures[:, 0, :0],
            np.concatenate(evidence, 1),
            np.concatenate(histories.time_evidence(past, config.buckets), 1),
        )

    @cached_property
    def _running_counts(self) -> Int64[np.ndarray, "blocks+1 topics"]:
        topics = self.config.topics
        rows = np.flatnonzero(self.queries.topic >= 0)
        cells = (rows // COUNTED_ROWS + 1) * topics + self.queries.topic[rows]
        blocks = len(self.queries) // COUNTED_ROWS + 2
        return np.bincount(cells, minlength=blocks * topics).reshape(-1, topics).cumsum(0)


def _in_batches(rows: RowNumbers) -> Iterator[RowNumbers]:
    return (rows[start : start + HISTORIES_TOGETHER] for start in range(0, len(rows), HISTORIES_TOGETHER))
