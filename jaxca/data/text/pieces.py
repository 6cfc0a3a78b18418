"""Large blocks of text, fast: byte operations split them into pieces, and each distinct piece is cut only once.

A *piece* is what lies between white space and plain punctuation, or a part of that (see `unspaced.py`). Most pieces are
plain ASCII (see `plain.py`), and never become a Python object. Arrow and NumPy let other threads run meanwhile.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Int32, Int64, UInt8

from jaxca.data.corpus import offsets_of, ranges
from jaxca.data.text.cuts import Cut, cut_variants, cut_words
from jaxca.data.text.plain import Found, PlainPieces
from jaxca.data.text.rules import Rules
from jaxca.data.text.unspaced import ByteSpans, Unspaced

Bytes = UInt8[np.ndarray, " bytes"]
Places = Int64[np.ndarray, " n"]


def _among(members: bytes) -> Bool[np.ndarray, " 256"]:
    return np.isin(np.arange(256), list(members))


_SPACE = ord(" ")
_MARKS = _among(b".,-)]'\\#").tobytes()
_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_UNKNOWN = ~_among(bytes(range(32, 127)))
"""Normalising may make anything of such a byte."""
_MAY_START_NUMBER = _among(b"$0123456789") | _UNKNOWN
_MAY_BE_SIGN = _among(b".-")
_FORBIDS_SIGN = _among(b",)]\\")
_PADDING = np.array([2**64 - 256**length for length in range(9)], np.uint64)
"""Fills a piece of each length up to eight bytes with 0xFF, which UTF-8 never holds."""


class Pieces(NamedTuple):
    """A block as the numbers of its distinct pieces."""

    numbers: Int64[np.ndarray, " occurrences"]
    offsets: Int64[np.ndarray, " texts+1"]
    starts: Int32[np.ndarray, " occurrences"] | None
    """In characters, within the piece's text."""

    def only(self, kept: Bool[np.ndarray, " pieces"]) -> "Pieces":
        places = np.flatnonzero(kept.take(self.numbers))
        starts = None if self.starts is None else self.starts[places]
        return Pieces(self.numbers[places], places.searchsorted(self.offsets), starts)

    def spelled_out(self, of_pieces: Cut) -> Cut:
        """Put each piece's words in the place of its occurrences."""
        before = offsets_of(of_pieces.lengths.take(self.numbers))
        # The occurrence that each word comes from. Counting is several times faster than `repeat` for runs this short.
        sources = np.bincount(before[1:], minlength=1)[: before[-1]].cumsum()
        places = (of_pieces.offsets.take(self.numbers) - before[:-1]).take(sources)
        places += np.arange(len(places))
        cut = Cut(of_pieces.tokens.take(places), before[self.offsets], of_pieces.words)
        if self.starts is None or of_pieces.starts is None or of_pieces.ends is None:
            return cut
        shifts = self.starts.take(sources)
        starts, ends = (shifts + edges.take(places) for edges in (of_pieces.starts, of_pieces.ends))
        return dataclasses.replace(cut, starts=starts, ends=ends)


def cut_block(rules: Rules, texts: Sequence[str], offsets: bool, variants: bool) -> Cut:
    """Return what `cut_words` and `cut_variants` do."""
    has_variants = variants and rules.version >= 3
    block = _Block(rules, texts, offsets, has_variants)
    unspaced = Unspaced.of(block.letters)
    pieces, distinct = block.pieces(unspaced.for_words(block.spans) if unspaced else block.spans)
    cut = pieces.spelled_out(distinct.cut(distinct.plain.words(), cut_words))
    if not variants:
        return cut
    if unspaced and unspaced.has_cjk:
        pieces, distinct = block.pieces(unspaced.for_variants(block.spans))
    in_plain = distinct.plain.variants() if has_variants else Found(*np.empty((4, 0), np.int64))
    loose = distinct.cut(in_plain, cut_variants)
    return dataclasses.replace(cut, variants=pieces.only(loose.lengths > 0).spelled_out(loose))


class _Block:
    """Texts as one array of bytes, with the `spans` between its spaces. For `variants` it keeps case and dashes."""

    def __init__(self, rules: Rules, texts: Sequence[str], offsets: bool, variants: bool) -> None:
        self._rules = rules
        self._offsets = offsets
        self._text_starts = offsets_of(np.fromiter(map(len, texts), np.int64, len(texts)) + 1) + 1
        self.letters = _spaced(rules, " ".join(["", *texts, " " * 8]), variants)
        inside = self.letters != _SPACE
        edges = np.flatnonzero(inside[1:] != inside[:-1])
        edges += 1
        self.spans = ByteSpans(edges[::2].copy(), edges[1::2])
        self._later_bytes = np.flatnonzero(self.letters.view(np.int8) < -64)  # of characters outside ASCII
        their_characters = self._later_bytes - np.arange(1, len(self._later_bytes) + 1)
        self._first_bytes = self._text_starts + their_characters.searchsorted(self._text_starts)

    def pieces(self, spans: ByteSpans) -> tuple[Pieces, "_Distinct"]:
        """Number the pieces that lie at these spans."""
        starts = spans.starts
        lengths = spans.ends - starts
        numbers, examples = _numbered(self.letters, starts, lengths)
        distinct = _Distinct(self._rules, self.letters, starts[examples], lengths[examples], self._offsets)
        firsts = starts.searchsorted(self._first_bytes)
        if not self._offsets:
            return Pieces(numbers, firsts, None), distinct
        in_texts = starts - self._later_bytes.searchsorted(starts) - self._text_starts[:-1].repeat(np.diff(firsts))
        return Pieces(numbers, firsts, in_texts.astype(np.int32)), distinct


def _spaced(rules: Rules, text: str, variants: bool) -> Bytes:
    """Return a text as UTF-8, with a space for each mark that only parts words, so that `word,` is the piece `word`."""
    encoded = rules.uncoloured(text).encode("utf-8", "surrogatepass")
    translated = bytearray(encoded).translate(_byte_table(rules, rules.lowercase and not variants))
    letters = np.frombuffer(translated, np.uint8)
    if rules.punctuation:
        return letters
    marks = np.flatnonzero(np.frombuffer(translated.translate(_MARKS), bool))
    is_last = (letters[marks + 1] == _SPACE) & (letters[marks] != ord("#"))
    letters[np.concatenate([marks[is_last], _idle_marks(letters, marks[~is_last], variants)])] = _SPACE
    return letters


@functools.cache
def _byte_table(rules: Rules, fold: bool) -> bytes:
    """Return a table for `bytes.translate` that makes a space of what no rule ever looks at."""
    table = bytes.maketrans(rules.separators, b" " * len(rules.separators))
    return table.lower() if fold else table


def _idle_marks(letters: Bytes, marks: Places, variants: bool) -> Places:
    """Return those of the marks that no rule looks at where they stand."""
    before, own, first, second, third = (letters.take(marks + step) for step in range(-1, 4))
    may_be_letter = _ALPHANUMERIC | _UNKNOWN
    number_follows = _MAY_START_NUMBER[second] | (_MAY_BE_SIGN[second] & _MAY_START_NUMBER[third])
    needed = _MAY_START_NUMBER[first] | (_MAY_BE_SIGN[first] & number_follows)  # 1,000 and -.5, but not (a)-5
    needed |= (own == ord(".")) & ~_ALPHANUMERIC[before] & may_be_letter[first]  # .NET
    needed |= (first == ord(".")) & may_be_letter[second]  # but not f().x
    needed |= (own == ord("'")) & (first | 32 == ord("t"))  # hasn't
    needed |= (own == ord("#")) & (before != _SPACE) & ~_ALPHANUMERIC[first]  # C#
    needed |= (own == ord("-")) & may_be_letter[first] & variants  # E-mail
    # Where one mark only keeps the next from being a sign, both can go.
    is_pair = _FORBIDS_SIGN[own] & _MAY_BE_SIGN[first] & _ALPHANUMERIC[second]
    return np.concatenate([marks[~needed | is_pair], marks[is_pair] + 1])


def _numbered(letters: Bytes, starts: Places, lengths: Places) -> tuple[Places, Places]:
    """Number pieces in the order of their first occurrences, and return an occurrence of each too.

    Most pieces fit in an integer, and Arrow finds equal integers three times as fast as equal strings.
    """
    keys = np.ndarray(len(letters) - 7, "<u8", letters, strides=1)[starts]
    keys |= _PADDING.take(lengths, mode="clip")
    long = np.flatnonzero(lengths > 8)
    edges = np.column_stack([starts[long], starts[long] + lengths[long]])
    with_gaps = _strings_at(np.append(edges, len(letters)), letters)  # a gap is never read, and may be negative
    long_numbers, _ = _encoded(with_gaps.take(_integers(np.arange(0, len(with_gaps), 2))))
    keys[long] = long_numbers.astype(np.uint64) << np.uint64(8) | np.uint64(0xFF)
    numbers, distinct = _encoded(_integers(keys))
    numbers = numbers.astype(np.int64)
    examples = np.empty(len(distinct), np.int64)
    examples[numbers] = np.arange(len(numbers))
    return numbers, examples


class _Distinct:
    """A block's distinct pieces, each of which is cut as a text of its own."""

    def __init__(self, rules: Rules, letters: Bytes, starts: Places, lengths: Places, offsets: bool) -> None:
        self._rules = rules
        self._offsets = offsets
        self._starts = offsets_of(lengths + 1) + 1
        self._letters = np.pad(letters.take(ranges(starts, lengths + 1)), (1, 2), constant_values=_SPACE)
        self._letters[self._starts - 1] = _SPACE
        self.plain = PlainPieces(self._letters, self._starts, rules.punctuation)
        # The rules are much faster on ASCII alone, so the other pieces go to them in two groups.
        is_ascii = np.ones(len(starts), bool)
        is_ascii[self._starts.searchsorted(np.flatnonzero(self._letters > 127), "right") - 1] = False
        self._groups = [np.flatnonzero(~self.plain.is_plain & is_ascii), np.flatnonzero(~is_ascii)]

    def cut(self, in_plain: Found, by_rules: Callable[[Rules, Sequence[str], bool], Cut]) -> Cut:
        """Join what was found in the plain pieces with what the rules find in the others."""
        others = Cut.join(*(by_rules(self._rules, self._texts(group), self._offsets) for group in self._groups))
        plain_owners = self._starts.searchsorted(in_plain.starts, "right") - 1
        owners = np.concatenate([plain_owners, np.concatenate(self._groups).repeat(others.lengths)])
        order = owners.argsort(kind="stable")
        spellings = pa.concat_arrays([self._spellings(in_plain), _strings(others.words)])
        places = np.concatenate([np.arange(len(plain_owners)), others.tokens + len(plain_owners)])[order]
        tokens, words = _encoded(spellings.take(_integers(places)))
        counts = np.bincount(owners, minlength=len(self._starts) - 1)
        cut = Cut(tokens, offsets_of(counts), words.view(pa.large_string()).to_pylist())
        if others.starts is None or others.ends is None:
            return cut
        shifts = self._starts[plain_owners]
        starts = np.concatenate([in_plain.starts - shifts, others.starts], dtype=np.int32)[order]
        ends = np.concatenate([in_plain.ends - shifts, others.ends], dtype=np.int32)[order]
        return dataclasses.replace(cut, starts=starts, ends=ends)

    def _texts(self, pieces: Places) -> list[str]:
        starts = self._starts[pieces]
        letters = self._letters[ranges(starts, self._starts[pieces + 1] - starts)]
        return letters.tobytes().decode("utf-8", "surrogatepass").split(" ")[:-1]

    def _spellings(self, found: Found) -> Any:
        """Return the found bytes as Arrow's strings, without dashes, and in lower case where the rules fold it."""
        lengths = found.lasts - found.firsts
        letters = self._letters.take(ranges(found.firsts, lengths))
        edges = offsets_of(lengths)
        edges -= np.flatnonzero(letters == ord("-")).searchsorted(edges)
        spelled = letters.tobytes().replace(b"-", b"")
        return _strings_at(edges, spelled.lower() if self._rules.lowercase else spelled)


# Arrow's own conversions import pandas, which takes longer than cutting a block. These work on the buffers.


def _encoded(array: Any) -> tuple[Int32[np.ndarray, " n"], Any]:
    """Number an array's values in the order of their first occurrences, and return the distinct ones too."""
    if not len(array):
        return np.empty(0, np.int32), array
    coded = array.dictionary_encode()
    return np.frombuffer(coded.indices.buffers()[1], np.int32, len(coded)), coded.dictionary


def _integers(values: np.ndarray) -> Any:
    return pa.Array.from_buffers(pa.int64(), len(values), [None, pa.py_buffer(values)])


def _strings(words: list[str]) -> Any:
    encoded = list(map(str.encode, words))
    return _strings_at(offsets_of(np.fromiter(map(len, encoded), np.int64, len(words))), b"".join(encoded))


def _strings_at(edges: Places, letters: bytes | Bytes) -> Any:
    return pa.Array.from_buffers(pa.large_binary(), len(edges) - 1, [None, pa.py_buffer(edges), pa.py_buffer(letters)])
