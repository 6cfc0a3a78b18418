"""Texts as numbered words with their places, straight from the rules. `tokens.py` does the same for large blocks."""

import dataclasses
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from jaxtyping import Int, Int32

from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text import origins
from jaxca.data.text.rules import Rules, Span
from jaxca.data.text.variants import find_variants, may_have_variants
from jaxca.errors import JaxcaError

MAX_TOKEN_LENGTH = 100_000
_PLAIN_WORD = re.compile("[A-Za-z][a-z]*|[A-Z]+")


@dataclass(frozen=True)
class Cut(Corpus):
    """Texts whose tokens number `words`, which are in the order of their first occurrences."""

    words: list[str]
    starts: Int32[np.ndarray, " occurrences"] | None = None
    ends: Int32[np.ndarray, " occurrences"] | None = None
    """`text[start:end]` is the word as written. A list of tokens counts as its tokens joined by spaces."""
    variants: "Cut | None" = None
    """The looser spellings of the same texts, for the search index."""

    def take(self, documents: Int[np.ndarray, " chosen"]) -> "Cut":
        lengths = self.lengths[documents]
        places = ranges(self.offsets[documents], lengths)
        starts, ends = (None if edges is None else edges[places] for edges in (self.starts, self.ends))
        variants = None if self.variants is None else self.variants.take(documents)
        return Cut(self.tokens[places], offsets_of(lengths), self.words, starts, ends, variants)

    def placed(self) -> list[tuple[str, int, int]]:
        """Return every occurrence as its word, its start and its end."""
        assert self.starts is not None and self.ends is not None, "offsets were not asked for"
        words = [self.words[token] for token in self.tokens.tolist()]
        return list(zip(words, self.starts.tolist(), self.ends.tolist(), strict=True))

    @classmethod
    def join(cls, first: "Cut", second: "Cut") -> "Cut":
        """Return the texts of both, end to end."""
        numbers, words = numbered([*first.words, *second.words])
        tokens = numbers[np.concatenate([first.tokens, second.tokens + len(first.words)])]
        joined = cls(tokens, offsets_of(np.concatenate([first.lengths, second.lengths])), words)
        if first.starts is not None:
            edges = {name: np.append(getattr(first, name), getattr(second, name)) for name in ("starts", "ends")}
            joined = dataclasses.replace(joined, **edges)  # type: ignore[arg-type]
        if first.variants is not None and second.variants is not None:
            joined = dataclasses.replace(joined, variants=cls.join(first.variants, second.variants))
        return joined


class PlacedWords(list[str]):
    """The words that another tokeniser has cut from a text, with their places in it."""

    def __init__(self, words: Sequence[str], spans: Sequence[Span]) -> None:
        super().__init__(words)
        self.spans = spans


def numbered(words: Sequence[str]) -> tuple[Int32[np.ndarray, " words"], list[str]]:
    """Number words in the order of their first occurrences, and return the distinct ones too."""
    numbers: dict[str, int] = defaultdict(itertools.count().__next__)
    return np.fromiter(map(numbers.__getitem__, words), np.int32, len(words)), list(numbers)


def cut_words(rules: Rules, texts: Sequence[str], offsets: bool) -> Cut:
    """Return the words of raw texts."""
    lines = rules.lines(texts)
    normal = rules.normalize_lines(lines)
    if offsets:
        spans = rules.spans(normal)
        moved = rules.with_signs_moved(normal)
        found = [moved[start:end] for start, end in spans]
    else:
        found = rules.words(normal)
    numbers, words = numbered(["\n", *found])
    is_word = numbers[1:] > 0
    newlines = np.flatnonzero(~is_word)
    cut = Cut(numbers[1:][is_word] - 1, np.append(0, newlines - np.arange(len(newlines))), words[1:])
    check_lengths(cut.words)
    if not (offsets and texts):
        return _placed(cut, _as_array([])) if offsets else cut
    normal_spans = origins.with_signs_back(rules, normal, _as_array(spans)[is_word])
    return _placed(cut, origins.given_spans(rules, lines, normal, normal_spans, cut.owners))


def cut_variants(rules: Rules, texts: Sequence[str], offsets: bool) -> Cut:
    """Return the variants of raw texts, in the order of their places."""
    lines = rules.lines(texts) if rules.version >= 3 else ""
    normal = rules.cased.normalize_lines(lines)
    found = find_variants(normal)
    if not found:
        empty = Cut(np.empty(0, np.int32), np.zeros(len(texts) + 1, np.int64), [])
        return _placed(empty, _as_array([])) if offsets else empty
    found.sort(key=lambda variant: variant[1])
    spellings, starts, ends = zip(*found, strict=True)
    tokens, words = numbered(rules.normalize_lines("\n".join(spellings)).split("\n"))
    cut = Cut(tokens, np.append(0, np.searchsorted(starts, origins.line_ends(normal))), words)
    if not offsets:
        return cut
    return _placed(cut, origins.given_spans(rules.cased, lines, normal, np.column_stack([starts, ends]), cut.owners))


def cut_given(rules: Rules, texts: Sequence[list[str]], offsets: bool, variants: bool) -> Cut:
    """Return lists of tokens as words: each is normalised, and stays whole."""
    given_tokens, given = numbered(list(itertools.chain.from_iterable(texts)))
    numbers, words = numbered([rules.normalize(word) for word in given])
    check_lengths(words)
    cut = Cut(numbers[given_tokens], offsets_of(np.array([len(text) for text in texts], np.int64)), words)
    spans = _as_array([span for text in texts for span in _token_spans(text)]) if offsets else None
    if variants:
        loose = cut_variants(rules, given, offsets=False).take(given_tokens)
        loose = loose if spans is None else _placed(loose, spans[loose.owners])
        cut = dataclasses.replace(cut, variants=dataclasses.replace(loose, offsets=loose.offsets[cut.offsets]))
    return cut if spans is None else _placed(cut, spans)


def placed_words(rules: Rules, text: str) -> list[tuple[str, int, int]]:
    """Return the words and the variants of one short text with their spans. Most need no arrays."""
    if _PLAIN_WORD.fullmatch(text):
        return [(text.lower() if rules.lowercase else text, 0, len(text))]
    line = rules.lines([text])
    normal = rules.normalize_lines(line)
    if not origins.keeps_places(line, normal) or rules.with_signs_moved(normal) != normal:
        cuts = [cut_words(rules, [text], offsets=True), cut_variants(rules, [text], offsets=True)]
        return [placed for cut in cuts for placed in cut.placed()]
    words = [(normal[start:end], start, end) for start, end in rules.spans(normal)[:-1]]
    if not may_have_variants(rules, text):
        return words
    variants = find_variants(rules.cased.normalize_lines(line))
    return words + [(rules.normalize(variant), start, end) for variant, start, end in variants]


def check_lengths(words: Sequence[str]) -> None:
    longest = max(words, key=len, default="")
    if len(longest) > MAX_TOKEN_LENGTH:
        raise JaxcaError(
            f"the word that starts '{longest[:30]}' has {len(longest):,} characters; the limit is "
            f"{MAX_TOKEN_LENGTH:,}. Remove encoded data from the text."
        )


def _token_spans(tokens: list[str]) -> Sequence[Span]:
    if isinstance(tokens, PlacedWords):
        return tokens.spans
    starts = itertools.accumulate((len(token) + 1 for token in tokens), initial=0)
    return [(start, start + len(token)) for start, token in zip(starts, tokens, strict=False)]


def _as_array(spans: Sequence[Span]) -> origins.Spans:
    return np.fromiter(itertools.chain.from_iterable(spans), np.int64, 2 * len(spans)).reshape(-1, 2)


def _placed(cut: Cut, spans: origins.Spans) -> Cut:
    return dataclasses.replace(cut, starts=spans[:, 0].astype(np.int32), ends=spans[:, 1].astype(np.int32))
