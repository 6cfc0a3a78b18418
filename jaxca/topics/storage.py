"""A model as the arrays and tables of a model folder, and back."""

import dataclasses
import json
from typing import Any

import numpy as np
from xxhash import xxh3_64

from jaxca.config.topics import TopicSettings
from jaxca.data.corpus import Corpus
from jaxca.storage.files import ArrayFile, File, TableFile
from jaxca.storage.folder import Stored
from jaxca.topics import upgrade
from jaxca.topics.lda import LdaTopics
from jaxca.topics.memory import DynamicMemory, Slice, SlicedMemory
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import WEEKDAYS, Lexicon, Queries
from jaxca.topics.slices import slice_of
from jaxca.topics.successors import Lifts
from jaxca.topics.typical import TypicalQuery
from jaxca.topics.vector_topics import VectorTopics

TOPICS_KIND = "next-topic"
_PLAIN_FIELDS = ("history", "rules", "date_order", "added_rows", "forgotten_users")
"""The fields of a model that its manifest holds as they are."""


def user_data(model: NextQueryModel) -> list[str]:
    """List what the folder tells about users."""
    held = [
        "Every user's name, as the log wrote it.",
        "Every row of the log: its user, time, time-zone offset, topic and words, which spell out its text.",
        "A few typical queries of each topic, as they were typed. Every forecast shows them, whoever it is for.",
    ]
    if model.successors:
        held.append("For each word, the topics that came after it.")
    if model.sliced:
        held.append("A vector for each user and each word.")
    return [*held, "Topics and a network that were learnt from those rows."]


def model_counts(model: NextQueryModel) -> dict[str, Any]:
    """Return the model's size."""
    users = len(model.timeline.by_user.latest)
    return {
        "queries": len(model.queries),
        "users": users,
        "words": len(model.lexicon) - users - WEEKDAYS - model.config.buckets,
        "topics": model.config.topics,
        "slices": int(np.count_nonzero(np.diff(slice_of(model.queries.instants, model.config)))) + 1,
        "no_topic_share": model.queries.no_topic_share,
    }


def to_stored(model: NextQueryModel) -> Stored:
    """Return a model's description and files."""
    about = {
        "settings": model.config.flat(),
        "fingerprint": _fingerprint(model),
        "counts": model_counts(model),
        "user_data": user_data(model),
        **{name: getattr(model, name) for name in _PLAIN_FIELDS},
    }
    arrays = {
        "queries": model.queries.columns,
        "words": _fields(model.queries.words),
        "topics": model.topics.arrays(),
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
    """Build a model from its description and its files, of any format."""
    about, arrays = upgrade.in_current_format(stored)
    config = TopicSettings.of(about["settings"] | {"device": "auto"})  # the training's device may be absent here
    sliced = None
    if config.by_skipgram:
        sliced = SlicedMemory(DynamicMemory.restore(arrays["closed"]), Slice(**arrays["open"]))
    typical = None
    if "typical" in arrays:
        typical = list(map(TypicalQuery, *arrays["typical"].T.tolist(), stored.table("typical").read("text")))
    topics_class = LdaTopics if config.topic_model == "lda" else VectorTopics
    return NextQueryModel(
        config=config,
        lexicon=Lexicon(about["lists"]["tokens"] if stored.version == 1 else stored.table("tokens").read("token")),
        queries=Queries(Corpus(**arrays["words"]), **arrays["queries"]),
        topics=topics_class(**arrays["topics"]),
        sliced=sliced,
        successors={kind: Lifts(**own) for kind, own in arrays.get("successors", {}).items()},
        typical=typical,
        weights=arrays["network"],
        **{name: about[name] for name in _PLAIN_FIELDS},
    )


def _fingerprint(model: NextQueryModel) -> str:
    """Return a short name for the rows that the model holds now."""
    digest = xxh3_64(json.dumps(model.lexicon.tokens).encode())
    queries = model.queries
    for column in (queries.users, queries.instants, queries.offsets, queries.words.tokens, queries.words.offsets):
        digest.update(np.ascontiguousarray(column).data)
    return digest.hexdigest()


def _fields(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
