"""A fitted next-query model, and the three things that make a new one: training, updating and forgetting."""

import dataclasses
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus, bucket
from jaxca.data.read import Log
from jaxca.data.text import rules
from jaxca.errors import JaxcaError
from jaxca.errors import log as notices
from jaxca.runtime.memory import require_memory
from jaxca.topics import network, slices
from jaxca.topics.lda import Topics, fit_topics
from jaxca.topics.memory import Memory, Slice
from jaxca.topics.queries import DAY, USER, Queries, Rows, Vocabulary, encode, merged, unseen
from jaxca.topics.timeline import Timeline
from jaxca.train import stages
from jaxca.train.run import History, Run

FEWEST_ROWS, FEWEST_TARGETS = 50, 20
MEMORY_COPIES, ROW_BYTES = 3, 300
"""What training holds at its peak: tables the size of the memory, and bytes for each row of the log."""


@dataclass(frozen=True)
class Model:
    """Never changed in place, so a failed update leaves it as it was."""

    config: TopicSettings
    vocabulary: Vocabulary
    queries: Queries
    topics: Topics
    closed: Memory
    """The memory without its last slice."""
    open: Slice
    """The last slice, kept apart so that an update can fit it again."""
    weights: network.Weights
    history: History
    rules: int = rules.CURRENT
    """The version of the tokenising rules."""

    @cached_property
    def timeline(self) -> Timeline:
        memory = self.closed.resized(len(self.vocabulary))
        memory.absorb(self.open, self.config)
        return Timeline(self.queries, self.topics, memory.vectors, self.config)

    @cached_property
    def topic_words(self) -> list[list[str]]:
        return self.topics.top_words(self.vocabulary, 5)

    def trained(self, weights: network.Weights, history: History) -> "Model":
        model = dataclasses.replace(self, weights=weights, history=history)
        vars(model)["timeline"] = self.timeline  # which does not depend on the network
        return model

    def read(self, log: Log) -> tuple[Queries, Vocabulary]:
        """A further log with this model's topics, and the vocabulary grown to hold it."""
        queries, vocabulary = encode(log, self.vocabulary, self.rules)
        return self.topics.label(queries), vocabulary


def prepare(run: Run, log: Log, config: TopicSettings) -> Model:
    """Everything but the network: topics and the memory."""
    if len(log.texts) < FEWEST_ROWS:
        raise JaxcaError(
            f"the log is too small to learn from: it has {len(log.texts)} training rows, and at least {FEWEST_ROWS} "
            "are needed. A few thousand give useful forecasts."
        )
    queries, vocabulary = encode(log, Vocabulary.of_times(config.buckets), rules.CURRENT)
    _warn_of_future(queries)
    require_memory(
        run.devices,
        0,
        f"{len(queries):,} rows with {len(vocabulary):,} words and users, at {config.vector_size} dimensions,",
        "Lower vector_size, or train on the log's recent rows",
        on_host=MEMORY_COPIES * 4 * config.vector_size * len(vocabulary) + ROW_BYTES * len(queries),
    )
    config = dataclasses.replace(
        config,
        slice_days=config.slice_days or slices.slice_days(queries.instants),
        batch_size=config.batch_size or min(bucket(len(queries) // 200, 32), 256),
    )
    topics = Topics(
        **stages.cached(run, "LDA", lambda run: vars(fit_topics(queries, vocabulary, config, run.progress)))
    )
    queries = topics.label(queries)
    if (targets := len(Timeline(queries, topics, np.empty((0, 0), "f4"), config).targets)) < FEWEST_TARGETS:
        raise JaxcaError(
            f"the log is too small to learn from: only {targets} of its {len(queries):,} training rows follow an "
            f"earlier query by the same user, and at least {FEWEST_TARGETS} must. Blank users form no history; "
            "check --user-column."
        )
    closed, last, queries = slices.learn_slices(run, Memory.empty(config), queries, vocabulary, config)
    return Model(config, vocabulary, queries, topics, closed, last, None, run.history)


def train(run: Run, log: Log, config: TopicSettings) -> Model:
    """The last tenth of the targets first chooses the network's best epoch, and is then learnt too."""
    model = prepare(run, log, config)
    earlier, latest = np.split(model.timeline.targets, [len(model.timeline.targets) * 9 // 10])
    weights = network.fit_network(run, model.timeline, earlier, latest)
    return model.trained(network.fine_tune(run, model.timeline, weights, latest), run.history)


def update(run: Run, model: Model, log: Log) -> tuple[Model, dict[str, Any]]:
    """Take in the rows that the model does not hold yet. Topics stay as they are."""
    new, vocabulary = model.read(log)
    new = new.take(unseen(model.queries, new))
    report = {
        "rows": len(log.texts),
        "added": len(new),
        "already_held": len(log.texts) - len(new),
        "late": int(np.count_nonzero(new.instants < model.queries.instants[-1])),
        "new_users": int(np.count_nonzero(np.unique(new.users) >= len(model.vocabulary))),
        "no_topic_share": no_topic_share(new),
    }
    if not len(new):
        return model, report
    _warn_of_future(new)
    if len(new) >= FEWEST_ROWS and no_topic_share(new) > no_topic_share(model.queries) + 0.2:
        notices.warning(f"{no_topic_share(new):.0%} of the new queries have no topic. Train again to learn new topics.")
    queries, added = merged(model.queries, new)
    was_open = int(slices.slice_of(model.queries.instants[-1:], model.config)[0])
    closed, last, queries = slices.learn_slices(run, model.closed, queries, vocabulary, model.config, was_open)
    model = dataclasses.replace(model, vocabulary=vocabulary, queries=queries, closed=closed, open=last)
    weights = network.fine_tune(run, model.timeline, model.weights, added)
    return model.trained(weights, model.history + run.history), report


def forget(model: Model, users: list[str]) -> tuple[Model, dict[str, Any]]:
    """Without these users' rows and tokens, and without the words that nobody else used."""
    tokens = model.vocabulary.find(USER + user for user in users)
    if (tokens < 0).any():
        raise JaxcaError(f"the model holds no user '{users[tokens.argmin()]}'. Nothing was removed.")
    queries = model.queries.take(np.flatnonzero(~np.isin(model.queries.users, tokens)))
    if not (queries.topic >= 0).any():
        raise JaxcaError("no query with a topic would be left. Delete the model folder instead.")
    used = np.arange(len(model.vocabulary)) < 7 + model.config.buckets
    used[queries.words.tokens] = used[queries.users[queries.users >= 0]] = True
    report = {
        "users": len(set(users)),
        "rows": len(model.queries) - len(queries),
        "words": int(np.count_nonzero(~used)) - len(set(users)),
    }
    return _keeping(model, queries, np.flatnonzero(used)), report


def no_topic_share(queries: Queries) -> float:
    return int(np.count_nonzero(queries.topic < 0)) / max(len(queries), 1)


def _keeping(model: Model, queries: Queries, tokens: Rows) -> Model:
    """The model with only these queries and tokens, the tokens numbered afresh."""
    renumbered = np.full(len(model.vocabulary) + 1, -1, np.int32)  # the extra entry keeps a blank user blank
    renumbered[tokens] = np.arange(len(tokens))
    words = Corpus(renumbered[queries.words.tokens], queries.words.offsets)
    topics, last = model.topics, model.open
    in_topics, in_last = renumbered[topics.words] >= 0, renumbered[last.tokens] >= 0
    return dataclasses.replace(
        model,
        vocabulary=Vocabulary(model.vocabulary.tokens[token] for token in tokens),
        queries=dataclasses.replace(queries, words=words, users=renumbered[queries.users]),
        topics=Topics(renumbered[topics.words[in_topics]], topics.weights[in_topics], topics.leanings[in_topics]),
        closed=model.closed.take(tokens),
        open=Slice(renumbered[last.tokens[in_last]], last.counts[in_last], last.vectors[in_last], last.topic_counts),
    )


def _warn_of_future(queries: Queries) -> None:
    if count := np.count_nonzero(queries.instants > time.time() * 1e6 + 2 * DAY):
        notices.warning(
            f"{count:,} rows are dated in the future, up to {queries.instants[-1].astype('datetime64[us]')!s:.10}. "
            "Until then every update will count as late, and share one slice."
        )
