"""A vector for any word: a trained row for a known one, and one from its spelling or its pieces for an unseen one."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float32, Int

from jaxca.data.text.spelling import Spelling
from jaxca.data.vectors import Rounded
from jaxca.embed.pieces import Pieces


class Lookup(NamedTuple):
    """The vectors that one block of texts needs. Calling it with tokens gives theirs."""

    rows: Rounded
    unseen_tokens: Int[np.ndarray, " unseen"]
    """Sorted."""
    unseen_vectors: Float32[np.ndarray, "unseen dim"]

    def __call__(self, tokens: Int[np.ndarray, "*n"]) -> Float32[np.ndarray, "*n dim"]:
        codes, scales = self.codes_and_scales(tokens)
        codes *= scales[..., None]
        return codes

    def codes_and_scales(
        self, tokens: Int[np.ndarray, "*n"]
    ) -> tuple[Float32[np.ndarray, "*n dim"], Float32[np.ndarray, "*n"]]:
        """Return the two factors of each token's vector."""
        known = len(self.rows.scales)
        if not known:  # every word has been removed with its documents
            return self.unseen_vectors[self.unseen_tokens.searchsorted(tokens)], np.ones(tokens.shape, np.float32)
        codes = self.rows.codes.take(tokens, 0, mode="clip").astype(np.float32, copy=False)
        scales = self.rows.scales.take(tokens, mode="clip")
        if len(self.unseen_tokens):
            outside = (tokens >= known).nonzero()
            codes[outside] = self.unseen_vectors[self.unseen_tokens.searchsorted(tokens[outside])]
            scales[outside] = 1
        return codes, scales


@dataclass(frozen=True)
class WordTable:
    """The rows of a vocabulary's terms, and the way to make a vector for any other term."""

    rows: Rounded
    spelling: Spelling | None
    spelling_norm: float = 1.0
    """The length of an unseen word's vector, which is the one that it would have started from."""
    skipgram_rows: Rounded | None = None
    """Skip-gram's input vectors, where it was trained jointly."""
    pieces: Pieces | None = None
    """In a teacher's space spelling means nothing, so an unseen word is put together from known ones."""

    @property
    def vector_size(self) -> int:
        return int(self.rows.codes.shape[1])

    @property
    def word_vectors(self) -> Rounded:
        """The vectors that best describe words by themselves, which users and the regressors get."""
        return self.rows if self.skipgram_rows is None else self.skipgram_rows

    def lookup(self, tokens: Int[np.ndarray, " n"], unseen: list[str], rows: Rounded | None = None) -> Lookup:
        """Make the vectors of the unseen terms that these tokens use."""
        known = len(self.rows.scales)
        used = np.unique(tokens[tokens >= known])
        vectors = self.unseen_vectors([unseen[number] for number in (used - known).tolist()])
        return Lookup(self.rows if rows is None else rows, used, vectors)

    def unseen_vectors(self, terms: list[str]) -> Float32[np.ndarray, "terms dim"]:
        """Return vectors for terms that have no row."""
        if terms and self.pieces is not None:
            return self.pieces.vectors(terms, self.rows)
        if terms and self.spelling is not None:
            return self.spelling.vectors(terms) * self.spelling_norm
        return np.zeros((len(terms), self.vector_size), np.float32)

    def with_terms(self, terms: list[str]) -> "WordTable":
        """Return the table with further rows, which hold the vectors that these unseen terms have now."""
        new = Rounded.of(self.unseen_vectors(terms), str(self.rows.codes.dtype))

        def longer(table: Rounded) -> Rounded:
            return Rounded(np.concatenate([table.codes, new.codes]), np.concatenate([table.scales, new.scales]))

        skipgram_rows = None if self.skipgram_rows is None else longer(self.skipgram_rows)
        return dataclasses.replace(self, rows=longer(self.rows), skipgram_rows=skipgram_rows)

    def keeping(self, rows: Int[np.ndarray, " kept"], pieces: Pieces) -> "WordTable":
        """Return the table with these rows, in this order. If it uses pieces, it takes these from now on."""

        def kept(table: Rounded) -> Rounded:
            return Rounded(table.codes[rows], table.scales[rows])

        return dataclasses.replace(
            self,
            rows=kept(self.rows),
            skipgram_rows=None if self.skipgram_rows is None else kept(self.skipgram_rows),
            pieces=None if self.pieces is None else pieces,
        )

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays."""
        constants = {
            "spelling_seed": None if self.spelling is None else self.spelling.seed,
            "spelling_norm": self.spelling_norm,
            "pieces": self.pieces is not None,
        }
        arrays = {
            "rows": self.rows._asdict(),
            "skipgram_rows": None if self.skipgram_rows is None else self.skipgram_rows._asdict(),
            "whitening": None if self.spelling is None else self.spelling.whitening,
        }
        return constants, arrays

    @classmethod
    def restore(cls, constants: dict[str, Any], arrays: dict[str, Any], pieces: Pieces) -> "WordTable":
        rows = Rounded(**arrays["rows"])
        seed = constants["spelling_seed"]
        return cls(
            rows,
            None if seed is None else Spelling(rows.codes.shape[1], seed, arrays.get("whitening")),
            constants["spelling_norm"],
            Rounded(**arrays["skipgram_rows"]) if arrays.get("skipgram_rows") else None,
            pieces if constants.get("pieces") else None,
        )
