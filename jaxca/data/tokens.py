"""Texts to words, and words to ids."""

import functools
import itertools
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import regex

from jaxca.data.corpus import Corpus
from jaxca.data.read.documents import Text
from jaxca.errors import JaxcaError

MAX_TOKEN_LENGTH = 100_000
_MOST_PIECES = 1_000_000
"""Remembered from one call to the next."""
_END = b"\xff"
"""A piece with no words, which UTF-8 never holds."""

_HAN, _HIRAGANA, _KATAKANA = r"\p{Han}", r"\p{Hiragana}", r"\p{Katakana}ー"
_UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and their kin
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_HAN}{_HIRAGANA}{_KATAKANA}{_UNSPACED}]]"
_WORD = rf"""
    {_LETTER}+ (?: (?<=\d)[.,](?=\d) {_LETTER}+ )*  # a word, or a number with its separators
  | [{_HIRAGANA}]+ | [{_KATAKANA}]+ | {_UNSPACED}+
"""
# Anything else stands alone: a Han character, an emoji, a symbol and, where they are wanted, punctuation marks.
_FIND = {
    punctuation: regex.compile(rf"{_WORD} | {other}", regex.VERBOSE | regex.V1).findall
    for punctuation, other in ((True, r"\X"), (False, r"(?!\p{P})\X"))
}
_INVISIBLE = regex.compile(r"[[\p{Cf}\p{Cc}\p{Cs}\p{Variation_Selector}]--[\u200b]]", regex.V1)
_STARTS_UNSPACED = regex.compile(_UNSPACED).match
_CLUSTER = regex.compile(r"\X")
_QUOTES = str.maketrans("‘’“”\u200b", "''\"\" ")


def normalize(word: str, lowercase: bool = True) -> str:
    """One spelling for composed and decomposed accents, full-width forms and letter case."""
    if not (word.isascii() and word.isprintable()):
        word = unicodedata.normalize("NFKC", _INVISIBLE.sub("", word)).translate(_QUOTES)
    return word.lower() if lowercase else word


class Tokenizer:
    """Encodes texts, and numbers words in the order in which they first appear."""

    def __init__(self, lowercase: bool = True, punctuation: bool = True) -> None:
        self.lowercase, self.punctuation = lowercase, punctuation
        self._ids: dict[str, int] = defaultdict(itertools.count().__next__)
        self._forget_pieces()

    @property
    def words(self) -> list[str]:
        return list(self._ids)

    def encode(self, texts: Iterable[Text]) -> Corpus:
        """Cut into pieces by fast byte operations, then run the slow Unicode rules once for each distinct piece."""
        if len(self._pieces) > _MOST_PIECES:
            self._forget_pieces()
        pieces, ids, piece_words, piece_ends = self._pieces, self._ids, self._piece_words, self._piece_ends
        runs = itertools.starmap(self._pieces_of, itertools.groupby(texts, str.__instancecheck__))
        occurrences = np.fromiter(map(pieces.__getitem__, itertools.chain.from_iterable(runs)), np.int64)
        for piece in itertools.islice(pieces, len(piece_ends) - 1, None):
            if isinstance(piece, bytes) and piece.isalnum() and len(piece) <= MAX_TOKEN_LENGTH:
                piece_words.append(ids[piece.decode()])
            else:
                words = self._cut(piece) if isinstance(piece, bytes) else [normalize(piece, self.lowercase)]
                piece_words.extend(map(ids.__getitem__, _within_limit(words)))
            piece_ends.append(len(piece_words))
        spelled = Corpus(np.array(piece_words, np.int32), np.array(piece_ends, np.int64)).take(occurrences)
        return Corpus(spelled.tokens, np.concatenate([[0], spelled.offsets[:-1][occurrences == pieces[_END]]]))

    def _forget_pieces(self) -> None:
        self._pieces: dict[bytes | str, int] = defaultdict(itertools.count(1).__next__, {_END: 0})
        self._piece_words, self._piece_ends = array("i"), array("q", [0, 0])

    def _pieces_of(self, raw: bool, texts: Iterable[Any]) -> Iterable[bytes | str]:
        """Raw text gives bytes, and a given word stays a string, which is not cut again. `_END` follows each text."""
        if not raw:
            return itertools.chain.from_iterable([*words, _END] for words in texts)
        joined = b" %s " % _END
        joined = joined.join([*(text.encode("utf-8", "surrogatepass") for text in texts), b""])
        joined = joined.translate(_ascii_table(self.lowercase, self.punctuation))
        return (joined if self.punctuation else joined.replace(b". ", b" ").replace(b", ", b" ")).split()

    def _cut(self, piece: bytes) -> list[str]:
        text, find = piece.decode("utf-8", "surrogatepass"), _FIND[self.punctuation]
        if text.isascii() and text.isprintable():
            return find(text)
        parts = " ".join(normalize(part, self.lowercase) for part in text.split()).split()
        words = []
        for word in itertools.chain.from_iterable(map(find, parts)):
            # These scripts mark no word ends, and one letter means little: overlapping pairs stand in for words.
            clusters = _CLUSTER.findall(word) if _STARTS_UNSPACED(word) else []
            words += [a + b for a, b in itertools.pairwise(clusters)] or [word]
        return words


def tokenize(text: Text, lowercase: bool = True, punctuation: bool = True) -> list[str]:
    """The words of one text, as every part of jaxca sees them."""
    tokenizer = Tokenizer(lowercase, punctuation)
    tokens = tokenizer.encode([text]).tokens
    words = tokenizer.words
    return [words[token] for token in tokens]


@functools.cache
def _ascii_table(lowercase: bool, punctuation: bool) -> bytes:
    """What the rules make of each ASCII character: a space where it only ever parts two words."""
    table = bytearray(range(256))
    for code in range(128):
        parts_words = _FIND[punctuation](f"0{chr(code)}0") == ["0", "0"]
        table[code] = ord(" " if parts_words or chr(code).isspace() else chr(code))
    return bytes(table.lower() if lowercase else table)


def _within_limit(words: list[str]) -> list[str]:
    for word in words:
        if len(word) > MAX_TOKEN_LENGTH:
            raise JaxcaError(
                f"the word that starts '{word[:30]}' has {len(word):,} characters; the limit is "
                f"{MAX_TOKEN_LENGTH:,}. Remove encoded data from the text."
            )
    return words
