"""`jaxca.Clusterer`: clusters of texts, each with its size, its telling words and its typical texts."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxca.analysis.clusters import Clusters, Labels, find_clusters, telling_words, typical_members
from jaxca.config.settings import Settings, setting
from jaxca.data.corpus import Corpus
from jaxca.data.read import iter_documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.vocabulary import keys_of
from jaxca.embed.encoder import Encoder
from jaxca.errors import JaxcaError, check_keywords, log
from jaxca.estimators.doc2vec import READING, Doc2Vec
from jaxca.estimators.on_vectors import OnVectors, WithDocumentSettings, table_options
from jaxca.estimators.transformer import text_tags
from jaxca.estimators.words import indexed_words, written_words
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.storage.files import ArrayFile, TableFile
from jaxca.storage.folder import Stored

WORDS, TYPICAL, TYPICAL_CHARACTERS = 10, 3, 300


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

    kind, schema = "clusterer", WithDocumentSettings(ClusterSettings)

    def __init__(self, n_clusters: int | None = None, **settings: Any) -> None:
        super().__init__(n_clusters=n_clusters, **settings)

    @check_keywords(*READING)
    def fit(self, texts: Any, y: Any = None, *, ids: Iterable[Any] | None = None, **reading: Any) -> Self:
        """Train vectors on `texts` and cluster them, or cluster the documents of a trained `Doc2Vec`."""
        own, settings = self.schema.of(self.get_params())
        doc2vec = texts if isinstance(texts, Doc2Vec) else self._doc2vec().fit(texts, ids=ids, **reading)
        encoder, collection = doc2vec.model.encoder, doc2vec.model.collection
        with Progress.current().stage("clustering", 0, "texts") as stage:
            clusters, labels = find_clusters(collection, own.n_clusters, settings.start.seed)
            stage.advance(len(labels))
        count, shown = len(clusters), ("id", "text") if settings.model.keep_texts else ("id",)
        sizes = np.bincount(labels[labels >= 0], minlength=count).tolist()
        words = cluster_words(encoder.reader, *model_words(doc2vec), labels, count)
        typical = typical_members(collection, labels, count, TYPICAL)
        records = collection.labels.records(np.concatenate(typical))
        brief = ({name: _start(name, record[name]) for name in shown if name in record} for record in records)
        summaries = [
            {"cluster": n, "size": sizes[n], "words": words[n], "typical": [next(brief) for _ in typical[n]]}
            for n in range(count)
        ]
        about = {"requested": self._requested(), "settings": vars(own) | doc2vec.settings, "history": doc2vec.history}
        about |= {"columns": doc2vec.columns, "rounding": doc2vec.model.output_rounding}
        self._fitted = _Fitted(encoder, clusters, labels, summaries, about)
        return self

    def fit_predict(self, texts: Any, y: Any = None, **options: Any) -> Labels:
        return self.fit(texts, **options).labels_

    @check_keywords(*READING)
    def predict(self, texts: Any, **reading: Any) -> Labels:
        """Return each text's cluster, whatever else is in the batch. A text with no words gets -1."""
        return np.concatenate([np.empty(0, np.int64), *map(self._model.clusters.assign, self._embed(texts, reading))])

    @check_keywords(*READING)
    def score(self, texts: Any, y: Any = None, **reading: Any) -> float:
        """Return the mean cosine of the texts with their clusters' centres, which grows with their number."""
        cosines = list(map(self._model.clusters.cosines, self._embed(texts, reading)))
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

    def _embed(self, texts: Any, reading: dict[str, Any]) -> Iterable[np.ndarray]:
        encoder, devices = self._model.encoder, Devices(self.device)
        reads = encoder.read(iter_documents(texts, **table_options(texts, reading, self.columns)))
        with devices.as_default():
            for pooled in encoder.embed_all(reads, self._model.about["rounding"], devices):
                yield pooled.vectors.floats()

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
        encoder, arrays = Encoder.restore(stored.about["encoder"], stored.arrays("encoder")), stored.arrays("clusters")
        encoder = encoder.with_regressor(regressor)
        summaries = list(map(json.loads, stored.table("summaries").read("summary")))
        return _Fitted(encoder, Clusters.restore(arrays["clusters"]), arrays["labels"], summaries, stored.about)


def model_words(doc2vec: Doc2Vec) -> tuple[Corpus, list[str]]:
    """Return a model's documents as word ids, in any order, and the words."""
    encoder, collection = doc2vec.model.encoder, doc2vec.model.collection
    if (texts := collection.labels.texts) is not None:
        return written_words(encoder.reader, iter_documents(texts))
    if len(indexes := [part.postings for part in collection.parts if part.postings]) == len(collection.parts):
        return indexed_words(encoder, indexes)
    log.warning("This model keeps neither texts nor words, so its clusters have no telling words. Train it again.")
    return Corpus(np.empty(0, np.int32), np.zeros(len(collection) + 1, np.int64)), []


def cluster_words(reader: TextReader, corpus: Corpus, words: list[str], labels: Labels, count: int) -> list[list[str]]:
    """Return each cluster's telling words. The forms of a stem count together, under the commonest of them."""
    order = np.argsort(-np.bincount(corpus.tokens, minlength=len(words)), kind="stable")
    _, firsts, stems = np.unique(keys_of(reader.terms(words))[order], return_index=True, return_inverse=True)
    commonest = order[firsts][stems][order.argsort()]
    found = telling_words(Corpus(commonest[corpus.tokens], corpus.offsets), labels, count, WORDS)
    return [[words[word] for word in own.tolist() if words[word]] for own in found]


def _start(name: str, value: str) -> str:
    return value[:TYPICAL_CHARACTERS] + "…" if name == "text" and len(value) > TYPICAL_CHARACTERS else value
