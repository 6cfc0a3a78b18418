"""How two texts differ: the edits that turn one's words into the other's, and whether they only fill in a form."""

import functools
import unicodedata
from typing import NamedTuple

import regex
from rapidfuzz.distance import LCSseq, Levenshtein

from jaxca.data.corpus import Corpus
from jaxca.data.text.copies import UNSPACED, canonical

LEAST_AGREEMENT = 3
"""Unrelated sentences agree in a word or two by chance, so only this many equal words end a stretch of edits."""
WORDS_PER_IDEOGRAPH = 0.6
WORDS_PER_LETTER = 0.2
"""What a Chinese character, and a letter of kana or Thai, stand for in a translation into English."""

_CODE_POINTS = 0x110000
_USUAL_EDITS = 64
"""With this hint, rapidfuzz takes time for the edits that it finds and not for all that are allowed."""


class Stretch(NamedTuple):
    """A run of edits: the word at which it starts, and how many words only the first and only the second text have."""

    start: int
    removed: int
    added: int


class Edits:
    """Compares documents of a corpus. An edit inserts, deletes or replaces a word."""

    def __init__(self, corpus: Corpus, ordered: bool = True) -> None:
        """Unless `ordered`, each document's tokens come sorted."""
        self._ordered = ordered
        self._offsets = corpus.offsets.tolist()
        # rapidfuzz is fastest on strings, so each word becomes one character.
        self._characters = str((corpus.tokens % _CODE_POINTS).astype("<u4").data, "utf-32-le", "surrogatepass")

    def length(self, document: int) -> int:
        return self._offsets[document + 1] - self._offsets[document]

    def count(self, first: int, second: int, most: int) -> int:
        """Return the number of edits between two documents, or `most + 1` if there are more."""
        one, other = self._words(first), self._words(second)
        if self._ordered:
            return Levenshtein.distance(one, other, score_cutoff=most, score_hint=_USUAL_EDITS)
        return LCSseq.distance(one, other, score_cutoff=most)

    def stretches(self, first: int, second: int) -> list[Stretch]:
        """Return where two documents differ."""
        found: list[Stretch] = []
        last_edit = 0
        for step in Levenshtein.editops(self._words(first), self._words(second), score_hint=_USUAL_EDITS):
            if not found or step.src_pos - last_edit > LEAST_AGREEMENT:
                found.append(Stretch(step.src_pos, 0, 0))
            start, removed, added = found[-1]
            found[-1] = Stretch(start, removed + (step.tag != "insert"), added + (step.tag != "delete"))
            last_edit = step.src_pos
        return found

    def _words(self, document: int) -> str:
        return self._characters[self._offsets[document] : self._offsets[document + 1]]


def word_count(text: str) -> float:
    """Count a text's words as a reader would, and estimate them in a script without spaces."""
    if text.isascii():
        return len(text.split())
    unspaced, ideograph, _ = _patterns()
    others, letters = unspaced.subn(" ", text)
    ideographs = len(ideograph.findall(text)) if letters else 0
    words = others.split()
    if letters:  # marks such as 。 are left between the letters
        words = [word for word in words if any(map(str.isalnum, word))]
    return len(words) + WORDS_PER_IDEOGRAPH * ideographs + WORDS_PER_LETTER * (letters - ideographs)


def as_written(text: str) -> list[str]:
    """Cut a text at its spaces, so that a date, an amount or a code stays whole with its signs."""
    text = canonical(text)
    return text.split() if text.isascii() else _patterns()[2].findall(text)


def are_forms(one: list[str], other: list[str]) -> bool:
    """Tell whether two texts, cut by `as_written`, differ mostly in codes or amounts."""
    steps = Levenshtein.editops(one, other, score_hint=_USUAL_EDITS)
    changed = [one[step.src_pos] for step in steps if step.tag != "insert"]
    changed += [other[step.dest_pos] for step in steps if step.tag != "delete"]
    return 2 * sum(map(_is_code, changed)) > len(changed)


def _is_code(word: str) -> bool:
    return any(character.isnumeric() or unicodedata.category(character) == "Sc" for character in word)


@functools.cache
def _patterns() -> tuple[regex.Pattern[str], regex.Pattern[str], regex.Pattern[str]]:
    """Return patterns for a letter of a script without spaces, an ideograph, and a word as written."""
    return regex.compile(f"[{UNSPACED}]"), regex.compile(r"\p{Han}"), regex.compile(f"[^ {UNSPACED}]+|[^ ]")
