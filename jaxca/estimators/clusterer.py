"""`jaxca.Clusterer`: clusters of texts, each with its size, its telling words and its typical texts."""

import itertools
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from jaxtyping import Int64

from jaxca.analysis.clusters import Clusters, Labels, best_of_each, find_clusters, typical_members
from jaxca.analysis.names import cluster_names
from jaxca.config.documents import WordSettings
from jaxca.config.settings import Settings, setting
from jaxca.data.read import iter_documents
from jaxca.data.text.copies import first_copies
from jaxca.data.text.cuts import Cut
from jaxca.data.text.reader import TextReader
from jaxca.embed.encoder import Encoder
from jaxca.errors import JaxcaError, check_keywords, log
from jaxca.estimators.doc2vec import READING, Doc2Vec
from jaxca.estimators.on_vectors import OnVectors, WithDocumentSettings, table_options
from jaxca.estimators.teacher_reading import embed_with_teacher
from jaxca.estimators.transformer import text_tags
from jaxca.estimators.words import indexed_words
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.runtime.random import random
from jaxca.storage.files import ArrayFile, TableFile
from jaxca.storage.folder import Stored

SUBJECT_VECTORS = {
    # Search wants a text's exact words, so by default short texts hardly move the words from their spelling. Clusters
    # of such vectors can be clusters of prefixes. With these values, words learn from the company that they keep.
    "full_length": 8,
    "passage_temperature": 0.4,
    "passage_rate": 8,
    "vector_size": 128,
    "levelled": 32,
}
FINE_VECTORS = {"vector_size": 256, "levelled": 128}
"""For more clusters than the directions that are levelled above, because fine differences need more room."""
NAMES = 10
TYPICAL = 3
TYPICAL_CHARACTERS = 300
NAMING_TEXTS = 400
NAMING_CHARACTERS = 2000
"""A cluster is named from the openings of a sample of its texts, so the corpus need not be tokenised again."""

Rows = Int64[np.ndarray, " rows"]


@dataclass(frozen=True)
class ClusterSettings(Settings):
    n_clusters: int | None = setting(None, low=1)


@dataclass(frozen=True)
class _Fitted:
    encoder: Encoder
    clusters: Clusters
    labels: Labels
    summaries: list[dict[str, Any]]
    about: dict[str, Any]


class Clusterer(OnVectors):
    """Clusters of texts, whose number is found if it is not given. Takes any setting of `Doc2Vec` as a keyword."""

    kind = "clusterer"
    schema = WithDocumentSettings(ClusterSettings, SUBJECT_VECTORS)

    def __init__(self, n_clusters: int | None = None, **settings: Any) -> None:
        super().__init__(n_clusters=n_clusters, **settings)

    @check_keywords(*READING)
    def fit(
        self, texts: Any, y: Any = None, *, ids: Iterable[Any] | None = None, teacher: Any = None, **reading: Any
    ) -> Self:
        """Train vectors on `texts` and cluster them, or cluster the documents of a trained `Doc2Vec`.

        A `teacher` is a pretrained encoder that reads the texts, as for `Doc2Vec.fit`.
        """
        own, settings = self.schema.of(self.get_params())
        if not isinstance(texts, Doc2Vec):
            doc2vec = self.train_vectors(texts, ids=ids, teacher=teacher, **reading)
        elif teacher is None:
            doc2vec = texts
        else:
            raise JaxcaError("a model's vectors are clustered as they are. Give the teacher with the corpus itself.")
        with Progress.current().stage("clustering", 0, "texts") as stage:
            clusters, labels = find_clusters(doc2vec.model.collection, own.n_clusters, settings.start.seed)
            stage.advance(len(labels))
        count = len(clusters)
        sizes = np.bincount(labels[labels >= 0], minlength=count).tolist()
        names = names_of_model(doc2vec, labels, count)
        typical = _typical_records(doc2vec, labels, count, settings.model.keep_texts)
        summaries = [{"cluster": n, "size": sizes[n], "words": names[n], "typical": typical[n]} for n in range(count)]
        about = {
            "requested": self._requested(),
            "settings": vars(own) | doc2vec.settings,
            "history": doc2vec.history,
            "columns": doc2vec.columns,
            "rounding": doc2vec.model.output_rounding,
        }
        self._fitted = _Fitted(doc2vec.model.encoder, clusters, labels, summaries, about)
        return self

    def train_vectors(self, texts: Any, *, teacher: Any = None, **options: Any) -> Doc2Vec:
        """Return the model that `fit` would train on these texts. Fit to it to try several numbers of clusters."""
        own, _ = self.schema.of(self.get_params())
        is_fine = (own.n_clusters or 0) > SUBJECT_VECTORS["levelled"]
        doc2vec = self._doc2vec(taught=teacher is not None, **FINE_VECTORS if is_fine else {})
        return doc2vec.fit(texts, teacher=teacher, **options)

    def fit_predict(self, texts: Any, y: Any = None, **options: Any) -> Labels:
        return self.fit(texts, **options).labels_

    @check_keywords(*READING)
    def predict(self, texts: Any, *, teacher: Any = None, **reading: Any) -> Labels:
        """Return each text's cluster, whatever else is in the batch. A text with no words gets -1.

        Clusters that a teacher made run it again. If it is a function, a loaded clusterer needs it as `teacher`.
        """
        labels = map(self._model.clusters.assign, self._embed(texts, teacher, reading))
        return np.concatenate([np.empty(0, np.int64), *labels])

    @check_keywords(*READING)
    def score(self, texts: Any, y: Any = None, *, teacher: Any = None, **reading: Any) -> float:
        """Return the mean cosine of the texts with their clusters' centres, which grows with their number."""
        cosines = list(map(self._model.clusters.cosines, self._embed(texts, teacher, reading)))
        if not sum(map(len, cosines)):
            raise JaxcaError("there are no texts to score. Give at least one.")
        return float(np.concatenate(cosines).mean())

    @property
    def labels_(self) -> Labels:
        """The cluster of each text that `fit` was given. Cluster 0 is the largest."""
        return self._model.labels

    @property
    def n_clusters_(self) -> int:
        return len(self._model.clusters)

    @property
    def clusters_(self) -> list[dict[str, Any]]:
        """Each cluster's number, `size`, telling `words` and `typical` documents."""
        return self._model.summaries

    @property
    def columns(self) -> dict[str, Any]:
        """The column options that the vectors were trained with."""
        return self._model.about["columns"]

    def __sklearn_tags__(self) -> Any:
        return text_tags("clusterer")

    @property
    def _model(self) -> _Fitted:
        return self._require_fitted()

    def _embed(self, texts: Any, teacher: Any, reading: dict[str, Any]) -> Iterable[np.ndarray]:
        encoder = self._model.encoder
        devices = Devices(self.device)
        blocks = iter_documents(texts, **table_options(texts, reading, self.columns))
        if encoder.teacher is None and teacher is not None:
            raise JaxcaError("these clusters were made without a teacher. Leave it out, or make them again with it.")
        with devices.as_default():
            if encoder.teacher is None:
                for pooled in encoder.embed_all(encoder.read(blocks), self._model.about["rounding"], devices):
                    yield pooled.vectors.floats()
            else:
                read = encoder.teacher.load(teacher, self.device, "assign texts to these clusters").documents
                for block in blocks:
                    yield embed_with_teacher(encoder, read, block.texts, devices)

    def _stored(self) -> Stored:
        model = self._model
        constants, arrays = model.encoder.stored()
        typical = [record for summary in model.summaries for record in summary["typical"]]
        texts = f"The first {TYPICAL_CHARACTERS} characters of those typical texts (keep_texts=false leaves them out)."
        about = {
            "counts": {"clusters": len(model.clusters), "documents": len(model.labels)},
            "user_data": [
                "The words of the documents with their counts and vectors, rare ones such as names included.",
                "Each document's cluster, and means of like documents' vectors. An odd document can be alone in one.",
                f"Each cluster's telling words, and the ids of its typical documents, {len(typical):,} in all.",
                texts if any("text" in record for record in typical) else "No texts.",
            ],
        }
        files = {
            "encoder": ArrayFile(arrays),
            "clusters": ArrayFile({"clusters": model.clusters.arrays(), "labels": model.labels}),
            "summaries": TableFile.of({"summary": list(map(json.dumps, model.summaries))}),
        }
        return Stored(self.kind, model.about | about | {"encoder": constants}, files)

    @staticmethod
    def _restore(stored: Stored, regressor: Any) -> _Fitted:
        encoder = Encoder.restore(stored.about["encoder"], stored.arrays("encoder")).with_regressor(regressor)
        arrays = stored.arrays("clusters")
        summaries = list(map(json.loads, stored.table("summaries").read("summary")))
        return _Fitted(encoder, Clusters.restore(arrays["clusters"]), arrays["labels"], summaries, stored.about)


def names_of_model(doc2vec: Doc2Vec, labels: Labels, count: int) -> list[list[str]]:
    """Return the telling words and phrases of each cluster of a model's documents."""
    encoder = doc2vec.model.encoder
    collection = doc2vec.model.collection
    if collection.labels.has_texts:
        return names_of_texts(encoder.reader, collection.labels.texts_of, labels, count)
    indexes = [part.postings for part in collection.parts if part.postings]
    if len(indexes) < len(collection.parts):
        log.warning("This model keeps neither texts nor words, so its clusters have no telling words. Train it again.")
        return [[] for _ in range(count)]
    corpus, words = indexed_words(encoder, indexes)
    rows = _naming_rows(labels, count)
    rows = rows[corpus.take(rows).originals() == np.arange(len(rows))]
    sample = corpus.take(rows)
    cut = Cut(sample.tokens, sample.offsets, words)
    return cluster_names(cut, None, encoder.reader.terms(words), labels[rows], count, NAMES)


def names_of_texts(
    reader: TextReader, texts_of: Callable[[Rows], list[str]], labels: Labels, count: int
) -> list[list[str]]:
    """Return the telling words and phrases of each cluster, from a sample of its texts. Copies count once."""
    rows = _naming_rows(labels, count)
    texts = [_opening(text) for run in np.array_split(rows, len(rows) // 1024 + 1) for text in texts_of(run)]
    distinct = np.flatnonzero(first_copies(texts) == np.arange(len(texts)))
    texts = [texts[place] for place in distinct.tolist()]
    # Today's rules keep `hasn't` whole, also for a model that was trained with earlier ones.
    cut = TextReader(WordSettings()).cut(texts, offsets=True)
    return cluster_names(cut, texts, reader.terms(cut.words), labels[rows[distinct]], count, NAMES)


def _naming_rows(labels: Labels, count: int) -> Rows:
    """Return a random sample of each cluster's rows, in rising order."""
    rows = np.flatnonzero(labels >= 0)
    chosen = best_of_each(rows, labels[rows], random(0).random(len(rows)), count, NAMING_TEXTS)
    return np.sort(np.concatenate(chosen))


def _opening(text: str) -> str:
    """Return the start of a text, up to the end of a word."""
    if len(text) <= NAMING_CHARACTERS:
        return text
    start = text[:NAMING_CHARACTERS]
    return start.rpartition(" ")[0] or start


def _typical_records(doc2vec: Doc2Vec, labels: Labels, count: int, with_texts: bool) -> list[list[dict[str, str]]]:
    """Return the id, and the start of the text, of each cluster's typical documents."""
    collection = doc2vec.model.collection
    typical = typical_members(collection, labels, count, TYPICAL)
    briefs = []
    for record in collection.labels.records(np.concatenate(typical)):
        brief = {"id": record["id"]}
        if with_texts and collection.labels.has_texts:
            text = record["text"]
            brief["text"] = text if len(text) <= TYPICAL_CHARACTERS else text[:TYPICAL_CHARACTERS] + "…"
        briefs.append(brief)
    rest = iter(briefs)
    return [list(itertools.islice(rest, len(rows))) for rows in typical]
