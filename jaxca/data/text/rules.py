"""The rules that cut text into words. A model keeps the version that it was trained with."""

import functools
import itertools
import unicodedata
from dataclasses import dataclass

import regex

CURRENT = 2
"""Version 1 lower-cases instead of folding, drops signs such as those of `-5` and `C#`, and leaves Korean whole."""

_HAN, _HIRAGANA, _KATAKANA = r"\p{Han}", r"\p{Hiragana}", r"\p{Katakana}ー"
_UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and their kin
_HANGUL = r"\p{Hangul}"
_QUOTES = str.maketrans("‘’“”\u200b", "''\"\" ")
_MINUS = str.maketrans("−‐", "--")
_INVISIBLE = r"[[\p{Cf}\p{Cc}\p{Cs}\p{Variation_Selector}]--[\u200b]]"
_IN_EMOJI = (
    r"(?<=[\p{ExtPict}\p{EMod}]\ufe0f?)\u200d(?=\p{ExtPict})|(?<=🏴[\U000e0020-\U000e007e]*)[\U000e0020-\U000e007f]"
)
_COLOUR_CODE = r"\x1b\[[0-9;:?]{0,64}[A-Za-z]"
_MINUS_AND_CURRENCY = r"(?<![\p{L}\p{N}\-.,)\]%])-(\p{Sc})(?=\.?\d)"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
_BEFORE_NFKC = (
    # NFKC would glue each of these to its neighbour: 10⁶ as 106, 1½ as 11⁄2, a footnote or ™ as a word's ending.
    (rf"(?<=\d)(?=[⁻⁺]?[{_RAISED}])", "^"),
    (rf"(?<=\p{{L}}{{4}})(?=[{_RAISED}])|(?<=\d)(?=[₀-₉])", " "),
    (rf"[[[\p{{No}}\p{{So}}]&&\p{{NFKC_QC=N}}]--[{_RAISED}₀-₉]]", r" \g<0> "),
)


@functools.cache
def _compiled(pattern: str) -> regex.Pattern[str]:
    """Compile on first use, because a query in plain ASCII needs few of the patterns."""
    return regex.compile(pattern, regex.V1)


@dataclass(frozen=True)
class Rules:
    lowercase: bool = True
    punctuation: bool = False
    version: int = CURRENT

    def normalize(self, word: str) -> str:
        """Give composed and decomposed accents, full-width forms and letter cases one spelling."""
        if word.isascii() and word.isprintable():
            return word.lower() if self.lowercase else word
        if self.version == 1:
            word = unicodedata.normalize("NFKC", _compiled(_INVISIBLE).sub("", word)).translate(_QUOTES)
            return word.lower() if self.lowercase else word
        word = unicodedata.normalize("NFC", _compiled(f"({_IN_EMOJI})|{_INVISIBLE}").sub(r"\1", word))
        if not unicodedata.is_normalized("NFKC", word):
            for pattern, replacement in _BEFORE_NFKC:
                word = _compiled(pattern).sub(replacement, word)
            word = unicodedata.normalize("NFKC", word).strip()
        if self.lowercase:  # İ folds to i with a second dot
            word = unicodedata.normalize("NFKC", word.casefold().replace("i\u0307", "i"))
        return word.translate(_QUOTES).translate(_MINUS)

    def uncoloured(self, text: str) -> str:
        """Put as many spaces in the place of a terminal's colour codes, which would stick to a log's words."""
        if "\x1b" not in text or self.version == 1:
            return text
        return _compiled(_COLOUR_CODE).sub(lambda code: " " * len(code[0]), text)

    def cut(self, text: str) -> list[str]:
        """Return the words of a text. This is the slow, plain form of `Tokenizer.encode`."""
        find = _compiled(self._pattern).findall
        if text.isascii() and text.isprintable() and "-$" not in text:
            return find(text.lower() if self.lowercase else text) if " " not in text else self._cut_parts(text)
        return [piece for word in self._cut_parts(text) for piece in self._pairs(word)]

    def _cut_parts(self, text: str) -> list[str]:
        text = " ".join(map(self.normalize, self.uncoloured(text).split()))
        if "-" in text and self.version > 1:  # in -$20, the sign is the number's
            text = _compiled(_MINUS_AND_CURRENCY).sub(r"\1-", text)
        return list(itertools.chain.from_iterable(map(_compiled(self._pattern).findall, text.split())))

    def _pairs(self, word: str) -> list[str]:
        """Cut a run of a script that marks no word ends, or attaches its endings, into overlapping pairs."""
        if word.isascii():
            return [word]
        if self.version > 1 and _compiled(_HANGUL).match(word):  # the first syllable may be a whole noun
            return [word[0], *map("".join, itertools.pairwise(word))]
        letters = _compiled(r"\X").findall(word) if _compiled(_UNSPACED).match(word) else []
        return [*map("".join, itertools.pairwise(letters))] or [word]

    @functools.cached_property
    def _pattern(self) -> str:
        runs = [_HIRAGANA, _KATAKANA, _UNSPACED, *[_HANGUL] * (self.version > 1)]
        letter = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{_HAN}{''.join(runs)}]]"
        if self.version == 1:
            word = rf"{letter}+(?:(?<=\d)[.,](?=\d){letter}+)*"
        else:
            sign = rf"(?:(?<!{letter}|[-.,)\]%])(?:-\.?|\.)(?=\d))?"
            suffix = rf"(?:(?<=[A-Za-z])(?:#|\+\+)(?!\p{{L}}{{2}}|(?<=#){letter}))?"
            word = rf"{sign}{letter}+(?:(?<=\d)(?:[.,⁄]|\^[-+]?)(?=\d){letter}+)*{suffix}"
        # Anything else stands alone: a Han character, an emoji, a symbol and, where wanted, a punctuation mark.
        alone = r"\X" if self.punctuation else r"(?!\p{P})\X" + "|%" * (self.version > 1)
        return "|".join([word, *(f"[{run}]+" for run in runs), alone])

    @functools.cached_property
    def ascii_table(self) -> bytes:
        """A table for `bytes.translate` that folds case, and makes a space of what only ever parts two words."""
        table = bytearray(range(256))
        kept = b".," if self.version == 1 else b".,-#)]%"
        for code in range(128):
            parts_words = unicodedata.category(chr(code))[0] == "P" and not self.punctuation and code not in kept
            table[code] = ord(" ") if parts_words or chr(code).isspace() else code
        return bytes(table.lower() if self.lowercase else table)
