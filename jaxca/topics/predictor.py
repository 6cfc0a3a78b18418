"""`NextTopicPredictor`: what a user will look for next, and at what time of day."""

import dataclasses
import numbers
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self, TypedDict

import numpy as np

from jaxca.config.settings import Configured
from jaxca.config.topics import TopicSettings
from jaxca.data.read import Log, read_log
from jaxca.data.read.columns import MissingColumnError
from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.storage import locations
from jaxca.storage.folder import Origins, PathLike, Stored
from jaxca.topics import evaluation, model, network, slices, storage, trends
from jaxca.topics.queries import USER, Rows, encode
from jaxca.topics.timeline import BLOCK, SPANS, Timeline
from jaxca.train.run import Run

MOST_DAYS_AHEAD = 30
READING = ("user_column", "time_column", "text_column", "timezone", "date_order")
"""The settings that say how to read a log. Unlike the others, they may change after training."""


class Forecast(TypedDict):
    user: str | None
    known: bool
    """False where nothing is known of the user, and the forecast is the population's."""
    topics: list[dict[str, Any]]
    """`topic`, `words` and `probability`, the likeliest first."""
    time: dict[str, Any]
    """The likeliest `bucket`, its local `hours` and `probability`, and all buckets' `probabilities`."""


class NextTopicPredictor(Configured):
    """Takes the fields of `TopicSettings` as keywords. A log is a path, a data frame, an Arrow table or dicts."""

    KIND = storage.KIND
    schema = TopicSettings
    model_: model.Model
    _origins: Origins = {}  # noqa: RUF012 (replaced, never changed)

    def fit(self, log: Any) -> Self:
        with self._run("train", log) as (run, rows):
            self.model_ = model.train(run, rows, self._config)
        self._origins = {}
        return self

    def update(self, log: Any) -> dict[str, Any]:
        """Learn from the rows that are new to the model, and report on them. Topic ids stay."""
        with self._run("update", log, self._model.history, self._model.queries.users) as (run, rows):
            _refuse_far_future(rows, int(self._model.queries.instants.max(initial=0)))
            self.model_, report = model.update(run, self._model, rows)
        return report

    def forget(self, *users: Any) -> dict[str, Any]:
        """Remove these users' rows and vectors, and the words that only they used. Reports how many of each."""
        names = [name for user in users for name in (user if isinstance(user, list | tuple | set) else [user])]
        self.model_, report = model.forget(self._model, [_name(name) for name in names])
        return report

    def predict(self, user: Any = None, k: int = 5, *, history: Any = None) -> Forecast:
        """The `k` likeliest topics of the user's next query, and its time of day.

        A `history` is a log of one user's queries, with or without a user column. It replaces what the model holds.
        """
        fitted, name = self._model, None if user is None else _name(user)
        token, timeline = fitted.vocabulary.ids.get(USER + (name or "")), fitted.timeline
        if history is not None:
            log = self._history(list(history) if isinstance(history, Iterator) else history)
            queries = fitted.topics.label(encode(log, fitted.vocabulary, fitted.rules, grow=False)[0])
            token = len(fitted.vocabulary) if token is None else token
            timeline = timeline.over(dataclasses.replace(queries, users=np.full(len(queries), token, np.int32)))
        if token is None or not len(timeline.queries):
            return next(self._forecasts([name], self._population(), k, known=False))
        return next(self._forecasts([name], self._after(timeline, timeline.last_of(token)), k))

    def predict_all(self, k: int = 5) -> Iterator[Forecast]:
        """A forecast for every user that the model holds, computed a batch at a time."""
        fitted, latest = self._model, self._model.timeline.latest
        with Progress.current().stage("forecasts", len(latest), "users", Devices(self.device).name) as stage:
            for last in np.array_split(latest, len(latest) // 8192 + 1):
                names = [fitted.vocabulary.user(token) for token in fitted.queries.users[last]]
                yield from self._forecasts(names, self._after(fitted.timeline, last), k)
                stage.advance(len(last))

    def continuing_topics(self) -> list[dict[str, Any]]:
        """Which topics continue into the next slice, rise or fade, with their last and next share of the queries."""
        fitted = self._model
        outlooks = trends.continuation(trends.counts_by_slice(fitted.queries, fitted.config)[1])
        return [{**outlook, "words": list(fitted.topic_words[outlook["topic"]])} for outlook in outlooks]

    def describe(self, words: int = 8) -> dict[str, Any]:
        """Counts, each topic's top words and share, and the topics' counts in each slice that has any."""
        fitted = self._model
        numbers, counts = trends.counts_by_slice(fitted.queries, fitted.config)
        starts = np.datetime_as_string(slices.slice_start(numbers, fitted.config), "s", "UTC").tolist()
        shares, top_words = counts.sum(0) / counts.sum(), fitted.topics.top_words(fitted.vocabulary, _count(words))
        return {
            "counts": storage.counts(fitted),
            "slice_days": fitted.config.slice_days,
            "topics": [{"topic": k, "words": top, "share": float(shares[k])} for k, top in enumerate(top_words)],
            "slices": [{"start": start, "counts": row} for start, row in zip(starts, counts.tolist(), strict=True)],
        }

    def evaluate(self, log: Any) -> evaluation.Evaluation:
        """Train a model with these settings on the start of the log, and score it on the end. This one is untouched."""
        with self._run("evaluate", log) as (run, rows):
            return evaluation.evaluate(run, rows, self._config)

    def evaluate_later(self, log: Any) -> evaluation.Evaluation:
        """Score this fitted model on the log's rows that are later than its own."""
        with self._on_device():
            return evaluation.evaluate_later(self._model, self._read(log))

    def save(self, path: PathLike) -> None:
        self._origins = locations.save(path, dataclasses.replace(storage.to_stored(self._model), origins=self._origins))

    @classmethod
    def load(cls, path: PathLike) -> Self:
        return cls.from_stored(locations.load(path, cls.KIND))

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        fitted = storage.from_stored(stored)
        predictor = cls(**dataclasses.asdict(fitted.config))
        predictor.model_, predictor._origins = fitted, stored.origins
        return predictor

    @property
    def _config(self) -> TopicSettings:
        return TopicSettings.of(self.get_params())

    @property
    def _model(self) -> model.Model:
        if not hasattr(self, "model_"):
            raise JaxcaError("this predictor has not been trained. Call fit first, or load a saved one.")
        return self.model_

    def _on_device(self) -> AbstractContextManager[None]:
        return Devices(self.device).as_default()

    @contextmanager
    def _run(self, purpose: str, source: Any, *earlier: Any) -> Iterator[tuple[Run, Log]]:
        """Read a log, and keep the checkpoints of what the block learns from it and from `earlier`."""
        log, settings = self._read(source), dataclasses.asdict(self._config) | {"device": None}
        texts = (column[i : i + 65536] for column in (log.users, log.texts) for i in range(0, len(column), 65536))
        run = Run(Devices(self.device), Progress.current())
        with (
            self._on_device(),
            run.resumable(lambda: [purpose, settings, *earlier, log.instants, log.offsets, *texts]) as run,
        ):
            yield run, log

    def _read(self, source: Any, **overrides: Any) -> Log:
        return read_log(source, **{name: getattr(self, name) for name in READING} | overrides)

    def _history(self, source: Any) -> Log:
        try:
            log = self._read(source)
        except MissingColumnError:
            return self._read(source, user_column=self._config.text_column)
        if len(users := set(log.users) - {""}) > 1:
            raise JaxcaError(f"a history is one user's queries, and this one names {len(users):,} users. Filter it.")
        return log

    def _after(self, timeline: Timeline, last: Rows) -> network.Probabilities:
        """Forecasts that follow these rows, given everyone's topics as they are at the model's end."""
        fitted = self._model
        popular = fitted.timeline.popular(np.full(len(last), len(fitted.queries)))
        with self._on_device():
            return network.forecast(
                fitted.config, fitted.weights, len(last), lambda batch: timeline.histories(last[batch], popular[batch])
            )

    def _population(self) -> network.Probabilities:
        queries, config = self._model.queries, self._model.config
        recent = np.arange(max(len(queries) - SPANS[1] * BLOCK, 0), len(queries))
        topics = slices.topic_counts(queries.topic[recent], config.topics) + 1
        times = np.bincount(queries.bucket(recent, config.buckets), minlength=config.buckets) + 1
        return topics[None] / topics.sum(), times[None] / times.sum()

    def _forecasts(
        self, names: list[Any], probabilities: network.Probabilities, k: int, known: bool = True
    ) -> Iterator[Forecast]:
        words, best = self._model.topic_words, evaluation.ranking(probabilities[0])[:, : _count(k)]
        chances = np.take_along_axis(probabilities[0], best, 1)
        for name, topics, ps, times in zip(
            names, best.tolist(), chances.tolist(), probabilities[1].tolist(), strict=True
        ):
            bucket = times.index(max(times))
            hours = "-".join(
                "{:02}:{:02}".format(*divmod(edge * 1440 // len(times), 60)) for edge in (bucket, bucket + 1)
            )
            yield Forecast(
                user=name,
                known=known,
                topics=[
                    {"topic": t, "words": list(words[t]), "probability": p} for t, p in zip(topics, ps, strict=True)
                ],
                time={"bucket": bucket, "hours": hours, "probability": times[bucket], "probabilities": times},
            )


def _refuse_far_future(log: Log, latest: int) -> None:
    """One mistyped year would stay in the model, and make every later update count as late."""
    ahead = np.flatnonzero(log.instants > max(latest, time.time() * 1e6) + MOST_DAYS_AHEAD * 86400e6)
    if len(ahead):
        date = log.instants[ahead[0]].astype("datetime64[us]")
        raise JaxcaError(
            f"row {ahead[0] + 1} of the log's data ({log.texts[ahead[0]][:40]!r}) is dated {date!s:.10}, in the "
            "future. Correct or remove it. The model is unchanged."
        )


def _name(user: Any) -> str:
    if not isinstance(user, str) and hasattr(user, "__len__"):
        raise JaxcaError("a user is one name. For all users call predict_all; to pass queries, use history=.")
    return as_label(user).strip()


def _count(value: int) -> int:
    if not isinstance(value, numbers.Integral) or value < 1:
        raise JaxcaError(f"the number of topics or words to list must be a whole number from 1, not {value!r}.")
    return value
