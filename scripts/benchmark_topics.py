"""The measurements of docs/topics.md. Each command prints JSON.

    python scripts/benchmark_topics.py ablate LOG FOLDER [VARIANT...]
    python scripts/benchmark_topics.py labels LABELLED.jsonl
    python scripts/benchmark_topics.py updates LOG
    python scripts/benchmark_topics.py speed LOG FOLDER [--against CHECKOUT]
    python scripts/benchmark_topics.py scale FOLDER

`--since 2008-01-01` drops earlier rows.
"""

import json
import os
import statistics
import time
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from corpora import log_table
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import normalized_mutual_info_score
from timing import launched

from jaxca.config.settings import gather
from jaxca.config.topics import TopicSettings
from jaxca.data.read import read_documents, read_log
from jaxca.topics.fit.examples import Examples
from jaxca.topics.fit.pipeline import prepare, split_log
from jaxca.topics.metrics import Bootstrap, ranking, ranks_of
from jaxca.topics.predictor import NextTopicPredictor
from jaxca.topics.queries import Queries, RowNumbers
from jaxca.topics.synthetic import synthetic_log
from jaxca.train.run import Run

ROOT = Path(__file__).parent.parent
VARIANTS: dict[str, dict[str, Any]] = {
    "default": {},
    "no-memory": {"memory": "zero"},
    "logistic": {"network": "logistic"},
    "trees": {},
    "skip-gram": {"memory": "dynamic"},
    "lda": {"topic_model": "lda"},
    "paper": gather(ROOT / "configs/topics-paper.toml", {}, []),
}
WRONG_TOPICS = 9
"""For each of the trees' examples."""
app = typer.Typer(help=__doc__, add_completion=False)


def boosted_trees(table: pa.Table, config: TopicSettings) -> tuple[Queries, np.ndarray]:
    """Return the scored queries and their rankings, by trees that tell the next topic from some drawn at random.

    They get the network's inputs and training rows, share one model between the topics as it does, and stop early on
    the development rows.
    """
    timeline, _, (training, held_out, scored) = split_log(Run(), read_log(table), config)
    examples = Examples.of(timeline, np.concatenate([training, held_out, scored]), Run().progress)
    draw, truth = np.random.default_rng(config.seed), timeline.queries.topic

    def features(rows: RowNumbers, topics: np.ndarray) -> np.ndarray:
        inputs = examples.take(rows)[0]
        evidence = np.take_along_axis(inputs.topic_evidence.mT, topics[..., None], 1)
        user = np.hstack([inputs.steps.reshape(len(rows), -1), inputs.habits])[:, None].repeat(topics.shape[1], 1)
        return np.concatenate([x.astype("f4") for x in (evidence, user, topics[..., None])], -1).reshape(
            topics.size, -1
        )

    def labelled(rows: RowNumbers) -> tuple[np.ndarray, np.ndarray]:
        steps = draw.integers(1, config.topics, (len(rows), 1 + WRONG_TOPICS)) * (np.arange(1 + WRONG_TOPICS) > 0)
        return features(rows, (truth[rows, None] + steps) % config.topics), steps.ravel() == 0

    trees = HistGradientBoostingClassifier(
        learning_rate=0.06, max_iter=500, min_samples_leaf=200, max_features=0.3, early_stopping=True, random_state=0
    )
    recency = np.where(np.arange(len(training)) >= len(training) * 3 // 4, 3, 1).repeat(1 + WRONG_TOPICS)
    x_dev, y_dev = labelled(held_out)
    trees.fit(*labelled(training), recency, X_val=x_dev, y_val=y_dev)
    scores = trees.decision_function(features(scored, np.tile(np.arange(config.topics), (len(scored), 1))))
    return timeline.queries.take(scored), ranking(scores.reshape(len(scored), -1))


@app.command()
def ablate(
    log: Path,
    folder: Path,
    variants: Annotated[list[str] | None, typer.Argument()] = None,
    seed: int = 0,
    since: str = "1970",
) -> None:
    """The default's MRR over each variant's, paired row by row where the topics agree. FOLDER keeps finished ones."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in dict.fromkeys(["default", *(variants or VARIANTS)]):
        file, settings = folder / f"{name}-{seed}.npz", VARIANTS[name] | {"seed": seed}
        if not file.exists():
            if name == "trees":
                (rows, ranked), report = boosted_trees(log_table(log, since), TopicSettings.of(settings)), {}
            else:
                result = NextTopicPredictor(**settings).evaluate(log_table(log, since))
                rows, ranked, report = result.queries.take(result.scored), result.ranked, result.report
            np.savez(file, reciprocal=1 / ranks_of(rows.topic, ranked), report=json.dumps(report), **rows.columns)
        own, default, paired = np.load(file), np.load(folder / f"default-{seed}.npz"), None
        if np.array_equal(own["topic"], default["topic"]):
            paired = Bootstrap(own["users"], own["instants"]).ratio(default["reciprocal"], own["reciprocal"])
        print(json.dumps({"variant": name, "default_over_it": paired, **json.loads(str(own["report"]))}), flush=True)


@app.command()
def labels(file: Path, rows: int = 12_000, seeds: int = 3) -> None:
    """The NMI of both kinds of topics with the labels of texts, which get random users. No topic is one more class."""
    documents = read_documents(file, keep_columns=["label"])
    texts, truth = documents.texts[:rows], documents.columns["label"][:rows]
    users = np.random.default_rng(0).integers(200, size=len(texts)).astype(str).tolist()
    times = np.datetime64("2024-01-01", "s") + 600 * np.arange(len(texts))
    log = read_log(pa.table({"user": users, "time": times, "text": texts}), timezone="UTC")
    for kind in ("vectors", "lda"):
        settings = (TopicSettings(topics=len(set(truth)), topic_model=kind, seed=seed) for seed in range(seeds))
        scores = [normalized_mutual_info_score(truth, prepare(Run(), log, own).queries.topic) for own in settings]
        print(json.dumps({"topic_model": kind, "nmi": statistics.mean(scores), "seeds": scores}), flush=True)


@app.command()
def speed(log: Path, folder: Path, against: Path | None = None, since: str = "1970") -> None:
    """Whole processes with nothing compiled yet, for this checkout and then for the one at --against."""
    folder.mkdir(parents=True, exist_ok=True)
    table = log_table(log, since)
    pq.write_table(table, folder / "log.parquet")
    for number, checkout in enumerate(filter(None, (ROOT, against))):
        os.environ["PYTHONPATH"], model = str(checkout.resolve()), f"model-{number}"
        for arguments in (
            ("train", "log.parquet", "-o", model),
            ("predict", model, "--user", table["user"][-1]),
            ("predict", model, "--all", "-o", "forecasts.parquet"),
        ):
            figures = launched("-m", "jaxca", "topics", *arguments, cwd=str(folder))[0]
            print(
                json.dumps({"checkout": str(checkout), "command": " ".join(map(str, arguments)), **figures}), flush=True
            )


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
