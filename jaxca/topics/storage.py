"""A model as the arrays and tables of a model folder, and back."""

import dataclasses
import hashlib
import json
from typing import Any

import numpy as np

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus
from jaxca.storage.files import ArrayFile, File, TableFile
from jaxca.storage.folder import Stored
from jaxca.topics.lda import LdaTopics
from jaxca.topics.memory import DynamicMemory, Slice, SlicedMemory
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import Lexicon, Queries
from jaxca.topics.slices import slice_of
from jaxca.topics.successors import Lifts
from jaxca.topics.typical import TypicalQuery
from jaxca.topics.vector_topics import VectorTopics

TOPICS_KIND = "next-topic"
SETTINGS_WHEN_ABSENT = {"topic_model": "lda", "topic_weights": True}
"""What a model did before it could be asked otherwise."""


def user_data(model: NextQueryModel) -> list[str]:
    """List what the folder tells about users."""
    return [
        "Every user's name, as the log wrote it.",
        "Every row of the log: its user, time, time-zone offset, topic and words, which spell out its text.",
        "A few typical queries of each topic, as they were typed. Every forecast shows them, whoever it is for.",
        *["For each word, the topics that came after it."] * bool(model.successors),
        *["A vector for each user and each word."] * bool(model.sliced),
        "Topics and a network that were learnt from those rows.",
    ]


def model_counts(model: NextQueryModel) -> dict[str, Any]:
    """Return the model's size."""
    users = len(model.timeline.by_user.latest)
    return {
        "queries": len(model.queries),
        "users": users,
        "words": len(model.lexicon) - users - 7 - model.config.buckets,
        "topics": model.config.topics,
        "slices": int(np.count_nonzero(np.diff(slice_of(model.queries.instants, model.config)))) + 1,
        "no_topic_share": model.queries.no_topic_share,
    }


def to_stored(model: NextQueryModel) -> Stored:
    about = {
        "settings": model.config.flat(),
        "history": model.history,
        "fingerprint": _fingerprint(model),
        "counts": model_counts(model),
        "user_data": user_data(model),
        "rules": model.rules,
        "date_order": model.date_order,
    }
    arrays = {
        "queries": model.queries.columns,
        "words": _fields(model.queries.words),
        "topics": _fields(model.topics),
        "typical": np.array([query[:2] for query in model.shown_queries], np.int32).reshape(-1, 2),
        "successors": {kind: _fields(lifts) for kind, lifts in model.successors.items()},
        "network": model.weights,
    }
    if model.sliced:
        arrays |= {"closed": _fields(model.sliced.closed), "open": model.sliced.open._asdict()}
    files: dict[str, File] = {
        "arrays": ArrayFile(arrays),
        "tokens": TableFile.of({"token": model.lexicon.tokens}),
        "typical": TableFile.of({"text": [query.text for query in model.shown_queries]}),
    }
    return Stored(TOPICS_KIND, about, files)


def from_stored(stored: Stored) -> NextQueryModel:
    # The training's device may be absent here.
    config = TopicSettings.of(SETTINGS_WHEN_ABSENT | stored.about["settings"] | {"device": "auto"})
    arrays, sliced, typical = stored.arrays("arrays"), None, None
    weights = arrays["network"]
    if config.by_skipgram:
        closed = DynamicMemory(**arrays["closed"] | {"slices": int(arrays["closed"]["slices"])})
        sliced = SlicedMemory(closed, Slice(**arrays["open"]))
    elif "closed" in arrays and "first" in weights:  # an early model, whose zeroed memory was a table of zeros
        inputs = weights["first"]["inputs"]
        inputs = inputs | {"kernel": inputs["kernel"][arrays["closed"]["vectors"].shape[1] :]}
        weights = weights | {"first": weights["first"] | {"inputs": inputs}}
    if "typical" in arrays:
        texts = stored.table("typical").read("text")
        typical = list(map(TypicalQuery, *arrays["typical"].T.tolist(), texts))
    return NextQueryModel(
        config,
        Lexicon(stored.about["lists"]["tokens"] if stored.version == 1 else stored.table("tokens").read("token")),
        Queries(Corpus(**arrays["words"]), **arrays["queries"]),
        (LdaTopics if config.topic_model == "lda" else VectorTopics)(**arrays["topics"]),
        sliced,
        {kind: Lifts(**own) for kind, own in arrays.get("successors", {}).items()},
        typical,
        weights,
        stored.about["history"],
        stored.about.get("rules", 1),
        stored.about.get("date_order"),
    )


def _fingerprint(model: NextQueryModel) -> str:
    """Return a short name for the rows that the model holds now."""
    digest, queries = hashlib.sha256(json.dumps(model.lexicon.tokens).encode()), model.queries
    for column in (queries.users, queries.instants, queries.offsets, queries.words.tokens, queries.words.offsets):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()[:16]


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
