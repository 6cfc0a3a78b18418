"""A log as flat arrays in time order, and the one lexicon that numbers its words, users and times."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int, Int16, Int32, Int64, UInt64

from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.read import Log
from jaxca.data.text.hashing import mix
from jaxca.data.text.rules import Rules
from jaxca.data.text.tokens import WordNumbers, cut

HOUR = 3_600_000_000
DAY = 24 * HOUR
MONDAY = 4 * DAY
"""The first one of 1970."""
WEEKDAYS = 7
USER = "user "
"""No word holds a space, so the tokens of users and times cannot be mistaken for words."""

RowNumbers = Int[np.ndarray, " chosen"]


class Lexicon:
    """The tokens of weekdays, then of buckets, then of words and users. Ids never change when tokens are added."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.ids = {token: number for number, token in enumerate(dict.fromkeys(tokens))}
        self.tokens = list(self.ids)

    @classmethod
    def of_times(cls, buckets: int) -> Self:
        return cls([*(f"weekday {day}" for day in range(WEEKDAYS)), *(f"bucket {bucket}" for bucket in range(buckets))])

    def __len__(self) -> int:
        return len(self.tokens)

    def find(self, tokens: Iterable[str]) -> Int32[np.ndarray, " tokens"]:
        """Return each token's id, or -1."""
        return np.array([self.ids.get(token, -1) for token in tokens], np.int32)

    def user(self, token: int) -> str:
        """Return the name behind a user's token, which is blank for -1."""
        return self.tokens[token].removeprefix(USER) if token >= 0 else ""


@dataclass(frozen=True)
class Queries:
    """The rows of a log, in time order."""

    words: Corpus
    users: Int32[np.ndarray, " rows"]
    """The user's token; -1 for a blank one."""
    instants: Int64[np.ndarray, " rows"]
    offsets: Int32[np.ndarray, " rows"]
    topic: Int16[np.ndarray, " rows"]
    """-1 for none."""
    settled: Bool[np.ndarray, " rows"]
    """Whether the row is in a closed slice of the memory."""

    def __len__(self) -> int:
        return len(self.users)

    @property
    def no_topic_share(self) -> float:
        return int(np.count_nonzero(self.topic < 0)) / max(len(self), 1)

    @property
    def columns(self) -> dict[str, np.ndarray]:
        """The fields that have one entry for each row."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[1:]}

    @cached_property
    def hours(self) -> Float[np.ndarray, " rows"]:
        """Local hours since Monday began, to the whole second so that float32 cannot round up into the next bucket."""
        return (((self.instants - MONDAY) // 1_000_000 + self.offsets) % (168 * 3600) / 3600).astype(np.float32)

    def bucket(self, rows: RowNumbers, buckets: int) -> Int32[np.ndarray, " chosen"]:
        """Return the part of the local day in which each of these rows lies."""
        return (np.rint(self.hours[rows] * np.float64(3600)) * buckets // 86_400 % buckets).astype(np.int32)

    def take(self, rows: RowNumbers) -> "Queries":
        return Queries(self.words.take(rows), **{name: column[rows] for name, column in self.columns.items()})

    def sentences(self, rows: RowNumbers, buckets: int) -> Corpus:
        """Return each query as its user's token, its words, and the tokens of its weekday and bucket."""
        words = self.words.take(rows)
        users = self.users[rows]
        offsets = offsets_of(words.lengths + 3)
        tokens = np.empty(offsets[-1], np.int32)
        tokens[offsets[:-1]] = users
        tokens[ranges(offsets[:-1] + 1, words.lengths)] = words.tokens
        tokens[offsets[1:] - 2] = self.hours[rows] // 24
        tokens[offsets[1:] - 1] = WEEKDAYS + self.bucket(rows, buckets)
        return known(Corpus(tokens, offsets))


def known(corpus: Corpus) -> Corpus:
    """Return the corpus without the tokens that are -1."""
    kept = corpus.tokens >= 0
    return Corpus(corpus.tokens[kept], offsets_of(kept)[corpus.offsets])


def encode_log(log: Log, lexicon: Lexicon, rules: int, grow: bool = True) -> tuple[Queries, Lexicon]:
    """Return the rows in time order (ties keep file order), as yet without topics, and the lexicon that holds them.

    Without `grow` the lexicon stays as it is, and new words get ids past its end.
    """
    order = np.argsort(log.instants, kind="stable")
    cutting = Rules(punctuation=True, version=rules)
    numbers = WordNumbers()
    names: dict[str, int] = {}
    parts: list[Corpus] = []
    users = np.empty(len(order), np.int32)
    for start in range(0, len(order), 1 << 18):  # in blocks, because the tokeniser keeps a list slot for each token
        rows = order[start : start + (1 << 18)].tolist()
        parts.append(numbers.add(cut(cutting, [log.texts[row] for row in rows])))
        users[start : start + len(rows)] = [names.setdefault(log.users[row], len(names)) for row in rows]
    user_tokens = [USER + name for name in names]
    if grow:
        lexicon = Lexicon([*lexicon.tokens, *numbers.words, *(USER + name for name in names if name)])
    words = Corpus.concatenated(parts)
    ids = lexicon.find(numbers.words)
    ids[ids < 0] = len(lexicon) + np.arange(np.count_nonzero(ids < 0))
    queries = Queries(
        Corpus(ids[words.tokens], words.offsets),
        lexicon.find(user_tokens)[users],
        log.instants[order],
        log.offsets[order],
        np.full(len(order), -1, np.int16),
        np.zeros(len(order), bool),
    )
    return queries, lexicon


def merged(old: Queries, new: Queries) -> tuple[Queries, RowNumbers]:
    """Return both in time order, the old rows first among ties, and where the new rows went."""
    columns = {name: np.concatenate([column, new.columns[name]]) for name, column in old.columns.items()}
    order = np.argsort(columns["instants"], kind="stable")
    return Queries(Corpus.concatenated([old.words, new.words]), **columns).take(order), np.flatnonzero(
        order >= len(old)
    )


def unseen(old: Queries, new: Queries) -> RowNumbers:
    """Return the new rows that are not there yet. Three copies of a row, where one is held, bring two more."""
    held = np.sort(_identities(old.take(np.flatnonzero(np.isin(old.instants, new.instants)))))
    identities = _identities(new)
    order = np.argsort(identities, kind="stable")
    ordered = identities[order]
    copy = np.arange(len(new)) - ordered.searchsorted(ordered)
    return np.sort(order[copy >= held.searchsorted(ordered, "right") - held.searchsorted(ordered)])


def text_hashes(words: Corpus) -> UInt64[np.ndarray, " queries"]:
    """Return a 64-bit hash of each query's words in their order."""
    places = ranges(np.zeros(len(words), np.int64), words.lengths)
    sums = np.concatenate([np.zeros(1, np.uint64), _hashed(places << 32 | words.tokens).cumsum()])
    return np.diff(sums[words.offsets])


def _identities(queries: Queries) -> UInt64[np.ndarray, " rows"]:
    """Return a 64-bit hash of each row's user, instant and words."""
    who_and_when = _hashed(_hashed(queries.instants) + queries.users.astype(np.uint64))
    return _hashed(who_and_when + text_hashes(queries.words))


def _hashed(values: Int[np.ndarray, " n"]) -> UInt64[np.ndarray, " n"]:
    """Mix twice, so that sums of these hashes do not cancel out. Adding one keeps zero from hashing to nothing."""
    return mix(mix(values.astype(np.uint64) + np.uint64(1)))
