"""Texts to numbered words, fast: byte operations cut whole blocks, and the rules run once for each distinct piece."""

import itertools
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Int

from jaxca.data.corpus import Corpus
from jaxca.data.read.documents import Text
from jaxca.data.text.rules import Rules
from jaxca.errors import JaxcaError

MAX_TOKEN_LENGTH = 100_000
_MOST_PIECES = 1_000_000
"""Remembered from one call to the next."""
_LEAST_FOR_ARROW = 200_000
"""Bytes, below which Python splits a block in less time than it takes to import Arrow."""
_END = b"\xff"
"""A piece that follows each text. It has no words, and UTF-8 never holds it."""
_MARKS = bytes(byte in b".,-)]" for byte in range(256))
_MAYBE_DIGIT = np.array([byte in b"$0123456789" or not 32 <= byte < 127 for byte in range(256)])

Pieces = tuple[Sequence[bytes | str], Int[np.ndarray, " occurrences"] | None]
"""Pieces in their order, or the distinct ones with an index for each occurrence."""


class Tokenizer:
    """Numbers words in the order in which they first appear."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._ids: dict[str, int] = defaultdict(itertools.count().__next__)
        self._forget_pieces()

    @property
    def words(self) -> list[str]:
        return list(self._ids)

    def encode(self, texts: Iterable[Text]) -> Corpus:
        return self.number(split_pieces(self.rules, texts))

    def number(self, split: Pieces) -> Corpus:
        """Turn the result of `split_pieces` into word numbers. Unlike that step, this one must run in one thread."""
        if len(self._pieces) > _MOST_PIECES:
            self._forget_pieces()
        pieces, ids, piece_words, piece_ends = self._pieces, self._ids, self._piece_words, self._piece_ends
        occurrences = np.fromiter(map(pieces.__getitem__, split[0]), np.int64, len(split[0]))
        occurrences = occurrences if split[1] is None else occurrences[split[1]]
        new = list(itertools.islice(reversed(pieces), len(pieces) - len(piece_ends) + 1))[::-1]
        words, ends, before = list[str](), list[int](), len(piece_words)
        for piece in new:
            if type(piece) is bytes and piece.isalnum() and len(piece) <= MAX_TOKEN_LENGTH:
                words.append(piece.decode())
            else:
                words += words_of_piece(self.rules, piece)
            ends.append(before + len(words))
        piece_words.extend(map(ids.__getitem__, words))
        piece_ends.extend(ends)
        spelled = Corpus(np.array(piece_words, np.int32), np.array(piece_ends, np.int64)).take(occurrences)
        return Corpus(spelled.tokens, np.concatenate([[0], spelled.offsets[:-1][occurrences == pieces[_END]]]))

    def _forget_pieces(self) -> None:
        self._pieces: dict[bytes | str, int] = defaultdict(itertools.count(1).__next__, {_END: 0})
        self._piece_words, self._piece_ends = array("i"), array("q", [0, 0])


def split_pieces(rules: Rules, texts: Iterable[Text]) -> Pieces:
    """Split texts at spaces and plain punctuation. Raw text gives bytes; a given word stays a string, and whole."""
    runs: list[tuple[bool, Any]] = [(raw, list(run)) for raw, run in itertools.groupby(texts, str.__instancecheck__)]
    pieces: list[bytes | str] = []
    for raw, run in runs:
        if not raw:
            pieces += itertools.chain.from_iterable([*words, _END] for words in run)
            continue
        joined = spaced(rules, b" \xff ".join([*(text.encode("utf-8", "surrogatepass") for text in run), b""]))
        if len(runs) == 1 and len(joined) >= _LEAST_FOR_ARROW:
            return _distinct_pieces(joined)
        pieces += joined.split()
    return pieces, None


def spaced(rules: Rules, text: bytes) -> bytes:
    """Fold the case of ASCII letters, and put spaces in the place of most punctuation."""
    if b"\x1b" in text:
        text = rules.uncoloured(text.decode("latin-1")).encode("latin-1")
    text = text.translate(rules.ascii_table)
    if rules.punctuation or len(text) < _LEAST_FOR_ARROW:
        return text
    # The marks that the table has kept belong to a word only just before a digit, as in -.5 or 1,000.
    letters = np.frombuffer(bytearray(text), np.uint8)
    marks = np.flatnonzero(np.frombuffer(text.translate(_MARKS), bool))
    following = letters.take(marks + np.arange(1, 4)[:, None], mode="clip")
    near_digit = _MAYBE_DIGIT[following].any(0) & (following[0] != ord(" "))
    letters[marks[~near_digit]] = ord(" ")
    return letters.tobytes()


def words_of_piece(rules: Rules, piece: bytes | str) -> list[str]:
    words = rules.cut(piece.decode("utf-8", "surrogatepass")) if isinstance(piece, bytes) else [rules.normalize(piece)]
    for word in words:
        if len(word) > MAX_TOKEN_LENGTH:
            raise JaxcaError(
                f"the word that starts '{word[:30]}' has {len(word):,} characters; the limit is "
                f"{MAX_TOKEN_LENGTH:,}. Remove encoded data from the text."
            )
    return words


def tokenize(rules: Rules, texts: Iterable[Text]) -> list[list[str]]:
    """Return the words of each text, as every part of jaxca sees them."""
    tokenizer = Tokenizer(rules)
    return tokenizer.encode(texts).spelled_out(tokenizer.words)


def _distinct_pieces(joined: bytes) -> Pieces:
    """Do what `bytes.split` does in Arrow, which makes no object for each occurrence and lets other threads run."""
    import pyarrow as pa
    import pyarrow.compute as pc

    ends = pa.py_buffer(np.array([0, len(joined)], np.int64))
    whole = pa.Array.from_buffers(pa.large_string(), 1, [None, ends, pa.py_buffer(joined)])
    coded = pc.ascii_split_whitespace(whole).values.view(pa.large_binary()).dictionary_encode()
    return coded.dictionary.to_pylist(), np.frombuffer(coded.indices.buffers()[1], np.int32, len(coded))
