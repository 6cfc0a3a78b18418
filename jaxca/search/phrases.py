"""Which documents hold a phrase or a code. The index finds those with all its words, and their texts decide."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from jaxca.data.text.cuts import Cut
from jaxca.data.text.reader import TextReader
from jaxca.data.text.rules import is_lone_letter, letters_of
from jaxca.errors import JaxcaError
from jaxca.search import syntax
from jaxca.search.bm25 import Bm25
from jaxca.search.found import Mask, Rows, both
from jaxca.search.labels import Labels

_READ_TOGETHER = 4096
_READ_FOR_A_CODE = 8
"""A code's parts may be this many times as common as a rare code, before their texts are no longer read for it."""


@dataclass(frozen=True)
class Phrases:
    index: Bm25
    labels: Labels
    reader: TextReader

    def allowed(self, query: syntax.Parsed) -> Mask:
        """Return the documents that hold the query's phrases and none of its exclusions."""
        allowed = None
        for phrase in query.required:
            allowed = both(allowed, self._phrase_holders(phrase, quoted=True))
        for phrase in query.excluded:
            holders = self._phrase_holders(phrase, quoted=len(phrase.split()) > 1)
            allowed = both(allowed, None if holders is None else ~holders)
        return allowed

    def code_holders(self, text: str, words: list[str]) -> Mask:
        """Return the documents that hold a rare code of a query with these words. Short ones count if no other does."""
        limits = {code: _most_holders(code, self.index.size) for code in syntax.codes(text)}
        for limit in sorted(set(limits.values()) - {0}, reverse=True):
            found = [self._rare_code_rows(code, words, limit) for code, own in limits.items() if own == limit]
            rows = functools.reduce(np.union1d, found)
            if len(rows):
                return self._as_mask(rows)
        return None

    def _phrase_holders(self, phrase: str, quoted: bool) -> Mask:
        """Return the documents with a phrase as it is written, or with any form of a single word that is not quoted."""
        words = self.reader.words(phrase)
        if not words:
            return None
        if quoted and len(words) > 1 and not self.labels.has_texts:
            raise JaxcaError(
                f'cannot look for the phrase "{phrase}": the model was trained with keep_texts=false, and so '
                "stores no word order. Leave out the quotes, or train it with its texts."
            )
        rows = self._holding_all(words)
        return self._as_mask(self._in_order(rows, words) if quoted or len(words) > 1 else rows)

    def _rare_code_rows(self, code: str, query_words: list[str], most: float) -> Rows:
        """Return the documents that hold a code, with or without its dashes, unless there are more than `most`."""
        nowhere = np.empty(0, np.int64)
        words = self.reader.rules.cut(code)
        if not words or not set(words) <= set(query_words):  # the query was cut in another way
            return nowhere
        rows = self._holding_all(words)
        if len(words) > 1:
            is_worth_reading = len(rows) <= min(_READ_FOR_A_CODE * most, _READ_TOGETHER)
            rows = self._in_order(rows, words) if is_worth_reading else nowhere
            if self.reader.version >= 3 and "-" in code:
                rows = np.union1d(rows, self._holding_all(["".join(words)]))
        return rows if len(rows) <= most else nowhere

    def _holding_all(self, words: list[str]) -> Rows:
        return self.index.holding_all(self.reader.search_terms(words))

    def _in_order(self, rows: Rows, words: list[str]) -> Rows:
        """Keep the documents that have these very words in a row. Without texts, all are kept."""
        if not (self.labels.has_texts and len(rows)):
            return rows
        runs = np.split(rows, range(_READ_TOGETHER, len(rows), _READ_TOGETHER))
        return np.concatenate([run[_holds_in_order(self.reader.cut(self.labels.texts_of(run)), words)] for run in runs])

    def _as_mask(self, rows: Rows) -> Bool[np.ndarray, " documents"]:
        mask = np.zeros(self.index.size, bool)
        mask[rows] = True
        return mask


def _holds_in_order(texts: Cut, words: list[str]) -> Bool[np.ndarray, " texts"]:
    first, *rest = (_standing_for(texts.words, words, place) for place in range(len(words)))
    starts = np.flatnonzero(first.take(texts.tokens))
    for step, is_wanted in enumerate(rest, 1):
        starts = starts[is_wanted.take(texts.tokens.take(starts + step, mode="clip"))]
    owners = texts.offsets.searchsorted(starts, "right") - 1
    holds = np.zeros(len(texts), bool)
    holds[owners[starts + len(words) <= texts.offsets[owners + 1]]] = True
    return holds


def _standing_for(words: list[str], phrase: list[str], place: int) -> Bool[np.ndarray, " words"]:
    """Tell which words may stand at a place of a phrase. A lone letter at its edge may be half of a pair."""
    wanted = phrase[place]
    matches = np.fromiter(map(wanted.__eq__, words), bool, len(words))
    if is_lone_letter(wanted):
        for number, word in enumerate(words):
            if wanted in word:
                letters = letters_of(word)
                matches[number] |= place == 0 and letters[-1] == wanted
                matches[number] |= place == len(phrase) - 1 and letters[0] == wanted
    return matches


def _most_holders(code: str, documents: int) -> float:
    """Return how many documents may hold a code before it counts as a word, as `B12` and `2019` easily do."""
    is_amount = re.fullmatch(r"-?\d+(\.\d\d?|(,\d+)+(\.\d+)?)", code)
    has_few_digits = not re.search(r"\d{3}", re.sub(r"[\W_]", "", code))
    if is_amount or (has_few_digits and re.search(r"-[a-z]{3}", code)):  # 1,500.00 and 10-year-old are no codes
        return 0
    if has_few_digits:
        return 1
    is_short_number = len(code) < 5 and not any(map(str.isalpha, code))
    return 3 if is_short_number else max(10, documents / 100)
