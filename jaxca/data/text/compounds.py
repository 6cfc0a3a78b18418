"""Compounds: the longer words of a vocabulary that start or end with a term, as `Kreditkarte` does with `Karte`."""

from functools import cached_property

import numpy as np
from jaxtyping import UInt8

from jaxca.data.text.reader import TextReader
from jaxca.data.text.variants import without_accents

SHORTEST_PART = 4
"""Letters. Shorter ones occur in unrelated words by chance, or are prefixes and endings."""
FEW_HOLDERS = 5
"""In a language that writes its compounds apart, they are only sought for a term that few documents hold by itself."""
MOST_COMPOUNDS = 200
"""For one term, which bounds a query's time. The shortest are kept."""

_COMPOUNDING = {"da", "de", "et", "fi", "hu", "is", "nb", "nl", "nn", "no", "sv"}
_COMPOUNDING |= {"danish", "dutch", "estonian", "finnish", "german", "hungarian", "norwegian", "swedish"}


class Compounds:
    def __init__(self, reader: TextReader, packed_words: UInt8[np.ndarray, " bytes"]) -> None:
        self._reader = reader
        self._packed_words = packed_words
        self._is_compounding = reader.language.lower().replace("_", "-").partition("-")[0] in _COMPOUNDING

    def of(self, term: str, holders: int) -> list[str]:
        """Return the search terms of the compounds that hold a term, which `holders` documents hold by itself."""
        if self._reader.version < 3 or len(term) < SHORTEST_PART or not term.isalpha():
            return []
        if holders > FEW_HOLDERS and not self._is_compounding:
            return []
        longer = {own for own in self._reader.search_terms(self._holding(term)) if _is_compound(own, term)}
        return sorted(longer, key=lambda own: (len(own), own))[:MOST_COMPOUNDS]

    def _holding(self, term: str) -> list[str]:
        words = self._long_words
        found = []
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
