"""How two texts differ: the edits that turn one's words into the other's, and whether they only fill in a form."""

from typing import NamedTuple

import regex
from rapidfuzz.distance import LCSseq, Levenshtein

from jaxca.data.corpus import Corpus
from jaxca.data.text.copies import UNSPACED, canonical

LEAST_AGREEMENT = 3
"""Unrelated sentences agree in a word or two by chance, so only this many equal words end a stretch of edits."""
WORDS_PER_IDEOGRAPH = 0.6
WORDS_PER_LETTER = 0.18
"""What a Chinese character, and a letter of kana or Thai, stand for in a translation into English."""

_UNSPACED_LETTER = regex.compile(f"[{UNSPACED}]")
_IDEOGRAPH = regex.compile(r"\p{Han}")
_WRITTEN_WORD = regex.compile(f"[^ {UNSPACED}]+|[^ ]")
_CODE = regex.compile(r"[\P{Numeric_Type=None}\p{Sc}]")
"""A word is a code or an amount if it holds a numeral of any script, or a currency sign."""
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
        steps = Levenshtein.opcodes(self._words(first), self._words(second), score_hint=_USUAL_EDITS)
        for kind, start, stop, other_start, other_stop in steps.as_list():
            if kind == "equal":
                continue
            if not found or start - last_edit >= LEAST_AGREEMENT:
                found.append(Stretch(start, 0, 0))
            opened, removed, added = found[-1]
            found[-1] = Stretch(opened, removed + stop - start, added + other_stop - other_start)
            last_edit = stop
        return found

    def _words(self, document: int) -> str:
        return self._characters[self._offsets[document] : self._offsets[document + 1]]


def word_count(text: str) -> float:
    """Count a text's words as a reader would, and estimate them in a script without spaces."""
    if not _has_unspaced_letters(text):
        return len(text.split())
    others, letters = _UNSPACED_LETTER.subn(" ", text)
    ideographs = len(_IDEOGRAPH.findall(text))
    words = sum(any(map(str.isalnum, word)) for word in others.split())  # and not the marks between the letters
    return words + WORDS_PER_IDEOGRAPH * ideographs + WORDS_PER_LETTER * (letters - ideographs)


def as_written(text: str) -> list[str]:
    """Cut a text at its spaces, so that a date, an amount or a code stays whole with its signs."""
    text = canonical(text)
    return _WRITTEN_WORD.findall(text) if _has_unspaced_letters(text) else text.split()


def are_forms(one: list[str], other: list[str]) -> bool:
    """Tell whether two texts, cut by `as_written`, differ mostly in codes or amounts."""
    steps = Levenshtein.editops(one, other, score_hint=_USUAL_EDITS)
    changed = [one[step.src_pos] for step in steps if step.tag != "insert"]
    changed += [other[step.dest_pos] for step in steps if step.tag != "delete"]
    return 2 * sum(bool(_CODE.search(word)) for word in changed) > len(changed)


def _has_unspaced_letters(text: str) -> bool:
    return not text.isascii() and bool(_UNSPACED_LETTER.search(text))
