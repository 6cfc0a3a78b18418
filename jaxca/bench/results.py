"""Gathering the finished cells into the files at the top of a benchmark's folder."""

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock

from jaxca.bench.baselines import system_named
from jaxca.bench.cells import Cell, Outcome
from jaxca.bench.page import render_page
from jaxca.bench.recipe import UNSET, Recipe
from jaxca.bench.scores import Figure
from jaxca.bench.summary import Line, summarise
from jaxca.data.urls import display_name
from jaxca.storage import locations

FILES = ("runs.parquet", "queries.parquet", "summary.json", "report.html")


@dataclass(frozen=True)
class Results:
    """The state of a benchmark after a run. It covers the cells of the recipe, whichever process ran them."""

    runs: pa.Table
    """A row for each figure, as in `runs.parquet`."""
    summary: list[Line]
    """The means over seeds, with their differences from the best baseline."""
    failures: dict[str, str]
    """The cause of each failed cell."""
    ran: int
    """How many cells this run worked on."""
    unfinished: int
    """How many cells are left to other processes."""
    report: Path


def write_results(folder: Path, recipe: Recipe, cells: list[Cell], ran: list[Cell]) -> Results:
    """Write the tables and the report. Under the lock, the last process to write has seen every finished cell."""
    with FileLock(folder / "cells" / "results.lock"):
        finished = []
        failures = {}
        for cell in cells:
            outcome = cell.outcome()
            cause = cell.failure()
            if outcome:
                finished.append((cell, outcome))
            elif cause is not None:
                failures[cell.title] = cause
        unfinished = len(cells) - len(finished) - len(failures)
        runs, figures = _runs_table(recipe, finished)
        summary = summarise(finished)
        about = {
            "recipe": _without_secrets(recipe.written),
            "summary": [dataclasses.asdict(line) | {"mean": line.mean, "spread": line.spread} for line in summary],
            "failures": failures,
            "unfinished": unfinished,
            "cells": [{"cell": cell.key, "title": cell.title, **outcome.about} for cell, outcome in finished],
        }
        with locations.output(folder / "runs.parquet") as partial:
            pq.write_table(runs, partial)
        with locations.output(folder / "queries.parquet") as partial:
            _write_queries(runs, figures, partial)
        with locations.output(folder / "summary.json") as partial:
            partial.write_text(json.dumps(about, indent=1), "utf-8")
        with locations.output(folder / "report.html") as partial:
            partial.write_text(render_page(summary, about), "utf-8", errors="xmlcharrefreplace")
    return Results(runs, summary, failures, len(ran), unfinished, folder / "report.html")


def _runs_table(recipe: Recipe, finished: list[tuple[Cell, Outcome]]) -> tuple[pa.Table, list[Figure]]:
    """Return the table and each row's figure. A baseline with no randomness ran once, and stands for all seeds."""
    rows = [
        (cell, outcome, figure, seed)
        for cell, outcome in finished
        for seed in ([cell.seed] if system_named(cell.system).seeded else recipe.seeds)
        for figure in outcome.figures
    ]
    cells = [row[0] for row in rows]
    outcomes = [row[1] for row in rows]
    figures = [row[2] for row in rows]
    columns = {
        "dataset": pa.array([cell.dataset.name for cell in cells], pa.string()),
        "system": pa.array([figure.system for figure in figures], pa.string()),
        "seed": pa.array([row[3] for row in rows], pa.int64()),
        "metric": pa.array([figure.metric for figure in figures], pa.string()),
        "value": pa.array([figure.value for figure in figures], pa.float64()),
    }
    if any(point.variant for point in recipe.points):
        columns["variant"] = pa.array([cell.variant for cell in cells], pa.string())
    for name in dict.fromkeys(name for point in recipe.points for name in point.varied):
        values = [_without_secrets(cell.varied.get(name)) for cell in cells]
        columns[name] = pa.array([None if value == UNSET else value for value in values])
    columns["seconds"] = pa.array([outcome.about["seconds"] for outcome in outcomes], pa.float64())
    columns["peak_bytes"] = pa.array([outcome.about["peak_bytes"] for outcome in outcomes], pa.int64())
    columns["cell"] = pa.array([cell.key for cell in cells], pa.string())
    return pa.table(columns), figures


def _write_queries(runs: pa.Table, figures: list[Figure], path: Path) -> None:
    """Write a row for each single score that a figure is the mean of."""
    keys = runs.drop_columns(["value", "seconds", "peak_bytes"])
    schema = keys.schema.append(pa.field("query", pa.string())).append(pa.field("value", pa.float64()))
    with pq.ParquetWriter(path, schema) as writer:
        for row, figure in enumerate(figures):
            if figure.queries:
                repeated = keys.take(pa.repeat(row, len(figure.queries)))
                writer.write_table(pa.table([*repeated.columns, figure.queries, figure.samples], schema=schema))


def _without_secrets(value: Any) -> Any:
    """Return part of a recipe as plain data, without the passwords and tokens that its URLs may hold."""
    if isinstance(value, Mapping):
        return {key: _without_secrets(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | range):
        return [_without_secrets(inner) for inner in value]
    return display_name(value) if isinstance(value, str | Path) else value
