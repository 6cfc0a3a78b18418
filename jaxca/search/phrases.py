"""Which documents hold a phrase or a code. The index finds those with all its words, and their texts decide."""

import functools
import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Bool

from jaxca.data.read import Documents
from jaxca.data.text.reader import TextReader
from jaxca.data.text.tokens import Tokenizer
from jaxca.errors import JaxcaError
from jaxca.search import syntax
from jaxca.search.bm25 import Bm25
from jaxca.search.found import Mask, Rows, both
from jaxca.search.labels import Labels

Holders = Bool[np.ndarray, " documents"]

_READ_FOR_A_CODE, _READ_TOGETHER = 8, 4096


@dataclass(frozen=True)
class Phrases:
    index: Bm25
    labels: Labels
    reader: TextReader

    def allowed(self, query: syntax.Parsed) -> Mask:
        """Return the documents that hold the query's phrases and none of its exclusions."""
        allowed = None
        for phrase, wanted in [*((p, True) for p in query.required), *((p, False) for p in query.excluded)]:
            if not (words := self.reader.tokenize([phrase])[0]):
                continue
            ordered = len(words) > 1 and (wanted or len(phrase.split()) > 1)
            if ordered and not self.labels.has_texts:
                raise JaxcaError(
                    f'cannot look for the phrase "{phrase}": the model was trained with keep_texts=false, and so '
                    "stores no word order. Leave out the quotes, or train it with its texts."
                )
            holders = self._with_copies(self._holding_all(words))
            if wanted or len(words) > 1:
                holders = self._in_order(holders, words)
            allowed = both(allowed, holders if wanted else ~holders)
        return allowed

    def code_holders(self, text: str, words: list[str]) -> Mask:
        """Return the documents that hold a rare code of a query with these words. Short ones count if no other does."""
        limits = {code: _most_holders(code, self.index.documents) for code in syntax.codes(text)}
        for limit in sorted(set(limits.values()), reverse=True):
            found = [self._holders(code, words, limit) for code, own in limits.items() if own == limit]
            if held := [holders for holders in found if holders is not None]:
                return functools.reduce(np.logical_or, held)
        return None

    def _holders(self, code: str, words: list[str], most: float) -> Mask:
        own = self.reader.rules.cut(code)
        if not (most and own) or not set(own) <= set(words):  # the query was cut in another way
            return None
        rows = self._holding_all(own)
        if not 0 < len(rows) <= (most if len(own) == 1 else min(_READ_FOR_A_CODE * most, _READ_TOGETHER)):
            return None
        holders = self._with_copies(rows)
        if len(own) > 1 and np.count_nonzero(holders) <= _READ_TOGETHER:
            holders = self._in_order(holders, own)
        return holders if holders.any() and np.count_nonzero(holders[rows]) <= most else None

    def _holding_all(self, words: list[str]) -> Rows:
        return self.index.holding_all(self.index.terms(self.reader.search_terms(words)).values())

    def _with_copies(self, rows: Rows) -> Holders:
        holders, copies = np.zeros(self.index.size, bool), self.index.copies
        holders[rows] = True
        holders[copies.rows] = holders[copies.originals]
        return holders

    def _in_order(self, holders: Holders, words: list[str]) -> Holders:
        """Keep the documents that have these very words in a row. Without texts, all are kept."""
        rows = np.flatnonzero(holders) if self.labels.has_texts else np.empty(0, int)
        for run in (rows[start : start + _READ_TOGETHER] for start in range(0, len(rows), _READ_TOGETHER)):
            distinct, tokenizer = dict[str, int](), Tokenizer(self.reader.rules)
            numbers = [distinct.setdefault(text, len(distinct)) for text in self.labels.texts_of(run)]
            wanted = tokenizer.encode([words]).tokens.tolist()
            ((corpus, _),) = self.reader.read([Documents(list(distinct))], tokenizer)
            owners, starts = corpus.owners, np.flatnonzero(corpus.tokens[: 1 - len(wanted) or None] == wanted[0])
            for step, token in enumerate(wanted[1:], 1):
                starts = starts[(corpus.tokens[starts + step] == token) & (owners[starts + step] == owners[starts])]
            holders[run] = np.isin(numbers, owners[starts])
        return holders


def _most_holders(code: str, documents: int) -> float:
    """Return how many documents may hold a code before it counts as a word, as `B12` and `2019` easily do."""
    if re.fullmatch(r"-?\d+(\.\d\d?|(,\d+)+(\.\d+)?)", code):  # an amount
        return 0
    if not re.search(r"\d{3}", re.sub(r"[\W_]", "", code)):
        return 0 if re.search(r"-[a-z]{3}", code) else 1  # as in 10-year-old
    return 3 if len(code) < 5 and not any(map(str.isalpha, code)) else max(10, documents / 100)
