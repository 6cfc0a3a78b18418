"""Forecasts and their evaluation, on screen and in files."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from jaxca.cli.console import out, plain, print_table, write_lines

if TYPE_CHECKING:
    from jaxca.topics.forecasts import Forecast

FORECAST_FILES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")
FORECAST_COLUMNS = {
    "user": "string",
    "known": "bool",
    "rank": "int32",
    "topic": "int32",
    "words": "string",
    "probability": "float32",
    "hours": "string",
    "hours_probability": "float32",
    "better_than_population": "bool",
    "typical_query": "string",
}
SUBSET_TITLES = {
    "no_repeat": "no repeat",
    "topic_change": "topic change",
    "topic_change_without_last": "last struck out",
}


def print_forecast(forecast: "Forecast") -> None:
    """Print a forecast line by line, since laying out a table for each user would take longer than forecasting."""
    who = "this history" if forecast["user"] is None else forecast["user"]
    mark = "" if forecast["known"] else " is unknown, so this is the population's forecast"
    time = forecast["time"]
    lines = [f"{who}{mark}: likeliest at {time['hours']} local time ({time['probability']:.0%})"]
    if forecast["known"] and not forecast["better_than_population"]:
        lines.append("  These topics are no better a forecast than the population's.")
    for topic in forecast["topics"]:
        lines.append(f"  {topic['probability']:6.1%}  topic {topic['topic']:<3} {' '.join(topic['words'])}")
        lines += [f'{"":20}"{text}"' for text in topic["typical_queries"][:1]]
    sys.stdout.writelines(plain(line) + "\n" for line in lines)


def print_topics(topics: list[dict[str, Any]], title: str) -> None:
    """Print each topic's share and words, with its typical queries below."""
    out.print(plain(title), style="bold")
    lines = ["topic  share  words and typical queries"]
    for topic in topics:
        lines.append(f"{topic['topic']:<6} {topic['share']:.3f}  {' '.join(topic['words'])}")
        lines += [f'{"":16}"{text}"' for text in topic["typical_queries"]]
    sys.stdout.writelines(plain(line) + "\n" for line in lines)


def print_evaluation(report: dict[str, Any]) -> None:
    """Print the figures of an evaluation as tables."""
    title = f"{report['scored']:,} of {report['rows']['test']:,} test queries scored, with 95% intervals"
    rows: Iterable[Any] = ((name, *map(_interval, metrics.values())) for name, metrics in report["topic"].items())
    print_table(("next topic", "top-1", "top-5", "MRR"), rows, title)
    out.print(f"MRR over the best baseline's: {_interval(report['mrr_ratio'])}\n")

    subsets = [report[name] for name in SUBSET_TITLES]
    rows = [
        ("queries", *(f"{subset['scored']:,}" for subset in subsets)),
        *((name, *(_value(subset["topic"][name]["mrr"]) for subset in subsets)) for name in report["topic"]),
        ("over the best baseline's", *(_value(subset["mrr_ratio"]) for subset in subsets)),
        ("95% interval", *(_interval(subset["mrr_ratio"]).split()[-1] for subset in subsets)),
    ]
    print_table(("MRR on harder queries", *SUBSET_TITLES.values()), rows)
    out.print()
    claims = report["against_population"].items()
    answers = {"better": "yes", "no_better": "no"}
    rows = ((answers[name], f"{own['scored']:,}", _interval(own["mrr_ratio"])) for name, own in claims)
    print_table(("forecast claims to beat the population's", "queries", "MRR over the population's"), rows)
    out.print()
    figures = ("probability", "accuracy", "error", "log_loss")
    rows = ((name, *(own[figure] for figure in figures)) for name, own in report["calibration"].items())
    print_table(("calibration", "mean probability", "accuracy", "expected error", "log loss"), rows)
    out.print()

    print_table(
        ("time of day", "accuracy"), ((name, _interval(hits)) for name, hits in report["time_accuracy"].items())
    )
    out.print(f"Accuracy over the baseline's: {_interval(report['time_ratio'])}\n")
    slices = report["continuation"]["slices"]
    methods = report["continuation"]["methods"]
    rows = ((name, *scores.values()) for name, scores in methods.items())
    print_table((f"topic continuation (slices: {slices})", "accuracy", "share error"), rows)


def write_json(stream: TextIO, value: Any) -> None:
    """Write a value as JSON. An iterator becomes a list without being held as one."""
    if not isinstance(value, Iterator):
        stream.write(json.dumps(value) + "\n")
        return
    stream.write("[")
    stream.writelines((",\n" if index else "") + json.dumps(item) for index, item in enumerate(value))
    stream.write("]\n")


def write_forecasts(path: Path, result: Any, forecasts: Iterable["Forecast"]) -> None:
    """Write forecasts whole as JSON, or as a table with a row for each user and topic."""
    ending = path.suffix.lower()
    if ending == ".jsonl":
        write_lines(path, forecasts)
    elif ending == ".json":
        with path.open("w", encoding="utf-8") as stream:
            write_json(stream, result)
    else:
        _write_table(path, forecasts)


def _write_table(path: Path, forecasts: Iterable["Forecast"]) -> None:
    import pyarrow as pa

    from jaxca.data.read.writers import write_blocks

    is_parquet = path.suffix.lower() == ".parquet"
    rows = (row for forecast in forecasts for row in _table_rows(forecast))
    if not is_parquet:  # True and False, not JSON's true and false
        rows = (tuple(str(value) if type(value) is bool else value for value in row) for row in rows)
    runs = iter(lambda: list(islice(rows, 1 << 16)), [])
    blocks = (dict(zip(FORECAST_COLUMNS, map(list, zip(*run, strict=True)), strict=True)) for run in runs)
    write_blocks(path, list(FORECAST_COLUMNS), blocks, pa.schema(FORECAST_COLUMNS.items()) if is_parquet else None)


def _table_rows(forecast: "Forecast") -> Iterator[tuple[Any, ...]]:
    who = (forecast["user"] or "", forecast["known"])
    time = forecast["time"]
    whole = time["hours"], time["probability"], forecast["better_than_population"]
    for rank, topic in enumerate(forecast["topics"], 1):
        typical = "".join(topic["typical_queries"][:1])
        yield *who, rank, topic["topic"], " ".join(topic["words"]), topic["probability"], *whole, typical


def _interval(figure: dict[str, float] | None) -> str:
    return "-" if figure is None else re.sub(r"\b0\.", ".", "{value:.3f} {low:.3f}-{high:.3f}".format(**figure))


def _value(figure: dict[str, float] | None) -> str:
    return _interval(figure).split()[0]
