"""gensim's KeyedVectors over a model's tables."""

from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.errors import import_extra

KeyedVectors: Any = import_extra("gensim.models", "gensim").KeyedVectors


def keyed_vectors(keys: list[str], vectors: Float32[np.ndarray, "keys dim"], kind: Any = KeyedVectors) -> Any:
    """Return a view: the vectors are not copied, and cannot be changed through it."""
    result = kind(vectors.shape[1])
    result.index_to_key = list(keys)
    result.key_to_index = {key: row for row, key in enumerate(keys)}
    result.vectors = vectors.view()
    result.next_index = len(keys)
    result.vectors.flags.writeable = False
    return result


class DocumentVectors(KeyedVectors):
    """Ids are labels rather than positions, and a document with no words is nobody's neighbour."""

    def get_index(self, key: Any, default: int | None = None) -> Any:
        if isinstance(key, int | np.integer) and (str(key) in self.key_to_index or self.index_to_key[0].isdecimal()):
            key = str(key)
        return super().get_index(key, default)

    def most_similar(self, positive: Any = None, negative: Any = None, topn: int | None = 10, **options: Any) -> Any:
        self.fill_norms()
        with np.errstate(invalid="ignore", divide="ignore"):
            wanted = topn and topn + int((self.norms == 0).sum())
            found = super().most_similar(positive, negative, wanted, **options)
        if topn is None:
            return np.nan_to_num(found)
        return sorted((pair for pair in found if np.isfinite(pair[1])), key=lambda pair: -pair[1])[:topn]
