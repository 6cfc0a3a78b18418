"""The quality of the default settings beside gensim and TF-IDF. `benchmark.py` runs it."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from corpora import Benchmark, load, markdown
from gensim.models.doc2vec import Doc2Vec, TaggedDocument
from peers import RECIPES, words
from sklearn.feature_extraction.text import TfidfVectorizer

import jaxca
from jaxca.cli.main import run

SEEDS = (0, 1, 2)
SETS = {"sts": "STS 2015", "german": "German STS", "banking": "Banking77", "movies": "Movie reviews"}
ALONE = ("--weights", "cnn", "--set", "prior=none")
MINILM = ("--init-vectors", "sentence-transformers/all-MiniLM-L6-v2")
ROWS = {
    # Each row: the flags of `jaxca train`, and the sets that it is scored on.
    "jaxca, `idf` (the default)": ((), SETS),
    "jaxca, `none`": (("--weights", "none"), SETS),
    "jaxca, `idf`, untrained": (("--set", "context_rate=0", "--epochs", "1"), SETS),
    "jaxca, `cnn`": (("--weights", "cnn"), ("sts",)),
    "jaxca, shifts alone": (ALONE, ("sts",)),
    "jaxca, `idf` from a MiniLM start": (MINILM, ("sts",)),
    "jaxca, `idf` from a MiniLM start, untrained": ((*MINILM, "--set", "context_rate=0", "--epochs", "1"), ("sts",)),
}
SHUFFLED = ("jaxca, `cnn`", "jaxca, shifts alone")


def measurements(data: Path, work: Path) -> Iterator[tuple[str, Callable[[], float]]]:
    """Named `quality|row|set|seed`."""
    corpus = cache(partial(load, data))

    def model(row: str, name: str, seed: int) -> Path:
        folder = work / f"quality-{list(ROWS).index(row)}-{name}-{seed}"
        file = corpus(name).write(work / f"{name}.txt")
        command = ["train", file, "-o", folder, "--seed", seed, "--cache-dir", work / "stages", *ROWS[row][0]]
        if not folder.exists() and run([str(part) for part in command]):
            raise SystemExit(f"training failed: {command}")
        return folder

    def ours(row: str, name: str, seed: int) -> float:
        run(["embed", str(model(row, name, seed)), str(work / f"{name}.txt"), "-o", str(work / "vectors.npy")])
        return corpus(name).score(np.load(work / "vectors.npy"))

    def shuffled(row: str, name: str, seed: int) -> float:
        """The control: the same weights, dealt to each document's words at random. A prior stays in place."""
        texts, rng = corpus(name).texts, np.random.default_rng(seed)
        tokens, weights = zip(*jaxca.load(model(row, name, seed)).word_weights(texts), strict=True)
        priors = [np.ones(len(psi)) for psi in weights]
        if ROWS[row][0] != ALONE:
            priors = [prior for _, prior in jaxca.load(model(next(iter(ROWS)), name, seed)).word_weights(texts)]
        dealt = [prior * rng.permutation(psi / prior) for psi, prior in zip(weights, priors, strict=True)]
        return corpus(name).score(
            jaxca.Doc2Vec(weights="none", seed=seed).fit(tokens, occurrence_weights=dealt).vectors
        )

    for row, (_, names) in ROWS.items():
        for name in names:
            for seed in SEEDS:
                yield f"quality|{row}|{name}|{seed}", partial(ours, row, name, seed)
                if row in SHUFFLED:
                    yield f"quality|{row}, shuffled|{name}|{seed}", partial(shuffled, row, name, seed)
    for name in SETS:
        yield f"quality|TF-IDF of words|{name}|0", lambda name=name: tfidf(corpus(name), sublinear_tf=True)
    for name in ("sts", "german"):
        grams = {"analyzer": "char_wb", "ngram_range": (3, 5)}
        yield (
            f"quality|TF-IDF of character 3–5-grams|{name}|0",
            lambda name=name, grams=grams: tfidf(corpus(name), **grams),
        )
    for name, recipe in (("banking", "joint"), ("movies", "plain"), ("german", "reference"), ("sts", "reference")):
        yield f"quality|gensim|{name}|0", lambda name=name, recipe=recipe: gensim(corpus(name), recipe)


def tfidf(corpus: Benchmark, **options: object) -> float:
    return corpus.score(TfidfVectorizer(**options).fit_transform(corpus.texts))


def gensim(corpus: Benchmark, recipe: str) -> float:
    """From `documents=`, which scores better than gensim's faster `corpus_file` mode."""
    documents = [TaggedDocument(words(text, recipe == "reference"), [i]) for i, text in enumerate(corpus.texts)]
    return corpus.score(Doc2Vec(documents, **RECIPES[recipe]).dv.vectors)


def table(results: dict[str, object]) -> str:
    scores: dict[str, dict[str, list[float]]] = {}
    for key, value in results.items():
        if key.startswith("quality|"):
            _, row, name, _ = key.split("|")
            scores.setdefault(row, {}).setdefault(name, []).append(value)
    rows = [
        [row, *(float(np.mean(sets[name])) if name in sets else None for name in SETS)] for row, sets in scores.items()
    ]
    return markdown(["", *SETS.values()], sorted(rows, key=lambda row: not row[0].startswith("jaxca")))
