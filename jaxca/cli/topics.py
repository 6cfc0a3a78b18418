"""`jaxca topics`: the topic and time of day of a user's next query."""

import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from jaxca.cli import jobs
from jaxca.cli.console import check_output, out, output_file, plain, print_json, print_table, write_lines
from jaxca.cli.forecasts import (
    FORECAST_FILES,
    print_evaluation,
    print_forecast,
    print_topics,
    write_forecasts,
    write_json,
)
from jaxca.cli.options import (
    CHECKPOINTS,
    Assignments,
    CheckpointDir,
    CheckpointEvery,
    Device,
    Distributed,
    Encoding,
    Json,
    Metrics,
    Model,
    NewModel,
    Recipe,
    Seed,
    Teacher,
)
from jaxca.config.settings import gather
from jaxca.data.urls import display_name
from jaxca.errors import JaxcaError
from jaxca.errors import log as notices

if TYPE_CHECKING:
    from jaxca.topics.model import NextQueryModel
    from jaxca.topics.predictor import NextTopicPredictor

app = typer.Typer(help="Predict the topic and time of day of a user's next query.", no_args_is_help=True)

LogFile = Annotated[Path, Argument(metavar="LOG", help="A table with a user, a time and a text in each row.")]
UserColumn = Annotated[str | None, Option(help="[default: user, or the model's]")]
TimeColumn = Annotated[str | None, Option(help="[default: time, or the model's]")]
TextColumn = Annotated[str | None, Option(help="[default: text, or the model's]")]
Timezone = Annotated[str | None, Option(help="Of times without an offset, such as Europe/Paris. [default: UTC]")]
DateOrderName = Annotated[str | None, Option(help="dmy, mdy or ymd, for dates such as 01/02/24. [default: proved]")]
TopicCount = Annotated[int | None, Option(help="How many topics. [default: 50]")]
TopicModel = Annotated[str | None, Option(help="vectors or lda. [default: vectors]")]
SliceDays = Annotated[float | None, Option(help="The width of a time slice. [default: from the log's span]")]
Force = Annotated[bool, Option("--force", help="Replace a model although that undoes an update or a forget.")]
NetworkEpochs = Annotated[int | None, Option(help="Of the network.")]


@app.command()
def train(
    context: typer.Context,
    log: LogFile,
    output: NewModel,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrderName = None,
    encoding: Encoding = None,
    topics: TopicCount = None,
    topic_model: TopicModel = None,
    teacher: Teacher = None,
    slice_days: SliceDays = None,
    epochs: NetworkEpochs = None,
    seed: Seed = None,
    device: Device = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    distributed: Distributed = False,
    metrics: Metrics = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Learn topics, the memory and the network from a log."""
    from jaxca.storage import locations

    locations.check_target(output, "next-topic")
    if not force:
        _refuse_to_undo_changes(output)
    if metrics:
        check_output(metrics, [log, output, *filter(None, [recipe])])
    predictor = _predictor(None, _settings(context, recipe, assignments))
    with jobs.training(output, checkpoint_dir, checkpoint_every, predictor.device, metrics, distributed) as leads:
        predictor.fit(log, teacher=teacher)
        if leads:
            if not force:
                _refuse_to_undo_changes(output)  # which may have been made while this was training
            predictor.save(output)
            _report({"model": display_name(output), **locations.manifest(output)["about"]["counts"]}, as_json)


@app.command()
def predict(
    context: typer.Context,
    model: Model,
    user: Annotated[str | None, Option(help="One user. An unknown one gets the population's forecast.")] = None,
    everyone: Annotated[bool, Option("--all", help="Every user that the model holds.")] = False,
    history: Annotated[Path | None, Option(help="A table of one user's queries, with a time and a text.")] = None,
    continuing: Annotated[bool, Option("--continuing", help="Which topics continue into the next slice.")] = False,
    k: Annotated[int, Option("-k", min=1, help="Topics for each user.")] = 5,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A file: {', '.join(FORECAST_FILES)}.")] = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrderName = None,
    encoding: Encoding = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Forecast the next query's topic and time of day."""
    if everyone + continuing + (user is not None or history is not None) != 1:
        raise JaxcaError("say what to predict, with one of: --user NAME, --history FILE, --all, --continuing.")
    inputs = [model, *filter(None, [history])]
    endings = (".json",) if continuing else FORECAST_FILES
    if output:
        check_output(output, inputs, endings)
    predictor = _predictor(model, _settings(context))
    if continuing:
        result: Any = predictor.continuing_topics()
    else:
        result = predictor.predict_all(k) if everyone else predictor.predict(user, k, history=history)
    forecasts = result if everyone else [result]
    if output:
        with output_file(output, inputs, endings) as path:
            write_forecasts(path, result, forecasts)
    elif as_json:
        write_json(sys.stdout, result)
    elif continuing:
        rows = ((o["topic"], o["outlook"], o["share"], o["next_share"], " ".join(o["words"])) for o in result)
        print_table(("topic", "outlook", "share", "next share", "words"), rows)
        out.print("\nA topic rises or fades when its share crosses an even one, and continues while it stays above.")
    else:
        for forecast in forecasts:
            print_forecast(forecast)


@app.command()
def evaluate(
    context: typer.Context,
    log: LogFile,
    model: Annotated[Path | None, Option(help="Score this saved model on the log's later rows.")] = None,
    predictions: Annotated[Path | None, Option(help="Write a JSON line for each row of the log.")] = None,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrderName = None,
    encoding: Encoding = None,
    topics: TopicCount = None,
    topic_model: TopicModel = None,
    teacher: Teacher = None,
    slice_days: SliceDays = None,
    epochs: NetworkEpochs = None,
    seed: Seed = None,
    device: Device = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    metrics: Metrics = None,
    as_json: Json = False,
) -> None:
    """Train on the start of a log and score its last tenth, beside the count baselines."""
    if model and teacher:
        raise JaxcaError("a saved model is scored as it is, and needs no teacher. Leave out --teacher or --model.")
    inputs = [path for path in (log, model, recipe) if path]
    for path in filter(None, (predictions, metrics)):
        check_output(path, inputs)
    predictor = _predictor(model, _settings(context, recipe, assignments))
    with jobs.training(predictions, checkpoint_dir, checkpoint_every, predictor.device, metrics):
        result = predictor.evaluate_later(log) if model else predictor.evaluate(log, teacher=teacher)
    if predictions:
        with output_file(predictions, inputs) as path:
            write_lines(path, result.predictions())
    (print_json if as_json else print_evaluation)(result.report)


@app.command()
def update(
    context: typer.Context,
    model: Model,
    log: LogFile,
    output: Annotated[Path | None, Option("--output", "-o", help="Write here, and leave MODEL as it is.")] = None,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrderName = None,
    encoding: Encoding = None,
    device: Device = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Learn from new rows, keeping the topic ids. Rows that the model already holds count once."""
    from jaxca.storage import locations

    locations.manifest(model)
    target = output or model
    in_place = target.resolve() == model.resolve()
    locations.check_target(target, "next-topic")
    with (
        locations.locked(model) if in_place else nullcontext(),
        jobs.training(target, checkpoint_dir, checkpoint_every, device),
    ):
        predictor = _predictor(model, _settings(context))
        if not in_place and not force:
            _refuse_to_undo_changes(target, predictor.model_)
        report = predictor.update(log)
        if report["added"] or not in_place:
            predictor.save(target)
    _report(report, as_json)


@app.command()
def show(
    model: Model,
    words: Annotated[int, Option(min=1, help="Top words for each topic.")] = 8,
    plot: Annotated[Path | None, Option(help="Draw topics over time to a .png, .svg or .pdf file.")] = None,
    as_json: Json = False,
) -> None:
    """List the topics by their top words and typical queries."""
    description = _predictor(model, {}).describe(words)
    if plot:
        from jaxca.topics.plot import plot_topics

        with output_file(plot, [model], (".png", ".svg", ".pdf")) as path:
            plot_topics(description, path)
    if as_json:
        return print_json(description)
    title = "{queries:,} queries, {users:,} users, {slices:,} slices".format(**description["counts"])
    topics = sorted(description["topics"], key=lambda topic: -topic["share"])
    print_topics(topics, title)


@app.command()
def forget(
    model: Model,
    users: Annotated[list[str] | None, Argument(metavar="[USER]...")] = None,
    user: Annotated[list[str] | None, Option(help="The same as naming USER. May repeat.")] = None,
    as_json: Json = False,
) -> None:
    """Remove users' rows, and the words that only they used."""
    from jaxca.storage import locations

    names = [*(users or []), *(user or [])]
    if not names:
        raise JaxcaError("name the users to remove: jaxca topics forget MODEL USER...")
    with locations.locked(model):
        predictor = _predictor(model, {})
        removed = predictor.forget(names)
        predictor.save(model)
    notices.info(
        "What the topics, the word vectors and the network learnt from those rows stays until you train again."
    )
    _report({f"removed_{what}": count for what, count in removed.items()}, as_json)


def demo() -> None:
    """Train a model on a made-up log, score it on the log's last week, and forecast one user."""
    from jaxca.topics.synthetic import synthetic_log

    log = synthetic_log()
    out.print("Next-query topics, on a SYNTHETIC log of 4,000 queries", style="bold")
    small = {"topics": 8, "slice_days": 14, "timezone": "UTC"}
    predictor = _predictor(None, small).fit({name: column[:3500] for name, column in log.items()})
    print_evaluation(predictor.evaluate_later(log).report)
    out.print()
    print_forecast(next(predictor.predict_all(3)))


def _refuse_to_undo_changes(output: Path, source: "NextQueryModel | None" = None) -> None:
    """Refuse to replace a model that has changed since its training, unless its `source` has forgotten as many."""
    from jaxca.storage import locations
    from jaxca.topics import upgrade

    about = locations.manifest_if_any(output).get("about", {})
    if about and "added_rows" not in about:
        with suppress(JaxcaError):  # a damaged model may be replaced
            about, _ = upgrade.in_current_format(locations.load(output))
    undone = []
    if source is None and about.get("added_rows"):
        undone.append("lose the rows that `update` added")
    if about.get("forgotten_users", 0) > (source.forgotten_users if source else 0):
        undone.append("bring back any users that `forget` removed and that the log still holds")
    if undone:
        raise JaxcaError(
            f"replacing {display_name(output)} would {', and '.join(undone)}. Choose another output, or check that "
            "the log is up to date and add --force."
        )


def _settings(
    context: typer.Context, recipe: Path | None = None, assignments: list[str] | None = None
) -> dict[str, Any]:
    """Return a command's options that are named after settings, over its recipe."""
    from jaxca.config.topics import TopicSettings

    flags = {name: value for name, value in context.params.items() if name in TopicSettings.__dataclass_fields__}
    return gather(recipe, flags, assignments or [])


def _predictor(model: Path | None, settings: dict[str, Any]) -> "NextTopicPredictor":
    from jaxca.topics.predictor import LOG_SETTINGS, NextTopicPredictor

    if model is None:
        return NextTopicPredictor(**settings)
    predictor = NextTopicPredictor.load(model)
    trained = predictor.get_params()
    predictor.set_params(**settings)
    for name in sorted(settings.keys() - {*LOG_SETTINGS, "device"}):
        if settings[name] != trained[name]:
            raise JaxcaError(f"{model} was trained with {name}={trained[name]}. To change that, leave out --model.")
    return predictor


def _report(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(values)
    for name, value in values.items():
        text = format(value, {float: ".1%", int: ","}.get(type(value), ""))
        out.print(plain(f"{name.replace('_', ' ')}: {text}"), soft_wrap=True)
