"""Every path timed beside gensim, with quality and peak memory. `benchmark.py` runs it."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import jax
import numpy as np
from corpora import load, markdown
from gensim.models import Doc2Vec, KeyedVectors, Word2Vec
from gensim.test.utils import datapath
from matplotlib.figure import Figure
from peers import words

import jaxca
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.embed import passages, search
from jaxca.embed.keyed import keyed
from jaxca.embed.regression import network_for

HERE = Path(__file__).parent
QUERY = "a man is playing the guitar on a stage"
CORPORA = {
    "small": "100 sentences",
    "sts": "STS",
    "banking": "Banking77",
    "movies": "movie reviews",
    "commits": "71,015 commit subjects",
    "english": "English corpus",
}
Result = dict[str, float | None]

# A child inherits its parent's peak memory on Linux, so a small process in between starts it and reports.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*command: object, compiled: Path | None = None) -> Result:
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(compiled or "")}
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)],
        env=environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, peak = map(float, done.stdout.split())
    return {"seconds": seconds, "gigabytes": peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)}


def timed(call: Callable[[], object], repeats: int = 1, scale: float = 1.0) -> Result:
    """The median of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return {"seconds": statistics.median(times) * scale}


class Paths:
    """Each method times one side of one row. Models are left in `work` for the later rows."""

    def __init__(self, data: Path, work: Path) -> None:
        self.work, self.corpus = work, cache(partial(load, data))

    def file(self, name: str) -> Path:
        path = self.work / f"{name}.txt"
        return path if path.exists() else self.corpus(name).write(path)

    def command(self, *arguments: object, warm: bool = True) -> Result:
        """With an empty compilation cache, and then again with the one that this left."""
        compiled = self.work / "compiled"
        shutil.rmtree(compiled, ignore_errors=True)
        result = process("-m", "jaxca", *arguments, compiled=compiled)
        return result | {"warm": process("-m", "jaxca", *arguments, compiled=compiled)["seconds"] if warm else None}

    def train(self, name: str, weights: str = "idf") -> Result:
        folder, corpus = self.work / f"{name}-{weights}", self.corpus(name)
        quick = weights == "idf" and name != "english"
        result = self.command("train", self.file(name), "-o", folder, "--weights", weights, warm=quick)
        if quick:
            jaxca.Doc2Vec().fit(corpus.texts)
            result["python"] = timed(lambda: jaxca.Doc2Vec().fit(corpus.texts))["seconds"]
        return result | {"quality": corpus.score and corpus.score(jaxca.load(folder).vectors)}

    def gensim(self, name: str, recipe: str) -> Result:
        model, score = self.work / f"{name}-{recipe}.model", self.corpus(name).score
        result = process(HERE / "peers.py", "train", recipe, self.file(name), model)
        if recipe == "skipgram":
            return result | {"quality": word_similarity(Word2Vec.load(str(model)).wv)}
        return result | {"quality": score and score(Doc2Vec.load(str(model)).dv.vectors)}

    def skipgram(self) -> Result:
        folder, recipe = self.work / "words", HERE.parent / "configs/word-vectors.toml"
        result = self.command("train", self.file("english"), "-o", folder, "--config", recipe, warm=False)
        return result | {"quality": word_similarity(jaxca.load(folder).wv)}

    def sentences(self, count: int) -> list[str]:
        """Texts that the STS models have not seen."""
        return (self.corpus("banking").texts + self.corpus("commits").texts + self.corpus("english").texts)[:count]

    def transform(self, weights: str, count: int, measured: int | None = None) -> Result:
        model, texts = jaxca.load(self.work / f"sts-{weights}"), self.sentences(measured or count)
        model.transform(texts[:5000])
        return timed(lambda: model.transform(texts), 300 if count == 1 else 1, count / len(texts))

    def infer(self, count: int) -> Result:
        model, texts = Doc2Vec.load(str(self.work / "sts-plain.model")), self.sentences(count)
        return timed(lambda: [model.infer_vector(words(text), epochs=20) for text in texts], 300 if count == 1 else 1)

    def search(self, peer: bool) -> Result:
        vectors = np.random.default_rng(0).standard_normal((1_000_000, 300), np.float32)
        if not peer:
            search.nearest(vectors[:1000], vectors[:10_000], 10)
            return timed(lambda: search.nearest(vectors[:1000], vectors, 10))
        table = keyed(list(map(str, range(len(vectors)))), vectors)
        table.fill_norms()
        return timed(lambda: [table.most_similar([query]) for query in vectors[:100]], scale=10)

    def shifts(self, peer: bool) -> Result:
        """All STS positions. The peer reruns the same jitted network for each substitute, on every 50th sentence."""
        encoder = jaxca.load(self.work / "sts-cnn")._fitted.encoder
        texts, shifts = self.corpus("sts").texts, encoder.shifts
        blocks = list(encoder.blocks(Documents(texts)))
        if not peer:
            shifts.measure(blocks[-1], None)
            return timed(lambda: [shifts.measure(block, None) for block in blocks])
        (block,), samples = encoder.blocks(Documents(texts[::50])), shifts.samples.words[0]
        variants = block.corpus.take(block.corpus.owners.repeat(len(samples)))
        places = (np.arange(len(block.corpus.tokens)) - block.corpus.offsets[block.corpus.owners]).repeat(len(samples))
        variants = Corpus(variants.tokens.copy(), offsets_of(variants.lengths))
        variants.tokens[variants.offsets[:-1] + places] = np.tile(samples, len(block.corpus.tokens))
        plan = passages.plan(variants, np.arange(len(variants)), 1024, recurrent=False)
        room, params = passages.room_for_words(variants, plan), jax.device_put(shifts.params)
        network = jax.jit(network_for(encoder.config).apply)

        def rerun(batches: list[tuple[passages.Shape, np.ndarray]]) -> None:
            packed = (
                passages.pack(block, shifts.table, variants.take(rows), shape, room[shape]) for shape, rows in batches
            )
            jax.block_until_ready([network(params, batch) for batch in packed])

        rerun(plan[:1])
        return timed(
            partial(rerun, plan),
            scale=sum(b.corpus.lengths @ b.corpus.lengths for b in blocks)
            / (block.corpus.lengths @ block.corpus.lengths),
        )


def rows(paths: Paths) -> Iterator[tuple[str, Callable[[], Result], str | None, Callable[[], Result] | None]]:
    """A path, how to time it, its peer, and how to time that."""
    model, work, command = paths.work / "sts-idf", paths.work, paths.command
    reference = "gensim, reference settings", partial(paths.gensim, "sts", "reference")
    yield "train `idf`, STS, against the reference", partial(paths.train, "sts"), *reference
    yield "train `cnn`, STS", partial(paths.train, "sts", "cnn"), *reference
    yield "train `gru`, STS", partial(paths.train, "sts", "gru"), *reference
    for name, title in CORPORA.items():
        yield (
            f"train `idf`, {title}",
            partial(paths.train, name),
            f"gensim DBOW, {title}",
            partial(paths.gensim, name, "plain"),
        )
    yield "skip-gram, English corpus", paths.skipgram, "gensim skip-gram", partial(paths.gensim, "english", "skipgram")
    infer = "`infer_vector`, 100,000", partial(paths.infer, 100_000)
    yield "`transform`, `idf`, 100,000 sentences", partial(paths.transform, "idf", 100_000), *infer
    yield "`transform`, `cnn`, 100,000 sentences", partial(paths.transform, "cnn", 100_000, 20_000), *infer
    yield "`transform`, one sentence", partial(paths.transform, "idf", 1), "`infer_vector`", partial(paths.infer, 1)
    yield "CNN shifts, STS", partial(paths.shifts, False), "the network rerun", partial(paths.shifts, True)
    yield "1,000 queries over 1M vectors", partial(paths.search, False), "`most_similar`", partial(paths.search, True)
    script = partial(process, HERE / "peers.py", "similar", work / "sts-plain.model", QUERY)
    yield "`jaxca similar`, STS", partial(command, "similar", model, QUERY), "a gensim script", script
    for title, arguments in {
        "`jaxca embed`, STS": ("embed", model, work / "sts.txt", "-o", work / "out.npy"),
        "`jaxca weights`, STS": ("weights", model, work / "sts.txt", "-o", work / "out.jsonl"),
        "`jaxca export`, STS": ("export", model, "-o", work / "out.parquet"),
        "`jaxca add`, 100 sentences": ("add", work / "banking-idf", work / "small.txt"),
        "`jaxca --help`": ("--help",),
    }.items():
        yield title, partial(command, *arguments), None, None
    duplicates = partial(command, "duplicates", work / "english-idf", "-o", work / "out.jsonl", warm=False)
    yield "`jaxca duplicates`, English corpus", duplicates, None, None


def measurements(data: Path, work: Path) -> Iterator[tuple[str, Callable[[], Result]]]:
    for title, ours, peer, theirs in rows(Paths(data, work)):
        yield f"speed|{title}", ours
        if peer:
            yield f"peer|{peer}", theirs


def word_similarity(vectors: KeyedVectors) -> float:
    return float(vectors.evaluate_word_pairs(datapath("wordsim353.tsv"))[1].statistic)


def compared(results: dict[str, Result]) -> list[tuple[str, Result, str | None, Result]]:
    found = ((title, results.get(f"speed|{title}"), peer) for title, _, peer, _ in rows(Paths(Path(), Path())))
    return [(title, ours, peer, results.get(f"peer|{peer}", {})) for title, ours, peer in found if ours]


def table(results: dict[str, Result]) -> str:
    def seconds(value: float | None) -> str:
        return "" if value is None else f"{value * 1000:.2g} ms" if value < 0.01 else f"{value:.3g} s"

    def both(key: str, ours: Result, theirs: Result, digits: int) -> str:
        return " / ".join(f"{side[key]:.{digits}f}" for side in (ours, theirs) if side.get(key) is not None)

    lines = [
        [
            title,
            *(seconds(ours.get(key)) for key in ("seconds", "warm", "python")),
            f"{peer.split(',')[0]}: {seconds(theirs['seconds'])}" if theirs else "",
            f"{theirs['seconds'] / ours['seconds']:.3g}×" if theirs else "",
            both("quality", ours, theirs, 3),
            both("gigabytes", ours, theirs, 2),
        ]
        for title, ours, peer, theirs in compared(results)
    ]
    return markdown(
        ["Path", "jaxca", "warm cache", "warm, in Python", "Peer", "Ratio", "Quality, ours / peer's", "Peak GB"], lines
    )


def chart(results: dict[str, Result], path: Path) -> None:
    ratios = {
        title.replace("`", ""): theirs["seconds"] / ours["seconds"]
        for title, ours, _, theirs in compared(results)
        if theirs
    }
    figure = Figure((8, 0.8 + 0.3 * len(ratios)), layout="constrained")
    axes, values = figure.subplots(), np.array(list(ratios.values()))
    bars = axes.barh(list(ratios), values - 1, left=1, color=np.where(values >= 1, "#d9530f", "#888888"))
    axes.bar_label(bars, [f"{value:.{0 if value >= 10 else 1}f}×" for value in values], padding=3)
    axes.set(
        xscale="log", xlabel="times as fast as the peer", xlim=(min(values, default=1) / 2, max(values, default=1) * 2)
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
