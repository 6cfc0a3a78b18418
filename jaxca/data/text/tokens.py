"""The one tokeniser: texts to numbered words and, where they are asked for, their places and their variants."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from jaxca.data.corpus import Corpus
from jaxca.data.read.documents import Text
from jaxca.data.text.cuts import Cut as Cut
from jaxca.data.text.cuts import cut_given, cut_variants, cut_words
from jaxca.data.text.rules import Rules

_LEAST_FOR_ARROW = 100_000
"""Characters, below which the rules cut a block in less time than it takes to import Arrow."""


def cut(rules: Rules, texts: Iterable[Text], offsets: bool = False, variants: bool = False) -> Cut:
    """Cut texts into words. This keeps no state, so threads may call it."""
    texts = list(texts)
    raw: list[str] = list(filter(str.__instancecheck__, texts))  # type: ignore[arg-type]
    if len(raw) == len(texts):
        return _cut_raw(rules, raw, offsets, variants)
    given = cut_given(rules, [text for text in texts if not isinstance(text, str)], offsets, variants)
    if not raw:
        return given
    order = np.argsort([not isinstance(text, str) for text in texts], kind="stable")
    return Cut.join(_cut_raw(rules, raw, offsets, variants), given).take(order.argsort())


def tokenize(rules: Rules, texts: Iterable[Text]) -> list[list[str]]:
    """Return the words of each text, as every part of jaxca sees them."""
    found = cut(rules, texts)
    return found.spelled_out(found.words)


class WordNumbers:
    """Numbers the words of several blocks in the order in which they first appear."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._numbers: dict[str, int] = {}

    def add(self, block: Cut) -> Corpus:
        """Return a block with its words' numbers among all blocks so far."""
        if not self.words:  # the first block keeps its numbers, so a single one costs nothing
            self.words = list(block.words)
            return Corpus(block.tokens, block.offsets)
        if not self._numbers:
            self._numbers = defaultdict(itertools.count(len(self.words)).__next__, zip(self.words, itertools.count()))
        numbers = np.fromiter(map(self._numbers.__getitem__, block.words), np.int32, len(block.words))
        self.words += [block.words[new] for new in np.flatnonzero(numbers >= len(self.words)).tolist()]
        return Corpus(numbers.take(block.tokens), block.offsets)


def _cut_raw(rules: Rules, texts: list[str], offsets: bool, variants: bool) -> Cut:
    if sum(map(len, texts)) >= _LEAST_FOR_ARROW:
        from jaxca.data.text.pieces import cut_block

        return cut_block(rules, texts, offsets, variants)
    words = cut_words(rules, texts, offsets)
    return dataclasses.replace(words, variants=cut_variants(rules, texts, offsets)) if variants else words
