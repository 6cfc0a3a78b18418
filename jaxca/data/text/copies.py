"""The one definition of an exact copy.

Two texts are exact copies if they differ in nothing but case, spacing, and marks such as `.,!?` that end a word.
"""

import functools
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import regex
from jaxtyping import Int64, UInt64
from xxhash import xxh3_64_intdigest

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
"""The letters of scripts that put no spaces between words, for a character class of `regex`."""
_ASCII_MARKS = ".,!?:;"
_OTHER_MARKS = "…。、，．！？：；।،؛؟"
_ASCII_WORD_ENDING = re.compile(rf"[{_ASCII_MARKS}](?<=[a-z0-9].)[{_ASCII_MARKS}]*+(?!\S)")
_ASCII_LOWER = bytes(range(256)).lower()
_ASCII_OPTIONAL = bytes(code for code in range(128) if chr(code).isspace() or chr(code) in _ASCII_MARKS)


def canonical(text: str) -> str:
    """Return the spelling that a text shares with all of its exact copies, and with no other text."""
    if text.isascii():  # the same steps, several times faster
        return " ".join(_ASCII_WORD_ENDING.sub("", text.lower()).split())
    word_ending, needless_space = _patterns()
    spaced = " ".join(_folded(text).replace("\u200b", " ").split())
    return needless_space.sub("", " ".join(word_ending.sub(" ", spaced).split()))


def copy_keys(texts: Sequence[str]) -> UInt64[np.ndarray, " texts"]:
    """Hash texts so that exact copies agree, for a corpus that is seen one shard at a time."""
    keys = (xxh3_64_intdigest(canonical(text).encode("utf-8", "surrogatepass")) for text in texts)
    return np.fromiter(keys, np.uint64, len(texts))


def first_copies(texts: Sequence[str]) -> Int64[np.ndarray, " texts"]:
    """Return, for each text, the first one that it copies exactly, or itself."""
    rough_keys = np.fromiter(map(_rough_key, texts), np.uint64, len(texts))
    _, kinds, counts = np.unique(rough_keys, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[kinds] > 1)
    keys = copy_keys([texts[row] for row in suspects.tolist()])
    _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
    originals = np.arange(len(texts))
    originals[suspects] = suspects[firsts[kinds]]
    return originals


def _rough_key(text: str) -> int:
    """Hash a text's ASCII characters but for its spaces and marks. That is cheap, and exact copies still agree."""
    if not text.isascii():
        text = _folded(text)
    return xxh3_64_intdigest(text.encode("ascii", "ignore").translate(_ASCII_LOWER, _ASCII_OPTIONAL))


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold().replace("i\u0307", "i"))  # İ folds to i with a second dot


@functools.cache
def _patterns() -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """Return patterns for the marks that end a word, and for a space beside a script that needs none."""
    mark = f"[{_ASCII_MARKS}{_OTHER_MARKS}]"
    after_word = rf"{mark}(?<=[\p{{L}}\p{{N}}\p{{M}}].){mark}*+"
    return regex.compile(rf"{after_word}(?= |$|[{UNSPACED}])"), regex.compile(
        rf" (?:(?<=[{UNSPACED}] )|(?=[{UNSPACED}]))"
    )
