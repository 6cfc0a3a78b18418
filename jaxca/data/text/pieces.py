"""Large blocks of text, fast: Arrow splits them into pieces, and the rules see each distinct piece at most once.

A *piece* is what lies between white space and plain punctuation. Most pieces are one word of ASCII letters and digits,
and never become a Python object. Arrow and NumPy let other threads run meanwhile.
"""

import dataclasses
import functools
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Bool, Int32, Int64, UInt8

from jaxca.data.corpus import offsets_of
from jaxca.data.text.cuts import MAX_TOKEN_LENGTH, Cut, cut_variants, cut_words
from jaxca.data.text.rules import Rules

_SPACE = ord(" ")
_MAYBE_DIGIT = np.array([byte in b"$0123456789" or not 32 <= byte < 127 for byte in range(256)])
_ALPHANUMERIC = np.array([bytes([byte]).isalnum() for byte in range(256)])
_MARKS = bytes(byte in b".,-)]'" for byte in range(256))


class Pieces(NamedTuple):
    distinct: Any
    """An Arrow array of UTF-8."""
    numbers: Int32[np.ndarray, " occurrences"]
    offsets: Int64[np.ndarray, " texts+1"]
    starts: Int32[np.ndarray, " occurrences"] | None
    """In characters, within the piece's text."""


def cut_block(rules: Rules, texts: Sequence[str], offsets: bool, variants: bool) -> Cut:
    """Return what `cut_words` and `cut_variants` do."""
    pieces = _split(rules, texts, offsets, variants and rules.version >= 3)
    strings = pieces.distinct.view(pa.large_string())
    lengths = _numpy(pc.binary_length(strings), np.int64)
    is_word = _flags(pc.ascii_is_alnum(strings)) & (lengths <= MAX_TOKEN_LENGTH)
    cut = _spelled_out(_words_of_pieces(rules, pieces.distinct, is_word, lengths, offsets), pieces)
    if not variants:
        return cut
    one_case = _flags(pc.ascii_is_lower(strings)) | _flags(pc.ascii_is_upper(strings))
    usual_case = one_case | _flags(pc.ascii_is_title(strings))
    is_simple = (_flags(pc.ascii_is_alpha(strings)) & usual_case) | _flags(pc.ascii_is_decimal(strings))
    chosen = ~is_simple & (rules.version >= 3)
    loose = _by_rules(cut_variants, rules, pieces.distinct, chosen, offsets)
    loose = dataclasses.replace(loose, offsets=loose.offsets[offsets_of(chosen)])
    return dataclasses.replace(cut, variants=_spelled_out(loose, _only(pieces, loose.lengths > 0)))


def _split(rules: Rules, texts: Sequence[str], offsets: bool, variants: bool) -> Pieces:
    """Split texts into pieces. Those for `variants` keep their case and their dashes."""
    encoded = [rules.uncoloured(text).encode("utf-8", "surrogatepass") for text in texts]
    text_starts = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1) + 1
    joined = b" ".join([b"", *encoded, b""]).translate(_byte_table(rules, rules.lowercase and not variants))
    letters = np.frombuffer(bytearray(joined), np.uint8)
    if not rules.punctuation:
        _blank_idle_marks(letters, np.flatnonzero(np.frombuffer(joined.translate(_MARKS), bool)), variants)
    inside = letters != _SPACE
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    edges += 1
    # Pieces and the gaps between them take turns. Arrow skips the gaps, as they are null.
    count = max(len(edges) - 1, 0)
    buffers = [np.full(count // 8 + 1, 0b01010101, np.uint8), edges if count else np.zeros(1, np.int64), letters]
    coded = pa.Array.from_buffers(pa.large_binary(), count, list(map(pa.py_buffer, buffers))).dictionary_encode()
    starts = edges[::2]
    firsts = starts.searchsorted(text_starts)
    pieces = Pieces(coded.dictionary, np.ascontiguousarray(_numpy(coded.indices, np.int32)[::2]), firsts, None)
    if not offsets:
        return pieces
    if not joined.isascii():
        later_bytes = np.flatnonzero(letters >> 6 == 0b10)  # of a character
        starts = starts - later_bytes.searchsorted(starts)
        text_starts -= later_bytes.searchsorted(text_starts)
    return pieces._replace(starts=(starts - text_starts[:-1].repeat(np.diff(firsts))).astype(np.int32))


@functools.cache
def _byte_table(rules: Rules, fold: bool) -> bytes:
    """Return a table for `bytes.translate` that makes a space of what only ever parts two words."""
    table = bytearray(range(256))
    kept = {1: b".,", 2: b".,-#)]%"}.get(rules.version, b".,-#)]%'")
    for code in range(128):
        parts_words = unicodedata.category(chr(code))[0] == "P" and not rules.punctuation and code not in kept
        if parts_words or chr(code).isspace():
            table[code] = _SPACE
    return bytes(table.lower() if fold else table)


def _blank_idle_marks(letters: UInt8[np.ndarray, " bytes"], marks: Int64[np.ndarray, " marks"], dashes: bool) -> None:
    """Make spaces of the marks that no rule looks at, so that `word,` and `word` are one piece."""
    before, own = letters[marks - 1], letters[marks]
    after = letters.take(marks + np.arange(1, 4)[:, None], mode="clip")
    needed = _MAYBE_DIGIT[after].any(0)  # -.5 and 1,000
    needed |= (after[0] == ord(".")) | ((own == ord(".")) & ~_ALPHANUMERIC[before])  # .NET, but not f().x
    needed |= (own == ord("'")) & (after[0] | 32 == ord("t"))  # hasn't
    needed |= (own == ord("-")) & dashes
    letters[marks[~needed | (after[0] == _SPACE)]] = _SPACE


def _words_of_pieces(
    rules: Rules, distinct: Any, is_word: Bool[np.ndarray, " pieces"], lengths: np.ndarray, offsets: bool
) -> Cut:
    """Return each distinct piece as a text of its own."""
    others = _by_rules(cut_words, rules, distinct, ~is_word, offsets)
    counts = np.ones(len(distinct), np.int64)
    counts[~is_word] = others.lengths
    is_whole = is_word.repeat(counts)

    def merged(of_whole: Any, of_others: Any) -> Int32[np.ndarray, " words"]:
        values = np.empty(len(is_whole), np.int32)
        values[is_whole] = of_whole
        values[~is_whole] = of_others
        return values

    strings = distinct.view(pa.large_string())
    spellings = pa.concat_arrays([pc.ascii_lower(strings) if rules.lowercase else strings, _strings(others.words)])
    places = merged(np.flatnonzero(is_word), others.tokens + len(distinct))
    coded = spellings.take(_arrow(places, pa.int32())).dictionary_encode()
    cut = Cut(_numpy(coded.indices, np.int32), offsets_of(counts), coded.dictionary.to_pylist())
    if not offsets:
        return cut
    return dataclasses.replace(cut, starts=merged(0, others.starts), ends=merged(lengths[is_word], others.ends))


def _by_rules(
    cut: Callable[[Rules, Sequence[str], bool], Cut],
    rules: Rules,
    distinct: Any,
    chosen: Bool[np.ndarray, " pieces"],
    offsets: bool,
) -> Cut:
    """Cut the chosen pieces. Those in ASCII go apart, because the rules are much faster on them."""
    is_ascii = _flags(pc.string_is_ascii(distinct.view(pa.large_string())))
    groups = [np.flatnonzero(chosen & is_ascii), np.flatnonzero(chosen & ~is_ascii)]
    cuts = []
    for group in groups:
        pieces = distinct.take(_arrow(group, pa.int64())).to_pylist()
        cuts.append(cut(rules, b" ".join([*pieces, b""]).decode("utf-8", "surrogatepass").split(" ")[:-1], offsets))
    return Cut.join(*cuts).take(np.concatenate(groups).argsort()) if len(groups[1]) else cuts[0]


def _only(pieces: Pieces, kept: Bool[np.ndarray, " pieces"]) -> Pieces:
    places = np.flatnonzero(kept[pieces.numbers])
    starts = None if pieces.starts is None else pieces.starts[places]
    return Pieces(pieces.distinct, pieces.numbers[places], places.searchsorted(pieces.offsets), starts)


def _spelled_out(of_pieces: Cut, pieces: Pieces) -> Cut:
    """Put each piece's words in the place of its occurrences."""
    counts = of_pieces.lengths.astype(np.int32).take(pieces.numbers)
    before = offsets_of(counts)
    # The occurrence that each word comes from. Counting is several times faster than `repeat` for runs this short.
    sources = np.bincount(before[1:], minlength=1)[: before[-1]].cumsum()
    places = (of_pieces.offsets.take(pieces.numbers) - before[:-1]).take(sources)
    places += np.arange(len(places))
    cut = Cut(of_pieces.tokens.take(places), before[pieces.offsets], of_pieces.words)
    if pieces.starts is None or of_pieces.starts is None or of_pieces.ends is None:
        return cut
    shifts = pieces.starts.take(sources)
    starts, ends = (shifts + edges.take(places) for edges in (of_pieces.starts, of_pieces.ends))
    return dataclasses.replace(cut, starts=starts, ends=ends)


# Arrow's own conversions import pandas, which takes longer than cutting a large block. These four use the buffers.


def _numpy(array: Any, dtype: type) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], dtype, len(array)) if len(array) else np.empty(0, dtype)


def _flags(array: Any) -> Bool[np.ndarray, " n"]:
    return _numpy(array.cast(pa.uint8()), bool)


def _arrow(values: np.ndarray, kind: Any) -> Any:
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def _strings(words: list[str]) -> Any:
    encoded = list(map(str.encode, words))
    ends = offsets_of(np.fromiter(map(len, encoded), np.int64, len(words)))
    buffers = [None, pa.py_buffer(ends), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(words), buffers)
