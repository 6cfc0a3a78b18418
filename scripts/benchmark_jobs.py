"""Each job on corpora of growing size, once as a command and once in Python. `benchmark.py` runs it."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from corpora import Benchmark, load, markdown
from timing import Result, launched, timed

import jaxca
from jaxca.data.read import read_documents

CORPORA = {"small": "100 sentences", "scifact": "SciFact", "sympy": "SymPy commits", "english": "English corpus"}
QUERY, OTHER, CLUSTERS = "the cause of a slow rate of growth", "why it grows slowly", 20


def jobs(data: Path, name: str) -> dict[str, Result]:
    """Time the jobs in an order in which each finds what it needs. The classes to learn are the clusters."""
    texts, results = load(data, name).texts, {}
    with tempfile.TemporaryDirectory() as work:
        file, model = Benchmark(texts).write(Path(work, "texts.txt")), Path(work, "model")

        def job(title: str, arguments: list[object], call: Callable[[], object]) -> None:
            results[title] = launched("-m", "jaxca", *arguments, cwd=work)[0] | {"python": timed(call, 1)["seconds"]}

        job("train", ["train", file, "-o", model], partial(jaxca.Doc2Vec().fit, texts))
        loaded, one = jaxca.load(model), Benchmark([QUERY]).write(Path(work, "one.txt"))
        loaded.search([OTHER])
        job("embed", ["embed", model, file, "-o", "out.npy"], partial(loaded.transform, texts))
        job("search", ["search", model, QUERY], partial(loaded.search, [QUERY]))
        job("similar", ["similar", model, QUERY], partial(loaded.similar, [QUERY]))
        job("explain", ["explain", model, QUERY, OTHER], partial(loaded.explain, QUERY, OTHER))
        job("duplicates", ["duplicates", file, "-o", "out.jsonl"], partial(jaxca.duplicates, texts))
        cluster = ["cluster", model, "--clusters", CLUSTERS, "-o", "labelled.parquet"]
        job("cluster", cluster, partial(jaxca.Clusterer(CLUSTERS).fit, loaded))
        labels = read_documents(Path(work, "labelled.parquet"), keep_columns=["cluster"]).columns["cluster"]
        train = ["classify", "train", "labelled.parquet", "--label-column", "cluster", "--vectors", model, "-o", "c"]
        job("classify train", train, partial((classifier := jaxca.Classifier()).fit, texts, labels, vectors=loaded))
        job(
            "classify predict",
            ["classify", "predict", "c", file, "-o", "c.parquet"],
            partial(classifier.predict, texts),
        )
        changed = shutil.copytree(model, Path(work, "changed"))
        job("add", ["add", changed, one], partial(loaded.add, [QUERY]))
        job("remove", ["remove", changed, "7"], partial(loaded.remove, ["7"]))
        job("retrain", ["retrain", changed], loaded.retrain)
    return results


def measurements(data: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    return ((f"jobs|{name}", partial(jobs, data, name)) for name in CORPORA)


def table(results: dict[str, dict[str, Result]]) -> str:
    def cell(result: Result) -> str:
        return f"{result['seconds']:.2g} / {result['python']:.2g} / {result['gigabytes']:.1f}"

    done = {title: results[f"jobs|{name}"] for name, title in CORPORA.items() if f"jobs|{name}" in results}
    rows = [[f"`{job}`", *(cell(own[job]) for own in done.values())] for job in next(iter(done.values()), ())]
    return markdown(["Command, s / Python, s / peak GB", *done], rows)
