"""Choosing a file's encoding. chardet's guess at a legacy encoding is never used, but named in the refusal.

On a few words of Windows-1252 its best guess is often another encoding: `café` is Windows-1250, and `à` MacCyrillic.
"""

import re
from collections.abc import Iterator
from itertools import filterfalse, islice

from jaxca.errors import JaxcaError, log

_WIDE_OR_BINARY = re.compile(rb"^(%PDF-|\xff\xfe|\xfe\xff)|[\0-\6]")
# The words that hold a letter beyond ASCII. Symbols such as £ and … say nothing of the language, and mislead chardet.
_WORD = re.compile(rb"(?<![@-\xff])(?=[@-\xff]{2})[@-\xff]*[\x81\x83\x86-\x90\x9a-\x9f\xb3\xb9\xc0-\xff][@-\xff]*")


class BinaryFileError(JaxcaError):
    """The file holds no text in any encoding."""


def is_wide_or_binary(start: bytes) -> bool:
    """Tell whether a file's first bytes may be UTF-16, UTF-32 or no text at all."""
    return bool(_WIDE_OR_BINARY.search(start, 0, 8192))


def choose_encoding(blocks: Iterator[bytes], name: str) -> str:
    """Return UTF-8, UTF-16, UTF-32 or Windows-1252 for a file given as blocks of whole lines, or refuse it."""
    sample = next(blocks, b"")
    if is_wide_or_binary(sample):
        return _wide_encoding(sample, name)
    beyond_ascii = filterfalse(bytes.isascii, blocks)
    if sample.isascii() or not _mostly_utf8(sample):
        sample += b"".join(islice(beyond_ascii, 4))
    if _mostly_utf8(sample) or any(map(_mostly_utf8, beyond_ascii)):
        return "utf-8"  # a stray byte is then refused, with its line
    scores = _guesses(b" ".join(_WORD.findall(sample)))
    best = next(iter(scores))
    if scores.get("windows-1252", -1) < 0.7 * scores[best] - 0.02:  # a few words score about 0.02
        raise JaxcaError(
            f"{name} is not UTF-8, and may be {best}. Save it as UTF-8, or give its encoding with encoding=."
        )
    log.warning(f"{name} is not valid UTF-8, and is read as Windows-1252. If that is wrong, set encoding=")
    return "cp1252"


def _wide_encoding(sample: bytes, name: str) -> str:
    best = next(iter(_guesses(sample)))
    if best.startswith(("utf-16", "utf-32")):
        return best
    if _mostly_utf8(sample) and sample.count(0) < 8 + len(sample) / 2 and not sample.startswith(b"%PDF-"):
        return "utf-8"  # with control codes
    raise BinaryFileError(f"{name} is a binary file, not text. Give text, or a table with its usual suffix.")


def _guesses(sample: bytes) -> dict[str, float]:
    """Return chardet's confidence in each encoding, the likeliest first."""
    import chardet

    guesses = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, empty_input_encoding="cp1252")
    scores: dict[str, float] = {}
    for guess in guesses:
        scores.setdefault(str(guess["encoding"]).lower(), guess["confidence"])
    return scores


def _mostly_utf8(data: bytes) -> bool:
    """Tell whether at least half of the bytes beyond ASCII belong to valid UTF-8 characters."""
    stray = len(data) - len(data.decode(errors="ignore").encode())
    return not stray or 2 * stray <= len(data) - len(data.decode("ascii", "ignore"))
