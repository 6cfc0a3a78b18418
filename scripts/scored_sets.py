"""The scorecard's public data sets, and how vectors or rankings are scored on each."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from corpora import Rated, load
from sklearn.cluster import KMeans
from sklearn.metrics import normalized_mutual_info_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

RETRIEVAL = ("scifact", "cranfield", "cisi", "npl")
LABELLED = ("stackoverflow", "search-snippets", "ohsumed", "reuters-r8", "german-news")
SINGLE = {"banking": "Banking77", "movies": "Reviews", "sts": "STS 2015", "german": "German STS"}
SETS = (*RETRIEVAL, *LABELLED, *SINGLE)


@dataclass(frozen=True)
class ScoredSet:
    """Texts to train on, with queries and judgements, or labels, or a score of their own."""

    name: str
    texts: list[str]
    queries: list[str] = field(default_factory=list)
    gains: np.ndarray | None = None
    """For each query, the judged relevance of each text."""
    labels: np.ndarray | None = None
    own_score: Callable[[np.ndarray], float] | None = None
    rated: Rated | None = None

    def scores(self, embed: Callable[[list[str]], np.ndarray]) -> dict[str, float]:
        """Return each of this set's columns of the scorecard, for an encoder of texts."""
        vectors = normalize(embed(self.texts))
        if self.queries:
            return {"Retrieval": self.ndcg(normalize(embed(self.queries)) @ vectors.T)}
        if self.rated:
            years = {"STS 2015": "2015", "STS 2012–14": ("2012", "2013", "2014")}
            return {column: self.rated.benchmark(prefix).score(vectors) for column, prefix in years.items()}
        if self.own_score:
            return {SINGLE[self.name]: self.own_score(vectors)}
        return {"Neighbours": neighbours(vectors, self.labels), "k-means": kmeans(vectors, self.labels)}

    def ndcg(self, scores: np.ndarray) -> float:
        """Return the mean nDCG@10, with linear gains, of a score for every query and text."""
        return self.ndcg_of_rows(np.argsort(-scores, axis=1, kind="stable")[:, :10])

    def ndcg_of_rows(self, ranked: np.ndarray | list[list[int]]) -> float:
        discounts = 1 / np.log2(np.arange(2, 12))
        found = [gains[rows] @ discounts[: len(rows)] for gains, rows in zip(self.gains, ranked, strict=True)]
        return float(np.mean(found / (-np.sort(-self.gains, axis=1)[:, :10] @ discounts)))


def neighbours(vectors: np.ndarray, labels: np.ndarray) -> float:
    """Return the accuracy of 10 cosine neighbours over 3 stratified, shuffled folds."""
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    return float(cross_val_score(KNeighborsClassifier(10, metric="cosine"), vectors, labels, cv=folds).mean())


def kmeans(vectors: np.ndarray, labels: np.ndarray) -> float:
    """Return the mean NMI of three single starts of k-means, with as many clusters as labels."""
    found = (KMeans(len(set(labels)), n_init=1, random_state=seed).fit_predict(vectors) for seed in range(3))
    return float(np.mean([normalized_mutual_info_score(labels, clusters) for clusters in found]))


def scored_set(data: Path, name: str) -> ScoredSet:
    if name == "sts":
        rated = Rated.sts(data / "sts")
        return ScoredSet(name, rated.texts, rated=rated)
    if name in SINGLE:
        corpus = load(data, name)
        return ScoredSet(name, corpus.texts, own_score=corpus.score)
    if name in LABELLED:
        rows = records(data / name / "data.jsonl")
        return ScoredSet(name, [row["text"] for row in rows], labels=np.array([row["label"] for row in rows]))
    documents, queries = records(data / name / "corpus.jsonl"), records(data / name / "queries.jsonl")
    row_of, query_of = ({record["_id"]: i for i, record in enumerate(table)} for table in (documents, queries))
    gains = np.zeros((len(queries), len(documents)), np.float32)
    for query, document, gain in map(str.split, (data / name / "qrels.tsv").read_text().splitlines()[1:]):
        gains[query_of[query], row_of[document]] = max(int(gain), 0)
    judged = np.flatnonzero(gains.any(1))
    texts = [f"{document['title']} {document['text']}".strip() for document in documents]
    return ScoredSet(name, texts, [queries[i]["text"] for i in judged], gains[judged])


def records(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
