"""How nearly one text copies another: the share of its words that need no edit."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from jaxtyping import Int
from rapidfuzz.distance import LCSseq, Levenshtein

from jaxca.data.corpus import Corpus

REVERSAL = 6
"""The further edits that a changed number, a negation or a swap counts as: too many for a sentence, few for a page."""

# Words as the tokenizer gives them: the t is that of can't, and hiragana comes in runs.
_NEGATION = re.compile(
    r"not|no|never|none|neither|nor|nothing|nobody|cannot|without|unable"
    r"|(do|does|did|is|are|was|were|has|have|had|could|would|should|ca|wo)nt|t"
    r"|nicht|nichts|nie|kein(e[mnrs]?)?|ohne|pas|jamais|aucune?|sans|nunca|não|niet|geen|inte|ikke|nem|değil|tidak"
    r"|не|нет|ни|без|δεν|لا|لم|لن|ليس|नहीं|[不没沒未无無非别別勿안못않없]|\w*(ない|ません|なかった)\w{0,4}"
)
_AFFIRMATION = re.compile(
    r"always|ever|an?|any\w*|some\w*|every\w*|all|both|either|yes|now|with|able|can|will"
    r"|do|does|did|is|are|was|were|has|have|had|could|would|should"
    r"|immer|ein(e[mnrs]?)?|mit|toujours|avec|siempre|sempre|всегда|[有是会會能要]"
)
"""What a negation can take the place of. In place of any other word it is an ordinary edit."""
_NUMBER = re.compile(r"[-.]*\d.*")
_CODES = 0x110000


class Edits:
    """Scores pairs of a corpus's documents that are not identical."""

    def __init__(
        self, corpus: Corpus, words: Sequence[str], lengths: Int[np.ndarray, " documents"], ordered: bool
    ) -> None:
        """`lengths` leave out boilerplate. Unless `ordered`, each document's tokens are sorted."""
        self._corpus, self._ordered, self._lengths = corpus, ordered, lengths.tolist()
        # The hint makes the time follow the edits found rather than those allowed.
        self._distance: Any = partial(Levenshtein.distance, score_hint=64) if ordered else LCSseq.distance
        self._offsets = corpus.offsets.tolist()
        self._text = (corpus.tokens % _CODES).astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
        used = np.flatnonzero(np.bincount(corpus.tokens)).tolist()
        kinds = np.zeros((3, len(words)), np.int32)
        kinds[:, used] = [[bool(kind.fullmatch(words[w])) for w in used] for kind in (_NEGATION, _AFFIRMATION, _NUMBER)]
        counts = (corpus.sums(kind[corpus.tokens]).tolist() for kind in kinds)
        self._negations, self._affirmations, self._number_counts = counts
        self._is_number, self._numbers = kinds[2] > 0, lru_cache(4096)(self._numbers_of)

    def score(self, a: int, b: int, least: float) -> float:
        """Return `1 − (edits + 1) / length`, or 0 if that is below `least`.

        The further edit means that a short sentence, in which any word can matter, has to be repeated exactly.
        """
        length, offsets = max(self._lengths[a], self._lengths[b]), self._offsets
        allowed = int((1 - least) * length + 1e-9) - 1
        if allowed < 1:
            return 0.0
        one, other = self._text[offsets[a] : offsets[a + 1]], self._text[offsets[b] : offsets[b + 1]]
        edits = max(self._distance(one, other, score_cutoff=allowed), 1)
        if self._negations[a] != self._negations[b]:
            edits += REVERSAL * (len(one) != len(other) or self._affirmations[a] != self._affirmations[b])
        if edits <= allowed and self._number_counts[a] and self._number_counts[b]:
            first, second = self._numbers(a), self._numbers(b)
            edits += REVERSAL * min((first - second).total(), (second - first).total())
        if self._ordered and 2 <= edits <= allowed:
            edits += REVERSAL * _words_swapped(one, other)
        return 1 - (edits + 1) / length if edits <= allowed else 0.0

    def _numbers_of(self, document: int) -> Counter[int]:
        tokens = self._corpus.tokens[self._offsets[document] : self._offsets[document + 1]]
        return Counter(tokens[self._is_number[tokens]].tolist())


def _words_swapped(one: str, other: str) -> bool:
    """Tell whether two words took each other's places, as in "Alice pays Bob". A character stands for a word."""
    steps = Levenshtein.editops(one, other, score_hint=64)
    replaced = {(one[step.src_pos], other[step.dest_pos]) for step in steps if step.tag == "replace"}
    return any((new, old) in replaced for old, new in replaced)
