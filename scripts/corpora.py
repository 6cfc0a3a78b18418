"""The public data sets that the benchmarks use, and how each is scored. `docs/benchmarks.md` says where to get them."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from jaxca.data.read import Pairs, read_documents, read_log, read_pairs


@dataclass(frozen=True)
class Benchmark:
    texts: list[str]
    score: Callable[[np.ndarray], float] | None = None
    """Of the texts' vectors, dense or sparse, in their order."""

    def write(self, path: Path) -> Path:
        path.write_text("".join(" ".join(text.split()) + "\n" for text in self.texts), encoding="utf-8")
        return path


class Rated:
    """The sentences of rated pairs, lower-cased and shuffled, as the STS protocol asks."""

    def __init__(self, files: dict[str, Path]) -> None:
        self.pairs: dict[str, Pairs] = {name: read_pairs(file) for name, file in files.items()}
        named = [(name, text.lower()) for name, pairs in self.pairs.items() for text in (*pairs.first, *pairs.second)]
        self._order = np.random.default_rng(0).permutation(len(named))
        self.sets, self.texts = (list(column) for column in zip(*(named[i] for i in self._order), strict=True))

    @classmethod
    def sts(cls, folder: Path) -> "Rated":
        return cls({f"{file.parent.name}/{file.stem}": file for file in sorted(folder.glob("201[2-5]/*.tsv"))})

    def pearson(self, vectors: np.ndarray, prefix: str | tuple[str, ...] = "") -> dict[str, float]:
        """For each set whose name starts with `prefix`."""
        vectors, start, scores = normalize(vectors)[np.argsort(self._order)], 0, {}
        for name, pairs in self.pairs.items():
            count = len(pairs.scores)
            a, b = vectors[start : start + count], vectors[start + count : start + 2 * count]
            cosines = np.asarray((a.multiply(b) if hasattr(a, "multiply") else a * b).sum(1)).ravel()
            start += 2 * count
            if name.startswith(prefix):
                scores[name] = float(np.corrcoef(cosines, pairs.scores)[0, 1])
        return scores

    def benchmark(self, prefix: str | tuple[str, ...] = "") -> Benchmark:
        return Benchmark(self.texts, lambda vectors: float(np.mean(list(self.pearson(vectors, prefix).values()))))


def labelled(files: list[Path], classifier: object, column: str = "label") -> Benchmark:
    """Labels that are too rare to be in every fold are not scored."""
    documents, folds = read_documents(files, keep_columns=[column]), StratifiedKFold(3, shuffle=True, random_state=0)
    _, labels, counts = np.unique(documents.columns[column], return_inverse=True, return_counts=True)
    rows = counts[labels] >= 3
    return Benchmark(
        documents.texts,
        lambda vectors: float(cross_val_score(classifier, normalize(vectors[rows]), labels[rows], cv=folds).mean()),
    )


def load(data: Path, name: str) -> Benchmark:
    """One corpus from the data folder."""
    if name in ("sts", "small"):
        sts = Rated.sts(data / "sts").benchmark("2015")
        return sts if name == "sts" else Benchmark(sts.texts[:100])
    if name == "german":
        return Rated({file.stem: file for file in sorted((data / "stsb-german").glob("*.csv"))}).benchmark()
    if name == "banking":
        files = [data / "banking77" / f"{split}.csv" for split in ("train", "test")]
        return labelled(files, KNeighborsClassifier(10, metric="cosine"))
    if name == "movies":
        return labelled([data / "movie-reviews/reviews.jsonl"], LogisticRegression(C=30, max_iter=1000))
    if name == "sympy":
        return labelled([data / "commits-sympy/log.tsv"], KNeighborsClassifier(10, metric="cosine"), "user")
    if name == "scifact":
        return Benchmark(read_documents(data / "scifact/corpus.jsonl", text_columns=["title", "text"]).texts)
    files = {"english": "english-corpus/corpus.txt.xz", "commits": "commits-rails/log.tsv"}
    return Benchmark(read_documents(data / files[name]).texts)


def log_table(log: Path, since: str) -> pa.Table:
    """The log in time order, its times as text so that each keeps its own offset."""
    rows = read_log(log)
    order = np.argsort(rows.instants, kind="stable")
    order = order[rows.instants[order] >= np.datetime64(since, "us").astype(np.int64)]
    zones = (timezone(timedelta(seconds=offset)) for offset in rows.offsets.tolist())
    times = [datetime.fromtimestamp(at / 1e6, zone).isoformat() for at, zone in zip(rows.instants, zones, strict=True)]
    return pa.table({"user": rows.users, "time": times, "text": rows.texts}).take(order)


class Results(dict):
    """Results by name, in a JSON file, so that a script which was stopped goes on where it was."""

    def __init__(self, path: Path) -> None:
        super().__init__(json.loads(path.read_text()) if path.exists() else {})
        self.path = path

    def once(self, name: str, compute: Callable[[], object]) -> object:
        if name not in self:
            self[name] = compute()
            partial = self.path.with_suffix(".partial")
            partial.write_text(json.dumps(self, indent=1))
            partial.replace(self.path)
            print(f"{name}: {self[name]}", flush=True)
        return self[name]


def markdown(header: list[str], rows: list[list[object]]) -> str:
    def line(cells: list[object]) -> str:
        shown = (
            "" if c is None else f"{c:.3f}".replace("0.", ".", abs(c) < 1) if isinstance(c, float) else str(c)
            for c in cells
        )
        return "| " + " | ".join(shown) + " |\n"

    return line(header) + line(["---"] * len(header)) + "".join(map(line, rows))


def write_table(page: str, name: str, table: str) -> None:
    """Put a table between its markers in a page of the docs."""
    path = Path(__file__).parent.parent / "docs" / page
    text = re.sub(rf"(?s)(<!-- {name} -->\n).*?(<!-- end -->)", rf"\g<1>{table}\g<2>", path.read_text("utf-8"), count=1)
    path.write_text(text, "utf-8")
