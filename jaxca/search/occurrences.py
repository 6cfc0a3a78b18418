"""Where a query's terms are in a text. The tokeniser keeps no places, so texts are read again here, in its pieces."""

import itertools
import re
import string
import unicodedata
from collections.abc import Collection, Iterator

from jaxca.data.text.reader import TextReader

Occurrence = tuple[int, int, str]
"""Where a word starts and ends, and its term."""

CACHED_PIECES = 1 << 19
_ASCII_WORDS = bytes(code if chr(code) in string.ascii_letters + string.digits else 32 for code in range(256))


class TermFinder:
    def __init__(self, reader: TextReader) -> None:
        self._reader, self._table = reader, reader.rules.ascii_table
        self._word_table = _ASCII_WORDS.lower() if reader.rules.lowercase else _ASCII_WORDS
        self._terms, self._term_of_word = dict[str, tuple[str, ...]](), dict[str, str]()

    def find(self, texts: list[str], wanted: Collection[str]) -> list[list[Occurrence]]:
        """Return the occurrences of these terms in each text, in order."""
        if self._reader.language != "en" or not all(map(str.isascii, wanted)):
            return [self.by_pieces(text, wanted) for text in texts]
        joined, found = " ".join(["", *texts, ""]), [list[Occurrence]() for _ in texts]
        offset, end, number = 0, 0, -1
        for start, stop, term in self._by_beginnings(joined, wanted):
            while start > end:
                number, offset = number + 1, end + 1
                end = offset + len(texts[number])
            found[number].append((start - offset, stop - offset, term))
        if joined.isascii():
            return found
        plain = (unicodedata.is_normalized("NFKC", text) for text in texts)  # a ligature may hide a term
        return [own if ok else self.by_pieces(text, wanted) for text, own, ok in zip(texts, found, plain, strict=True)]

    def terms(self, text: str) -> list[str]:
        """Return all the terms of a text, in order."""
        pieces = self._spaced(text).split()
        return list(itertools.chain.from_iterable(map(self._terms_of(set(pieces)).__getitem__, pieces)))

    def by_pieces(self, text: str, wanted: Collection[str]) -> list[Occurrence]:
        """Look at every piece of a text. This works in any language."""
        spaced, lacks, found = self._spaced(text), set(wanted).isdisjoint, list[Occurrence]()
        terms = self._terms_of(pieces := set(spaced.split()))
        for piece in (piece for piece in pieces if not lacks(terms[piece])):
            words, place = [word for word in self._words(piece, terms[piece]) if word[2] in wanted], spaced.find(piece)
            while place >= 0:
                if spaced[place - 1].isspace() and spaced[place + len(piece)].isspace():  # the text ends in a space
                    found += [(place + start, place + stop, term) for start, stop, term in words]
                place = spaced.find(piece, place + len(piece))
        return sorted(found)

    def _by_beginnings(self, text: str, wanted: Collection[str]) -> list[Occurrence]:
        """Look only at the words that start like a term, in English text that has a space at either end."""
        text = self._reader.rules.uncoloured(text)
        spaced = text.encode("ascii", "replace").translate(self._word_table).decode()
        find, term_of, found = spaced.find, self._term_of_word.get, list[Occurrence]()
        odd = not text.isascii() or "++" in text or "#" in text
        for term in wanted:
            if not term.isalnum():  # it has a sign, and so no other form
                spans = (match.span() for match in re.finditer(re.escape(term), text, re.IGNORECASE | re.ASCII))
                found += [(*span, term) for span in spans if self._is_word(text, *span)]
                continue
            beginning, doubtful = _beginning(term), odd or not term.isalpha()
            start = find(beginning) + 1
            while start:
                word = spaced[start : (stop := find(" ", start))]
                same = word == term or (term_of(word) or self._stemmed(word)) == term
                if same and (not doubtful or self._is_word(text, start, stop)):
                    found.append((start, stop, term))
                start = find(beginning, stop) + 1
        found.sort()
        return found

    def _is_word(self, text: str, start: int, stop: int) -> bool:
        """Tell whether the rules cut here, as they do not within `1,500`, `C++` and `café`."""
        if text[start - 1] == " " and (text[stop] == " " or text[stop : stop + 2] in (". ", ", ")):
            return True
        rules = self._reader.rules
        return rules.normalize(text[start:stop]) in rules.cut(text[max(start - 2, 0) : stop + 3])

    def _stemmed(self, word: str) -> str:
        if len(self._term_of_word) > CACHED_PIECES:
            self._term_of_word.clear()
        term = self._term_of_word[word] = self._reader.search_terms([word])[0]
        return term

    def _spaced(self, text: str) -> str:
        """Fold ASCII case and blank out plain punctuation, with every character staying in its place."""
        text = self._reader.rules.uncoloured(text)
        spaced = text.encode("utf-8", "surrogatepass").translate(self._table).decode("utf-8", "surrogatepass") + " "
        return spaced if self._reader.rules.punctuation else spaced.replace(". ", "  ").replace(", ", "  ")

    def _terms_of(self, pieces: set[str]) -> dict[str, tuple[str, ...]]:
        """Return a dictionary with the terms of these pieces. A full one is replaced, as other threads may read it."""
        known = self._terms = self._terms if len(self._terms) < CACHED_PIECES else {}
        if new := pieces.difference(known):
            cut = self._reader.rules.cut
            words = {piece: [piece] if piece.isalnum() and piece.isascii() else cut(piece) for piece in new}
            terms = iter(self._reader.search_terms([word for own in words.values() for word in own]))
            known.update({piece: tuple(itertools.islice(terms, len(own))) for piece, own in words.items()})
        return known

    def _words(self, piece: str, terms: tuple[str, ...]) -> Iterator[Occurrence]:
        """Yield the words of a piece. One whose spelling the rules have changed spans the whole piece."""
        if piece.isalnum() and piece.isascii():
            yield 0, len(piece), terms[0]
            return
        rules, start = self._reader.rules, 0
        folded = piece if piece.isascii() else "".join(n if len(n := rules.normalize(c)) == 1 else c for c in piece)
        for word, term in zip(rules.cut(piece), terms, strict=True):
            if (place := folded.find(word, start)) < 0:
                yield 0, len(piece), term
            else:
                yield place, place + len(word), term
                start = place + len(word) * word.isascii()  # in some scripts, words overlap


def _beginning(term: str) -> str:
    """Return a space and what a term's English forms start with: the stemmer changes only a last letter."""
    if len(term) < 2 or not term.isalpha():
        return f" {term} "
    if len(term) == 3 and term.endswith("ie"):  # dying
        return f" {term[0]}"
    return f" {term[:-1]}" if term[-1] in "eily" and len(term) > 2 else f" {term}"
