"""What the tasks ask of a system, and how jaxca answers."""

import importlib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import jaxca
from jaxca.bench.datasets import TASKS_OF_LAYOUT, Dataset
from jaxca.bench.scores import Vectors, nearest
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError

Ranking = dict[int, float]
"""The scores of one query's best documents, by their rows."""

ON_VECTORS = ("search", "neighbours", "clusters", "classes", "similarity")
BENCH_SETTINGS = ("teacher", "train_on", "control")
"""The settings of a recipe that are no keywords of `Doc2Vec`."""
CONTROLS = ("mean", "shuffled")


class System:
    """One system on one dataset with one seed. Nothing is trained until a task asks for it."""

    tasks: ClassVar[tuple[str, ...]] = ON_VECTORS
    seeded: ClassVar[bool] = True
    libraries: ClassVar[dict[str, str]] = {}
    """The modules that it needs, each with the name of its package."""
    install: ClassVar[str] = '".[bench]"'

    def __init__(self, name: str, dataset: Dataset, seed: int, settings: dict[str, Any], stages: Path) -> None:
        self.name = name
        self.dataset = dataset
        self.seed = seed
        self.settings = settings
        self.stages = stages
        for module in self.libraries:  # before the clock starts
            importlib.import_module(module)

    def embed(self, texts: list[str]) -> Vectors:
        """Return the vectors of new texts."""
        raise NotImplementedError

    def embed_corpus(self) -> Vectors:
        """Return the vectors of the dataset's texts."""
        return self.embed(self.dataset.texts)

    @cached_property
    def vectors(self) -> Vectors:
        """The vectors of the dataset's texts, at length 1."""
        return unit(np.asarray(self.embed_corpus(), np.float32))

    def rank(self, queries: list[str], depth: int) -> dict[str, list[Ranking]]:
        """Return each query's best documents, under the name of each way in which the system ranks."""
        rows, scores = nearest(unit(np.asarray(self.embed(queries), np.float32)), self.vectors, depth)
        return {self.name: [dict(zip(*own, strict=True)) for own in zip(rows.tolist(), scores.tolist(), strict=True)]}

    def classify(self, texts: list[str], labels: list[str], unlabelled: list[str], new: list[str]) -> Iterable[str]:
        """Train a classifier on nothing but `texts` and `unlabelled`, and return the labels of `new`."""
        raise NotImplementedError

    def cluster(self, count: int | None) -> np.ndarray:
        """Return each text's cluster. Without a `count`, the system chooses the number of clusters."""
        raise NotImplementedError

    def originals(self, texts: list[str]) -> dict[int, int]:
        """Return, for each row that the system would drop as a copy, the row that it would keep."""
        raise NotImplementedError


class Jaxca(System):
    tasks = tuple(task for tasks in TASKS_OF_LAYOUT.values() for task in tasks)
    libraries: ClassVar = {"jax": "jax"}

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """The keywords of the estimators."""
        return {name: value for name, value in self.settings.items() if name not in BENCH_SETTINGS} | {
            "seed": self.seed
        }

    @cached_property
    def model(self) -> Any:
        return self._fit(self.keywords)

    def embed(self, texts: list[str]) -> Vectors:
        if "control" in self.settings:
            return self._embed_with_control(texts)
        return self.model.transform(texts)

    def embed_corpus(self) -> Vectors:
        return self.model.vectors if self._holds_corpus else super().embed_corpus()

    def rank(self, queries: list[str], depth: int) -> dict[str, list[Ranking]]:
        if not self._holds_corpus:
            return {"jaxca-vectors": super().rank(queries, depth)[self.name]}
        found = {
            "jaxca": self.model.search(queries, depth, marks=None),
            "jaxca-vectors": self.model.similar(queries, depth),
        }
        return {name: [{int(hit["id"]): hit["score"] for hit in hits} for hits in own] for name, own in found.items()}

    def classify(self, texts: list[str], labels: list[str], unlabelled: list[str], new: list[str]) -> Iterable[str]:
        vectors = self._fit(self.keywords, texts + unlabelled)
        classifier = jaxca.Classifier(seed=self.seed).fit(texts, labels, unlabelled or None, vectors=vectors)
        return classifier.predict(new)

    def cluster(self, count: int | None) -> np.ndarray:
        clusterer = jaxca.Clusterer(count, seed=self.seed).fit(self.model)
        return clusterer.predict(self.dataset.texts) if "train_on" in self.settings else clusterer.labels_

    def originals(self, texts: list[str]) -> dict[int, int]:
        return {int(copy["id"]): int(first["id"]) for first, *copies in jaxca.duplicates(texts) for copy in copies}

    @property
    def _holds_corpus(self) -> bool:
        """Whether the model's stored documents and vectors are those to be scored."""
        return "train_on" not in self.settings and "control" not in self.settings

    def _fit(self, keywords: dict[str, Any], texts: list[str] | None = None) -> Any:
        corpus = Path(self.settings["train_on"]) if "train_on" in self.settings else texts or self.dataset.file
        teacher: dict[str, Any] = {"teacher": self.settings["teacher"]} if "teacher" in self.settings else {}
        return jaxca.Doc2Vec(**keywords).fit(corpus, cache_dir=self.stages, **teacher)

    def _embed_with_control(self, texts: list[str]) -> Vectors:
        """Pool the model's word vectors with a control in the place of the factor that its weights add to their prior.

        `mean` gives each occurrence its word's mean factor, and `shuffled` deals a text's factors out at random.
        """
        from scipy import sparse

        weighed = self.model.word_weights(texts)
        prior = np.concatenate([text.weights for text in self._prior_model.word_weights(texts)])
        factors = np.concatenate([text.weights for text in weighed]) / prior
        lengths = [len(text.tokens) for text in weighed]
        words, numbers = np.unique([word for text in weighed for word in text.tokens], return_inverse=True)
        if self.settings["control"] == "mean":
            factors = (np.bincount(numbers, factors) / np.bincount(numbers))[numbers]
        else:
            owners = np.repeat(np.arange(len(texts)), lengths)
            factors = factors[np.lexsort((np.random.default_rng(self.seed).random(len(factors)), owners))]
        table = self.model.wv
        word_vectors = [table[word] if word in table else np.zeros(table.vector_size) for word in words.tolist()]
        bags = sparse.csr_array((prior * factors, numbers, np.cumsum([0, *lengths])), (len(texts), len(words)))
        return bags @ np.array(word_vectors)

    @cached_property
    def _prior_model(self) -> Any:
        """A model whose weights are those that this one's multiply."""
        by_network = self.keywords.get("weights") in ("cnn", "gru")
        weights = self.keywords.get("prior", "context") if by_network else "idf"
        return self._fit(
            {name: value for name, value in self.keywords.items() if name != "prior"} | {"weights": weights}
        )


def setting_names(layout: str) -> set[str]:
    """Return the settings that apply to a dataset of this layout."""
    if layout == "log":
        return set(jaxca.NextTopicPredictor.schema.defaults())
    return {*jaxca.Doc2Vec.schema.defaults(), *BENCH_SETTINGS}


def check_settings(layout: str, settings: dict[str, Any]) -> None:
    """Refuse settings that training would refuse."""
    if layout == "log":
        jaxca.NextTopicPredictor(**settings)
        return
    jaxca.Doc2Vec(**{name: value for name, value in settings.items() if name not in BENCH_SETTINGS})
    if settings.get("control", CONTROLS[0]) not in CONTROLS:
        raise JaxcaError(f"control cannot be {settings['control']!r}. Choose from: {', '.join(CONTROLS)}.")
