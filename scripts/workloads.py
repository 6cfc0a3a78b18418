"""The corpora, the models and the measurements that the rows of `benchmark.py` are made of."""

import itertools
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import peers
import pyarrow as pa
import pyarrow.parquet as pq
from timing import Result, launched, median, timed

import jaxca
from jaxca.data.read import read_documents, read_pairs
from jaxca.folders.chunks import chunks_of
from jaxca.topics.synthetic import synthetic_log

QUICK_LINES = 2000
LINUX_LINES = 10_000_000
SMALL, STS, ENGLISH = "100 sentences", "STS", "English corpus"
AWS, CHUNKS, LINUX = "AWS docs", "AWS chunks", "10M lines of Linux"
XQUAD = {"English": "xquad/xquad-en", "Chinese": "xquad/xquad-zh", "Thai": "xquad/xquad-th"}
FILES = {
    "Banking77": "banking77/*.csv",
    "reviews": "movie-reviews/reviews.jsonl",
    "SymPy commits": "commits-sympy/log.tsv",
    "Stack Overflow": "stackoverflow/data.jsonl",
    "SciFact": "scifact/corpus.jsonl",
    ENGLISH: "english-corpus/corpus.txt.xz",
    AWS: "aws-docs/corpus.jsonl.xz",
} | {language: f"{folder}/corpus.jsonl*" for language, folder in XQUAD.items()}

Measure = Callable[[], Result]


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
            kept = itertools.islice(self._read(name), {SMALL: 100, LINUX: LINUX_LINES}.get(name, self.most_lines))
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

    def method(
        self, name: str, corpus: str = ENGLISH, weights: str = "context", **options: Any
    ) -> Callable[[], peers.Call]:
        """Return what opens a corpus's model, and gives one of its methods."""
        return lambda: partial(getattr(jaxca.load(self.model(corpus, weights)), name), **options)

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
        return self.process(peers.__file__, *arguments)

    def call(self, make: Callable[[], peers.Call], texts: Callable[[], list[str]], singly: bool = False) -> Measure:
        """Return the measurement of a warm call on texts, or of the mean call on one. Each run has its own batch."""

        def measure() -> Result:
            call = make()
            chosen = texts()
            batches = iter([chosen[start :: self.repeats + 1] for start in range(self.repeats + 1)])
            run = (lambda batch: [call([text]) for text in batch]) if singly else call
            run(next(batches))
            seconds = timed(lambda: run(next(batches)), self.repeats)["seconds"]
            return {"seconds": seconds * (self.repeats + 1) / len(chosen) if singly else seconds}

        return measure

    def sample(self, count: int, corpus: str = ENGLISH) -> Callable[[], list[str]]:
        """Return what gives `call` enough of a corpus's lines for batches of `count`, evenly spread."""

        def texts() -> list[str]:
            lines = [line for line in self.texts(corpus) if len(line) > 20]
            wanted = min(count, self.most_lines or count) * (self.repeats + 1)
            return [lines[place * len(lines) // wanted] for place in range(wanted)]

        return texts

    def queries(self, corpus: str) -> Callable[[], list[str]]:
        """Return what gives `call` XQuAD's questions, or eight words of each of a corpus's lines."""

        def texts() -> list[str]:
            if corpus in XQUAD:
                return read_documents(self.data / XQUAD[corpus] / "queries.jsonl").texts
            lines = [line.split() for line in self.sample(1000, corpus)()]
            starts = [len(words) // 2 if corpus in (AWS, CHUNKS) else 0 for words in lines]  # those open with paths
            return [" ".join(words[start : start + 8]) for words, start in zip(lines, starts, strict=True)]

        return texts

    def _read(self, name: str) -> Iterator[str]:
        if name in (SMALL, STS):
            for pairs in map(read_pairs, sorted(self.data.glob("sts/201?/*.tsv"))):
                yield from (*pairs.first, *pairs.second)
        elif name == CHUNKS:
            pages = read_documents(self.data / FILES[AWS], id_column="_id", keep_columns=["title"])
            for file, title, text in zip(pages.ids, pages.columns["title"], pages.texts, strict=True):
                yield from (chunk.text for chunk in chunks_of(f"# {title}\n\n{text}", file))
        elif name == LINUX:
            files = sorted((self.data / "linux-source-6.1").rglob("*.[ch]"))
            np.random.default_rng(0).shuffle(files)
            for file in files:
                yield from (line for line in file.read_text(errors="replace").splitlines() if len(line.split()) > 1)
        else:
            columns = ["title", "text"] if name in ("SciFact", AWS) else []
            yield from read_documents(sorted(self.data.glob(FILES[name])), text_columns=columns).texts
