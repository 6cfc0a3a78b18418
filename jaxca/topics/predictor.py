"""`NextTopicPredictor`: what a user will look for next, and at what time of day."""

import dataclasses
import numbers
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxca.config.settings import Configured
from jaxca.config.topics import TopicSettings
from jaxca.data.read import Log, read_log
from jaxca.data.read.columns import MissingColumnError
from jaxca.data.read.dates import DateOrder
from jaxca.data.read.documents import as_label
from jaxca.errors import JaxcaError, NotFittedError, check_keywords
from jaxca.runtime.devices import Devices, require_jax
from jaxca.runtime.progress import Progress
from jaxca.storage import leftovers, locations
from jaxca.storage.folder import Origins, PathLike, Stored
from jaxca.topics import network, slices, storage, trends
from jaxca.topics.evaluation import Evaluation, score_later_rows
from jaxca.topics.forecasts import Forecast, in_words, named_topic, probabilities_after
from jaxca.topics.forgetting import without_users
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import USER, encode_log

if TYPE_CHECKING:
    from jaxca.embed.teacher import Teacher
    from jaxca.train.run import Run

MOST_DAYS_AHEAD = 30
LOG_SETTINGS = ("user_column", "time_column", "text_column", "timezone", "date_order", "encoding")
"""The settings that say how to read a log. Unlike the others, they may change after training."""


class NextTopicPredictor(Configured):
    """Takes the fields of `TopicSettings` as keywords. A log is a path, a URL, a frame, an Arrow table or dicts."""

    KIND = storage.TOPICS_KIND
    schema = TopicSettings
    model_: NextQueryModel
    _origins: Origins = {}  # noqa: RUF012 (replaced, never changed)
    _has_forgotten = False

    @check_keywords()
    def fit(self, log: Any, *, teacher: Any = None) -> Self:
        """Learn topics, the memory and the network from all rows.

        A `teacher`, as `Doc2Vec.fit` takes it, gives the topics their word vectors. Nothing runs it afterwards.
        """
        require_jax()
        from jaxca.topics.fit.pipeline import train_model

        rows = self._read(log)
        loaded = self._teacher(teacher)
        with self._run("train", rows, None if loaded is None else loaded.probes.round(2)) as run:
            self.model_ = train_model(run, rows, self._config, loaded)
        self._origins = {}
        return self

    @check_keywords()
    def update(self, log: Any) -> dict[str, Any]:
        """Learn from the rows that are new to the model, and report on them. Topic ids stay."""
        require_jax()
        from jaxca.topics.fit.pipeline import update_model

        model = self._model
        rows = self._read(log, model.date_order)
        _refuse_far_future(rows, int(model.queries.instants.max(initial=0)))
        with self._run("update", rows, model.history, model.queries.users) as run:
            self.model_, report = update_model(run, model, rows)
        return report

    @check_keywords()
    def forget(self, *users: Any) -> dict[str, Any]:
        """Remove these users' rows and the words that only they used, and report how many of each."""
        for origin in self._origins:  # an earlier attempt may have been killed before it deleted the old files
            locations.clear_leftovers(origin)
        names = [name for user in users for name in (user if isinstance(user, list | tuple | set) else [user])]
        self.model_, report = without_users(self._model, [_name(name) for name in names])
        self._has_forgotten = True
        return report

    @check_keywords()
    def predict(self, user: Any = None, k: int = 5, *, history: Any = None) -> Forecast:
        """Return the `k` likeliest topics of the user's next query, and its time of day.

        A `history` is a log of one user's queries, with or without a user column. It replaces what the model holds.
        """
        model = self._model
        name = None if user is None else _name(user)
        token = model.lexicon.ids.get(USER + (name or ""), len(model.lexicon))
        if history is None:
            queries = model.queries.take(np.flatnonzero(model.queries.users == token))
        else:
            log = self._history(list(history) if isinstance(history, Iterator) else history)
            queries = model.topics.label(encode_log(log, model.lexicon, model.rules, grow=False)[0])
            queries = dataclasses.replace(queries, users=np.full(len(queries), token, np.int32))
        if not len(queries):
            return next(in_words(model, [name], model.population, _count(k), known=False))
        probabilities = probabilities_after(model, model.timeline.over(queries), np.array([len(queries) - 1]))
        return next(in_words(model, [name], probabilities, _count(k)))

    @check_keywords()
    def predict_all(self, k: int = 5) -> Iterator[Forecast]:
        """Yield a forecast for every user that the model holds, computing a batch at a time."""
        model = self._model
        latest = self._model.timeline.by_user.latest
        devices = network.worth_using(Devices(self.device), len(latest))
        with Progress.current().stage(
            "forecasts", len(latest), "users", devices.name if devices else lambda: "cpu"
        ) as stage:
            for last in (latest[start : start + 8192] for start in range(0, len(latest), 8192)):
                names = [model.lexicon.user(token) for token in model.queries.users[last]]
                yield from in_words(model, names, probabilities_after(model, model.timeline, last, devices), _count(k))
                stage.advance(len(last))

    @check_keywords()
    def continuing_topics(self) -> list[dict[str, Any]]:
        """Say which topics continue into the next slice, rise or fade, with their last and next share."""
        model = self._model
        outlooks = trends.continuation(trends.counts_by_slice(model.queries, model.config)[1])
        return [outlook | named_topic(model, outlook["topic"]) for outlook in outlooks]

    @check_keywords()
    def describe(self, words: int = 8) -> dict[str, Any]:
        """Return the model's size, each topic's words, typical queries and share, and the topics' counts by slice."""
        model = self._model
        numbers, counts = trends.counts_by_slice(model.queries, model.config)
        starts = np.datetime_as_string(slices.slice_start(numbers, model.config), "s", "UTC").tolist()
        shares = counts.sum(0) / counts.sum()
        top_words = model.top_words(_count(words))
        return {
            "counts": storage.model_counts(model),
            "slice_days": model.config.slice_days,
            "topics": [
                named_topic(model, k) | {"words": top, "share": float(shares[k])} for k, top in enumerate(top_words)
            ],
            "slices": [{"start": start, "counts": row} for start, row in zip(starts, counts.tolist(), strict=True)],
        }

    @check_keywords()
    def evaluate(self, log: Any, *, teacher: Any = None) -> Evaluation:
        """Train a model with these settings on the start of the log, and score it on the end. This one is untouched."""
        require_jax()
        from jaxca.topics.fit.pipeline import train_and_score

        rows = self._read(log)
        loaded = self._teacher(teacher)
        with self._run("evaluate", rows, None if loaded is None else loaded.probes.round(2)) as run:
            return train_and_score(run, rows, self._config, loaded)

    @check_keywords()
    def evaluate_later(self, log: Any) -> Evaluation:
        """Score this fitted model on the log's rows that are later than its own."""
        return score_later_rows(self._model, self._read(log, self._model.date_order), Devices(self.device))

    @check_keywords()
    def save(self, path: PathLike) -> None:
        """Write the model to a folder or a URL. One that has changed since this model came from it is refused."""
        if self._has_forgotten:
            leftovers.clear_checkpoints(path)  # those of a stopped `train` or `update` would still hold the users
        self._origins = locations.save(path, dataclasses.replace(storage.to_stored(self._model), origins=self._origins))

    @classmethod
    @check_keywords()
    def load(cls, path: PathLike) -> Self:
        """Open a model from a folder or a URL."""
        return cls.from_stored(locations.load(path, cls.KIND))

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = storage.from_stored(stored)
        predictor = cls(**model.config.flat())
        predictor.model_ = model
        predictor._origins = stored.origins
        return predictor

    @property
    def _config(self) -> TopicSettings:
        return TopicSettings.of(self.get_params())

    @property
    def _model(self) -> NextQueryModel:
        if not hasattr(self, "model_"):
            raise NotFittedError("this predictor has not been trained. Call fit first, or load a saved one.")
        return self.model_

    @contextmanager
    def _run(self, purpose: str, log: Log, *earlier: Any) -> Iterator["Run"]:
        """Keep the checkpoints of what the block learns from the log and from `earlier`."""
        import jax

        from jaxca.train.run import Run

        settings = self._config.flat() | {"device": None}
        texts = (column[i : i + 65536] for column in (log.users, log.texts) for i in range(0, len(column), 65536))
        run = Run(Devices(self.device), Progress.current())
        with (
            run.devices.as_default(),
            jax.enable_x64(False),  # the caller's choice would change Adam's rounding, which training magnifies
            run.resumable(lambda: [purpose, settings, *earlier, log.instants, log.offsets, *texts]) as run,
        ):
            yield run

    def _teacher(self, given: Any) -> "Teacher | None":
        if given is None:
            return None
        if self._config.topic_model == "lda":
            raise JaxcaError("LDA's topics have no use for a teacher. Leave out the teacher, or LDA's settings.")
        from jaxca.embed.teacher import Teacher

        return Teacher.of(given, self.device)

    def _read(self, source: Any, usual_date_order: DateOrder | None = None, **overrides: Any) -> Log:
        """Read a log as the settings say."""
        options = {name: getattr(self, name) for name in LOG_SETTINGS} | overrides
        return read_log(source, usual_date_order=usual_date_order, **options)

    def _history(self, source: Any) -> Log:
        """Read the queries of one user."""
        try:
            log = self._read(source, self._model.date_order)
        except MissingColumnError:
            # Without a user column, any other can stand in for it, since all rows are taken for one user's.
            return self._read(source, self._model.date_order, user_column=self._config.text_column)
        users = set(log.users) - {""}
        if len(users) > 1:
            raise JaxcaError(f"a history is one user's queries, and this one names {len(users):,} users. Filter it.")
        return log


def _refuse_far_future(log: Log, latest: int) -> None:
    """Refuse a mistyped year, which would stay in the model and make every later update count as late."""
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
