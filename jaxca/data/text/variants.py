"""Variants: the looser spellings under which search also finds a word. They have no row and no vector.

| Written | Variants |
|---|---|
| `élève`, `Łódź`, `ışık` | `eleve`, `lodz`, `isik` |
| `getUserName`, `E1042` | `get`, `user`, `name`; `1042` |
| `E-1042`, `hasn't`, `.NET` | `e1042`, `hasnt`, `net` |
| `101,102` | `101102`, `101`, `102` |
| `๒๕๖๗`, `٢٠٢٤` | `2567`, `2024` |
| `数码相机` | `数码`, `码相`, `相机` |
"""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from jaxtyping import Float32

from jaxca.data.text.rules import HAN, HANGUL, HIRAGANA, KATAKANA, UNSPACED, Rules, compiled

Variant = tuple[str, int, int]
"""A spelling, with the start and the end of what it stands for."""

LOOSE = 0.5
"""What a variant counts, so that an exact spelling ranks above it."""
MOST_PARTS = 8
"""A word with more parts is encoded data, and not a name."""
MOST_NUMBERS = 2
"""A word with more runs of digits is a hash, whose parts mean nothing."""

_CJK = f"[{HAN}{HIRAGANA}{KATAKANA}]"
_PART = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{HAN}{HIRAGANA}{KATAKANA}{UNSPACED}{HANGUL}]]"
_BORDER = r"(?<={lower})(?={upper})|(?<={upper})(?={upper}{lower}{{2}})|(?<=\d)(?=[^\d])|(?<=[^\d])(?=\d)"
_MIXED = r"(?<!{part})(?!0[xX])(?={part}*?(?:{lower}{upper}|{upper}{{2}}{lower}{{2}}|\d{letter}|{letter}\d)){part}++"
_JOINED = (
    r"(?<!{part}){part}++(?:(?:-{part}++)+|(?<=[Nn])'[Tt](?!{part}))"  # E-1042 and hasn't
    r"|(?<!{part}|[-.,)\]%\\])\.(?=[A-Za-z]{{2}}){part}++"  # .NET
)
_NUMBERS = re.compile(r"(?<![\d,])\d++(?:,\d++)+")
_WITHOUT_VARIANTS = re.compile(r"(?:[A-Z]?[a-z]*+[,.?]?(?: |$))*")
_DIGITS = re.compile(r"\d+")
_ALPHABETS = r"\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}"
_ACCENT = rf"[\p{{Mn}}ـ](?<=[{_ALPHABETS}].)[\p{{Mn}}ـ]*"
_BASE_LETTERS = dict(zip("ıłøđðħŧəæœþ", [*"iloddhte", "ae", "oe", "th"], strict=True))
"""The letters that Unicode does not take apart into a base and an accent."""
_STROKED = re.compile("[ıłøđðħŧəæœþŁØĐÐĦŦƏÆŒÞ]")
_ACCENTED = rf"[{_STROKED.pattern}ـ[[\p{{NFD_QC=N}}\p{{Mn}}]&&[{_ALPHABETS}\p{{Inherited}}]]]"


def may_have_variants(rules: Rules, text: str) -> bool:
    """Rule out quickly the most common short texts: plain words, with at most a capital and a mark at their ends."""
    return rules.version >= 3 and not _WITHOUT_VARIANTS.fullmatch(text)


def variants_of(rules: Rules, text: str) -> list[str]:
    """Return the variants of one text."""
    if not may_have_variants(rules, text):
        return []
    found = find_variants(rules.cased.normalize_lines(rules.lines([text])))
    return rules.normalize_lines("\n".join(spelling for spelling, _, _ in found)).split()


def find_variants(normal: str) -> list[Variant]:
    """Return the variants in normalised lines that still have their letter case."""
    found = [*_parts(normal), *_joined(normal)]
    if not normal.isascii():
        found += _unaccented(normal)
        found += _in_ascii_digits(normal)
        found += _character_pairs(normal)
    return found


def without_accents(text: str) -> str:
    """Drop the accents and strokes of the alphabets in which people often leave them out."""
    decomposed = unicodedata.normalize("NFD", text)
    plain = compiled(_ACCENT).sub("", _STROKED.sub(lambda match: _base_letter(match[0]), decomposed))
    return unicodedata.normalize("NFC", plain)


def weight_of(variant: str) -> float:
    """Return what a variant counts beside a word. Pairs of Chinese or Japanese characters are no looser than words."""
    return 1.0 if _is_cjk(variant[:1]) else LOOSE


def weights_of(variants: Sequence[str]) -> Float32[np.ndarray, " variants"]:
    return np.fromiter(map(weight_of, variants), np.float32, len(variants))


@functools.lru_cache(1 << 16)
def _is_cjk(character: str) -> bool:
    return not character.isascii() and bool(compiled(_CJK).match(character))


def _parts(normal: str) -> Iterator[Variant]:
    """Cut words where their case changes, and between letters and digits. One character is too little to find."""
    borders = _pattern(_BORDER, normal.isascii())
    for match in _pattern(_MIXED, normal.isascii()).finditer(normal):
        parts = [part for part in borders.split(match[0], MOST_PARTS + 1) if part]
        if len(parts) <= MOST_PARTS and sum(map(str.isdigit, parts)) <= MOST_NUMBERS:
            yield from ((part, *match.span()) for part in parts if len(part) > 1)


def _joined(normal: str) -> Iterator[Variant]:
    """Spell words without their dashes and dots, and numbers with commas both as one and as a list."""
    if "-" in normal or "." in normal or "'" in normal:
        for match in _pattern(_JOINED, normal.isascii()).finditer(normal):
            if match[0].count("-") < MOST_PARTS:
                yield match[0].replace("-", "").replace("'", "").replace(".", ""), *match.span()
    for match in _NUMBERS.finditer(normal) if "," in normal else ():
        numbers = list(_DIGITS.finditer(normal, *match.span()))
        if max(len(number[0]) for number in numbers) > 3:  # the rules have cut this list, or it is a fraction
            continue
        if len(numbers) <= MOST_PARTS:
            yield match[0].replace(",", ""), *match.span()
        yield from ((number[0], *number.span()) for number in numbers if not number[0].startswith("0"))


def _unaccented(normal: str) -> Iterator[Variant]:
    if not compiled(_ACCENTED).search(normal):
        return
    for match in compiled(rf"(?<!{_PART})(?={_PART}*?{_ACCENTED}){_PART}++").finditer(normal):
        plain = without_accents(match[0])
        if plain and plain != match[0].replace("İ", "I"):  # folding the case drops that dot anyway
            yield plain, *match.span()


def _in_ascii_digits(normal: str) -> Iterator[Variant]:
    for match in compiled(rf"(?<!{_PART})[\d--[0-9]]++(?!{_PART})").finditer(normal):
        yield "".join(str(unicodedata.decimal(digit, digit)) for digit in match[0]), *match.span()


def _base_letter(letter: str) -> str:
    base = _BASE_LETTERS[letter.lower()]
    return base.upper() if letter.isupper() else base


def _character_pairs(normal: str) -> list[Variant]:
    pairs = compiled(f"{_CJK}{{2}}").finditer(normal, overlapped=True)
    return [(pair[0], pair.start(), pair.end()) for pair in pairs]


@functools.cache
def _pattern(template: str, ascii_only: bool) -> re.Pattern[str]:
    """Compile a pattern for any script or, with Python's own and faster engine, for ASCII."""
    if ascii_only:
        return re.compile(template.format(part="[A-Za-z0-9]", letter="[A-Za-z]", lower="[a-z]", upper="[A-Z]"))
    classes = {"part": _PART, "letter": rf"[\p{{L}}&&{_PART}]", "lower": r"\p{Ll}", "upper": r"\p{Lu}"}
    return compiled(template.format(**classes))  # type: ignore[return-value]
