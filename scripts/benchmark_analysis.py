"""Duplicates, clusters and classes on the scorecard's labelled sets, beside rensa, scikit-learn and fastText.

    python scripts/benchmark_analysis.py DATA [--only duplicates,clusters,classes,speed] [--seeds 3]

The last two columns are not in the mean. `docs/benchmarks.md` gives the method.
"""

import itertools
import lzma
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import typer
from corpora import markdown
from scored_sets import LABELLED
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from timing import process, timed

import jaxca
from jaxca.data.read import read_documents

FILES = {name: [f"{name}/data.jsonl"] for name in LABELLED}
FILES |= {"banking77": ["banking77/train.csv", "banking77/test.csv"], "reviews": ["movie-reviews/reviews.jsonl"]}
Figures = dict[str, float]

# The peers' whole processes. rensa's is its fastest mode on whole texts, which flags rows without confirming them.
RENSA = r"""
import itertools, re, sys
from rensa import RMinHash, RMinHashLSH
words = (re.findall(r"\w+", line.lower()) for line in open(sys.argv[1], encoding="utf-8"))
pairs = [list(map(" ".join, itertools.pairwise(own))) or own for own in words]
RMinHashLSH(0.65, 128, 16).query_duplicate_flags_matrix_one_shot(RMinHash.digest_matrix_from_token_sets(pairs, 128, 0))
"""
K_MEANS = """
import json, sys
from sklearn import cluster, decomposition, feature_extraction, preprocessing
texts = [json.loads(line)["text"] for line in open(sys.argv[1], encoding="utf-8")]
bags = feature_extraction.text.TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(texts)
cluster.KMeans(20).fit(preprocessing.normalize(decomposition.TruncatedSVD(300).fit_transform(bags)))
"""


def labelled(data: Path, name: str) -> tuple[list[str], np.ndarray]:
    documents = read_documents([data / file for file in FILES[name]], keep_columns=["label"])
    return documents.texts, np.array(documents.columns["label"])


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def our_originals(texts: list[str]) -> dict[int, int]:
    """Return the row that each dropped row copies."""
    return {int(copy["id"]): int(first["id"]) for first, *copies in jaxca.duplicates(texts) for copy in copies}


def minhash_originals(texts: list[str]) -> dict[int, int]:
    from rensa import RMinHash, RMinHashLSH

    pairs = [list(map(" ".join, itertools.pairwise(own))) or own for own in map(words, texts)]
    index, sketches, found = RMinHashLSH(0.65, 128, 32), RMinHash.from_token_sets(pairs, 128, 0), {}
    for row, sketch in enumerate(sketches):
        if near := [other for other in index.query(sketch) if sketch.jaccard(sketches[other]) >= 0.65]:
            found[row] = min(near)
        else:
            index.insert(row, sketch)
    return found


def duplicates(texts: list[str], labels: np.ndarray, seed: int) -> Figures:
    rng, pool = np.random.default_rng(seed), " ".join(texts).split()
    sources = rng.permutation([row for row, text in enumerate(texts) if len(text.split()) >= 20])[:1000].tolist()
    planted = [texts[row].split() for row in sources]
    for own in planted:
        for place in rng.choice(len(own), len(own) // 20, replace=False):
            own[place] = pool[rng.integers(len(pool))]
    figures, both = {}, texts + list(map(" ".join, planted))
    for name, originals in (("jaxca", our_originals), ("MinHash", minhash_originals)):
        found = originals(both)
        together = [found.get(len(texts) + n) == found.get(row, row) for n, row in enumerate(sources)]
        sets = [(set(words(texts[copy])), set(words(texts[first]))) for copy, first in originals(texts).items()]
        wrong = sum(len(a & b) < 0.4 * len(a | b) for a, b in sets) / max(len(sets), 1)
        figures |= {f"Planted copies found, {name}": np.mean(together), f"Unlike documents dropped, {name}": wrong}
    return figures


def clusters(texts: list[str], labels: np.ndarray, seed: int) -> Figures:
    model = jaxca.Doc2Vec(seed=seed).fit(texts)
    given, found = (jaxca.Clusterer(count, seed=seed).fit_predict(model) for count in (len(set(labels)), None))
    return {
        "NMI, number given": normalized_mutual_info_score(labels, given),
        "NMI, number found": normalized_mutual_info_score(labels, found),
    }


def classes(texts: list[str], labels: np.ndarray, seed: int) -> Figures:
    train, test, known, truth = train_test_split(texts, labels, test_size=0.2, stratify=labels, random_state=seed)
    rng, vectors, figures = np.random.default_rng(seed), jaxca.Doc2Vec(seed=seed).fit(train), {}
    few = np.concatenate([rng.permutation(np.flatnonzero(known == label))[:10] for label in np.unique(known)])
    for name, rows in (("all labels", np.arange(len(train))), ("ten labels", few)):
        chosen, others = [train[row] for row in rows], [train[row] for row in np.setdiff1d(range(len(train)), rows)]
        ours = jaxca.Classifier(seed=seed).fit(chosen, known[rows], others, vectors=vectors).evaluate(test, truth)
        peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=seed))
        accuracy = peer.fit(chosen, known[rows]).score(test, truth)
        figures |= {f"Accuracy, {name}": ours["accuracy"], f"Gain over LinearSVC, {name}": ours["accuracy"] - accuracy}
        figures |= {f"Calibration error, {name}": ours["calibration_error"]}
    return figures


def speeds(data: Path, work: Path) -> Iterator[tuple[str, float, float]]:
    """Yield each job with jaxca's seconds and the peer's."""
    import fasttext

    (english := work / "english.txt").write_bytes(lzma.decompress((data / "english-corpus/corpus.txt.xz").read_bytes()))
    ours = process("-m", "jaxca", "duplicates", english, "-o", work / "groups.jsonl")
    yield "`duplicates` on `english-corpus`; rensa", ours["seconds"], process("-c", RENSA, english)["seconds"]
    titles, cache = data / "stackoverflow/data.jsonl", str(work / "compiled")
    peer = process("-c", K_MEANS, titles)["seconds"]
    for name, compiled in (("first run", None), ("later runs", cache)):
        ours = process("-m", "jaxca", "cluster", titles, "--clusters", 20, compiled=compiled)
        yield f"`cluster` on 20,000 titles, {name}; TF-IDF, SVD and k-means", ours["seconds"], peer
    texts, labels = labelled(data, "stackoverflow")
    lines = (f"__label__{label} {' '.join(words(text))}\n" for text, label in zip(texts, labels, strict=True))
    (work / "fasttext.txt").write_text("".join(lines), encoding="utf-8")
    jaxca.Classifier().fit(texts, labels).save(work / "classifier")
    model, new = jaxca.load(work / "classifier"), english.read_text("utf-8").split("\n")[:100_000]
    peer = fasttext.train_supervised(str(work / "fasttext.txt"), epoch=25, lr=0.5, wordNgrams=2, verbose=0)
    seconds, cut = timed(lambda: model.predict(new))["seconds"], [" ".join(words(text)) for text in new]
    raw = timed(lambda: peer.predict([" ".join(words(text)) for text in new]))
    yield "`predict` on 100,000 raw texts; fastText", seconds, raw["seconds"]
    yield "The same; fastText on texts already tokenised", seconds, timed(lambda: peer.predict(cut))["seconds"]


def main(data: Path, only: str = "duplicates,clusters,classes,speed", seeds: int = 3) -> None:
    measures: list[Callable[..., Figures]] = [m for m in (duplicates, clusters, classes) if m.__name__ in only]
    for measure in measures:
        runs = [[measure(*labelled(data, name), seed) for seed in range(seeds)] for name in FILES]
        rows = []
        for figure in runs[0][0]:
            means = [100 * np.mean([run[figure] for run in own]) for own in runs]
            rows.append([figure, *(f"{value:.1f}" for value in [np.mean(means[: len(LABELLED)]), *means])])
        print(markdown(["× 100", "Mean", *FILES], rows), flush=True)
    if "speed" in only:
        with tempfile.TemporaryDirectory() as work:
            rows = [[job, f"{a:.2f} s", f"{b:.2f} s", f"{b / a:.1f}×"] for job, a, b in speeds(data, Path(work))]
        print(markdown(["", "jaxca", "Peer", "Speed"], rows))


if __name__ == "__main__":
    typer.run(main)
