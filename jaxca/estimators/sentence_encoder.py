"""The methods by which MTEB and BEIR call an encoder, so that a trained model goes into either as it is."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xxhash
from jaxtyping import Float32

from jaxca.data.vectors import unit

Vectors = Float32[np.ndarray, "texts dim"]


class SentenceEncoder:
    """A base class of `Doc2Vec`. The callers' options, such as `batch_size`, change no vector and are ignored.

    MTEB tells a model's kind by its methods' names: one that also had `index` or `predict` would be misread.
    """

    transform: Any
    vectors: Any

    def encode(self, inputs: Iterable[Any], **options: Any) -> Vectors:
        """Return the vectors of texts, or of MTEB's batches of texts."""
        if isinstance(inputs, str):
            return self.encode([inputs])[0]
        texts = []
        for item in inputs:
            if isinstance(item, Mapping):
                texts.extend(item["text"])
            else:
                texts.append(item)
        return np.array(self.transform(texts))

    def encode_queries(self, queries: Iterable[str], **options: Any) -> Vectors:
        """Return the vectors of BEIR's queries."""
        return self.encode(queries)

    def encode_corpus(self, corpus: Iterable[Mapping[str, str]], **options: Any) -> Vectors:
        """Return the vectors of BEIR's documents, each of which has a `text` and may have a `title`."""
        return self.encode([f"{document.get('title') or ''} {document['text']}".strip() for document in corpus])

    def similarity(self, first: Any, second: Any) -> Float32[np.ndarray, "first second"]:
        """Return the cosine of every vector of `first` with every vector of `second`."""
        return _unit_rows(first) @ _unit_rows(second).T

    def similarity_pairwise(self, first: Any, second: Any) -> Float32[np.ndarray, " pairs"]:
        """Return the cosine of each vector of `first` with the one in the same row of `second`."""
        return np.vecdot(_unit_rows(first), _unit_rows(second))

    @property
    def mteb_model_meta(self) -> Any:
        """MTEB's description of the model. MTEB caches results by the revision, so that follows from the vectors."""
        vectors = np.ascontiguousarray(self.vectors)
        from mteb.models.model_meta import ModelMeta, ScoringFunction

        return ModelMeta.create_empty(
            {
                "name": "jaxca/doc2vec",
                "revision": xxhash.xxh3_64_hexdigest(vectors.data),
                "embed_dim": vectors.shape[1],
                "similarity_fn_name": ScoringFunction.COSINE,
            }
        )


def _unit_rows(vectors: Any) -> Vectors:
    return unit(np.atleast_2d(np.asarray(vectors, np.float32)))
