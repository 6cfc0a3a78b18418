"""The rules that cut text into words. A model keeps the version that it was trained with.

The rules work on *lines*: many texts in one string, each followed by a newline, so that one pass serves them all.
"""

import functools
import itertools
import operator
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import regex

CURRENT = 3
"""Version 2 cuts `hasn't` in two, drops the dot of `.NET`, joins `4471,4472`, and has no variants.

Version 1 also lower-cases instead of folding, drops signs such as those of `-5` and `C#`, and leaves Korean whole.
"""

Span = tuple[int, int]

HAN = r"\p{Han}"
HIRAGANA = r"\p{Hiragana}"
KATAKANA = r"\p{Katakana}ー"
UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer, Burmese and their kin
HANGUL = r"\p{Hangul}"

_INVISIBLE = r"[[\p{Cf}\p{Cc}\p{Cs}\p{Variation_Selector}]--[\u200b\n]]"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
POWER = rf"(?=[⁻⁺]?[{_RAISED}])(?<=\d{_INVISIBLE}*)"
"""Where normalising puts a `^`, as in 10⁶."""
MINUS_AND_CURRENCY = r"(?<![\p{L}\p{N}\-.,)\]%])-(\p{Sc})(?=\.?\d)"
"""In -$20, the sign is the number's."""

_BEFORE_NFKC = (
    # NFKC would glue each of these to its neighbour: 10⁶ as 106, 1½ as 11⁄2, a footnote or ™ as a word's ending.
    (POWER, "^"),
    (rf"(?<=\p{{L}}{{4}})(?=[{_RAISED}])|(?<=\d)(?=[₀-₉])", " "),
    (rf"[[[\p{{No}}\p{{So}}]&&\p{{NFKC_QC=N}}]--[{_RAISED}₀-₉]]", r" \g<0> "),
)
_PLAIN_QUOTES = {"‘": "'", "’": "'", "“": '"', "”": '"', "\u200b": " "}
_PLAIN_MARKS = _PLAIN_QUOTES | {"−": "-", "‐": "-"}
_IN_EMOJI = (
    r"(?<=[\p{ExtPict}\p{EMod}]\ufe0f?)\u200d(?=\p{ExtPict})|(?<=🏴[\U000e0020-\U000e007e]*)[\U000e0020-\U000e007f]"
)
_COLOUR_CODE = r"\x1b\[[0-9;:?]{0,64}[A-Za-z]"
_ODD_SPACE = re.compile(r"[^\S \n]")
_PRINTABLE = bytes(range(32, 127)) + b"\n"


@functools.cache
def compiled(pattern: str) -> regex.Pattern[str]:
    """Compile on first use, because a query in plain ASCII needs few of the patterns."""
    return regex.compile(pattern, regex.V1)


def is_plain(lines: str) -> bool:
    """Tell whether lines hold only printable ASCII, of which normalising changes nothing but the case."""
    return lines.isascii() and not lines.encode().translate(None, _PRINTABLE)


@dataclass(frozen=True)
class Rules:
    lowercase: bool = True
    punctuation: bool = False
    version: int = CURRENT

    @functools.cached_property
    def cased(self) -> "Rules":
        """The same rules, but keeping the letter case."""
        return Rules(False, self.punctuation, self.version)

    @functools.cached_property
    def separators(self) -> bytes:
        """The ASCII characters that only part words. No rule tells them from a space."""
        looked_at = {1: ".,", 2: ".,-#)]%"}.get(self.version, ".,-#)]%'\\")
        characters = [chr(code) for code in range(128)]
        marks = [one for one in characters if unicodedata.category(one)[0] == "P" and one not in looked_at]
        return "".join([*filter(str.isspace, characters), *([] if self.punctuation else marks)]).encode()

    def cut(self, text: str) -> list[str]:
        """Return the words of one text."""
        return self.words(self.normalize_lines(self.lines([text])))[:-1]

    def normalize(self, word: str) -> str:
        """Give composed and decomposed accents, full-width forms and letter cases one spelling."""
        return self.normalize_lines(word.replace("\n", ""))

    def lines(self, texts: Sequence[str]) -> str:
        """Join texts as lines whose only white space is the space. Every character keeps its place in its text."""
        lines = "\n".join([*texts, ""])
        if lines.count("\n") > len(texts):
            lines = "\n".join([*(text.replace("\n", " ") for text in texts), ""])
        return lines if is_plain(lines) else _ODD_SPACE.sub(" ", self.uncoloured(lines))

    def uncoloured(self, text: str) -> str:
        """Put as many spaces in the place of a terminal's colour codes, which would stick to a log's words."""
        if "\x1b" not in text or self.version == 1:
            return text
        return compiled(_COLOUR_CODE).sub(lambda code: " " * len(code[0]), text)

    def normalize_lines(self, lines: str) -> str:
        """Do what `normalize` does to all the words of some lines."""
        if is_plain(lines):
            return lines.lower() if self.lowercase else lines
        if self.version == 1:
            lines = _replaced(unicodedata.normalize("NFKC", compiled(_INVISIBLE).sub("", lines)), _PLAIN_QUOTES)
            return lines.lower() if self.lowercase else lines
        if compiled(_INVISIBLE).search(lines):
            lines = compiled(f"({_IN_EMOJI})|{_INVISIBLE}").sub(r"\1", lines)
        lines = unicodedata.normalize("NFC", lines)
        if not unicodedata.is_normalized("NFKC", lines):
            if compiled(r"[\p{No}\p{So}]").search(lines):
                for pattern, replacement in _BEFORE_NFKC:
                    lines = compiled(pattern).sub(replacement, lines)
            lines = unicodedata.normalize("NFKC", lines).strip(" ")
        if self.lowercase:  # İ folds to i with a second dot
            lines = unicodedata.normalize("NFKC", lines.casefold().replace("i\u0307", "i"))
        return _replaced(lines, _PLAIN_MARKS)

    def words(self, normal: str) -> list[str]:
        """Return the words of normalised lines, with a newline after those of each line."""
        normal = self.with_signs_moved(normal)
        if normal.isascii():
            return self._ascii_finder.findall(normal)
        found = self._finder.findall(normal)
        if not self._paired.search(normal):
            return found
        words: list[str] = []
        for word in found:
            words += _pairs(word) if self._paired.match(word) else [word]
        return words

    def spans(self, normal: str) -> list[Span]:
        """Return where `words` lie in the lines, once their signs are moved."""
        return self._spans(self.with_signs_moved(normal))

    def with_signs_moved(self, normal: str) -> str:
        """Write `-$20` as `$-20`, so that the number has its sign."""
        if self.version == 1 or "-" not in normal or (normal.isascii() and "-$" not in normal):
            return normal
        return compiled(MINUS_AND_CURRENCY).sub(r"\1-", normal)

    def _spans(self, normal: str) -> list[Span]:
        if normal.isascii():
            return [match.span() for match in self._ascii_finder.finditer(normal)]
        if not self._paired.search(normal):
            return [match.span() for match in self._finder.finditer(normal)]
        spans: list[Span] = []
        for match in self._finder.finditer(normal):
            if self._paired.match(match[0]):
                spans += _pair_spans(match[0], match.start())
            else:
                spans.append(match.span())
        return spans

    @functools.cached_property
    def _paired(self) -> regex.Pattern[str]:
        """Finds the scripts that mark no word ends, or attach their endings. Their words are overlapping pairs."""
        return compiled(f"[{UNSPACED}]" if self.version == 1 else f"[{UNSPACED}{HANGUL}]")

    @functools.cached_property
    def _finder(self) -> regex.Pattern[str]:
        runs = [HIRAGANA, KATAKANA, UNSPACED] if self.version == 1 else [HIRAGANA, KATAKANA, UNSPACED, HANGUL]
        word = self._word(rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{HAN}{''.join(runs)}]]", r"\p{L}")
        # Anything else stands alone: a Han character, an emoji, a symbol and, where wanted, a punctuation mark.
        alone = r"(?! )\X" if self.punctuation else r"(?![ \p{P}])\X"
        percent = [] if self.version == 1 else ["%"]
        return compiled("|".join([r"[a-z]++(?=[ \n])|\n", word, *(f"[{run}]+" for run in runs), alone, *percent]))

    @functools.cached_property
    def _ascii_finder(self) -> re.Pattern[str]:
        """`_finder` for ASCII, where Python's own engine will do, and is several times faster."""
        symbols = "$+<=>^`|~" if self.version == 1 else "$+<=>^`|~%"
        alone = "[^ ]" if self.punctuation else f"[{symbols}]"
        return re.compile("|".join([r"[a-z]++(?=[ \n])|\n", self._word("[A-Za-z0-9]", "[A-Za-z]"), alone]))

    def _word(self, part: str, letter: str) -> str:
        """Return the pattern of a word, given those of a letter and of any `part` of a word, such as a digit."""
        if self.version == 1:
            return rf"{part}+(?:(?<=\d)[.,](?=\d){part}+)*"
        sign = r"(?:-\.?|\.)(?=\d)"  # -5 and .5
        no_sign_after = r"[-.,)\]%]"
        comma = ","  # 1,000
        ending = rf"(?<=[A-Za-z])(?:#|\+\+)(?!{letter}{{2}}|(?<=#){part})"  # C# and C++
        if self.version >= 3:
            sign += r"|\.(?=[A-Za-z]{2})"  # .NET
            no_sign_after = r"[-.,)\]%\\]"  # Markdown writes us\-east\-1
            comma = r"(?<!\d{4}),|,(?!\d{4})"  # but not 4471,4472
            ending += rf"|(?<=[Nn])'[Tt](?!{part})"  # hasn't
        joint = rf"(?<=\d)(?:{comma}|[.⁄]|\^[-+]?)(?=\d)"
        return rf"(?:(?<!{part}|{no_sign_after})(?:{sign}))?{part}+(?:{joint}{part}+)*(?:{ending})?"


def _pairs(run: str) -> list[str]:
    """Cut a run of Korean, or of a script without spaces, into overlapping pairs of letters."""
    letters = letters_of(run)
    return list(map(operator.add, letters, letters[1:])) or [run]


def _pair_spans(run: str, start: int) -> list[Span]:
    """Return where the `_pairs` of a run lie, given its start."""
    edges = list(itertools.accumulate(map(len, letters_of(run)), initial=start))
    return list(zip(edges, edges[2:], strict=False)) or [(start, start + len(run))]


def letters_of(run: str) -> list[str]:
    """Return a run's letters. Korean gets an empty one in front, since its first syllable may be a whole noun."""
    return ["", *run] if compiled(HANGUL).match(run) else compiled(r"\X").findall(run)


def is_lone_letter(word: str) -> bool:
    """Tell whether a word is one letter of a script whose words are otherwise cut into pairs of letters."""
    return not word.isascii() and bool(compiled(rf"(?=[{UNSPACED}])\X").fullmatch(word))


def _replaced(text: str, replacements: dict[str, str]) -> str:
    """Replace characters. `str.translate` is many times slower outside ASCII."""
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text
