"""Time jaxca beside its peers, and print a Markdown table. Run nothing else meanwhile.

    python scripts/benchmark.py DATA -o WORK [--only PATTERN] [--quick] [--list] [--chart FILE]

WORK keeps the corpora, the models and the results, so that the same command goes on where it stopped. The peers are
gensim, scikit-learn, bm25s, numba, model2vec, onnxruntime, rensa and fasttext-wheel. For quality, see configs/bench/.
"""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import peers
import pyarrow as pa
import pyarrow.parquet as pq
import typer
from timing import Result, launched, median, timed

import jaxca
from jaxca.data.read import read_documents, read_pairs
from jaxca.topics.synthetic import synthetic_log

HERE = Path(__file__).resolve().parent
QUERY = "the cause of a slow rate of growth"
QUICK_LINES = 2000
FILES = {
    "Banking77": "banking77/*.csv",
    "reviews": "movie-reviews/reviews.jsonl",
    "SymPy commits": "commits-sympy/log.tsv",
    "Stack Overflow": "stackoverflow/data.jsonl",
    "SciFact": "scifact/corpus.jsonl",
    "English corpus": "english-corpus/corpus.txt.xz",
}
SMALL, STS, ENGLISH = "100 sentences", "STS", "English corpus"
Measure = Callable[[], Result]


class Row(NamedTuple):
    title: str
    ours: Measure
    peer: str = ""
    theirs: Measure | None = None
    slow: bool = False
    """Whether `--quick` leaves it out."""


class Work:
    """Makes each corpus and model when a row first needs it, and times commands and calls."""

    def __init__(self, data: Path, folder: Path, quick: bool) -> None:
        self.data = data
        self.folder = folder
        self.most_lines = QUICK_LINES if quick else None
        self.repeats = 1 if quick else 3

    def corpus(self, name: str) -> Path:
        """Return a file with one document on each line."""
        path = self.folder / f"{name}.txt"
        if not path.exists():
            if name in (SMALL, STS):
                rated = map(read_pairs, sorted(self.data.glob("sts/201?/*.tsv")))
                texts = [text for pairs in rated for text in (*pairs.first, *pairs.second)]
            else:
                columns = ["title", "text"] if name == "SciFact" else []
                texts = read_documents(sorted(self.data.glob(FILES[name])), text_columns=columns).texts
            kept = texts[: 100 if name == SMALL else self.most_lines]
            path.write_text("".join(" ".join(text.split()) + "\n" for text in kept), encoding="utf-8")
        return path

    def texts(self, name: str) -> list[str]:
        return peers.lines(self.corpus(name))

    def labelled(self) -> tuple[list[str], list[str]]:
        documents = read_documents(self.data / FILES["Stack Overflow"], keep_columns=["label"])
        return documents.texts[: self.most_lines], documents.columns["label"][: self.most_lines]

    def model(self, name: str, weights: str = "context") -> Path:
        folder = self.folder / f"{name}-{weights}"
        if not folder.exists():
            jaxca.Doc2Vec(weights=weights).fit(self.corpus(name)).save(folder)
        return folder

    def gensim_model(self, name: str) -> Path:
        path = self.folder / f"{name}.gensim"
        if not path.exists():
            peers.gensim_train(str(self.corpus(name)), "dbow", str(path))
        return path

    def log(self, name: str, later: bool = False) -> Path:
        """Return the first 99% of a log, or the rest."""
        paths = [self.folder / f"{name}-{part}.parquet" for part in ("past", "later")]
        if not paths[1].exists():
            if name == "synthetic":
                table = pa.table(synthetic_log(5_000_000, 250_000, 90, themes=50, rare_words=100_000))
            else:
                rows = read_documents(self.data / "commits-rails/log.tsv", keep_columns=["user", "time"])
                table = pa.table(rows.columns | {"text": rows.texts})
                table = table.filter([time >= "2008" for time in rows.columns["time"]])[: self.most_lines]
            split = len(table) * 99 // 100
            pq.write_table(table[:split], paths[0])
            pq.write_table(table[split:], paths[1])
        return paths[later]

    def topics(self, name: str) -> Path:
        folder = self.folder / f"{name}-topics"
        if not folder.exists():
            jaxca.NextTopicPredictor().fit(self.log(name)).save(folder)
        return folder

    def process(self, *command: Any, changes: Callable[[], Path] | None = None, compiles: bool = False) -> Measure:
        """Return the measurement of `python COMMAND`. An argument that is a function gives its value when needed.

        The command finds a fresh copy of the model that it `changes` at `copy`. One that `compiles` is also timed with
        a filled compilation cache.
        """

        def once(compiled: Path | None = None) -> Result:
            arguments = [argument() if callable(argument) else argument for argument in command]
            for old in ("copy", "new"):
                shutil.rmtree(self.folder / old, ignore_errors=True)
            if changes:
                shutil.copytree(changes(), self.folder / "copy")
            return launched(*arguments, folder=self.folder, compiled=compiled)

        def measure() -> Result:
            result = median(once, self.repeats)
            if compiles and result["seconds"] < 60 and self.repeats > 1:
                warm = partial(once, self.folder / "compiled")
                warm()
                result["warm"] = median(warm, self.repeats)["seconds"]
            return result

        return measure

    def jaxca(self, *arguments: Any, **options: Any) -> Measure:
        return self.process("-m", "jaxca", *arguments, **options)

    def peer(self, *arguments: Any) -> Measure:
        return self.process(HERE / "peers.py", *arguments)

    def call(self, make: Callable[[], peers.Call], texts: Callable[[], list[str]], singly: bool = False) -> Measure:
        """Return the measurement of a warm call on texts, or of the mean call on one. No text is seen twice."""

        def measure() -> Result:
            call = make()
            chosen = texts()
            batches = iter([chosen[start :: self.repeats + 1] for start in range(self.repeats + 1)])
            run = (lambda batch: [call([text]) for text in batch]) if singly else call
            run(next(batches))
            seconds = timed(lambda: run(next(batches)), self.repeats)["seconds"]
            return {"seconds": seconds * (self.repeats + 1) / len(chosen) if singly else seconds}

        return measure

    def sample(self, count: int, words: int | None = None) -> Callable[[], list[str]]:
        """Return what gives `call` enough lines of the English corpus for batches of `count`, cut to some `words`."""

        def texts() -> list[str]:
            lines = [line for line in self.texts(ENGLISH) if len(line) > 20]
            wanted = min(count, self.most_lines or count) * (self.repeats + 1)
            return [" ".join(lines[place * len(lines) // wanted].split()[:words]) for place in range(wanted)]

        return texts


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
    yield Row(f"train and index, {ENGLISH}", train(ENGLISH), "bm25s's index", peer("bm25", ENGLISH))
    yield Row("train and embed, SciFact", train("SciFact"), "MiniLM on ONNX", peer("minilm", "SciFact"), slow=True)
    skipgram = train(ENGLISH, "--config", HERE.parent / "configs/word-vectors.toml")
    yield Row(f"skip-gram, {ENGLISH}", skipgram, "gensim skip-gram", peer("gensim_train", ENGLISH, "skipgram", "peer"))
    copies = work.jaxca("duplicates", partial(work.corpus, ENGLISH), "-o", "out.jsonl")
    yield Row(f"`duplicates` from raw text, {ENGLISH}", copies, "rensa", peer("minhash", ENGLISH))
    clusters = work.jaxca("cluster", partial(work.corpus, "Stack Overflow"), "--clusters", 20, compiles=True)
    theirs = peer("k_means", "Stack Overflow", 20)
    yield Row("`cluster` from raw text, Stack Overflow", clusters, "SVD and k-means", theirs)
    classes = work.jaxca("classify", "train", work.data / FILES["Stack Overflow"], "-o", "new", compiles=True)
    yield Row("`classify train`, Stack Overflow", classes, slow=True)


def call_rows(work: Work) -> Iterator[Row]:
    def method(name: str, corpus: str = ENGLISH, weights: str = "context", **options: Any) -> Callable[[], peers.Call]:
        return lambda: partial(getattr(jaxca.load(work.model(corpus, weights)), name), **options)

    many = work.sample(50_000)
    some = work.sample(10_000)
    few = work.sample(1000)
    queries = work.sample(1000, words=8)

    theirs = work.call(peers.model2vec, many)
    yield Row("`transform`, 50,000 texts", work.call(method("transform"), many), "model2vec", theirs)
    theirs = work.call(peers.model2vec, few, singly=True)
    yield Row("`transform`, one text", work.call(method("transform"), few, singly=True), "model2vec, one", theirs)
    infer = work.call(lambda: peers.gensim_infer(work.gensim_model(STS)), some)
    for weights in ("context", "cnn"):
        ours = work.call(method("transform", STS, weights), some)
        title = f"`transform`, `{weights}`, 10,000 texts with unseen words"
        yield Row(title, ours, "`infer_vector`", infer, slow=weights == "cnn")

    def bm25(backend: str) -> Callable[[], peers.Call]:
        return lambda: peers.bm25(work.corpus(ENGLISH), backend)

    search = work.call(method("search"), queries)
    bare = work.call(method("search", marks=None), queries)
    yield Row("1,000 `search`", search, "bm25s", work.call(bm25("numpy"), queries))
    yield Row("1,000 `search` without passages", bare, "bm25s with numba", work.call(bm25("numba"), queries), slow=True)
    theirs = work.call(bm25("numpy"), queries, singly=True)
    yield Row("one `search`", work.call(method("search"), queries, singly=True), "bm25s, one", theirs)

    def most_similar() -> peers.Call:
        model = jaxca.load(work.model(ENGLISH))
        return lambda texts: [model.dv.most_similar([vector]) for vector in model.transform(texts)]

    yield Row(
        "1,000 `similar`", work.call(method("similar"), queries), "`most_similar`", work.call(most_similar, queries)
    )
    ours = work.call(lambda: jaxca.Classifier().fit(*work.labelled()).predict, many)
    theirs = work.call(lambda: peers.fasttext(*work.labelled(), work.folder / "fasttext.txt"), many)
    yield Row("`Classifier.predict`, 50,000 raw texts", ours, "fastText", theirs)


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
    rows = [*training_rows(work), *call_rows(work), *command_rows(work)]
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
