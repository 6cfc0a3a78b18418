"""Choosing a file's encoding. chardet's guess at a legacy encoding is never used, but named in the refusal."""

import re
from collections.abc import Iterator
from itertools import filterfalse, islice

from jaxca.errors import JaxcaError, log

_WIDE_OR_BINARY = re.compile(rb"^(%PDF-|\xff\xfe|\xfe\xff)|[\0-\6]")
# The words that hold a letter beyond ASCII. Symbols such as £ and … say nothing of the language, and mislead chardet.
_WORD = re.compile(rb"(?<![@-\xff])(?=[@-\xff]{2})[@-\xff]*[\x81\x83\x86-\x90\x9a-\x9f\xb3\xb9\xc0-\xff][@-\xff]*")


class BinaryFileError(JaxcaError):
    """The file holds no text in any encoding."""


def choose_encoding(blocks: Iterator[bytes], name: str) -> str:
    """Return UTF-8, UTF-16, UTF-32 or Windows-1252 for a file given as blocks of whole lines, or refuse it."""
    sample = next(blocks, b"")
    if plain := not _WIDE_OR_BINARY.search(sample, 0, 8192):
        sample += b"".join(islice(rest := filterfalse(bytes.isascii, blocks), 4))
        if _mostly_utf8(sample) or any(map(_mostly_utf8, rest)):
            return "utf-8"  # a stray byte is then refused, with its line
    import chardet

    words = b" ".join(_WORD.findall(sample)) if plain else sample
    guesses = chardet.detect_all(words, ignore_threshold=True, prefer_superset=True, empty_input_encoding="cp1252")
    best, scores = str(guesses[0]["encoding"]).lower(), {guess["encoding"]: guess["confidence"] for guess in guesses}
    if not plain:
        if best.startswith(("utf-16", "utf-32")):
            return best
        if _mostly_utf8(sample) and sample.count(0) < 8 + len(sample) / 2 and not sample.startswith(b"%PDF-"):
            return "utf-8"
        raise BinaryFileError(f"{name} is a binary file, not text. Give text, or a table with its usual suffix.")
    if scores.get("Windows-1252", -1) < 0.7 * guesses[0]["confidence"] - 0.02:  # a few words score about 0.02
        raise JaxcaError(
            f"{name} is not UTF-8, and may be {best}. Save it as UTF-8, or give its encoding with encoding=."
        )
    log.warning(f"{name} is not valid UTF-8, and is read as Windows-1252. If that is wrong, set encoding=")
    return "cp1252"


def _mostly_utf8(data: bytes) -> bool:
    """Tell whether at least half of the bytes beyond ASCII belong to valid UTF-8 characters."""
    stray = len(data) - len(data.decode(errors="ignore").encode())
    return not stray or 2 * stray <= len(data) - len(data.decode("ascii", "ignore"))
