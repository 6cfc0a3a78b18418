"""Where a query's terms are in some texts. The tokeniser gives the places; this decides how little it has to read."""

import string
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int64, UInt32, UInt64

from jaxca.data.corpus import offsets_of
from jaxca.data.text.cuts import Cut, placed_words
from jaxca.data.text.hashing import keys_of
from jaxca.data.text.origins import code_points
from jaxca.data.text.reader import TextReader
from jaxca.search.cache import Cache

CACHED_PIECES = 1 << 19
CACHED_WORDS = 1 << 21

_ALPHANUMERIC = bytes(code if chr(code) in string.ascii_letters + string.digits else 32 for code in range(256))
_JOINERS = b"-',"
"""Variants spell a word without these."""
_CLOSING_MARKS = ".,)]\\?"
"""No rule looks at these at the end of a piece."""


class Occurrences(NamedTuple):
    """Places in texts that are joined by one character each, in the order of their starts."""

    starts: Int64[np.ndarray, " n"]
    ends: Int64[np.ndarray, " n"]
    terms: Int64[np.ndarray, " n"]
    """Each is a position in the list of the terms that were wanted."""


_TermsOfPiece = tuple[tuple[int, int, str], ...]
"""The start, the end and the term of each word and variant."""


class _TermsOfText(NamedTuple):
    keys: UInt64[np.ndarray, " n"]
    spans: Int64[np.ndarray, "n 2"]


class TermFinder:
    """Finds the words and the variants that have given search terms."""

    def __init__(self, reader: TextReader) -> None:
        self._reader = reader
        self._is_english = reader.language == "en" and reader.settings.tokenizer == "unicode"
        self._closing_marks = "" if reader.rules.punctuation else _CLOSING_MARKS
        # A question mark is left, since it stands in for every character outside ASCII.
        separators = reader.rules.separators.replace(b"?", b"")
        self._lower_and_spaced = bytes.maketrans(separators + b"\x7f", b" " * len(separators) + b"\0").lower()
        self._pieces = Cache[str, _TermsOfPiece](CACHED_PIECES)
        self._texts = Cache[str, _TermsOfText](CACHED_WORDS)

    def find(self, texts: Sequence[str], wanted: Sequence[str]) -> Occurrences:
        """Return the occurrences of the wanted terms in the texts."""
        joined = " ".join(texts)
        if self._is_english and all(map(str.isascii, wanted)) and "\x1b" not in joined:
            return self._in_likely_pieces(joined, wanted)
        return self.in_whole_texts(texts, wanted)

    def in_whole_texts(self, texts: Sequence[str], wanted: Sequence[str]) -> Occurrences:
        """Cut each text once, and remember its terms. This works in any language."""
        known = {text: self._texts.get(text) for text in texts}
        new = [text for text, terms in known.items() if terms is None]
        for text, terms in zip(new, self._terms_of_texts(new), strict=True):
            known[text] = self._texts.put(text, terms, len(terms.keys) + len(text) // 16 + 16)
        own: list[_TermsOfText] = [known[text] for text in texts]  # type: ignore[misc]
        if not (own and wanted):
            return Occurrences(*np.empty((3, 0), np.int64))
        keys = np.concatenate([terms.keys for terms in own])
        wanted_keys = keys_of(wanted)
        is_likely = np.zeros(1 << 16, bool)  # by their low bits, which spares most keys the search below
        is_likely[wanted_keys.astype(np.uint16)] = True
        places = np.flatnonzero(is_likely.take(keys.astype(np.uint16)))
        order = wanted_keys.argsort()
        numbers = order.take(wanted_keys.searchsorted(keys[places], sorter=order), mode="clip")
        is_wanted = wanted_keys[numbers] == keys[places]
        places = places[is_wanted]
        owners = np.cumsum([len(terms.keys) for terms in own]).searchsorted(places, "right")
        spans = np.concatenate([terms.spans for terms in own]).take(places, 0)
        shifts = text_starts(texts)[owners]
        return Occurrences(spans[:, 0] + shifts, spans[:, 1] + shifts, numbers[is_wanted])

    def _terms_of_texts(self, texts: list[str]) -> Iterator[_TermsOfText]:
        if not texts:
            return
        words = self._reader.cut(texts, offsets=True, variants=True)
        cuts: list[Cut] = [words, words.variants]  # type: ignore[list-item]
        keys = np.concatenate([keys_of(self._reader.search_terms(cut.words))[cut.tokens] for cut in cuts])
        spans = np.concatenate([np.column_stack([cut.starts, cut.ends]) for cut in cuts])  # type: ignore[list-item]
        owners = np.concatenate([cut.owners for cut in cuts])
        order = (owners << 32 | spans[:, 0]).argsort(kind="stable")
        for own in np.split(order, (cuts[0].offsets + cuts[1].offsets)[1:-1]):
            yield _TermsOfText(keys[own], spans[own])

    def _in_likely_pieces(self, text: str, wanted: Sequence[str]) -> Occurrences:
        """Cut only the pieces that could hold a term. The English stemmer leaves a word's start alone."""
        numbers = {term: number for number, term in enumerate(wanted)}
        found: list[int] = []
        seen: dict[str, list[tuple[int, int, int]]] = {}
        for start, end in _likely_pieces(text, wanted, self._lower_and_spaced):
            piece = text[start:end]
            if piece not in seen:
                terms = self._terms_of_piece(piece.rstrip(self._closing_marks))
                seen[piece] = [(first, last, numbers[term]) for first, last, term in terms if term in numbers]
            for first, last, number in seen[piece]:
                found += (start + first, start + last, number)
        return Occurrences(*np.array(found, np.int64).reshape(-1, 3).T)

    def _terms_of_piece(self, piece: str) -> _TermsOfPiece:
        known = self._pieces.get(piece)
        if known is not None:
            return known
        placed = placed_words(self._reader.rules, piece)
        terms = self._reader.search_terms([word for word, _, _ in placed])
        found = sorted([(start, end, term) for (_, start, end), term in zip(placed, terms, strict=True)])
        return self._pieces.put(piece, tuple(found), 1 + len(found))


def text_starts(texts: Sequence[str]) -> Int64[np.ndarray, " texts+1"]:
    """Return where each text starts among `Occurrences`."""
    return offsets_of(np.array([len(text) + 1 for text in texts], np.int64))


def _likely_pieces(text: str, terms: Sequence[str], lower_and_spaced: bytes) -> Iterator[tuple[int, int]]:
    """Yield the runs between separators that hold the start of a term, or a character that normalising may change."""
    lower = f" {text}    ".replace("’", "'").encode("ascii", "replace").translate(lower_and_spaced)
    letters = np.frombuffer(lower, np.uint8)
    fours = _fours(lower.translate(None, _JOINERS))
    in_unjoined = [_places(fours, _beginning(term).translate(None, _JOINERS)) for term in terms if len(term) > 1]
    places = np.concatenate([np.empty(0, np.int64), *in_unjoined])
    joiners = (letters == ord("-")) | (letters == ord("'")) | (letters == ord(","))
    before_joiners = joiners.nonzero()[0]
    before_joiners -= np.arange(len(before_joiners))
    found = [places + before_joiners.searchsorted(places, "right"), (letters < 32).nonzero()[0]]
    for letter in (term.lower().encode() for term in terms if len(term) == 1):
        if letter.isalnum():  # it is within most words, but is never a variant of one
            found.append(_places(_fours(lower.translate(_ALPHANUMERIC)), b" %b " % letter) + 1)
        else:
            found.append((letters == ord(letter)).nonzero()[0])
    if not text.isascii():
        codes = code_points(text)
        foreign = (codes > 127).nonzero()[0]
        found.append(foreign[(codes[foreign] < ord("–")) | (codes[foreign] > ord("•"))] + 1)  # not quotes or dashes
    spaces = (letters == ord(" ")).nonzero()[0]
    is_likely = np.zeros(len(spaces), bool)  # the piece that each space ends
    is_likely[spaces.searchsorted(np.concatenate(found))] = True
    numbers = is_likely.nonzero()[0]
    return zip(spaces.take(numbers - 1).tolist(), (spaces.take(numbers) - 1).tolist(), strict=True)


def _fours(text: bytes) -> UInt32[np.ndarray, " places"]:
    """Return the four bytes from each place on as one number. NumPy compares those many times faster than `find`."""
    return np.ndarray(len(text) - 3, "<u4", text, strides=1).copy()


def _places(fours: UInt32[np.ndarray, " places"], needle: bytes) -> Int64[np.ndarray, " n"]:
    """Return where the first and the last four bytes of a needle are."""
    heads = fours if len(needle) >= 4 else fours & (256 ** len(needle) - 1)
    places = (heads == int.from_bytes(needle[:4], "little")).nonzero()[0]
    if len(needle) <= 4:
        return places
    return places[fours.take(places + (len(needle) - 4), mode="clip") == int.from_bytes(needle[-4:], "little")]


def _beginning(term: str) -> bytes:
    """Return what all English forms of a term start with: the stemmer changes only a last letter."""
    if len(term) == 3 and term.endswith("ie"):  # dying
        return term[0].lower().encode()
    changes = len(term) > 2 and term.isalpha() and term[-1] in "eily"
    return (term[:-1] if changes else term).lower().encode()
