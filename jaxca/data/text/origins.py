"""Where the characters of normalised lines came from, so that words can be found in the text as it was given.

Normalising composes, decomposes, folds and drops characters. But taken fully apart, a character has as many visible
parts before as after. So the n-th part of the normal text comes from the n-th part of the given one.
"""

import functools
import unicodedata

import numpy as np
from jaxtyping import Int, Int64, UInt32

from jaxca.data.text.rules import MINUS_AND_CURRENCY, POWER, Rules, compiled, is_plain

Spans = Int64[np.ndarray, "n 2"]

_SECOND_DOT = "(?<=[Ii])\u0307"
"""Folding drops it, as part of İ."""


def code_points(text: str) -> UInt32[np.ndarray, " characters"]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def line_ends(lines: str) -> Int64[np.ndarray, " lines"]:
    return np.flatnonzero(code_points(lines) == ord("\n"))


def keeps_places(lines: str, normal: str) -> bool:
    """Tell quickly that normalising has put one character in the place of each. It may miss that it has."""
    if normal == lines or is_plain(lines):
        return True
    same_length = len(normal) == len(lines) == len(lines.casefold())
    return same_length and unicodedata.is_normalized("NFKC", lines) and lines.replace("\n", "").isprintable()


def with_signs_back(rules: Rules, normal: str, spans: Spans) -> Spans:
    """Undo the move of the sign in `-$20`: `$` is the second character, and `-20` is written with it."""
    if rules.with_signs_moved(normal) == normal:
        return spans
    signs = np.array([match.start() for match in compiled(MINUS_AND_CURRENCY).finditer(normal)])
    moved = spans.copy()
    moved[np.isin(spans[:, 0], signs)] += 1
    moved[np.isin(spans[:, 0], signs + 1), 0] -= 1
    return moved


def given_spans(rules: Rules, lines: str, normal: str, spans: Spans, owners: Int[np.ndarray, " n"]) -> Spans:
    """Turn spans of `normal` into spans of the `lines` that it was made from, each within its line, `owners`."""
    given_ends = line_ends(lines)
    given_starts = np.append(0, given_ends[:-1] + 1)
    if keeps_places(lines, normal):
        return spans - given_starts[owners, None]
    given_parts, attached = _parts(rules, lines)
    if rules.version > 1 and "^" in normal:
        given_parts[[match.start() for match in compiled(POWER).finditer(lines)]] += 1
    if rules.version > 1 and rules.lowercase:
        dots = [match.start() for match in compiled(_SECOND_DOT).finditer(lines)]
        given_parts[dots] = 0
        attached[dots] = True
    given_before = np.append(0, given_parts.cumsum())
    normal_before = np.append(0, _parts(rules, normal)[0].cumsum())
    # Counting anew in each line keeps a text's spans independent of its neighbours.
    normal_starts = np.append(0, line_ends(normal)[:-1] + 1)
    parts = normal_before[spans] + (given_before[given_starts] - normal_before[normal_starts])[owners, None]
    starts = given_before.searchsorted(parts[:, 0], "right") - 1
    ends = given_before.searchsorted(parts[:, 1], "left")
    free = np.append(np.flatnonzero(~attached), len(lines))
    ends = free[free.searchsorted(ends.clip(max=len(lines)))]
    ends = ends.clip(given_starts[owners] + 1, given_ends[owners])
    starts = starts.clip(given_starts[owners], ends - 1)
    return np.column_stack([starts, ends]) - given_starts[owners, None]


def _parts(rules: Rules, text: str) -> tuple[Int64[np.ndarray, " characters"], np.ndarray]:
    """Return each character's number of visible parts, and whether it has none and belongs to the one before it."""
    codes = code_points(text)
    distinct = np.unique(codes)
    table = np.array([_parts_of(rules, chr(code)) for code in distinct.tolist()])
    found = table[distinct.searchsorted(codes)]
    return found[:, 0], found[:, 1] > 0


@functools.lru_cache(1 << 16)
def _parts_of(rules: Rules, character: str) -> tuple[int, bool]:
    parts = unicodedata.normalize("NFKD", rules.normalize(character)).replace(" ", "")
    is_tag = "\U000e0020" <= character <= "\U000e007f"  # the letters within a flag
    return len(parts), not parts and (is_tag or unicodedata.category(character) == "Mn")
