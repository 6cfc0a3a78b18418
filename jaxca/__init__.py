"""Document vectors with a weight for every word, and next-query topics, in JAX."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from jaxca.errors import JaxcaError, check_keywords

if TYPE_CHECKING:
    from jaxca.estimators.classifier import Classifier
    from jaxca.estimators.clusterer import Clusterer
    from jaxca.estimators.deduplication import duplicates
    from jaxca.estimators.doc2vec import Doc2Vec
    from jaxca.topics.predictor import NextTopicPredictor
    from jaxca.train.checkpoints import checkpointing

__all__ = [
    "Classifier",
    "Clusterer",
    "Doc2Vec",
    "JaxcaError",
    "NextTopicPredictor",
    "checkpointing",
    "duplicates",
    "load",
]

_HOMES = {
    "Classifier": "jaxca.estimators.classifier",
    "Clusterer": "jaxca.estimators.clusterer",
    "Doc2Vec": "jaxca.estimators.doc2vec",
    "NextTopicPredictor": "jaxca.topics.predictor",
    "checkpointing": "jaxca.train.checkpoints",
    "duplicates": "jaxca.estimators.deduplication",
}
_KINDS = {
    "document": "Doc2Vec",
    "next-topic": "NextTopicPredictor",
    "classifier": "Classifier",
    "clusterer": "Clusterer",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `import jaxca` loads no JAX."""
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("jaxca")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxca' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


@check_keywords()
def load(path: str | os.PathLike[str], regressor: Any = None) -> Any:
    """Open a model of any kind, from a folder or a URL. One that was trained with your own `regressor` needs it."""
    from jaxca.storage import locations

    stored = locations.load(path)
    if stored.kind not in _KINDS:
        raise JaxcaError(f"{path} holds a {stored.kind}, not a whole model.")
    return __getattr__(_KINDS[stored.kind]).from_stored(stored, *([] if regressor is None else [regressor]))
