"""Texts to words, and words to ids."""

import itertools
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import regex

from jaxca.data.corpus import Corpus
from jaxca.errors import JaxcaError

Text = str | Sequence[str]
"""A raw text, or one that is already cut into words."""

MAX_TOKEN_LENGTH = 100_000
_MOST_PIECES = 1_000_000
"""Remembered from one call to the next."""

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
        """Cut at spaces, then run the slow Unicode rules once for each distinct piece."""
        if len(self._pieces) > _MOST_PIECES:
            self._forget_pieces()
        pieces, piece_words, piece_ends = self._pieces, self._piece_words, self._piece_ends
        occurrences: list[int] = []
        ends = [0]
        for text in texts:
            # zip wraps each given word in a tuple, which marks it as not to be cut again.
            occurrences += map(pieces.__getitem__, text.split() if isinstance(text, str) else zip(text, strict=True))
            ends.append(len(occurrences))
        for piece in itertools.islice(pieces, len(piece_ends) - 1, None):
            words = self._cut(piece) if isinstance(piece, str) else [normalize(piece[0], self.lowercase)]
            if len(piece) > MAX_TOKEN_LENGTH or isinstance(piece, tuple):
                _check_lengths(words)
            piece_words.extend(map(self._ids.__getitem__, words))
            piece_ends.append(len(piece_words))
        table = Corpus(np.array(piece_words, np.int32), np.array(piece_ends, np.int64))
        spelled = table.take(np.fromiter(occurrences, np.int64, len(occurrences)))
        return Corpus(spelled.tokens, spelled.offsets[ends])

    def _forget_pieces(self) -> None:
        self._pieces: dict[str | tuple[str], int] = defaultdict(itertools.count().__next__)
        self._piece_words, self._piece_ends = array("i"), array("q", [0])

    def _cut(self, piece: str) -> list[str]:
        """The words of a stretch of text between two spaces."""
        if piece.isascii() and piece.isalnum():
            return [piece.lower() if self.lowercase else piece]
        piece, find = normalize(piece, self.lowercase), _FIND[self.punctuation]
        if piece.isascii() and " " not in piece:
            return find(piece)
        words = []
        for word in itertools.chain.from_iterable(map(find, piece.split())):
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


def _check_lengths(words: list[str]) -> None:
    for word in words:
        if len(word) > MAX_TOKEN_LENGTH:
            raise JaxcaError(
                f"the word that starts '{word[:30]}' has {len(word):,} characters; the limit is "
                f"{MAX_TOKEN_LENGTH:,}. Remove encoded data from the text."
            )
