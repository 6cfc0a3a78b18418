"""Forecasts and their evaluation, on screen and in files."""

import csv
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from jaxca.cli.console import cell, out, plain, print_table, write_lines

if TYPE_CHECKING:
    from jaxca.topics.predictor import Forecast

FORECAST_FILES = (".jsonl", ".json", ".csv", ".tsv", ".parquet")
FORECAST_COLUMNS = ("user", "known", "rank", "topic", "words", "probability", "hours", "hours_probability")


def print_forecast(forecast: "Forecast") -> None:
    """Written directly: laying out a table for each of many users would take longer than forecasting."""
    who = "this history" if forecast["user"] is None else forecast["user"]
    mark = "" if forecast["known"] else " is unknown, so this is the population's forecast"
    lines = [
        f"{who}{mark}: likeliest at {forecast['time']['hours']} local time ({forecast['time']['probability']:.0%})"
    ]
    lines += [f"  {t['probability']:6.1%}  topic {t['topic']:<3} {' '.join(t['words'])}" for t in forecast["topics"]]
    sys.stdout.writelines(plain(line) + "\n" for line in lines)


def print_evaluation(report: dict[str, Any]) -> None:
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


def write_json(stream: TextIO, value: Any) -> None:
    """An iterator becomes a list without being held as one."""
    if not isinstance(value, Iterator):
        stream.write(json.dumps(value) + "\n")
        return
    stream.write("[")
    stream.writelines((",\n" if index else "") + json.dumps(item) for index, item in enumerate(value))
    stream.write("]\n")


def write_forecasts(path: Path, result: Any, forecasts: Iterable["Forecast"]) -> None:
    """JSON keeps a forecast whole. Tables get a row for each user and topic."""
    rows = (
        (f["user"] or "", f["known"], rank, t["topic"], " ".join(t["words"]), t["probability"], *when)
        for f in forecasts
        for when in [(f["time"]["hours"], f["time"]["probability"])]
        for rank, t in enumerate(f["topics"], 1)
    )
    if path.suffix == ".jsonl":
        write_lines(path, forecasts)
    elif path.suffix == ".json":
        with path.open("w", encoding="utf-8") as stream:
            write_json(stream, result)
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
