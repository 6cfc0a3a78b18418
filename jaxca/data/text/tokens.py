"""The one tokeniser: texts to numbered words and, where they are asked for, their places and their variants."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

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


class Tokenizer:
    """Cuts block after block, and numbers the words of all in the order in which they first appear."""

    def __init__(self, rules: Rules, offsets: bool = False, variants: bool = False) -> None:
        self.rules = rules
        self._offsets = offsets
        self._variants = variants
        self._words = _Numbering()
        self._variant_words = _Numbering()

    @property
    def words(self) -> list[str]:
        return list(self._words.words)

    @property
    def variant_words(self) -> list[str]:
        return list(self._variant_words.words)

    def encode(self, texts: Iterable[Text]) -> Cut:
        return self.number(self.cut(texts))

    def cut(self, texts: Iterable[Text]) -> Cut:
        """Cut one block, with numbers of its own. Threads may share this step, unlike `number`."""
        return cut(self.rules, texts, self._offsets, self._variants)

    def number(self, block: Cut) -> Cut:
        """Give a block's words the numbers that they have among all blocks so far."""
        variants = None if block.variants is None else self._variant_words.add(block.variants)
        return dataclasses.replace(self._words.add(block), variants=variants)


class _Numbering:
    """The words of several blocks. The first block keeps its numbers, so a single one costs nothing."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self._numbers: dict[str, int] = {}

    def add(self, block: Cut) -> Cut:
        if not self.words:
            self.words = block.words
            return block
        if not self._numbers:
            self._numbers = defaultdict(itertools.count(len(self.words)).__next__, zip(self.words, itertools.count()))
        numbers = np.fromiter(map(self._numbers.__getitem__, block.words), np.int32, len(block.words))
        self.words = self.words + [block.words[new] for new in np.flatnonzero(numbers >= len(self.words)).tolist()]
        return dataclasses.replace(block, tokens=numbers.take(block.tokens), words=self.words)


def _cut_raw(rules: Rules, texts: list[str], offsets: bool, variants: bool) -> Cut:
    if sum(map(len, texts)) >= _LEAST_FOR_ARROW:
        from jaxca.data.text.pieces import cut_block

        return cut_block(rules, texts, offsets, variants)
    words = cut_words(rules, texts, offsets)
    return dataclasses.replace(words, variants=cut_variants(rules, texts, offsets)) if variants else words
