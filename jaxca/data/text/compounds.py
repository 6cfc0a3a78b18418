"""Compounds: the longer words of a vocabulary that start or end with a term, as `Kreditkarte` does with `Karte`.

In Thai and its kin, a word of one letter such as `ปี` is likewise the start or the end of the pairs that hold it.
"""

import bisect
from collections import defaultdict
from functools import cached_property

import numpy as np
from jaxtyping import UInt8

from jaxca.data.text.reader import TextReader
from jaxca.data.text.rules import UNSPACED, compiled, is_lone_letter, letters_of
from jaxca.data.text.variants import without_accents

SHORTEST_PART = 4
"""Letters. Shorter ones occur in unrelated words by chance, or are prefixes and endings."""
FEW_HOLDERS = 5
"""In a language that writes its compounds apart, they are only sought for a term that few documents hold by itself."""
LARGE_VOCABULARY = 1 << 18
"""Bytes. In more words than that, chance matches abound, and such a language's term has to be wholly unknown."""
MOST_COMPOUNDS = 200
"""For one term, which bounds a query's time. The shortest are kept."""

_SCANS = 100
"""The first terms are sought by scanning the words, which then has taken about as long as sorting them does."""
_COMPOUNDING = {"da", "de", "et", "fi", "hu", "is", "nb", "nl", "nn", "no", "sv"}
_COMPOUNDING |= {"danish", "dutch", "estonian", "finnish", "german", "hungarian", "norwegian", "swedish"}


class Compounds:
    def __init__(self, reader: TextReader, packed_words: UInt8[np.ndarray, " bytes"]) -> None:
        self._reader = reader
        self._packed_words = packed_words
        self._calls = 0
        self._is_compounding = reader.language.lower().replace("_", "-").partition("-")[0] in _COMPOUNDING

    def of(self, term: str, holders: int) -> list[str]:
        """Return the search terms of the compounds that hold a term, which `holders` documents hold by itself."""
        if is_lone_letter(term):
            return self._pairs_by_letter.get(term, [])
        if self._reader.version < 3 or len(term) < SHORTEST_PART or not term.isalpha():
            return []
        is_large = len(self._packed_words) > LARGE_VOCABULARY
        if not self._is_compounding and holders > (0 if is_large else FEW_HOLDERS):
            return []
        self._calls += 1
        candidates = self._beside(term) if self._calls > _SCANS else self._reader.search_terms(self._holding(term))
        longer = {own for own in candidates if _is_compound(own, term)}
        return sorted(longer, key=lambda own: (len(own), own))[:MOST_COMPOUNDS]

    @cached_property
    def _pairs_by_letter(self) -> dict[str, list[str]]:
        pairs = defaultdict(list)
        for word in compiled(f"[{UNSPACED}]+").findall(self._packed_words.tobytes().decode()):
            letters = letters_of(word)
            for letter in set(letters) if len(letters) == 2 else ():
                pairs[letter].append(word)
        return pairs

    def _beside(self, term: str) -> list[str]:
        """Return the terms of long words that start or end with a term."""
        forwards, backwards = self._sorted_terms
        return _starting(forwards, term) + [own[::-1] for own in _starting(backwards, term[::-1])]

    @cached_property
    def _sorted_terms(self) -> tuple[list[str], list[str]]:
        terms = set(self._reader.search_terms(self._long_words.split("\0")))
        return sorted(terms), sorted(term[::-1] for term in terms)

    def _holding(self, term: str) -> list[str]:
        """Return the long words whose stem may start or end with a term."""
        words = self._long_words
        found = []
        term = term[:-1]  # a stemmer may have changed the last letter
        place = words.find(term)
        while place >= 0:
            end = words.find("\0", place)
            found.append(words[words.rfind("\0", 0, place) + 1 : end])
            place = words.find(term, end)
        return found

    @cached_property
    def _long_words(self) -> str:
        """The words that have room for two parts, each followed by NUL. Their variants without accents are indexed."""
        lengths = np.diff(np.flatnonzero(self._packed_words == 0), prepend=-1)
        words = self._packed_words[(lengths > 2 * SHORTEST_PART).repeat(lengths)].tobytes().decode()
        if words.isascii():
            return words
        each = words.split("\0")
        accented = "\0".join(word for word in each if not word.isascii())
        return "\0".join([*filter(str.isascii, each), without_accents(accented), ""])


def _is_compound(longer: str, term: str) -> bool:
    has_room = len(longer) >= len(term) + SHORTEST_PART and longer.isalpha()
    return has_room and (longer.startswith(term) or longer.endswith(term))


def _starting(ordered: list[str], start: str) -> list[str]:
    return ordered[bisect.bisect_left(ordered, start) : bisect.bisect_left(ordered, start + "\U0010ffff")]
