"""The words that a model knows, and the row of its table that each one uses."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Int, Int32, Int64, UInt8, UInt64

from jaxca.data.corpus import Corpus
from jaxca.data.text.hashing import key_of
from jaxca.data.text.hashing import keys_of as keys_of
from jaxca.data.text.packing import pack_strings, unpack_strings

_SAMPLE_BYTES = 4096
_LONGEST_ENDING = 20


def find_keys(table: UInt64[np.ndarray, " all"], keys: UInt64[np.ndarray, " n"]) -> Int64[np.ndarray, " n"]:
    """Return the place of each key in a sorted table, or -1."""
    if not len(table):
        return np.full(len(keys), -1)
    order = keys.argsort()  # a search in order stays in the cache
    places = np.empty(len(keys), np.int64)
    places[order] = table.searchsorted(keys[order])
    return np.where(table.take(places, mode="clip") == keys, places, -1)


def _find_key(table: UInt64[np.ndarray, " all"], string: str) -> int | None:
    """Return the place of one string's key in a sorted table."""
    key = key_of(string)
    place = int(table.searchsorted(key))
    return place if place < len(table) and table[place] == key else None


@dataclass(frozen=True)
class Encoded(Corpus):
    """A corpus whose tokens are rows of the table. Token `rows + i` is the term `unseen[i]`, which has no row."""

    unseen: list[str]
    tags: UInt8[np.ndarray, " occurrences"] | None = None
    """Parts of speech, where they were given or tagged."""

    def __getitem__(self, documents: slice) -> "Encoded":
        part = super().__getitem__(documents)
        start = self.offsets[documents.start or 0]
        tags = None if self.tags is None else self.tags[start : start + len(part.tokens)]
        return Encoded(part.tokens, part.offsets, self.unseen, tags)


@dataclass(frozen=True)
class Vocabulary:
    """A *term* owns a row. It is a stem that several words share, or, in a model without stems, a word.

    Words and rows are in the order of their keys. That order tells nothing of any text, and it spreads the frequent
    words evenly over the devices that share a table.
    """

    packed_words: UInt8[np.ndarray, " bytes"]
    word_keys: UInt64[np.ndarray, " words"]
    word_rows: Int32[np.ndarray, " words"]
    word_counts: Int[np.ndarray, " words"]
    term_keys: UInt64[np.ndarray, " rows"]

    @classmethod
    def of(cls, words: Sequence[str], terms: Sequence[str], counts: Int[np.ndarray, " words"]) -> "Vocabulary":
        keys = keys_of(words)
        order = keys.argsort()
        term_keys, rows = np.unique(keys_of(terms), return_inverse=True)
        packed = pack_strings([words[i] for i in order.tolist()])
        return cls(packed, keys[order], rows[order].astype(np.int32), counts[order], term_keys)

    def __len__(self) -> int:
        """The number of rows."""
        return len(self.term_keys)

    @cached_property
    def words(self) -> list[str]:
        return unpack_strings(self.packed_words)

    @cached_property
    def row_counts(self) -> Int64[np.ndarray, " rows"]:
        """How often each term occurred in the training corpus."""
        return np.bincount(self.word_rows, self.word_counts, len(self)).astype(np.int64)

    def look_up(
        self, words: Sequence[str], terms_of: Callable[[list[str]], list[str]]
    ) -> tuple[Int32[np.ndarray, " words"], list[str]]:
        """Return each word's token, and the unseen terms. A known stem gives its row."""
        places = find_keys(self.word_keys, keys_of(words))
        rows = np.empty(len(words), np.int32)
        new = np.flatnonzero(places < 0)
        rows[places >= 0] = self.word_rows[places[places >= 0]]
        terms = terms_of([words[i] for i in new.tolist()])
        unseen: dict[str, int] = {}
        found = zip(terms, find_keys(self.term_keys, keys_of(terms)).tolist(), strict=True)
        rows[new] = [row if row >= 0 else unseen.setdefault(term, len(self) + len(unseen)) for term, row in found]
        return rows, list(unseen)

    def row_or_term(self, word: str, terms_of: Callable[[list[str]], list[str]]) -> int | str:
        """Do what `look_up` does for one word, without arrays. Returns its row, or its term if that has none."""
        place = _find_key(self.word_keys, word)
        if place is not None:
            return int(self.word_rows[place])
        (term,) = terms_of([word])
        row = _find_key(self.term_keys, term)
        return term if row is None else row

    def seems_stemmed_by(self, terms_of: Callable[[list[str]], list[str]]) -> bool:
        """Tell quickly whether a function gives the words their terms. The first words are a random sample."""
        words = [word.decode() for word in self.packed_words[:_SAMPLE_BYTES].tobytes().split(b"\0")[:-1]]
        return bool((keys_of(terms_of(words)) == self.term_keys[self.word_rows[: len(words)]]).all())

    def other_terms(self, terms_of: Callable[[list[str]], list[str]]) -> tuple[dict[str, str], int]:
        """Return the words whose terms here are not what a function gives, and the number that could not be found.

        Only a term's key is stored. But a stem is nearly always the start of its word, with at most one other letter.
        """
        keys = self.term_keys[self.word_rows]
        others = np.flatnonzero(keys_of(terms_of(self.words)) != keys).tolist()
        found = {}
        for number in others:
            word = self.words[number]
            starts = [word[:length] for length in range(len(word), 0, -1)[:_LONGEST_ENDING]]
            guesses = [start + ending for ending in ("", "e", "i", "y") for start in starts]
            for place in np.flatnonzero(keys_of(guesses) == keys[number])[:1]:
                found[word] = guesses[place]
        return found, len(others) - len(found)

    def keeping(self, kept: Bool[np.ndarray, " words"]) -> tuple["Vocabulary", Int[np.ndarray, " rows"]]:
        """Return the vocabulary with only these words, and the old rows that it still uses."""
        rows, word_rows = np.unique(self.word_rows[kept], return_inverse=True)
        packed = pack_strings([word for word, keep in zip(self.words, kept.tolist(), strict=True) if keep])
        counts = self.word_counts[kept]
        return Vocabulary(packed, self.word_keys[kept], word_rows.astype(np.int32), counts, self.term_keys[rows]), rows

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
