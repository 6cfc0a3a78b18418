"""A vector for any word: a trained row for a known one, and its spelling for an unseen one."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxca.data.text.spelling import Spelling
from jaxca.data.vectors import Rounded


class Lookup(NamedTuple):
    """The vectors that one block of texts needs. Calling it with tokens gives theirs."""

    rows: Rounded
    unseen_tokens: Int[np.ndarray, " unseen"]
    """Sorted."""
    unseen_vectors: Float32[np.ndarray, "unseen dim"]

    def __call__(self, tokens: Int[np.ndarray, "*n"]) -> Float32[np.ndarray, "*n dim"]:
        if not len(self.rows.scales):  # every word has been removed with its documents
            return self.unseen_vectors[self.unseen_tokens.searchsorted(tokens)]
        vectors = self.rows.take(tokens)
        if len(self.unseen_tokens):
            outside = (tokens >= len(self.rows.scales)).nonzero()
            vectors[outside] = self.unseen_vectors[self.unseen_tokens.searchsorted(tokens[outside])]
        return vectors


@dataclass(frozen=True)
class WordTable:
    rows: Rounded
    spelling: Spelling | None
    spelling_norm: float = 1.0
    """The length of an unseen word's vector, which is the one that it would have started from."""
    skipgram_rows: Rounded | None = None
    """Skip-gram's input vectors, where it was trained jointly."""

    @property
    def vector_size(self) -> int:
        return int(self.rows.codes.shape[1])

    @property
    def word_vectors(self) -> Rounded:
        """The vectors that best describe words by themselves, which users and the regressors get."""
        return self.skipgram_rows or self.rows

    def lookup(self, tokens: Int[np.ndarray, " n"], unseen: list[str], rows: Rounded | None = None) -> Lookup:
        """Spell the unseen terms that these tokens use."""
        known = len(self.rows.scales)
        used = np.unique(tokens[tokens >= known])
        if self.spelling is None or not len(used):
            vectors = np.zeros((len(used), self.vector_size), np.float32)
        else:
            vectors = self.spelling.vectors([unseen[i] for i in (used - known).tolist()]) * self.spelling_norm
        return Lookup(rows or self.rows, used, vectors)

    def keeping(self, rows: Int[np.ndarray, " kept"]) -> "WordTable":
        own, skipgram = (table and Rounded(*(x[rows] for x in table)) for table in (self.rows, self.skipgram_rows))
        return dataclasses.replace(self, rows=own, skipgram_rows=skipgram)  # type: ignore[arg-type]

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        constants = {"spelling_seed": self.spelling and self.spelling.seed, "spelling_norm": self.spelling_norm}
        arrays = {"rows": self.rows._asdict(), "skipgram_rows": self.skipgram_rows and self.skipgram_rows._asdict()}
        return constants, arrays | {"whitening": self.spelling and self.spelling.whitening}

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any]) -> "WordTable":
        rows, seed, skipgram = Rounded(**arrays["rows"]), constants["spelling_seed"], arrays.get("skipgram_rows")
        spelling = None if seed is None else Spelling(rows.codes.shape[1], seed, arrays.get("whitening"))
        return cls(rows, spelling, constants["spelling_norm"], Rounded(**skipgram) if skipgram else None)
