"""The tasks: what each asks of a system, and how the answers are scored. Every system is scored by the same code."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

import jaxca
from jaxca.analysis.retrieval_scores import DEPTH, MEASURES, retrieval_scores
from jaxca.bench.scores import FOLDS, Figure, Vectors, correlation, nearest
from jaxca.bench.systems import System
from jaxca.errors import JaxcaError

NEIGHBOURS = 10
FEW_LABELS = 10
MOST_PLANTED = 1000
WORDS_PER_EDIT = 20
COUNTS = "counts"
"""The system name of the best count baseline of a log. It is scored on the topics of each cell."""


@dataclass
class Trial:
    """One system's run through its tasks."""

    system: System
    timed: Callable[[], AbstractContextManager[Any]]
    """Surrounds the system's own work, so that scoring adds nothing to its time or memory."""
    figures: list[Figure] = field(default_factory=list)
    answers: list[tuple[str, str, str, str | None, float | None]] = field(default_factory=list)
    """What the figures were computed from: the system, the task, a query or text, an answer to it and a score."""

    @property
    def truth(self) -> dict[str, Any]:
        return self.system.dataset.truth

    def vectors(self) -> Vectors:
        with self.timed():
            return self.system.vectors

    def labelled(self) -> tuple[Vectors, np.ndarray, np.ndarray]:
        """Return the labelled texts' vectors, the names of the classes, and each text's class."""
        names, classes = np.unique(self.truth["labels"], return_inverse=True)
        return self.vectors()[self.truth["rows"]], names, classes

    def keep(self, task: str, queries: Sequence[str], answers: Iterable[Any]) -> None:
        name = self.system.name
        self.answers += [(name, task, query, str(one), None) for query, one in zip(queries, answers, strict=True)]

    def score_labels(self, metric: str, places: Iterable[int], predicted: Iterable[str]) -> None:
        """Add the accuracy of the labels that were predicted for these labelled texts."""
        places = list(places)
        predicted = list(predicted)
        ids = [self.truth["ids"][place] for place in places]
        right = [self.truth["labels"][place] == label for place, label in zip(places, predicted, strict=True)]
        self.figures.append(Figure.mean(self.system.name, metric, right, ids))
        self.keep(metric, ids, predicted)

    def score_clusters(self, metric: str, found: np.ndarray) -> None:
        """Add the normalised mutual information of the labelled texts' clusters and labels."""
        from sklearn.metrics import normalized_mutual_info_score

        classes = np.unique(self.truth["labels"], return_inverse=True)[1]

        def nmi(kept: np.ndarray) -> float:
            return normalized_mutual_info_score(classes[kept], found[kept])

        self.figures.append(Figure.jackknifed(self.system.name, metric, nmi, len(classes)))
        self.keep(metric, self.truth["ids"], found.tolist())


def search(trial: Trial) -> None:
    """Score the rankings as `trec_eval` does."""
    queries = trial.truth["queries"]
    with trial.timed():
        rankings = trial.system.rank(list(queries.values()), DEPTH)
    ids = trial.truth["ids"]
    for system, own in rankings.items():
        scores = []
        for query, ranking in zip(queries, own, strict=True):
            run = {ids[row]: score for row, score in ranking.items()}
            scores.append(retrieval_scores(run, trial.truth["grades"][query]))
            trial.answers += [(system, "search", query, document, score) for document, score in run.items()]
        trial.figures += [Figure.mean(system, name, [one[name] for one in scores], queries) for name in MEASURES]


def neighbours(trial: Trial) -> None:
    """Label each text by the votes of its nearest neighbours in the other folds. A tie goes to the first label."""
    vectors, names, classes = trial.labelled()
    predicted = np.empty_like(classes)
    for train, test in _folds(classes):
        votes = classes[train][nearest(vectors[test], vectors[train], NEIGHBOURS)[0]]
        votes.sort(axis=1)
        support = (votes[:, :, None] == votes[:, None, :]).sum(axis=2)
        predicted[test] = votes[np.arange(len(test)), support.argmax(axis=1)]
    trial.score_labels("knn_accuracy", range(len(classes)), names[predicted].tolist())


def clusters(trial: Trial) -> None:
    """Run k-means on the vectors, with as many clusters as labels."""
    from sklearn.cluster import KMeans

    vectors, names, _ = trial.labelled()
    trial.score_clusters("nmi", KMeans(len(names), n_init=1, random_state=trial.system.seed).fit_predict(vectors))


def classes(trial: Trial) -> None:
    """Label each text with a linear classifier that learnt from the vectors of the other folds."""
    from sklearn.linear_model import RidgeClassifier

    vectors, names, truth = trial.labelled()
    predicted = np.empty_like(truth)
    for train, test in _folds(truth):
        predicted[test] = RidgeClassifier().fit(vectors[train], truth[train]).predict(vectors[test])
    trial.score_labels("accuracy", range(len(truth)), names[predicted].tolist())


def clusterer(trial: Trial) -> None:
    """Score the system's own clusters, with their number given and with it found."""
    for metric, count in (("clusterer_nmi", len(set(trial.truth["labels"]))), ("clusterer_nmi/unaided", None)):
        with trial.timed():
            found = trial.system.cluster(count)
        trial.score_clusters(metric, found[trial.truth["rows"]])


def classifier(trial: Trial) -> None:
    """Score the system's own classifier on a fifth of each class, with all other labels and with only a few."""
    labels = np.array(trial.truth["labels"])
    texts = np.array(trial.system.dataset.texts, object)[trial.truth["rows"]]
    order = np.random.default_rng(0).permutation(len(labels))
    members = [order[labels[order] == label] for label in np.unique(labels)]
    test = np.sort(np.concatenate([own[::5] for own in members]))
    train = np.setdiff1d(order, test)
    few = np.concatenate([own[~np.isin(own, test)][:FEW_LABELS] for own in members])
    for metric, known in (("classifier_accuracy", train), ("classifier_accuracy/few", few)):
        unlabelled = texts[np.setdiff1d(train, known)].tolist()
        with trial.timed():
            predicted = trial.system.classify(
                texts[known].tolist(), labels[known].tolist(), unlabelled, list(texts[test])
            )
        trial.score_labels(metric, test.tolist(), predicted)


def copies(trial: Trial) -> None:
    """Plant edited copies of long texts, and count those that the system groups with their sources."""
    texts = trial.system.dataset.texts
    random = np.random.default_rng(0)
    long_rows = [row for row, text in enumerate(texts) if len(text.split()) >= WORDS_PER_EDIT]
    if not long_rows:
        raise JaxcaError(f"the task 'copies' needs texts of {WORDS_PER_EDIT} words or more. Leave it out.")
    sources = random.permutation(long_rows)[:MOST_PLANTED].tolist()
    pool = " ".join(texts).split()
    planted = []
    for row in sources:
        words = texts[row].split()
        for place in random.choice(len(words), len(words) // WORDS_PER_EDIT, replace=False):
            words[place] = pool[random.integers(len(pool))]
        planted.append(" ".join(words))
    with trial.timed():
        kept = trial.system.originals(texts + planted)
    found = [kept.get(copy, copy) == kept.get(row, row) for copy, row in enumerate(sources, len(texts))]
    trial.figures.append(Figure.mean(trial.system.name, "copies_found", found, [str(row) for row in sources]))


def similarity(trial: Trial) -> None:
    """Correlate the pairs' cosines with their ratings. Over several files, a figure is the mean of theirs."""
    from scipy.stats import rankdata

    vectors = trial.vectors()
    first, second = np.array(trial.truth["rows"]).T
    cosines = np.vecdot(vectors[first], vectors[second]).astype(float)
    ratings = np.array(trial.truth["ratings"])
    files = np.array(trial.truth["files"])
    in_file = {name: files == name for name in dict.fromkeys(trial.truth["files"])}

    def mean_correlation(scale: Callable[[np.ndarray], np.ndarray], names: Iterable[str], kept: np.ndarray) -> float:
        masks = [in_file[name] & kept for name in names]
        return float(np.mean([correlation(scale(cosines[mask]), scale(ratings[mask])) for mask in masks]))

    statistics = {
        "pearson": partial(mean_correlation, np.asarray, in_file),
        "spearman": partial(mean_correlation, rankdata, in_file),
    }
    for subset, names in trial.truth["subsets"].items():
        statistics[f"pearson/{subset}"] = partial(mean_correlation, np.asarray, names)
    name = trial.system.name
    trial.figures += [Figure.jackknifed(name, metric, own, len(ratings)) for metric, own in statistics.items()]
    trial.answers += [(name, "similarity", str(pair), None, cosine) for pair, cosine in enumerate(cosines.tolist())]


def next_topic(trial: Trial) -> None:
    """Train on the start of a log and forecast its end, beside the best count baseline on the same topics."""
    system = trial.system
    with trial.timed():
        evaluation = jaxca.NextTopicPredictor(**system.settings, seed=system.seed).evaluate(system.dataset.file)
    scored = {str(row): one for row, one in enumerate(evaluation.predictions()) if one["ranked"] is not None}
    ranks = np.array([one["ranked"].index(one["topic"]) + 1 for one in scored.values()])
    report = evaluation.report
    counted = report["topic"][report["best_baseline"]]
    # One user's queries are not independent, so the interval is the evaluation's own, which allows for that.
    gain = [(report["mrr_ratio"][end] - 1) * counted["mrr"]["value"] for end in ("value", "low", "high")]
    for metric, scores in {"mrr": 1 / ranks, "top1": ranks == 1, "top5": ranks <= 5}.items():
        own_gain = gain if metric == "mrr" else []
        samples = scores.astype(float).tolist()
        trial.figures.append(Figure(system.name, metric, float(scores.mean()), samples, list(scored), own_gain))
        trial.figures.append(Figure(COUNTS, metric, counted[metric]["value"]))
    trial.keep("next-topic", list(scored), [one["ranked"][0] for one in scored.values()])


def _folds(classes: np.ndarray) -> Iterable[tuple[np.ndarray, np.ndarray]]:
    """Return the same folds for every system and seed, so that their scores pair up."""
    from sklearn.model_selection import StratifiedKFold

    return StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(classes, classes)


TASKS: dict[str, Callable[[Trial], None]] = {
    "search": search,
    "neighbours": neighbours,
    "clusters": clusters,
    "classes": classes,
    "clusterer": clusterer,
    "classifier": classifier,
    "copies": copies,
    "similarity": similarity,
    "next-topic": next_topic,
}
