"""The part of a text that best matches a query, and marks around its words."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

import numpy as np
from jaxtyping import Float64, Int64

from jaxca.data.text.reader import TextReader
from jaxca.search.occurrences import Occurrences, TermFinder, text_starts

Occurrence = tuple[int, int, str]
"""Where a word starts and ends, and its term."""

REPEAT = 0.15
"""What a term's second occurrence adds to a passage, as a share of its weight. Later ones add nothing."""
ADJACENT = 0.3
"""What two terms in a row add, as a share of the lighter one's weight."""

_MOST_MARKS = 8
_SENTENCE_START = re.compile(r"[.!?]\s+(?![a-z])|[。！？\n]\s*")
_CLITIC = re.compile(r"['’](?:t|s|d|m|re|ve|ll)\b", re.IGNORECASE)


class Passages:
    def __init__(self, reader: TextReader) -> None:
        self._finder = TermFinder(reader)

    def best(self, texts: list[str], weights: Mapping[str, float], size: int) -> Iterator[tuple[str, list[Occurrence]]]:
        """Yield each text's best passage of about `size` characters, with the occurrences of the terms in it."""
        terms = list(weights)
        found = self._finder.find(texts, terms)
        edges = text_starts(texts)
        spans = [(0, len(text)) for text in texts]
        if any(len(text) > size for text in texts):
            cores = _densest(found, np.array([*weights.values()], float), edges, size * 5 // 6)
            spans = [_widened(text, *core, size) for text, core in zip(texts, cores, strict=True)]
        bounds = np.array(spans, np.int64).reshape(-1, 2) + edges[:-1, None]
        runs = found.starts.searchsorted(bounds).tolist()
        starts, ends, numbers = (values.tolist() for values in found)
        for text, (start, stop), run, (shift, limit) in zip(texts, spans, runs, bounds.tolist(), strict=True):
            inside = [(starts[i] - shift, ends[i] - shift, terms[numbers[i]]) for i in range(*run) if ends[i] <= limit]
            yield text[start:stop], inside


def marked(text: str, found: list[Occurrence], opening: str, closing: str) -> str:
    """Return the text with marks around the occurrences. Those that follow each other share a pair."""
    if "'" in text or "’" in text:
        found = [(*_whole_word(text, start, stop), term) for start, stop, term in found]
    pieces = []
    done = 0
    for start, stop in _merged(text, found):
        pieces += [text[done:start], opening, text[start:stop], closing]
        done = stop
    return "".join([*pieces, text[done:]])


def _merged(text: str, found: list[Occurrence]) -> Iterator[tuple[int, int]]:
    if not found:
        return
    first, last, _ = found[0]
    for start, stop, _ in found:
        if start > last and text[last:start] != " ":
            yield first, last
            first = start
        if stop > last:
            last = stop
    yield first, last


def _whole_word(text: str, start: int, stop: int) -> tuple[int, int]:
    """Widen a span to both halves of an English contraction, as in `it's`, which the tokeniser cuts in two."""
    if start > 1 and text[start - 2].isalpha() and _CLITIC.match(text, start - 1):
        start -= 1
        while start and text[start - 1].isalpha():
            start -= 1
    clitic = _CLITIC.match(text, stop)
    return start, clitic.end() if clitic else stop


def _densest(
    found: Occurrences, weights: Float64[np.ndarray, " terms"], edges: Int64[np.ndarray, " texts+1"], width: int
) -> list[tuple[int, int]]:
    """Return, for each text, the first span of about `width` in which the terms weigh most.

    Each occurrence opens a window. An occurrence adds to a run of consecutive windows, so one running sum scores all.
    """
    firsts = found.starts.searchsorted(edges)
    places = np.arange(len(found.starts))
    # Moving the texts apart keeps each window within its text.
    starts = found.starts + (np.arange(len(edges) - 1) * width).repeat(firsts[1:] - firsts[:-1])
    earliest = starts.searchsorted(starts - width)
    previous = _previous(found.terms)
    own = weights[found.terms]
    is_adjacent = (found.starts[1:] - found.ends[:-1] <= 2) & (previous[1:] != places[:-1])
    with_neighbour = np.append(0, ADJACENT * np.minimum(own[1:], own[:-1]) * is_adjacent)[: len(own)]
    as_first = np.maximum(previous + 1, earliest)
    as_second = np.maximum(np.where(previous < 0, -1, previous[previous]) + 1, earliest)
    steps = np.concatenate([as_second, as_first, np.maximum(places, as_first), places + 1])
    changes = np.concatenate([REPEAT * own, (1 - REPEAT) * own + with_neighbour, -with_neighbour, -own])
    scores = np.bincount(steps, changes).cumsum().round(6)  # so that equal windows tie
    spans = []
    for first, last, edge in zip(firsts.tolist(), firsts[1:].tolist(), edges.tolist(), strict=False):
        if first == last:
            spans.append((0, 0))
            continue
        best = first + scores[first:last].argmax()
        start = int(found.starts[best]) - edge
        end = int(found.ends[earliest.searchsorted(best, "right") - 1]) - edge
        spans.append((start, end))
    return spans


def _previous(terms: Int64[np.ndarray, " n"]) -> Int64[np.ndarray, " n"]:
    """Return where each term last occurred before, or -1."""
    order = terms.astype(np.min_scalar_type(terms.max(initial=0))).argsort(kind="stable")
    previous = np.full(len(terms), -1)
    previous[order[1:]] = np.where(terms[order[1:]] == terms[order[:-1]], order[:-1], -1)
    return previous


def _widened(text: str, start: int, stop: int, size: int) -> tuple[int, int]:
    """Widen a span to about `size`. It then starts with a sentence where it can, and else with a word."""
    if len(text) <= size:
        return 0, len(text)
    stop = min(stop, start + size)
    earliest = max(min(start - (size - (stop - start)) * 2 // 3, len(text) - size), 0)
    sentence = _SENTENCE_START.search(text, earliest, start + 1)
    if earliest == 0:
        first = 0
    elif sentence:
        first = min(sentence.end(), start)
    else:
        first = max(text.find(" ", earliest, start) + 1, earliest)
    first = _letter_start(text, first)
    last = first + size
    if last >= len(text):
        return first, len(text)
    space = text.rfind(" ", stop, last + 1)
    return first, space if space > 0 else _letter_start(text, last)


def _letter_start(text: str, place: int) -> int:
    """Move a place back to the letter that an accent, or a Thai vowel or tone mark, belongs to."""
    letters = (start for start in range(place, max(place - _MOST_MARKS, -1), -1) if not _is_mark(text[start]))
    return next(letters, place)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")
