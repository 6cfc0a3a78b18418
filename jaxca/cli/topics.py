"""`jaxca topics`: the topic and time of day of a user's next query."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer
from typer import Argument, Option

from jaxca.cli import jobs
from jaxca.cli.console import cell, check_output, out, output_file, plain, print_json, print_table
from jaxca.cli.options import (
    CHECKPOINTS,
    Assignments,
    CheckpointDir,
    CheckpointEvery,
    Device,
    Distributed,
    Json,
    Metrics,
    Model,
    NewModel,
    Recipe,
    Seed,
)
from jaxca.config.settings import gather
from jaxca.errors import JaxcaError
from jaxca.progress import log as notices

if TYPE_CHECKING:
    from jaxca.topics.predictor import Forecast, NextTopicPredictor

app = typer.Typer(help="Predict the topic and time of day of a user's next query.", no_args_is_help=True)

Log = Annotated[Path, Argument(metavar="LOG", help="A table with a user, a time and a text in each row.")]
UserColumn = Annotated[str | None, Option(help="[default: user, or the model's]")]
TimeColumn = Annotated[str | None, Option(help="[default: time, or the model's]")]
TextColumn = Annotated[str | None, Option(help="[default: text, or the model's]")]
Timezone = Annotated[str | None, Option(help="Of times without an offset, such as Europe/Paris. [default: UTC]")]
DateOrder = Annotated[str | None, Option(help="dmy or mdy, for dates such as 01/02/2024.")]
Topics = Annotated[int | None, Option(help="How many topics. [default: 50]")]
SliceDays = Annotated[float | None, Option(help="The width of a time slice. [default: from the log's span]")]
Epochs = Annotated[int | None, Option(help="Of the network.")]

FORECAST_FILES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")
FORECAST_COLUMNS = ("user", "known", "rank", "topic", "words", "probability", "hours", "hours_probability")


@app.command()
def train(
    context: typer.Context,
    log: Log,
    output: NewModel,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    topics: Topics = None,
    slice_days: SliceDays = None,
    epochs: Epochs = None,
    seed: Seed = None,
    device: Device = None,
    recipe: Recipe = None,
    assignments: Assignments = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    distributed: Distributed = False,
    metrics: Metrics = None,
    as_json: Json = False,
) -> None:
    """Learn topics, the memory and the network from a log."""
    from jaxca.train import store

    store.check_target(output, "next-topic")
    if metrics:
        check_output(metrics, [log, output, *filter(None, [recipe])])
    predictor = _predictor(None, _settings(context, recipe, assignments))
    device = predictor.get_params()["device"]
    with jobs.training(output, checkpoint_dir, checkpoint_every, device, metrics, distributed) as leads:
        predictor.fit(log)
        if leads:
            predictor.save(output)
            _report({"model": str(output), **store.manifest(output)["about"]["counts"]}, as_json)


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
    date_order: DateOrder = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Forecast the next query's topic and time of day."""
    if everyone + continuing + (user is not None or history is not None) != 1:
        raise JaxcaError("say what to predict, with one of: --user NAME, --history FILE, --all, --continuing.")
    inputs, endings = [model, *filter(None, [history])], (".json",) if continuing else FORECAST_FILES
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
            _write_forecasts(path, result, forecasts)
    elif as_json:
        _write_json(sys.stdout, result)
    elif continuing:
        rows = ((o["topic"], o["outlook"], o["share"], o["next_share"], " ".join(o["words"])) for o in result)
        print_table(("topic", "outlook", "share", "next share", "words"), rows)
    else:
        for forecast in forecasts:
            _print_forecast(forecast)


@app.command()
def evaluate(
    context: typer.Context,
    log: Log,
    model: Annotated[Path | None, Option(help="Score this saved model on the log's later rows.")] = None,
    predictions: Annotated[Path | None, Option(help="Write a JSON line for each row of the log.")] = None,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    topics: Topics = None,
    slice_days: SliceDays = None,
    epochs: Epochs = None,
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
    inputs = [path for path in (log, model, recipe) if path]
    for path in filter(None, (predictions, metrics)):
        check_output(path, inputs)
    predictor = _predictor(model, _settings(context, recipe, assignments))
    with jobs.training(predictions, checkpoint_dir, checkpoint_every, predictor.get_params()["device"], metrics):
        result = predictor.evaluate_later(log) if model else predictor.evaluate(log)
    if predictions:
        with output_file(predictions, inputs) as path:
            _write_lines(path, result.predictions())
    (print_json if as_json else _print_evaluation)(result.report)


@app.command()
def update(
    context: typer.Context,
    model: Model,
    log: Log,
    output: Annotated[Path | None, Option("--output", "-o", help="Write here, and leave MODEL as it is.")] = None,
    user_column: UserColumn = None,
    time_column: TimeColumn = None,
    text_column: TextColumn = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    device: Device = None,
    checkpoint_dir: CheckpointDir = CHECKPOINTS,
    checkpoint_every: CheckpointEvery = 60,
    as_json: Json = False,
) -> None:
    """Learn from new rows, keeping the topic ids. Rows that the model already holds count once."""
    from jaxca.train import store

    store.manifest(model)
    store.check_target(output or model, "next-topic")
    with store.locked(model), jobs.training(output or model, checkpoint_dir, checkpoint_every, device):
        predictor = _predictor(model, _settings(context))
        report = predictor.update(log)
        if report["added"] or output:
            predictor.save(output or model)
    _report(report, as_json)


@app.command()
def show(
    model: Model,
    words: Annotated[int, Option(min=1, help="Top words for each topic.")] = 8,
    plot: Annotated[Path | None, Option(help="Draw topics over time to a .png, .svg or .pdf file.")] = None,
    as_json: Json = False,
) -> None:
    """List the topics by their top words."""
    description = _predictor(model, {}).describe(words)
    if plot:
        from jaxca.topics.plot import plot_topics

        with output_file(plot, [model], (".png", ".svg", ".pdf")) as path:
            plot_topics(description, path)
    if as_json:
        return print_json(description)
    title = "{queries:,} queries, {users:,} users, {slices:,} slices".format(**description["counts"])
    topics = sorted(description["topics"], key=lambda topic: -topic["share"])
    print_table(("topic", "share", "words"), ((t["topic"], t["share"], " ".join(t["words"])) for t in topics), title)


@app.command()
def forget(
    model: Model,
    users: Annotated[list[str] | None, Argument(metavar="[USER]...")] = None,
    user: Annotated[list[str] | None, Option(help="The same as naming USER. May repeat.")] = None,
    as_json: Json = False,
) -> None:
    """Remove users' rows and vectors, and the words that only they used."""
    from jaxca.train import store

    if not (names := [*(users or []), *(user or [])]):
        raise JaxcaError("name the users to remove: jaxca topics forget MODEL USER...")
    with store.locked(model):
        predictor = _predictor(model, {})
        removed = predictor.forget(names)
        predictor.save(model)
    notices.info(
        "What the topics, the word vectors and the network learnt from those rows stays until you train again."
    )
    _report({f"removed_{what}": count for what, count in removed.items()}, as_json)


def demo() -> None:
    """Train a small model on a made-up log, score it on the log's last week, and forecast one user."""
    from jaxca.topics.synthetic import synthetic_log

    log = synthetic_log()
    out.print("Next-query topics, on a SYNTHETIC log of 4,000 queries and with a small network", style="bold")
    small = {"topics": 8, "slice_days": 14, "vector_size": 32, "units": 32, "timezone": "UTC"}
    predictor = _predictor(None, small).fit({name: column[:3500] for name, column in log.items()})
    _print_evaluation(predictor.evaluate_later(log).report)
    out.print()
    _print_forecast(next(predictor.predict_all(3)))


def _settings(
    context: typer.Context, recipe: Path | None = None, assignments: list[str] | None = None
) -> dict[str, Any]:
    """A command's options that are named after settings, over its recipe."""
    from jaxca.config.topics import TopicSettings

    flags = {name: value for name, value in context.params.items() if name in TopicSettings.__dataclass_fields__}
    return gather(recipe, flags, assignments or [])


def _predictor(model: Path | None, settings: dict[str, Any]) -> "NextTopicPredictor":
    from jaxca.topics.predictor import READING, NextTopicPredictor

    if model is None:
        return NextTopicPredictor(**settings)
    predictor = NextTopicPredictor.load(model)
    trained = predictor.get_params()
    predictor.set_params(**settings)
    for name in sorted(settings.keys() - {*READING, "device"}):
        if settings[name] != trained[name]:
            raise JaxcaError(f"{model} was trained with {name}={trained[name]}. To change that, leave out --model.")
    return predictor


def _report(values: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(values)
    for name, value in values.items():
        text = f"{value:.1%}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else value
        out.print(plain(f"{name.replace('_', ' ')}: {text}"), soft_wrap=True)


def _print_forecast(forecast: "Forecast") -> None:
    """Written directly: laying out a table for each of many users would take longer than forecasting."""
    who = "this history" if forecast["user"] is None else forecast["user"]
    mark = "" if forecast["known"] else " is unknown, so this is the population's forecast"
    lines = [
        f"{who}{mark}: likeliest at {forecast['time']['hours']} local time ({forecast['time']['probability']:.0%})"
    ]
    lines += [f"  {t['probability']:6.1%}  topic {t['topic']:<3} {' '.join(t['words'])}" for t in forecast["topics"]]
    sys.stdout.writelines(plain(line) + "\n" for line in lines)


def _print_evaluation(report: dict[str, Any]) -> None:
    def figure(interval: dict[str, float] | None) -> str:
        return "-" if interval is None else "{value:.3f} {low:.3f}-{high:.3f}".format(**interval).replace("0.", ".")

    title = f"{report['scored']:,} of {report['rows']['test']:,} test queries scored, with 95% intervals"
    rows = ((name, *map(figure, metrics.values())) for name, metrics in report["topic"].items())
    print_table(("next topic", "top-1", "top-5", "MRR"), rows, title)
    out.print(f"MRR over the best baseline's: {figure(report['mrr_ratio'])}\n")
    print_table(("time of day", "accuracy"), ((name, figure(hits)) for name, hits in report["time_accuracy"].items()))
    out.print(f"Accuracy over the baseline's: {figure(report['time_ratio'])}\n")
    slices, methods = report["continuation"]["slices"], report["continuation"]["methods"]
    rows = ((name, *scores.values()) for name, scores in methods.items())
    print_table((f"topic continuation (slices: {slices})", "accuracy", "share error"), rows)


def _write_json(stream: TextIO, value: Any) -> None:
    """An iterator becomes a list without being held as one."""
    if not isinstance(value, Iterator):
        stream.write(json.dumps(value) + "\n")
        return
    stream.write("[")
    stream.writelines((",\n" if index else "") + json.dumps(item) for index, item in enumerate(value))
    stream.write("]\n")


def _write_lines(path: Path, records: Iterable[Any]) -> None:
    with path.open("w", encoding="utf-8") as stream:
        stream.writelines(json.dumps(record) + "\n" for record in records)


def _write_forecasts(path: Path, result: Any, forecasts: Iterable["Forecast"]) -> None:
    """JSON keeps a forecast whole. Tables get a row for each user and topic."""
    rows = (
        (f["user"] or "", f["known"], rank, t["topic"], " ".join(t["words"]), t["probability"], *when)
        for f in forecasts
        for when in [(f["time"]["hours"], f["time"]["probability"])]
        for rank, t in enumerate(f["topics"], 1)
    )
    if path.suffix == ".jsonl":
        _write_lines(path, forecasts)
    elif path.suffix == ".json":
        with path.open("w", encoding="utf-8") as stream:
            _write_json(stream, result)
    elif path.suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        kinds = "string bool int32 int32 string float32 string float32"
        schema = pa.schema(zip(FORECAST_COLUMNS, kinds.split(), strict=True))
        with pq.ParquetWriter(path, schema) as parquet:
            while block := list(islice(rows, 1 << 16)):
                parquet.write_table(pa.table(list(zip(*block, strict=True)), schema=schema))
    else:
        with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
            writer = csv.writer(stream, "excel" if path.suffix == ".csv" else "excel-tab")
            writer.writerow(FORECAST_COLUMNS)
            writer.writerows([cell(value) if isinstance(value, str) else value for value in row] for row in rows)
