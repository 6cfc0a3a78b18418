"""Time jaxca beside its peers, and print a Markdown table. Run nothing else meanwhile.

    python scripts/benchmark.py DATA -o WORK [--only PATTERN] [--quick] [--list] [--chart FILE]

WORK keeps the corpora, the models and the results, so that the same command goes on where it stopped. The peers are
gensim, scikit-learn, bm25s, numba, model2vec, onnxruntime, rensa and fasttext-wheel. For quality, see configs/bench/.
"""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import peers
import typer
from timing import Result
from workloads import AWS, CHUNKS, ENGLISH, FILES, LINUX, SMALL, STS, Measure, Work

import jaxca

HERE = Path(__file__).resolve().parent
QUERY = "the cause of a slow rate of growth"


class Row(NamedTuple):
    title: str
    ours: Measure
    peer: str = ""
    theirs: Measure | None = None
    slow: bool = False
    """Whether `--quick` leaves it out."""


def training_rows(work: Work) -> Iterator[Row]:
    def train(name: str, *options: object) -> Measure:
        return work.jaxca("train", partial(work.corpus, name), "-o", "new", *options, compiles=True)

    def peer(program: str, name: str, *arguments: object) -> Measure:
        return work.peer(program, partial(work.corpus, name), *arguments)

    reference = peer("gensim_train", STS, "reference", "peer")
    for weights in ("context", "cnn", "gru"):
        title = f"train `{weights}`, STS, against the reference"
        yield Row(title, train(STS, "--weights", weights), "gensim's reference settings, STS", reference, slow=True)
    for name in (SMALL, STS, "Banking77", "reviews", "SymPy commits", ENGLISH):
        theirs = peer("gensim_train", name, "dbow", "peer")
        yield Row(f"train, {name}", train(name), f"gensim DBOW, {name}", theirs, slow=name == "reviews")
    for name in ("SymPy commits", ENGLISH):
        yield Row(f"train, {name}, against LSA", train(name), f"TF-IDF and SVD, {name}", peer("lsa", name))
    for name in (ENGLISH, AWS):
        yield Row(f"train and index, {name}", train(name), f"bm25s's index, {name}", peer("bm25", name))
    yield Row("train and embed, SciFact", train("SciFact"), "MiniLM on ONNX", peer("minilm", "SciFact"), slow=True)
    skipgram = train(ENGLISH, "--config", HERE.parent / "configs/word-vectors.toml")
    yield Row(f"skip-gram, {ENGLISH}", skipgram, "gensim skip-gram", peer("gensim_train", ENGLISH, "skipgram", "peer"))
    for name in (ENGLISH, CHUNKS, AWS):
        copies = work.jaxca("duplicates", partial(work.corpus, name), "-o", "out.jsonl")
        yield Row(f"`duplicates` from raw text, {name}", copies, f"rensa, {name}", peer("minhash", name))
    clusters = work.jaxca("cluster", partial(work.corpus, "Stack Overflow"), "--clusters", 20, compiles=True)
    theirs = peer("k_means", "Stack Overflow", 20)
    yield Row("`cluster` from raw text, Stack Overflow", clusters, "SVD and k-means", theirs)
    classes = work.jaxca("classify", "train", work.data / FILES["Stack Overflow"], "-o", "new", compiles=True)
    yield Row("`classify train`, Stack Overflow", classes, slow=True)


def call_rows(work: Work) -> Iterator[Row]:
    method = work.method
    many = work.sample(50_000)
    some = work.sample(10_000)
    few = work.sample(1000)
    queries = work.queries(ENGLISH)

    most = work.sample(100_000)
    theirs = work.call(peers.model2vec, most)
    yield Row("`transform`, 100,000 texts", work.call(method("transform"), most), "model2vec", theirs)
    theirs = work.call(peers.model2vec, few, singly=True)
    yield Row("`transform`, one text", work.call(method("transform"), few, singly=True), "model2vec, one", theirs)
    infer = work.call(lambda: peers.gensim_infer(work.gensim_model(STS)), some)
    for weights in ("context", "cnn"):
        ours = work.call(method("transform", STS, weights), some)
        title = f"`transform`, `{weights}`, 10,000 texts with unseen words"
        yield Row(title, ours, "`infer_vector`", infer, slow=weights == "cnn")

    def most_similar() -> peers.Call:
        model = jaxca.load(work.model(ENGLISH))
        return lambda texts: [model.dv.most_similar([vector]) for vector in model.transform(texts)]

    yield Row(
        "1,000 `similar`", work.call(method("similar"), queries), "`most_similar`", work.call(most_similar, queries)
    )
    ours = work.call(lambda: jaxca.Classifier().fit(*work.labelled()).predict, many)
    theirs = work.call(lambda: peers.fasttext(*work.labelled(), work.folder / "fasttext.txt"), many)
    yield Row("`Classifier.predict`, 50,000 raw texts", ours, "fastText", theirs)


def search_rows(work: Work) -> Iterator[Row]:
    def ours(corpus: str, singly: bool = False, **options: Any) -> Measure:
        return work.call(work.method("search", corpus, **options), work.queries(corpus), singly)

    def bm25(corpus: str, backend: str = "numpy", singly: bool = False) -> Measure:
        return work.call(lambda: peers.bm25(work.corpus(corpus), backend), work.queries(corpus), singly)

    yield Row(f"1,000 `search`, {ENGLISH}", ours(ENGLISH), "bm25s", bm25(ENGLISH))
    for name in (ENGLISH, CHUNKS):
        title = f"1,000 `search` without passages, {name}"
        yield Row(title, ours(name, marks=None), f"bm25s with numba, {name}", bm25(name, "numba"), slow=True)
    for name in (ENGLISH, CHUNKS, AWS):
        yield Row(f"one `search`, {name}", ours(name, singly=True), f"bm25s, one, {name}", bm25(name, singly=True))
    for name in ("Chinese", "Thai"):
        title = f"one `search`, {name}, against English"
        yield Row(title, ours(name, singly=True), "jaxca in English", ours("English", singly=True))
    if (work.data / "linux-source-6.1").exists():
        yield Row(f"one `search`, {LINUX}", ours(LINUX, singly=True), slow=True)


def command_rows(work: Work) -> Iterator[Row]:
    sts = partial(work.corpus, STS)
    for verb, ours, theirs in (
        ("similar", [QUERY], [QUERY]),
        ("embed", [sts, "-o", "out.npy"], [sts]),
        ("export", ["-o", "out.bin"], []),
    ):
        script = work.peer(f"gensim_{verb}", partial(work.gensim_model, STS), *theirs)
        yield Row(
            f"`{verb}`, STS", work.jaxca(verb, partial(work.model, STS), *ours), f"a gensim script, {verb}", script
        )
    for name in (SMALL, ENGLISH):
        model = partial(work.model, name)
        corpus = partial(work.corpus, name)
        yield Row(f"`info`, {name}", work.jaxca("info", model))
        yield Row(f"`embed`, {name}", work.jaxca("embed", model, corpus, "-o", "out.npy"))
        yield Row(f"`weights`, {name}", work.jaxca("weights", model, corpus, "-o", "out.jsonl"))
        yield Row(f"`search`, {name}", work.jaxca("search", model, QUERY))
        yield Row(f"`similar`, {name}", work.jaxca("similar", model, QUERY))
        yield Row(f"`explain`, {name}", work.jaxca("explain", model, QUERY, "why it grows slowly"))
        yield Row(f"`cluster`, {name}", work.jaxca("cluster", model, "--clusters", 20))
        yield Row(f"`plot`, {name}", work.jaxca("plot", model, "-o", "out.png", "--most", 1000), slow=True)
        yield Row(f"`add` of 100 texts, {name}", work.jaxca("add", "copy", partial(work.corpus, SMALL), changes=model))
        yield Row(f"`remove`, {name}", work.jaxca("remove", "copy", "7", changes=model))
        yield Row(f"`retrain`, {name}", work.jaxca("retrain", "copy", changes=model, compiles=True))
    for name in ("Rails", "synthetic"):
        topics = partial(work.topics, name)
        train = work.jaxca("topics", "train", partial(work.log, name), "-o", "new", compiles=True)
        update = work.jaxca("topics", "update", "copy", partial(work.log, name, True), changes=topics, compiles=True)
        predict = work.jaxca("topics", "predict", topics, "--all", "-o", "out.parquet")
        for verb, ours in {"train": train, "update": update, "predict --all": predict}.items():
            yield Row(f"`topics {verb}`, {name} log", ours, slow=name == "synthetic")
    yield Row("`jaxca --help`", work.jaxca("--help"))


def table_line(row: Row, ours: Result, theirs: Result) -> str:
    def duration(seconds: float | None) -> str:
        if seconds is None:
            return ""
        return f"{seconds * 1000:.2g} ms" if seconds < 0.095 else f"{seconds:.3g} s"

    peer = f"{row.peer.partition(',')[0]}: {duration(theirs['seconds'])}" if theirs else ""
    ratio = f"{theirs['seconds'] / ours['seconds']:.3g}×" if theirs else ""
    memory = " / ".join(f"{side['gigabytes']:.2f}" for side in (ours, theirs) if "gigabytes" in side)
    return f"| {row.title} | {duration(ours['seconds'])} | {duration(ours.get('warm'))} | {peer} | {ratio} | {memory} |"


def draw_chart(ratios: dict[str, float], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((8, 0.8 + 0.3 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    values = list(ratios.values())
    colours = ["#d9530f" if value >= 1 else "#888888" for value in values]
    bars = axes.barh([title.replace("`", "") for title in ratios], [v - 1 for v in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.{0 if value >= 10 else 1}f}×" for value in values], padding=3)
    axes.set(xscale="log", xlabel="times as fast as the peer", xlim=(min(1, *values) / 2, max(1, *values) * 2))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main(
    data: Annotated[Path, typer.Argument(help="The folder of the public datasets.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="WORK")],
    only: Annotated[str, typer.Option(help="Only the rows that match this regular expression.")] = "",
    quick: Annotated[bool, typer.Option("--quick", help="One run on 2,000 texts, without the slow rows.")] = False,
    again: Annotated[bool, typer.Option("--again", help="Measure jaxca's side even if it has a result.")] = False,
    list_rows: Annotated[bool, typer.Option("--list", help="Name the rows, and measure nothing.")] = False,
    chart: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the ratios.")] = None,
) -> None:
    work = Work(data.resolve(), output.resolve() / ("quick" if quick else "full"), quick)
    rows = [*training_rows(work), *call_rows(work), *search_rows(work), *command_rows(work)]
    rows = [row for row in rows if re.search(only, row.title) and not (quick and row.slow)]
    if list_rows:
        print(*(row.title for row in rows), sep="\n")
        return
    work.folder.mkdir(parents=True, exist_ok=True)
    kept = work.folder / "results.json"
    results = json.loads(kept.read_text()) if kept.exists() else {}
    ratios = {}
    print("| Path | jaxca | Warm cache | Peer | Ratio | Peak GB |\n|---|---|---|---|---|---|")
    for row in rows:
        if again or row.title not in results:
            results[row.title] = row.ours()
        if row.theirs:
            if row.peer not in results:
                results[row.peer] = row.theirs()
            ratios[row.title] = results[row.peer]["seconds"] / results[row.title]["seconds"]
        kept.write_text(json.dumps(results, indent=1))
        print(table_line(row, results[row.title], results.get(row.peer, {})), flush=True)
    if chart and ratios:
        draw_chart(ratios, chart)


if __name__ == "__main__":
    typer.run(main)
