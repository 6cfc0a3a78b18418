"""Every feature timed beside its best peer, with quality and peak memory. `benchmark.py` runs it."""

import copy
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq
from corpora import load, log_table
from gensim.models import Doc2Vec, KeyedVectors, Word2Vec
from gensim.test.utils import datapath
from speed_report import Compared
from timing import Result, launched, process, timed

import jaxca

HERE = Path(__file__).parent
QUERY = "a man is playing the guitar on a stage"
CORPORA = {
    "small": "100 sentences",
    "sts": "STS",
    "banking": "Banking77",
    "movies": "movie reviews",
    "sympy": "SymPy commit subjects",
    "english": "English corpus",
}


class Row(NamedTuple):
    title: str
    ours: Callable[[], Result]
    peer: str | None = None
    theirs: Callable[[], Result] | None = None


class Paths:
    """Each method times one side of one row. Models are left in `work` for the later rows."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work, self.corpus = data, work, cache(partial(load, data))

    def file(self, name: str) -> Path:
        path = self.work / f"{name}.txt"
        return path if path.exists() else self.corpus(name).write(path)

    def command(self, *arguments: object, call: Callable[[], object] | None, before: Any = list) -> Result:
        """With an empty compilation cache, with a filled one, and as a warm `call`. A long one runs just once."""
        with tempfile.TemporaryDirectory() as compiled:
            run = partial(process, "-m", "jaxca", *arguments, before=before)
            before()
            result = launched("-m", "jaxca", *arguments, compiled=compiled)[0]
            if result["seconds"] > 60:
                return result
            result = (run() if result["seconds"] < 6 else result) | {"warm": run(compiled=compiled)["seconds"]}
        if call:
            call()
            result["python"] = timed(call)["seconds"]
        return result

    @cache  # noqa: B019 (several rows set one run beside different peers)
    def train(self, name: str, weights: str = "context") -> Result:
        folder, corpus = self.work / f"{name}-{weights}", self.corpus(name)
        call = partial(jaxca.Doc2Vec(weights=weights).fit, corpus.texts)
        result = self.command("train", self.file(name), "-o", folder, "--weights", weights, call=call)
        return result | {"quality": corpus.score and corpus.score(jaxca.load(folder).vectors)}

    def gensim(self, name: str, recipe: str) -> Result:
        model, score = self.work / f"{name}-{recipe}.model", self.corpus(name).score
        result = process(HERE / "peers.py", "train", recipe, self.file(name), model)
        if recipe == "skipgram":
            return result | {"quality": word_similarity(Word2Vec.load(str(model)).wv)}
        return result | {"quality": score and score(Doc2Vec.load(str(model)).dv.vectors)}

    def encoder(self, peer: str, name: str) -> Result:
        result, score = (
            process(HERE / "encoders.py", peer, self.file(name), self.work / "peer.npy"),
            self.corpus(name).score,
        )
        return result | {"quality": score and score(np.load(self.work / "peer.npy"))}

    def skipgram(self) -> Result:
        folder, recipe = self.work / "words", HERE.parent / "configs/word-vectors.toml"
        result = self.command("train", self.file("english"), "-o", folder, "--config", recipe, call=None)
        return result | {"quality": word_similarity(jaxca.load(folder).wv)}

    def use(self, model: str, verb: str, arguments: list[object], call: Callable[[Any], object] | None) -> Result:
        """A command on a fresh copy of a trained model, and the same work on one that is loaded."""
        folder, loaded = self.work / "copy", jaxca.load(self.work / model)

        def restore() -> None:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(self.work / model, folder)

        on_copy = call and (lambda: call(copy.copy(loaded)))
        return self.command(*verb.split(), folder, *arguments, call=on_copy, before=restore)

    def train_topics(self) -> Result:
        """On all but the log's last 500 rows, which are left for the update."""
        log = log_table(self.data / "commits-rails/log.tsv", "2008")
        pq.write_table(log[:-500], self.work / "log.parquet")
        pq.write_table(log[-500:], self.work / "later.parquet")
        return self.command("topics", "train", self.work / "log.parquet", "-o", self.work / "topics", call=None)

    def in_python(self, method: str, *arguments: object) -> Any:
        result, output = launched(
            HERE / "benchmark_calls.py", self.data, self.work, method, *map(json.dumps, arguments)
        )
        return json.loads(output) if method == "kernels" else result | json.loads(output)


def training(paths: Paths) -> Iterator[Row]:
    reference = "gensim, reference settings", partial(paths.gensim, "sts", "reference")
    yield Row("train, STS, against the reference", partial(paths.train, "sts"), *reference)
    yield Row("train `cnn`, STS", partial(paths.train, "sts", "cnn"), *reference)
    yield Row("train `gru`, STS", partial(paths.train, "sts", "gru"), *reference)
    for name, title in CORPORA.items():
        peer = f"gensim DBOW, {title}", partial(paths.gensim, name, "plain")
        yield Row(f"train, {title}", partial(paths.train, name), *peer)
    for name in ("sympy", "english"):
        peer = f"TF-IDF and SVD, {name}", partial(paths.encoder, "lsa", name)
        yield Row(f"train, {CORPORA[name]}, against LSA", partial(paths.train, name), *peer)
    peer = "bm25s's index", partial(paths.encoder, "bm25", "english")
    yield Row("train and index, English corpus", partial(paths.train, "english"), *peer)
    peer = "MiniLM on ONNX Runtime", partial(paths.encoder, "minilm", "scifact")
    yield Row("train and embed, SciFact", partial(paths.train, "scifact"), *peer)
    peer = "gensim skip-gram", partial(paths.gensim, "english", "skipgram")
    yield Row("skip-gram, English corpus", paths.skipgram, *peer)
    yield Row("`topics train`, Rails commits", paths.train_topics)


def calls(paths: Paths) -> Iterator[Row]:
    def call(*arguments: Any) -> Callable[[], Result]:
        return partial(paths.in_python, *arguments)

    infer = "`infer_vector`, 100,000", call("infer", 100_000)
    yield Row(
        "`transform`, 100,000 texts", call("embed_english", False), "model2vec, 100,000", call("embed_english", True)
    )
    yield Row("`transform`, 100,000 sentences with unseen words", call("transform", "context", 100_000), *infer)
    yield Row("`transform`, `cnn`, 100,000 sentences", call("transform", "cnn", 100_000, 20_000), *infer)
    yield Row("`transform`, one sentence", call("singly", False), "model2vec", call("singly", True))
    yield Row("CNN shifts, STS", call("shifts", False), "the network rerun", call("shifts", True))
    yield Row("1,000 queries over 1M vectors", call("search", False), "`most_similar`", call("search", True))


def commands(paths: Paths) -> Iterator[Row]:
    work = paths.work
    texts, later, out = work / "sts.txt", work / "later.parquet", work / "out"
    pairs = next((paths.data / "sts/2014").glob("headlines*"), None)

    def use(verb: str, arguments: list[object], call: Any = None, model: str = "sts-context") -> Callable[[], Result]:
        return partial(paths.use, "topics" if verb.startswith("topics") else model, verb, arguments, call)

    def script(verb: str, *arguments: object) -> tuple[str, Callable[[], Result]]:
        return f"a gensim script, {verb}", partial(
            process, HERE / "peers.py", verb, work / "sts-plain.model", *arguments
        )

    yield Row("`similar`, STS", use("similar", [QUERY], lambda m: m.similar([QUERY])), *script("similar", QUERY))
    embed = use("embed", [texts, "-o", f"{out}.npy"], lambda m: m.transform(texts))
    yield Row("`embed`, STS", embed, *script("embed", texts, f"{out}.npy"))
    export = use("export", ["-o", f"{out}.bin"], lambda m: m.export(f"{out}.bin"))
    yield Row("`export`, STS, as word2vec", export, *script("export", f"{out}.bin"))
    yield Row("`weights`, STS", use("weights", [texts, "-o", f"{out}.jsonl"], lambda m: m.word_weights(texts)))
    yield Row("`evaluate`, 750 pairs", use("evaluate", [pairs], lambda m: m.evaluate(pairs)))
    yield Row("`info`", use("info", []))
    yield Row("`plot`, 1,000 documents", use("plot", ["-o", f"{out}.png", "--most", 1000]))
    yield Row("`plot`, as a page", use("plot", ["-o", f"{out}.html", "--most", 1000]))
    yield Row("`topics predict`, one user", use("topics predict", ["--user", "u0001"], lambda m: m.predict("u0001")))
    everyone = use("topics predict", ["--all", "-o", f"{out}.jsonl"], lambda m: list(m.predict_all()))
    yield Row("`topics predict --all`", everyone)
    yield Row("`topics update`, 500 rows", use("topics update", [later], lambda m: m.update(later)))
    yield Row("`topics show`", use("topics show", [], lambda m: m.describe()))
    yield Row("`jaxca --help`", partial(process, "-m", "jaxca", "--help"))


def rows(paths: Paths) -> list[Row]:
    return [*training(paths), *calls(paths), *commands(paths)]


def measurements(data: Path, work: Path) -> Iterator[tuple[str, Callable[[], Any]]]:
    paths = Paths(data, work)
    for row in rows(paths):
        yield f"speed|{row.title}", row.ours
        if row.theirs:
            yield f"peer|{row.peer}", row.theirs
    yield "kernels", partial(paths.in_python, "kernels")


def compared(results: dict[str, Result]) -> Compared:
    found = ((row, results.get(f"speed|{row.title}")) for row in rows(Paths(Path(), Path())))
    return [(row.title, ours, row.peer, results.get(f"peer|{row.peer}", {})) for row, ours in found if ours]


def word_similarity(vectors: KeyedVectors) -> float:
    return float(vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1].statistic)
