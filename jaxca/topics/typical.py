"""Queries that show what each topic is about. They are users' data, so each keeps the user who typed it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxca.topics.labelling import Labeller
from jaxca.topics.queries import Lexicon, Queries, RowNumbers, text_hashes

TYPICAL_QUERIES = 3
CANDIDATE_ROWS = 100_000
CANDIDATES_PER_TOPIC = 40
LONGEST_TYPICAL = 120
"""In characters."""
_BESIDE_PUNCTUATION = re.compile(r" (?=[])'_.,:;!?-])|(?<=[(\['_-]) ")


class TypicalQuery(NamedTuple):
    topic: int
    user: int
    text: str


def typical_queries(
    queries: Queries,
    topics: Labeller,
    lexicon: Lexicon,
    text_of: Callable[[int], str] | None = None,
    kept: Sequence[TypicalQuery] = (),
) -> list[TypicalQuery]:
    """Add to `kept` until each topic has a few queries that are unlike each other. Those of several users come first.

    `text_of` gives a row as it was typed. Without it, a query is spelt from the words that the model holds.
    """

    def spelt(row: int) -> str:
        return _BESIDE_PUNCTUATION.sub("", " ".join(queries.words[row : row + 1].spelled_out(lexicon.tokens)[0]))

    rows = _candidates(queries, topics)
    chosen: list[TypicalQuery] = []
    for topic in range(topics.leanings.shape[1]):
        own = [query for query in kept if query.topic == topic]
        for row in rows[queries.topic[rows] == topic][:CANDIDATES_PER_TOPIC].tolist():
            if len(own) >= TYPICAL_QUERIES:
                break
            text = " ".join((text_of or spelt)(row).split())
            text = text if len(text) <= LONGEST_TYPICAL else text[: LONGEST_TYPICAL - 1] + "…"
            if not any(_alike(text, other.text) for other in own):
                own.append(TypicalQuery(topic, int(queries.users[row]), text))
        chosen += own
    return chosen


def _candidates(queries: Queries, topics: Labeller) -> RowNumbers:
    """Return the latest row of each recent text, the most typical of its topic first."""
    rows = np.flatnonzero(queries.topic >= 0)[::-1][:CANDIDATE_ROWS]
    _, firsts, texts = np.unique(text_hashes(queries.words.take(rows)), return_index=True, return_inverse=True)
    typists = np.bincount(np.unique(texts << 32 | queries.users[rows].astype(np.int64) + 1) >> 32)
    rows = rows[firsts]
    topic = queries.topic[rows]
    words = queries.words.take(rows)
    documents = topics.documents(words)
    # A typical query is made of words that are both common in its topic and particular to it.
    owners = topic[documents.owners]
    sizes = np.bincount(topic)
    _, pairs, counts = np.unique(
        documents.tokens.astype(np.int64) << 16 | owners, return_inverse=True, return_counts=True
    )
    telling = topics.leanings[documents.tokens, owners] * (counts[pairs] / sizes[owners]) ** 0.25
    fits = np.bincount(documents.owners, telling, len(rows)) / (0.5 * documents.lengths + 0.5 * words.lengths + 2)
    shared = (typists > 1) & (fits >= (np.bincount(topic, fits) / sizes.clip(1))[topic])
    return rows[np.lexsort((-rows, -fits * typists**0.15, ~shared))]


def _alike(first: str, second: str) -> bool:
    """Tell whether two texts share most of their words' beginnings."""
    ours, theirs = ({word[:3] for word in re.findall(r"\w+", text.casefold())} for text in (first, second))
    return 3 * len(ours & theirs) >= 2 * len(ours | theirs)
