"""CoNLL-U: a sentence is a document, with its words and their parts of speech."""

import re
from collections.abc import Iterator
from itertools import chain

from jaxca.data.read.documents import Documents, text_size
from jaxca.data.read.files import File
from jaxca.data.read.limits import in_blocks
from jaxca.errors import JaxcaError

CONLLU = ".conllu"

_SENT_ID = re.compile(r"#\s*sent_id\s*=(.*)")
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a contraction's range, whose words follow, or an empty node


def read_conllu(file: File) -> Iterator[Documents]:
    """Yield a file's sentences. One without a `sent_id`, among others that have one, gets its place in the file."""
    start = 0
    for block in in_blocks(_sentences(file), lambda sentence: text_size(sentence[1])):
        labels, words, tags = zip(*block, strict=True)
        ids = [label or str(position) for position, label in enumerate(labels, start)] if any(labels) else None
        yield Documents(list(words), ids, list(tags))
        start += len(block)


def _sentences(file: File) -> Iterator[tuple[str, list[str], list[str]]]:
    label = ""
    words: list[str] = []
    tags: list[str] = []
    for number, line in enumerate(chain(file.lines(), [""]), 1):
        fields = line.rstrip("\t ").split("\t")
        if not line.strip():
            if words or label:
                yield label, words, tags
            label = ""
            words = []
            tags = []
        elif line.startswith("#"):
            if match := _SENT_ID.match(line):
                label = match[1].strip()
        elif len(fields) != 10:
            raise JaxcaError(
                f"{file.name}, line {number} has {len(fields)} field(s). "
                "A CoNLL-U word has 10, separated by tabs, with _ for an empty one."
            )
        elif fields[0] == str(len(words) + 1):
            words.append(fields[1])
            tags.append(fields[3])
        elif not _NOT_A_WORD.fullmatch(fields[0]):
            raise JaxcaError(
                f"{file.name}, line {number} has the word number {fields[0]!r:.20} where {len(words) + 1} is due. "
                "Number each sentence's words from 1, and put a blank line between sentences."
            )
