"""A model as the arrays and lists of a model folder, and back."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus
from jaxca.storage.files import ArrayFile, TableFile
from jaxca.storage.folder import Stored
from jaxca.topics.lda import Topics
from jaxca.topics.memory import Memory, Slice
from jaxca.topics.model import Model, no_topic_share
from jaxca.topics.queries import Queries, Vocabulary

KIND = "next-topic"
USER_DATA = [
    "Every user's name, as the log wrote it.",
    "Every row of the log: its user, time, time-zone offset, topic and words, which spell out its text.",
    "A vector for each user and each word.",
    "Topics and a network that were learnt from those rows.",
]


def counts(model: Model) -> dict[str, Any]:
    users = len(model.timeline.latest)
    return {
        "queries": len(model.queries),
        "users": users,
        "words": len(model.vocabulary) - users - 7 - model.config.buckets,
        "topics": model.config.topics,
        "slices": model.closed.slices + 1,
        "no_topic_share": no_topic_share(model.queries),
    }


def fingerprint(model: Model) -> str:
    """Of the rows that the model holds now."""
    digest, queries = hashlib.sha256(json.dumps(model.vocabulary.tokens).encode()), model.queries
    for column in (queries.users, queries.instants, queries.offsets, queries.words.tokens, queries.words.offsets):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:16]


def to_stored(model: Model) -> Stored:
    about = {
        "settings": dataclasses.asdict(model.config),
        "history": model.history,
        "fingerprint": fingerprint(model),
        "counts": counts(model),
        "user_data": USER_DATA,
        "rules": model.rules,
    }
    arrays = {
        "queries": model.queries.columns,
        "words": _fields(model.queries.words),
        "topics": _fields(model.topics),
        "closed": _fields(model.closed),
        "open": model.open._asdict(),
        "network": model.weights,
    }
    return Stored(
        KIND, about, {"arrays": ArrayFile(arrays), "tokens": TableFile.of({"token": model.vocabulary.tokens})}
    )


def from_stored(stored: Stored) -> Model:
    arrays = stored.arrays("arrays")
    return Model(
        TopicSettings.of(stored.about["settings"] | {"device": "auto"}),  # the training's device may be absent here
        Vocabulary(stored.about["lists"]["tokens"] if stored.version == 1 else stored.table("tokens").read("token")),
        Queries(Corpus(**arrays["words"]), **arrays["queries"]),
        Topics(**arrays["topics"]),
        Memory(**arrays["closed"] | {"slices": int(arrays["closed"]["slices"])}),
        Slice(**arrays["open"]),
        arrays["network"],
        stored.about["history"],
        stored.about.get("rules", 1),
    )


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
