"""A model's vectors and weights for other tools: as files, as lists, and as gensim's `KeyedVectors`."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float32, Int

from jaxca.data.read import Documents
from jaxca.data.urls import Location
from jaxca.embed.encoder import Encoder, Measure
from jaxca.errors import JaxcaError
from jaxca.estimators.document_model import DocumentModel
from jaxca.runtime.devices import Devices
from jaxca.search.dense import at_unit_length
from jaxca.storage import locations
from jaxca.storage.export import write_vectors


class WordWeights(NamedTuple):
    tokens: list[str]
    weights: Float32[np.ndarray, " tokens"]


class WordVectors(NamedTuple):
    """A model's words, from the most frequent on."""

    words: list[str]
    vectors: Float32[np.ndarray, "words dim"]
    counts: Int[np.ndarray, " words"]

    @classmethod
    def of(cls, encoder: Encoder) -> "WordVectors":
        vocabulary = encoder.vocabulary
        order = np.argsort(-vocabulary.word_counts, kind="stable")
        words = [vocabulary.words[place] for place in order.tolist()]
        return cls(words, encoder.table.word_vectors.take(vocabulary.word_rows[order]), vocabulary.word_counts[order])


def word_weights(
    encoder: Encoder, blocks: Iterable[Documents], measure: Measure, devices: Devices
) -> list[WordWeights]:
    """Return each text's tokens, with the value of a measure for each."""
    results: list[WordWeights] = []
    for read in encoder.read(blocks):
        for rows in read.encoded.blocks():
            block = read.encoded[rows]
            values = np.split(encoder.measure(block, measure, devices), block.offsets[1:-1])
            results += map(WordWeights, read.written[rows].spelled_out(read.words), values)
    return results


def export(model: DocumentModel, path: Location, words: bool, unit: bool, texts: bool, sparse: bool) -> tuple[int, ...]:
    """Write the vectors of the documents or of the words, or the documents' term weights. Returns their shape."""
    if sparse:
        from jaxca.estimators.sparse import export_sparse

        if words or unit:
            raise JaxcaError("sparse weights belong to documents, and have no unit length. Leave out words and unit.")
        with locations.output(path) as file:
            return export_sparse(model, file, texts)
    labels = model.collection.labels
    keys, vectors = WordVectors.of(model.encoder)[:2] if words else (labels.stored_ids, model.collection.vectors)
    with locations.output(path) as file:
        columns = labels.exported(texts) if file.suffix.lower() == ".parquet" and not words else {}
        if texts and "text" not in columns:
            raise JaxcaError("texts can only go into a .parquet file of documents, from a model that keeps them.")
        write_vectors(file, keys, at_unit_length(vectors) if unit else vectors, columns)
    return vectors.shape


class GensimViews:
    """One estimator's `dv` and `wv`. Each is built once, and lives as long as the data that it shows."""

    def __init__(self) -> None:
        self._views: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()

    def documents(self, model: DocumentModel) -> Any:
        from jaxca.storage.gensim_vectors import DocumentVectors, keyed_vectors

        collection = model.collection
        if collection not in self._views:
            self._views[collection] = keyed_vectors(collection.labels.ids, collection.vectors, DocumentVectors)
        return self._views[collection]

    def words(self, model: DocumentModel) -> Any:
        from jaxca.storage.gensim_vectors import keyed_vectors

        if model.encoder_file not in self._views:
            words, vectors, counts = WordVectors.of(model.encoder)
            view = keyed_vectors(words, vectors)
            view.expandos["count"] = counts
            self._views[model.encoder_file] = view
        return self._views[model.encoder_file]
