"""From a file's text to its chunks: one for each section, and a long section is cut between its paragraphs."""

import re
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

from jaxca.data.read import Documents, limits
from jaxca.data.read.cells import cells_of
from jaxca.data.read.files import format_suffix
from jaxca.folders.markup import Heading, Outline, markdown_outline, plain_outline, rst_outline, with_newlines
from jaxca.folders.pages import html_outline

LONGEST_CHUNK = 2000
"""Characters: a few paragraphs, which is enough to answer a question and little enough to be about one thing."""
SHORTEST_CUT = 200
"""A long section is not cut sooner than this, which would part a heading from its text."""

_CODE = (
    "asm bash bat c cc clj cmake cpp cs css cu cxx dart dts dtsi el erl ex exs f90 go gradle graphql groovy h hh hpp "
    "hs java jl js jsx kt kts lisp lua m mjs mk ml mm php pl pm proto ps1 py pyi pyx r rb rs s scala scss sh sql "
    "svelte swift tf toml ts tsx v vb vue yaml yml zig zsh"
)
OUTLINES: dict[str, Callable[[str], Outline]] = {
    **dict.fromkeys([".md", ".markdown", ".mdx"], markdown_outline),
    **dict.fromkeys([".rst", ".rest"], rst_outline),
    **dict.fromkeys([".html", ".htm", ".xhtml"], html_outline),
    **dict.fromkeys(["", ".txt", ".text", ".adoc", ".org", ".tex"], plain_outline),
    **dict.fromkeys([f".{suffix}" for suffix in _CODE.split()], plain_outline),
}
"""How each kind of file is read, by its suffix."""

# Each finds the last place of its kind to cut at, the best kind first.
_CUTS = [
    re.compile(f"(?s).*{cut}")
    for cut in (
        r"\n[ \t]*+\n(?=\S)",  # a paragraph, or a definition in source code
        r"\n[ \t]*+\n",
        r"(?:[.!?]\s|[。！？])",
        r"\n",
        r"\s",
    )
]
_VISIBLE = re.compile(r"\S")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{200}")


class Chunk(NamedTuple):
    text: str
    """What is searched: the headings above it that it does not hold itself, and then its own text."""
    heading: str
    """All the headings that it is under, as in `Install > Linux`."""
    start: int
    end: int
    """In the file's characters."""


class _Section(NamedTuple):
    start: int
    end: int
    headings: list[Heading]


@dataclass(frozen=True)
class Chunker:
    """Turns files into documents with the ids `file#0`, `file#1` and so on, and with their places as columns."""

    longest: int = LONGEST_CHUNK

    @property
    def suffixes(self) -> Set[str]:
        return OUTLINES.keys()

    def __call__(self, files: Iterator[tuple[str, str]]) -> Iterator[Documents]:
        chunks = (
            (file, number, chunk)
            for file, text in files
            for number, chunk in enumerate(chunks_of(text, format_suffix(file), self.longest))
        )
        for block in limits.in_blocks(chunks, lambda item: len(item[2].text)):
            columns = {
                "file": [file for file, _, _ in block],
                "heading": [chunk.heading for _, _, chunk in block],
                "start": cells_of([chunk.start for _, _, chunk in block]),
                "end": cells_of([chunk.end for _, _, chunk in block]),
            }
            ids = [f"{file}#{number}" for file, number, _ in block]
            yield Documents([chunk.text for _, _, chunk in block], ids, None, columns)


def chunks_of(text: str, suffix: str, longest: int = LONGEST_CHUNK) -> list[Chunk]:
    """Cut the text of a file. One with an unknown suffix is plain text."""
    outline = OUTLINES.get(suffix, plain_outline)(text)
    lines = with_newlines(outline.text)
    chunks = []
    for section in _sections(lines, outline.headings):
        path = _path(section.headings)
        for start, end in _spans(lines, section.start, section.end, longest):
            above = _path([heading for heading in section.headings if heading.end <= start])
            own = outline.text[start:end]
            chunks.append(Chunk(f"{above}\n\n{own}" if above else own, path, *outline.in_file(start, end)))
    return [chunk for chunk in chunks if any(map(str.isalnum, chunk.text))]


def _sections(text: str, headings: list[Heading]) -> Iterator[_Section]:
    """Yield the text under each heading. A heading that a lower one follows at once shares that one's section."""
    above: list[Heading] = []
    start = 0
    for heading in headings:
        only_heads = bool(above) and above[-1].level < heading.level
        if not only_heads or _VISIBLE.search(text, above[-1].end, heading.start):
            yield _Section(start, heading.start, above)
            start = heading.start
        above = [*(higher for higher in above if higher.level < heading.level), heading]
    yield _Section(start, len(text), above)


def _spans(text: str, start: int, end: int, longest: int) -> Iterator[tuple[int, int]]:
    """Cut a section into spans without white space at their ends. Encoded data, such as an image, is left out."""
    while visible := _VISIBLE.search(text, start, end):
        start = visible.start()
        stop = end if end - start <= longest else _last_cut(text, start + SHORTEST_CUT, start + longest)
        if not _ENCODED.match(text, start, stop):
            yield start, start + len(text[start:stop].rstrip())
        start = stop


def _last_cut(text: str, earliest: int, latest: int) -> int:
    for cut in _CUTS:
        match = cut.match(text, earliest, latest)
        if match:
            return match.end()
    return latest


def _path(headings: list[Heading]) -> str:
    return " > ".join(dict.fromkeys(heading.title for heading in headings))
