"""The part of a text that best matches a query."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from jaxca.data.text.reader import TextReader
from jaxca.search.cache import Cache
from jaxca.search.labels import Labels
from jaxca.search.occurrences import Occurrence, TermFinder

CACHED_WORDS = 1 << 23
ZONE = 40
"""Words. A passage lies within about three zones of its text."""
_REPEATS, _ADJACENT = 0.3, 0.3
"""In choosing a passage, a term's repeats add at most this share of its weight, and two terms in a row this much."""
_SENTENCE_START = re.compile(r"[.!?]\s+(?![a-z])|[。！？\n]\s*")


class Passages:
    def __init__(self, reader: TextReader, labels: Labels) -> None:
        self._labels = labels
        self._finder, self._zones = TermFinder(reader), Cache[int, dict[str, int]](CACHED_WORDS)

    def best(self, texts: list[str], weights: Mapping[str, float], size: int) -> Iterator[tuple[str, list[Occurrence]]]:
        """Yield each text's best passage of about `size` characters, with the occurrences of the terms in it."""
        for text, found in zip(texts, self._finder.find(texts, weights), strict=True):
            if len(text) <= size:
                yield text, found
                continue
            start, stop = _widened(text, *_densest(found, weights, size * 5 // 6), size)
            yield text[start:stop], [(a - start, b - start, term) for a, b, term in found if start <= a < b <= stop]

    def may_reach(self, row: int, weights: Mapping[str, float], least: float) -> bool:
        """Tell quickly whether terms that weigh `least` together are near each other in a stored text."""
        zones = self._zones.get(row) or self._zones_of(row)
        held = sorted(((weight, zones[term]) for term, weight in weights.items() if term in zones), reverse=True)
        left, groups = sum(weight for weight, _ in held), [(0.0, -1)]
        for weight, places in held:  # each term splits the places into those with it and those without
            left -= weight
            halves = [
                half for total, own in groups for half in ((total + weight, own & places), (total, own & ~places))
            ]
            groups = [(total, own) for total, own in halves if own and total + left >= least]
        return any(total >= least for total, _ in groups)

    def _zones_of(self, row: int) -> dict[str, int]:
        """Give each term a bit for every run of three zones that holds it."""
        terms, zones = self._finder.terms(self._labels.texts_of(np.array([row]))[0]), dict[str, int]()
        for number, start in enumerate(range(0, len(terms), ZONE)):
            bits = 0b111 << number
            for term in terms[start : start + ZONE]:
                zones[term] = zones.get(term, 0) | bits
        return self._zones.put(row, zones, len(terms))


def marked(text: str, found: list[Occurrence], opening: str, closing: str) -> str:
    """Return the text with marks around the occurrences. Those that follow each other share a pair."""
    pieces, end = list[str](), 0
    for start, stop, _ in found:
        if not pieces or (start > end and text[end:start] != " "):
            pieces += text[end:start], opening, text[start:stop], closing
            end = stop
        elif stop > end:
            pieces[-2] += text[end:stop]
            end = stop
    pieces.append(text[end:])
    return "".join(pieces)


def _densest(found: list[Occurrence], term_weights: Mapping[str, float], width: int) -> tuple[int, int]:
    """Return the first span of at most `width` in which the terms weigh most."""
    if found and found[-1][1] - found[0][0] <= width:
        return found[0][0], found[-1][1]
    weights: dict[Any, float] = dict(term_weights)
    items: list[tuple[int, int, Any]] = []
    for start, stop, term in found:
        if items and start - items[-1][1] <= 2 and (before := items[-1])[2] != term:
            weights[before[2], term] = _ADJACENT * min(weights[before[2]], weights[term])
            items.append((before[0], stop, (before[2], term)))
        items.append((start, stop, term))
    counts, total, first, best = dict.fromkeys(weights, 0), 0.0, 0, (0.0, 0, 0)
    for last, (_, stop, term) in enumerate(items):
        counts[term] += 1
        total += weights[term] * _gain(counts[term])
        while first < last and stop - items[first][0] > width:
            gone, first = items[first][2], first + 1
            total -= weights[gone] * _gain(counts[gone])
            counts[gone] -= 1
        if total > best[0] * 1.0001:
            best = total, items[first][0], stop
    return best[1], min(best[2], best[1] + width)


def _gain(count: int) -> float:
    """Return what a term's `count`th occurrence adds."""
    return 1 if count == 1 else _REPEATS / (count * (count - 1))


def _widened(text: str, start: int, stop: int, size: int) -> tuple[int, int]:
    """Widen a span to about `size`. It then starts with a sentence where it can, and else with a word."""
    earliest = max(min(start - (size - (stop - start)) * 2 // 3, len(text) - size), 0)
    if earliest and (sentence := _SENTENCE_START.search(text, earliest, start + 1)):
        first = min(sentence.end(), start)
    else:
        first = earliest and (text.find(" ", earliest, start) + 1 or earliest)
    last = first + size
    return first, len(text) if last >= len(text) else max(text.rfind(" ", stop, last + 1), 0) or last
