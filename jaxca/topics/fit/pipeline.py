"""The method from end to end: training a model, updating it, and training one for evaluation."""

import dataclasses
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import bucket
from jaxca.data.read import Log
from jaxca.data.text import rules
from jaxca.embed.teacher import Teacher
from jaxca.errors import JaxcaError
from jaxca.errors import log as notices
from jaxca.runtime.memory import require_memory
from jaxca.runtime.random import random
from jaxca.topics import evaluation, slices
from jaxca.topics.fit.examples import Examples, most_examples
from jaxca.topics.fit.lda import fit_lda
from jaxca.topics.fit.network import epochs_for, fine_tune, fit_network
from jaxca.topics.fit.sliced_memory import SKIPGRAM_SIZE, learn_slices
from jaxca.topics.fit.taught import TaughtLog
from jaxca.topics.fit.vector_topics import fit_vector_topics
from jaxca.topics.labelling import Labeller
from jaxca.topics.lda import LdaTopics
from jaxca.topics.memory import DynamicMemory
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import DAY, Lexicon, Queries, RowNumbers, encode_log, merged, unseen
from jaxca.topics.successors import TRACES
from jaxca.topics.timeline import Timeline
from jaxca.topics.typical import typical_queries
from jaxca.topics.users import ByUser
from jaxca.topics.vector_topics import VectorTopics
from jaxca.train import stages
from jaxca.train.run import Run

FEWEST_ROWS = 50
FEWEST_TARGETS = 20
MEMORY_COPIES = 3
"""At its peak, training holds this many tables of the memory's size."""
LOG_ROW_BYTES = 300
"""It also holds about this much for each row of the log."""
MOST_HELD_OUT = 10_000
REPLAY = 4096
"""Fine-tuning mixes in as many older examples as new ones, and at least this many, so that nothing is unlearnt."""


def train_model(run: Run, log: Log, config: TopicSettings, teacher: Teacher | None = None) -> NextQueryModel:
    """Learn from all rows. The last tenth of the targets first chooses the network's epoch, and is then learnt too."""
    model = prepare(run, log, config, teacher)
    timeline = model.timeline
    targets = training_sample(timeline, timeline.by_user.targets)
    earlier, latest = np.split(targets, [len(targets) * 9 // 10])
    examples = Examples.of(timeline, targets, run.progress)
    weights = fit_network(run, examples, earlier, _some(latest, MOST_HELD_OUT, config))
    weights = fine_tune(run, examples, weights, _with_replay(latest, earlier, timeline))
    typical = typical_queries(model.queries, model.topics, model.lexicon, _typed_texts(log))
    return model.completed(weights=weights, typical=typical, history=run.history)


def update_model(run: Run, model: NextQueryModel, log: Log) -> tuple[NextQueryModel, dict[str, Any]]:
    """Take in the rows that the model does not hold yet, and report on them. Topics stay as they are."""
    new, lexicon = model.read(log)
    new = new.take(unseen(model.queries, new))
    report = {
        "rows": len(log.texts),
        "added": len(new),
        "already_held": len(log.texts) - len(new),
        "late": int(np.count_nonzero(new.instants < model.queries.instants[-1])),
        "new_users": int(np.count_nonzero(np.unique(new.users) >= len(model.lexicon))),
        "no_topic_share": new.no_topic_share,
    }
    if not len(new):
        return model, report
    _warn_of_future(new)
    if len(new) >= FEWEST_ROWS and new.no_topic_share > model.queries.no_topic_share + 0.2:
        notices.warning(f"{new.no_topic_share:.0%} of the new queries have no topic. Train again to learn new topics.")
    queries, added = merged(model.queries, new)
    sliced = model.sliced
    weights = model.weights
    if sliced:
        was_open = int(slices.slice_of(model.queries.instants[-1:], model.config)[0])
        sliced, queries = learn_slices(run, sliced.closed, queries, lexicon, model.config, was_open)
    model = dataclasses.replace(model, lexicon=lexicon, queries=queries, sliced=sliced, typical=model.shown_queries)
    targets = model.timeline.by_user.targets
    is_new = np.isin(targets, added)
    if is_new.any():
        mixed = _with_replay(targets[is_new], targets[~is_new], model.timeline)
        weights = fine_tune(run, Examples.of(model.timeline, mixed, run.progress), weights, mixed)
    updated = model.completed(
        weights=weights,
        history=model.history + run.history,
        date_order=model.date_order or log.date_order,
        added_rows=model.added_rows + len(new),
    )
    return updated, report


def split_log(
    run: Run, log: Log, config: TopicSettings, teacher: Teacher | None = None
) -> tuple[Timeline, Lexicon, list[RowNumbers]]:
    """Prepare on the first 80% of the rows. Returns all rows, and the training, development and test targets."""
    order = np.argsort(log.instants, kind="stable")
    tenth = len(log.texts) // 10
    dev = len(order) - 2 * tenth
    test = len(order) - tenth
    # The later rows are not even tokenised until the topics and the word vectors are fixed.
    model = prepare(run, _rows_of(log, order[:dev]), config, teacher)
    later, lexicon = model.read(_rows_of(log, order[dev:]))
    timeline = model.timeline.over(merged(model.queries, later)[0])
    targets = timeline.by_user.targets
    training, held_out, scored = np.split(targets, targets.searchsorted([dev, test]))
    evaluation.require_targets(held_out, tenth, "development")
    evaluation.require_targets(scored, tenth, "test")
    return timeline, lexicon, [training_sample(timeline, training), _some(held_out, MOST_HELD_OUT, config), scored]


def train_and_score(run: Run, log: Log, config: TopicSettings, teacher: Teacher | None = None) -> evaluation.Evaluation:
    """Learn from the first 80% of the rows, stop early on the next 10%, and score the last 10%."""
    timeline, lexicon, (training, held_out, scored) = split_log(run, log, config, teacher)
    weights = fit_network(run, Examples.of(timeline, np.append(training, held_out), run.progress), training, held_out)
    tenth = len(log.texts) // 10
    rows = {"train": len(log.texts) - 2 * tenth, "dev": tenth, "test": tenth}
    dev_loss = min(epoch["held_out"] for epoch in run.history if "held_out" in epoch)
    return evaluation.score_targets(
        timeline, lexicon, weights, scored, {"rows": rows, "dev_loss": dev_loss}, run.devices
    )


def prepare(run: Run, log: Log, config: TopicSettings, teacher: Teacher | None = None) -> NextQueryModel:
    """Learn what the network's inputs need: the topics, and skip-gram's memory if the settings ask for it."""
    if len(log.texts) < FEWEST_ROWS:
        raise JaxcaError(
            f"the log is too small to learn from: it has {len(log.texts)} training rows, and at least {FEWEST_ROWS} "
            "are needed. A few thousand give useful forecasts."
        )
    queries, lexicon = encode_log(log, Lexicon.of_times(config.buckets), rules.CURRENT)
    _warn_of_future(queries)
    _require_memory(run, queries, lexicon, config)
    config = _resolved(config, queries)
    taught = None if teacher is None else TaughtLog(teacher, _typed_texts(log))
    topics = _fit_topics(run, queries, lexicon, config, taught)
    queries = topics.label(queries)
    sliced = None
    targets = len(ByUser(queries).targets)
    if targets < FEWEST_TARGETS:
        raise JaxcaError(
            f"the log is too small to learn from: only {targets} of its {len(queries):,} training rows follow an "
            f"earlier query by the same user, and at least {FEWEST_TARGETS} must. Blank users form no history; "
            "check --user-column."
        )
    if config.by_skipgram:
        empty = DynamicMemory.empty(config.vector_size or SKIPGRAM_SIZE, config.topics)
        sliced, queries = learn_slices(run, empty, queries, lexicon, config)
    return NextQueryModel(config, lexicon, queries, topics, sliced, date_order=log.date_order)


def training_sample(timeline: Timeline, targets: RowNumbers) -> RowNumbers:
    """Return the targets, or as many of the later ones as the epochs can use and the memory can hold."""
    config = timeline.config
    most = max(min(epochs_for(config, len(targets)) * config.examples, most_examples(timeline)), FEWEST_TARGETS)
    return _some(targets[-4 * most :], most, config)


def _fit_topics(
    run: Run, queries: Queries, lexicon: Lexicon, config: TopicSettings, taught: TaughtLog | None
) -> Labeller:
    """Learn the topics, as a stage that a resumed run does not repeat."""

    def by_lda(run: Run) -> dict[str, Any]:
        return fit_lda(queries, lexicon, config, run.progress).arrays()

    def by_vectors(run: Run) -> dict[str, Any]:
        return fit_vector_topics(run, queries, lexicon, config, taught).arrays()

    if config.topic_model == "lda":
        return LdaTopics(**stages.cached(run, "LDA", by_lda))
    return VectorTopics(**stages.cached(run, "topics", by_vectors))


def _with_replay(new: RowNumbers, older: RowNumbers, timeline: Timeline) -> RowNumbers:
    """Return a sample of the new targets, and one of the latest older ones."""
    config = timeline.config
    draw = random(config.seed, 3, len(timeline.queries))
    most = most_examples(timeline) // 2
    new = draw.permutation(new)[: min(config.examples // 4 + 1, most)]
    return np.concatenate([new, draw.permutation(older[-config.examples :])[: min(max(len(new), REPLAY), most)]])


def _some(targets: RowNumbers, most: int, config: TopicSettings) -> RowNumbers:
    """Return at most `most` of the targets, drawn at random, in order."""
    return np.sort(random(config.seed, 2).permutation(targets)[:most])


def _resolved(config: TopicSettings, queries: Queries) -> TopicSettings:
    """Fill in the settings that follow from the log."""
    half_life = int(np.clip(len(queries) // 10, 20_000, 200_000)) if config.memory == "successors" else None
    return dataclasses.replace(
        config,
        slice_days=config.slice_days or slices.slice_days(queries.instants),
        batch_size=config.batch_size or min(bucket(len(queries) // 200, 32), 256),
        half_life=config.half_life or half_life,
    )


def _require_memory(run: Run, queries: Queries, lexicon: Lexicon, config: TopicSettings) -> None:
    numbers = (config.vector_size or SKIPGRAM_SIZE) if config.by_skipgram else len(TRACES["words"]) * config.topics
    require_memory(
        run.devices,
        0,
        f"{len(queries):,} rows with {len(lexicon):,} words and users, at {numbers} numbers each,",
        f"Lower {'vector_size' if config.by_skipgram else 'topics'}, or train on the log's recent rows",
        on_host=MEMORY_COPIES * 4 * numbers * len(lexicon) + LOG_ROW_BYTES * len(queries),
    )


def _warn_of_future(queries: Queries) -> None:
    count = np.count_nonzero(queries.instants > time.time() * 1e6 + 2 * DAY)
    if count:
        notices.warning(
            f"{count:,} rows are dated in the future, up to {queries.instants[-1].astype('datetime64[us]')!s:.10}. "
            "Until then every update will count as late, and share one slice."
        )


def _typed_texts(log: Log) -> Callable[[int], str]:
    """Return a function from a row, counted in time order, to its text as it was typed."""
    order = np.argsort(log.instants, kind="stable")
    return lambda row: log.texts[order[row]]


def _rows_of(log: Log, rows: RowNumbers) -> Log:
    chosen = rows.tolist()
    return Log([log.users[i] for i in chosen], log.instants[rows], log.offsets[rows], [log.texts[i] for i in chosen])
