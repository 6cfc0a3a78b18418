"""The measurements of docs/topics.md. Each command prints JSON.

    python scripts/benchmark_topics.py ablate LOG FOLDER [VARIANT...]
    python scripts/benchmark_topics.py updates LOG
    python scripts/benchmark_topics.py scale FOLDER

`--since 2008-01-01` drops earlier rows.
"""

import json
import time
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from corpora import log_table
from timing import launched

from jaxca.topics.evaluation import Bootstrap, ranks
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.synthetic import synthetic_log

VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-recency": {"recency": False},
    "no-persistence": {"persistence": "none"},
    "printed-persistence": {"persistence": "decay"},
    "no-alignment": {"align": False},
    "static-embedding": {"memory": "static"},
    "zeroed-memory": {"memory": "zero"},
    "no-further-inputs": {"further_inputs": False},
    "logistic": {"network": "logistic", "epochs": 6, "learning_rate": 1e-3},
}
app = typer.Typer(help=__doc__, add_completion=False)


@app.command()
def ablate(
    log: Path,
    folder: Path,
    variants: Annotated[list[str] | None, typer.Argument()] = None,
    units: int = 512,
    since: str = "1970",
) -> None:
    """Each variant's MRR over the default's, paired row by row. Finished variants are kept in FOLDER."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in dict.fromkeys(["default", *(variants or VARIANTS)]):
        file = folder / f"{name}-{units}.npz"
        if not file.exists():
            result = NextTopicPredictor(units=units, **VARIANTS[name]).evaluate(log_table(log, since))
            rows = result.queries.take(result.scored)
            reciprocal, report = 1 / ranks(result.ranked, rows.topic), json.dumps(result.report)
            np.savez(file, reciprocal=reciprocal, users=rows.users, instants=rows.instants, report=report)
        own, default = np.load(file), np.load(folder / f"default-{units}.npz")
        paired = Bootstrap(own["users"], own["instants"]).ratio(own["reciprocal"], default["reciprocal"])
        print(json.dumps({"variant": name, "over_default": paired, **json.loads(str(own["report"]))}))


@app.command()
def updates(log: Path, strategy: str = "both", since: str = "1970") -> None:
    """Take in the rows from 80% to 90% by thirty updates, or by retraining, and score the last 10%."""
    table = log_table(log, since)
    edges = np.linspace(0.8 * len(table), 0.9 * len(table), 31).astype(int)

    def score(name: str, predictor: NextTopicPredictor, start: float) -> None:
        seconds, report = time.process_time() - start, predictor.evaluate_later(table).report
        print(json.dumps({"model": name, "cpu_seconds": seconds, **report}), flush=True)

    if strategy != "retrain":
        predictor = NextTopicPredictor().fit(table[: edges[0]])
        start = time.process_time()
        for first, last in pairwise(edges):
            predictor.update(table[first:last])
        score("thirty updates", predictor, start)
    if strategy != "update":
        start = time.process_time()
        score("retrained", NextTopicPredictor().fit(table[: edges[-1]]), start)


@app.command()
def scale(folder: Path, rows: int = 5_000_000, users: int = 250_000) -> None:
    """On a synthetic log of 90 days: train on all but the last day, update with that, and forecast every user."""
    folder.mkdir(parents=True, exist_ok=True)
    past, day, model = folder / "past.parquet", folder / "day.parquet", folder / "model"
    if not day.exists():
        table = pa.table(synthetic_log(rows, users, 90, themes=50, rare_words=100_000))
        pq.write_table(table[: rows * 89 // 90], past)
        pq.write_table(table[rows * 89 // 90 :], day)
        del table
    for arguments in (
        ("train", past, "-o", model),
        ("update", model, day),
        ("predict", model, "--all", "-o", folder / "forecasts.parquet"),
    ):
        print(json.dumps({arguments[0]: launched("-m", "jaxca", "topics", *arguments)[0]}), flush=True)


if __name__ == "__main__":
    app()
