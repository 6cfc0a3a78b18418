"""The words and phrases that tell each cluster from the others."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import regex
from jaxtyping import Bool, Int, Int64

from jaxca.analysis.clusters import Labels, telling_words
from jaxca.data.corpus import Corpus, offsets_of, ranges
from jaxca.data.text.copies import UNSPACED
from jaxca.data.text.cuts import Cut, numbered
from jaxca.data.text.topical import function_words, topical_words

MOSTLY = 0.6
"""A word gives way to a phrase that holds this share of its occurrences, as `visual` does to `visual studio`."""
LONGEST = 30
"""The characters at which a phrase stops growing."""
SEEDS_PER_NAME = 5
"""Several of a cluster's best words can grow into one phrase."""
_PART_OF_WORD = regex.compile(rf"[{UNSPACED}\p{{Hangul}}]")
_KANA_ENDING = regex.compile(r"\p{Hiragana}")
"""Japanese writes its particles and endings in hiragana."""
_CUT_SYLLABLE = regex.compile("^[ะาำๆະາຳ]|[เ-ไເ-ໄ]$")
"""In Thai and Lao, these vowels never start a word, or never end one."""

Places = Int64[np.ndarray, " places"]


def cluster_names(
    cut: Cut, texts: Sequence[str] | None, terms: list[str], labels: Labels, count: int, most: int = 10
) -> list[list[str]]:
    """Return each cluster's telling words and phrases, as its texts most often spell them, the best first.

    `terms` are the stems of `cut.words`. Without texts and offsets, there are no phrases.
    """
    phrases = _Phrases(cut, texts, terms)
    seeds, starts, lengths = phrases.seeds()
    best = telling_words(seeds, labels, count, SEEDS_PER_NAME * most, least_documents=2)
    keys = labels[seeds.owners] << 32 | seeds.tokens
    order = np.argsort(keys, kind="stable")
    keys = keys[order]

    def occurrences(cluster: int) -> Iterator[tuple[Places, int]]:
        for seed in best[cluster].tolist():
            first, last = keys.searchsorted([cluster << 32 | seed, (cluster << 32 | seed) + 1])
            yield starts[order[first:last]], int(lengths[order[first]])

    return [phrases.distinct_names(occurrences(cluster), most) for cluster in range(count)]


class _Phrases:
    """Runs of topical words. A run is given as the places at which it starts, and its number of words."""

    def __init__(self, cut: Cut, texts: Sequence[str] | None, terms: list[str]) -> None:
        self._cut = cut
        self._texts = texts
        self._owners = cut.owners
        self._terms = numbered(terms)[0][cut.tokens].astype(np.int64)
        self._named = np.zeros(len(cut.tokens), bool)

        counts = np.bincount(cut.tokens, minlength=len(cut.words))
        self._function_words = function_words(cut.words, counts)
        topical = np.zeros(len(cut.words), bool)
        topical[topical_words(cut.words, counts)[0]] = True
        self._topical = (topical & ~self._matching(_KANA_ENDING.match))[cut.tokens]
        # In scripts without spaces a token is only a piece of a word, and can name nothing while texts are at hand.
        self._whole = ~self._matching(_PART_OF_WORD.fullmatch)[cut.tokens] | (texts is None)

        self._joined = np.zeros(len(cut.tokens), bool)
        """Whether each word makes a phrase with the next. The last one does not, which also guards place -1."""
        if cut.starts is not None and cut.ends is not None:
            adjacent = (self._owners[1:] == self._owners[:-1]) & (cut.starts[1:] - cut.ends[:-1] <= 1)
            self._joined[:-1] = adjacent & self._topical[1:] & self._topical[:-1]

    def seeds(self) -> tuple[Corpus, Places, Int[np.ndarray, " places"]]:
        """Number every topical word and pair of words. Returns them as documents, and each one's place and length."""
        words = np.flatnonzero(self._topical & self._whole)
        pairs = np.flatnonzero(self._joined)
        keys = np.concatenate([self._terms[words], (self._terms[pairs] + 1) << 32 | self._terms[pairs + 1]])
        starts = np.concatenate([words, pairs])
        order = np.argsort(starts, kind="stable")
        offsets = offsets_of(np.bincount(self._owners[starts], minlength=len(self._cut)))
        numbers = np.unique(keys, return_inverse=True)[1]
        return Corpus(numbers[order], offsets), starts[order], np.where(order < len(words), 1, 2)

    def distinct_names(self, seeds: Iterator[tuple[Places, int]], most: int) -> list[str]:
        """Grow each seed, and spell those that do not mostly repeat an earlier name."""
        names: list[str] = []
        for seed in seeds:
            if self._named[_covered(*seed)].mean() >= 0.5:
                continue
            grown = self._grown(*seed)
            if grown is None:
                continue
            starts, length = grown
            self._named[_covered(starts, length)] = True
            name = Counter(self._spelling(start, length) for start in starts[:20].tolist()).most_common(1)[0][0]
            if name not in self._function_words and name not in names and not _CUT_SYLLABLE.search(name):
                names.append(name)
            if len(names) == most:
                break
        return names

    def _grown(self, starts: Places, length: int) -> tuple[Places, int] | None:
        """Add a word on either side for as long as most occurrences have the same one there.

        Returns None for a run without spaces that goes on and on, because it could only be cut inside a word.
        """
        while True:
            ending = starts[self._joined[starts + length - 1]]
            opening = starts[self._joined[starts - 1]] - 1
            longer = max(self._commonest(ending, length), self._commonest(opening, 0), key=len)
            if len(longer) < MOSTLY * len(starts) or self._owners[longer[0]] == self._owners[longer[-1]]:
                return starts, length
            if len(self._spelling(int(longer[0]), length + 1)) > LONGEST:
                return (starts, length) if self._whole[starts[0]] else None
            starts = longer
            length += 1

    def _commonest(self, starts: Places, step: int) -> Places:
        """Return those starts that have the commonest term so many words on."""
        if not len(starts):
            return starts
        terms = self._terms[starts + step]
        distinct, counts = np.unique(terms, return_counts=True)
        return starts[terms == distinct[counts.argmax()]]

    def _spelling(self, start: int, length: int) -> str:
        cut = self._cut
        if self._texts is None or cut.starts is None or cut.ends is None:
            return cut.words[cut.tokens[start]]
        written = self._texts[self._owners[start]][cut.starts[start] : cut.ends[start + length - 1]]
        return " ".join(written.replace("İ", "i").lower().split())

    def _matching(self, matches: Callable[[str], object]) -> Bool[np.ndarray, " words"]:
        return np.array([not word.isascii() and bool(matches(word)) for word in self._cut.words], bool)


def _covered(starts: Places, length: int) -> Places:
    return ranges(starts, np.full(len(starts), length))
