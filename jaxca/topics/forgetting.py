"""Removing users from a model."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Int32

from jaxca.data.corpus import Corpus
from jaxca.errors import JaxcaError
from jaxca.topics.memory import Slice, SlicedMemory
from jaxca.topics.model import NextQueryModel
from jaxca.topics.queries import USER, WEEKDAYS, Lexicon, Queries
from jaxca.topics.slices import topic_counts
from jaxca.topics.typical import typical_queries


def without_users(model: NextQueryModel, users: list[str]) -> tuple[NextQueryModel, dict[str, Any]]:
    """Return the model without these users' rows and tokens and the words that nobody else used, and a report."""
    tokens = model.lexicon.find(USER + user for user in users)
    if (tokens < 0).any():
        raise JaxcaError(f"the model holds no user '{users[tokens.argmin()]}'. Nothing was removed.")
    queries = model.queries.take(np.flatnonzero(~np.isin(model.queries.users, tokens)))
    if not (queries.topic >= 0).any():
        raise JaxcaError("no query with a topic would be left. Delete the model folder instead.")
    # The old ids follow first appearance, and so would spell out a forgotten query from words that others share.
    seen = np.concatenate(
        [np.arange(WEEKDAYS + model.config.buckets), queries.words.tokens, queries.users[queries.users >= 0]]
    )
    kept = seen[np.sort(np.unique(seen, return_index=True)[1])]
    ids = np.full(len(model.lexicon) + 1, -1, np.int32)  # the extra entry keeps a blank user blank
    ids[kept] = np.arange(len(kept))

    words = Corpus(ids[queries.words.tokens], queries.words.offsets)
    queries = dataclasses.replace(queries, words=words, users=ids[queries.users])
    topics = model.topics.keeping(ids, queries)
    lexicon = Lexicon(model.lexicon.tokens[token] for token in kept)
    others = [query._replace(user=int(ids[query.user])) for query in model.shown_queries if query.user not in tokens]
    sliced = model.sliced and SlicedMemory(
        model.sliced.closed.resized(len(model.lexicon)).take(kept), _recounted(model, model.sliced.open, queries, ids)
    )
    report = {
        "users": len(set(users)),
        "rows": len(model.queries) - len(queries),
        "words": len(model.lexicon) - len(kept) - len(set(users)),
    }
    model = dataclasses.replace(model, lexicon=lexicon, queries=queries, topics=topics, sliced=sliced)
    typical = typical_queries(queries, topics, lexicon, kept=others)
    return model.completed(typical=typical, forgotten_users=model.forgotten_users + report["users"]), report


def _recounted(model: NextQueryModel, old: Slice, queries: Queries, ids: Int32[np.ndarray, " tokens"]) -> Slice:
    """Return the open slice with the remaining rows' counts, since the difference would list the removed words."""
    rows = np.flatnonzero(~queries.settled)
    tokens, counts = np.unique(queries.sentences(rows, model.config.buckets).tokens, return_counts=True)
    order = np.argsort(ids[old.tokens])
    vectors = old.vectors[order[ids[old.tokens[order]].searchsorted(tokens)]]
    return Slice(tokens, counts, vectors, topic_counts(queries.topic[rows], model.config.topics))
