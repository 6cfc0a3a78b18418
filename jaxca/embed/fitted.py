"""Everything that a trained document model is, and its place in a model folder."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from jaxca.config.embed import EmbedConfig, Resolved
from jaxca.embed.collection import Collection, Labels
from jaxca.embed.encoder import Encoder
from jaxca.embed.lexicon import Lexicon
from jaxca.train import store

if TYPE_CHECKING:  # gensim takes as long to import as JAX
    from gensim.models import KeyedVectors

KIND = "document"


@dataclass(frozen=True)
class Fitted:
    requested: dict[str, Any]
    """The settings as given, before the corpus filled in the open ones."""
    encoder: Encoder
    collection: Collection
    history: list[dict[str, Any]]
    fingerprint: str
    columns: dict[str, Any]
    """Which columns of its tables the model read."""

    @property
    def settings(self) -> dict[str, Any]:
        return dataclasses.asdict(self.encoder.config) | {"temperature": self.encoder.weighting.temperature}

    @cached_property
    def dv(self) -> "KeyedVectors":
        from jaxca.embed.keyed import DocumentVectors, keyed

        return keyed(self.collection.labels.ids, self.collection.vectors, DocumentVectors)

    @cached_property
    def wv(self) -> "KeyedVectors":
        from jaxca.embed.keyed import keyed

        vocabulary = self.encoder.lexicon.vocabulary
        vectors = keyed(vocabulary.words, self.encoder.space.word_vectors)
        vectors.expandos["count"] = vocabulary.counts
        return vectors

    def stored(self) -> store.Stored:
        labels, vocabulary = self.collection.labels, self.encoder.lexicon.vocabulary
        constants, arrays = self.encoder.stored()
        about = {
            "counts": {"documents": len(labels.ids), "words": len(vocabulary), "tokens": int(vocabulary.counts.sum())},
            "fingerprint": self.fingerprint,
            "user_data": self._user_data(),
            "settings": self.settings,
            "requested": self.requested,
            "columns": self.columns,
            "encoder": constants,
            "history": self.history,
        }
        tables = {
            "encoder": arrays,
            "lexicon": self.encoder.lexicon.stored(),
            "vectors": self.collection.vectors,
        }
        return store.Stored(KIND, about, tables, {"words": vocabulary.words, "documents": vars(labels)})

    @classmethod
    def restore(cls, stored: store.Stored) -> "Fitted":
        about, arrays = stored.about, stored.arrays
        config = Resolved.of(about["settings"])
        lexicon = Lexicon.restore(config, stored.lists["words"], arrays["lexicon"])
        encoder = Encoder.restore(config, lexicon, about["encoder"], arrays["encoder"])
        collection = Collection(Labels(**stored.lists["documents"]), arrays["vectors"])
        requested = dataclasses.asdict(EmbedConfig.of(about["requested"]))
        return cls(requested, encoder, collection, about["history"], about["fingerprint"], about["columns"])

    def _user_data(self) -> list[str]:
        labels = self.collection.labels
        held = [
            "Each document's id and vector. A vector reveals much of its document's wording.",
            "The vocabulary of the training corpus with its counts, rare words such as names included.",
            "No texts." if labels.texts is None else "The full text of each document (keep_texts=false leaves it out).",
        ]
        return held + [f"The column '{name}' of each document." for name in labels.columns]
