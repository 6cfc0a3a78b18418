"""Measure search against bm25s and MiniLM, for `docs/benchmarks.md`.

python scripts/benchmark_search.py DATA [--only quality speed ...] [--work FOLDER]

Needs `pip install bm25s numba onnxruntime tokenizers huggingface_hub`. Models are trained once into the work folder.
"""

import argparse
import logging
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path

import encoders
import numpy as np
from corpora import Benchmark, Rated, load, markdown
from scored_sets import RETRIEVAL, records, scored_set
from timing import launched

import jaxca

SEEDS, QUERIES, ROUNDS = 3, 1000, 5
Table = Iterator[list[object]]
"""A header, and then rows."""


class Bench:
    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def model(self, name: str, texts: Callable[[], list[str]], seed: int = 0) -> Path:
        if not (folder := self.work / f"{name}-{seed}").exists():
            jaxca.Doc2Vec(seed=seed).fit(texts()).save(folder)
        return folder

    @cached_property
    def lines(self) -> list[str]:
        return load(self.data, "english").texts

    @property
    def english(self) -> Path:
        return self.model("english", lambda: self.lines)

    def query_sets(self) -> dict[str, list[list[str]]]:
        """Return three kinds of query, each in batches that have no line in common."""
        rng, count = np.random.default_rng(0), QUERIES * (ROUNDS + 1)
        picked = [self.lines[row].split() for row in rng.choice(len(self.lines), 2 * count, replace=False)]
        words = [[word for word in line if word.isalpha() and len(word) > 3] for line in picked[count:]]
        sentences = sorted(set(Rated.sts(self.data / "sts").texts))
        kinds = {
            "a line's first 8 words": [" ".join(line[:8]) for line in picked[:count]],
            "STS sentences": [sentences[row] for row in rng.choice(len(sentences), count, replace=False)],
            "2 words of a line": [" ".join(rng.permutation(own)[:2]) or "word" for own in words],
        }
        return {name: [own[i : i + QUERIES] for i in range(0, count, QUERIES)] for name, own in kinds.items()}


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def rows_of(hits: list[list[dict[str, object]]]) -> list[list[int]]:
    return [[int(hit["id"]) for hit in own] for own in hits]


def first_rate(model: jaxca.Doc2Vec, queries: list[str], wanted: list[int]) -> str:
    found = rows_of(model.search(queries, 1))
    return f"{np.mean([rows == [row] for rows, row in zip(found, wanted, strict=True)]):.1%}"


def quality(bench: Bench) -> Table:
    scores: dict[str, list[float]] = {"BM25 (bm25s)": [], "`similar`": [], "`search`": []}
    for name in RETRIEVAL:
        data = scored_set(bench.data, name)
        models = [jaxca.load(bench.model(name, lambda data=data: data.texts, seed)) for seed in range(SEEDS)]
        scores["BM25 (bm25s)"].append(data.ndcg_of_rows(encoders.bm25(data.texts)(data.queries)))
        for method in ("similar", "search"):
            found = (rows_of(getattr(model, method)(data.queries)) for model in models)
            scores[f"`{method}`"].append(statistics.fmean(map(data.ndcg_of_rows, found)))
    yield ["nDCG@10 × 100", *RETRIEVAL, "mean"]
    for name, own in scores.items():
        yield [name, *(f"{100 * score:.1f}" for score in (*own, statistics.fmean(own)))]


def known_items(bench: Bench) -> Table:
    """Look for one known document: a paper by its title, a ticket by a code, and a long file by one paragraph."""
    yield ["Found first", "`search`"]
    rng, papers = np.random.default_rng(0), records(bench.data / "scifact/corpus.jsonl")
    model = jaxca.load(bench.model("scifact", lambda: scored_set(bench.data, "scifact").texts))
    yield ["A SciFact paper, by its title", first_rate(model, [p["title"] for p in papers], list(range(len(papers))))]

    tickets = load(bench.data, "banking").texts
    rows, numbers = rng.choice(len(tickets), 600, replace=False).tolist(), rng.choice(90_000, 600, replace=False)
    forms = ("ERR-{}", "E{}", "{}", "XK-{}-B", "0x{:08x}", "#{}")
    codes = [forms[i % len(forms)].format(10_000 + number) for i, number in enumerate(numbers.tolist())]
    questions = [
        f"{tickets[row]} It says {code}." for row, code in zip(rng.choice(len(tickets), 600), codes, strict=True)
    ]
    for row, code in zip(rows, codes, strict=True):
        tickets[row] += f" Reference {code}"
    model = jaxca.load(bench.model("tickets", lambda: tickets))
    yield ["A Banking77 ticket, by a planted code inside another ticket's question", first_rate(model, questions, rows)]

    reviews, cranfield = load(bench.data, "movies").texts, records(bench.data / "cranfield/corpus.jsonl")
    planted = [cranfield[row] for row in rng.choice(len(cranfield), 60, replace=False) if cranfield[row]["title"]][:50]
    files = [
        "\n\n".join([*reviews[28 * i : 28 * i + i % 28], paper["text"], *reviews[28 * i + i % 28 : 28 * i + 28]])
        for i, paper in enumerate(planted)
    ]
    rivals = [paper["text"] for paper in cranfield if paper not in planted]
    titles, wanted = [paper["title"] for paper in planted], list(range(len(files)))
    model = jaxca.load(bench.model("files", lambda: [*files, *rivals, *reviews[1400:]]))
    yield ["A Cranfield abstract inside 20,000 words of reviews, by its title", first_rate(model, titles, wanted)]
    model.add([paper["text"] for paper in planted], ids=wanted, replace=True)
    yield ["The same abstract as a document of its own", first_rate(model, titles, wanted)]


def speed(bench: Bench) -> Table:
    """Time each engine on new queries, after one batch to warm up. The engines take turns, so that drift cancels."""
    peers = {backend: encoders.bm25(bench.lines, backend) for backend in ("numpy", "numba")}
    yield ["Queries", "", "`search`", "without passages", "bm25s", "its numba mode", "speed against bm25s"]
    for name, (warm, *batches) in bench.query_sets().items():
        model, bare = jaxca.load(bench.english), jaxca.load(bench.english)
        engines = [model.search, lambda queries, bare=bare: bare.search(queries, marks=None), *peers.values()]
        peers["numba"](warm)  # it compiles
        # The numba mode refuses a query that has only stop words, if it comes alone.
        alone = [[query] for query in batches[-1] if max(map(len, query.split())) > 5][:200]
        timed = {"the first 1,000": [warm], "1,000 more": batches[:-1], "one": alone}
        for label, own in timed.items():
            times = np.median([[seconds(engine, queries) for engine in engines] for queries in own], 0)
            yield [name, label, *(f"{1000 * t:,.{2 * (t < 0.01)}f} ms" for t in times), f"{times[2] / times[0]:.2f}×"]


def agreement(bench: Bench) -> Table:
    yield ["Queries", "Top ten shared with `--exact`"]
    model = jaxca.load(bench.english)
    for name, (queries, *_) in bench.query_sets().items():
        fast, full = (rows_of(model.search(queries, exact=exact, marks=None)) for exact in (False, True))
        yield [name, f"{np.mean([len({*a} & {*b}) / len(b) for a, b in zip(fast, full, strict=True) if b]):.1%}"]


def end_to_end(bench: Bench) -> Table:
    """Time two whole processes with no compiled program kept, against encoding alone with the model on disk."""
    folder, model, data = bench.data / "scifact", bench.work / "fresh", scored_set(bench.data, "scifact")
    columns = "--id-column", "_id", "--text-column", "title", "--text-column", "text"

    def ours() -> float:
        shutil.rmtree(model, ignore_errors=True)
        train = "train", folder / "corpus.jsonl", "-o", model, *columns, "--checkpoint-dir", bench.work / "checkpoints"
        search = "search", model, "--queries", folder / "queries.jsonl", "--json"
        return sum(launched("-m", "jaxca", *command)[0]["seconds"] for command in (train, search))

    own = statistics.median(ours() for _ in range(3))
    encoders.minilm(["This downloads the model."])
    peer = seconds(encoders.minilm, [*data.texts, *data.queries])
    yield ["From SciFact's file to its answers", "Encoding it with MiniLM", "speed"]
    yield [f"{own:.1f} s", f"{peer:.0f} s", f"{peer / own:.0f}×"]


def growth(bench: Bench) -> Table:
    """Time whole processes on the corpus, on a hundredth of it, and on one of its size that is 90% copies."""

    def copies() -> list[str]:
        rng, lines = np.random.default_rng(0), bench.lines
        return [line if rng.random() < 0.1 else lines[137_332 + rng.integers(3)] for line in lines]

    models = [bench.model("hundredth", lambda: bench.lines[::100]), bench.english, bench.model("copies", copies)]
    query, text = (
        "a large spotted feline of tropical America",
        Benchmark(["One more text."]).write(bench.work / "one.txt"),
    )
    scratch = [Path(shutil.copytree(m, bench.work / f"{m.name}-added", dirs_exist_ok=True)) for m in models]
    yield ["", "A hundredth", "`english-corpus`", "ratio", "90% copies"]
    for command, argument, folders in (("similar", query, models), ("search", query, models), ("add", text, scratch)):
        runs = [[launched("-m", "jaxca", command, m, argument)[0]["seconds"] for m in folders] for _ in range(7)]
        small, large, copied = np.median(runs, 0)
        yield [f"One `jaxca {command}`", f"{small:.2f} s", f"{large:.2f} s", f"{large / small:.2f}×", f"{copied:.2f} s"]
    for folder in scratch:
        shutil.rmtree(folder)
    loaded, rng = list(map(jaxca.load, models[1:])), np.random.default_rng(0)
    for method in ("similar", "search"):
        times = []
        for model in loaded:  # the queries come from each model's own texts, so that most of the second's hit copies
            queries = [" ".join(model.labels.texts[row].split()[:8]) for row in rng.choice(len(bench.lines), QUERIES)]
            times.append(min(seconds(getattr(model, method), queries) for _ in range(3)))
        yield [f"1,000 `{method}` in Python", "", f"{times[0]:.2f} s", "", f"{times[1]:.2f} s"]


TABLES = {table.__name__: table for table in (quality, known_items, speed, agreement, end_to_end, growth)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="The folder of the public data sets.")
    parser.add_argument("--only", nargs="+", choices=list(TABLES), default=list(TABLES))
    parser.add_argument("--work", type=Path, help="Keep the trained models here, and reuse them.")
    options = parser.parse_args()
    logging.getLogger("jaxca").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as temporary:
        (work := options.work or Path(temporary)).mkdir(parents=True, exist_ok=True)
        bench = Bench(options.data, work)
        for name in options.only:
            header, *rows = TABLES[name](bench)
            print(markdown(header, rows), flush=True)


if __name__ == "__main__":
    main()
