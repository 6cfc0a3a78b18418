"""What a typed query asks for besides its words: phrases, exclusions, and codes such as `E-1042`."""

import re
import unicodedata
from typing import NamedTuple

# A straight quote opens a phrase only before a word and closes it only after one, so `5" disk` has none.
_OPERATOR = re.compile(
    r"""(?P<minus>(?<!\S)-)?(?:(?<![\w"])"(?P<straight>[^"\s](?:[^"]*[^"\s])?)"(?!\w)|[“„«「](?P<curly>[^“”„«»「」]+)[”“»」])
    |(?<!\S)-(?P<word>[^\W\d_]\S*)""",
    re.VERBOSE,
)
_CHARACTER = "[0-9A-Za-zÀ-ÖØ-öø-ԯ]"
_CODE = re.compile(rf"(?:(?<!\S)-(?=\d))?{_CHARACTER}+(?:(?:[-_./:#‐]|(?<=\d),(?=\d)){_CHARACTER}+)*")
_DIGIT = re.compile(r"\d")
SHORTEST_CODE = 3


class Parsed(NamedTuple):
    text: str
    """What is ranked: all but the exclusions."""
    required: list[str]
    excluded: list[str]


def parse(query: str) -> Parsed:
    """Read `"a phrase"`, `-word` and `-"a phrase"`. Any other quote or dash is text, and so is `-500`."""
    required: list[str] = []
    excluded: list[str] = []

    def take(match: re.Match[str]) -> str:
        phrase = match["straight"] or match["curly"]
        if match["word"] or match["minus"]:
            excluded.append(match["word"] or phrase)
            return " "
        required.append(phrase)
        return f" {phrase} "

    return Parsed(_OPERATOR.sub(take, query), required, excluded)


def codes(text: str) -> list[str]:
    """Return the runs of letters, digits and joining signs that hold a digit."""
    if not _DIGIT.search(text):
        return []
    runs = _CODE.findall(unicodedata.normalize("NFKC", text))
    return list(dict.fromkeys(run for run in runs if len(run) >= SHORTEST_CODE and _DIGIT.search(run)))
