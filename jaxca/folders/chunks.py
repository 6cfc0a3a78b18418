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

CHUNK_SIZE = 1000
"""Characters: a paragraph or two. Longer chunks find the right page less often, and outgrow what teachers read."""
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

_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
# Each of these finds the last place of its kind, the best kind first. In source code, a line that is not indented
# opens a definition.
_BETWEEN_PARAGRAPHS = [re.compile(f"(?s).*{_BLANK_LINE.pattern}{after}") for after in (r"(?=\S)", "")]
_WITHIN_PARAGRAPHS = [re.compile(f"(?s).*(?:{cut})") for cut in (r"[.!?]\s|[。！？]", r"\n", r"\s")]
_VISIBLE = re.compile(r"\S")
_ENCODED = re.compile(r"[A-Za-z0-9+/=]{200}")


class Chunk(NamedTuple):
    text: str
    """What is searched: its folder, the headings above it that it does not hold itself, and then its own text."""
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

    size: int = CHUNK_SIZE

    @property
    def suffixes(self) -> Set[str]:
        return OUTLINES.keys()

    def __call__(self, files: Iterator[tuple[str, str]]) -> Iterator[Documents]:
        chunks = (
            (file, number, chunk)
            for file, text in files
            for number, chunk in enumerate(chunks_of(text, file, self.size))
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


def chunks_of(text: str, file: str, size: int = CHUNK_SIZE) -> list[Chunk]:
    """Cut the text of a file. One with an unknown suffix is plain text."""
    outline = OUTLINES.get(format_suffix(file), plain_outline)(text)
    lines = with_newlines(outline.text)
    folder = file.rpartition("/")[0]
    chunks = []
    for section in _sections(lines, outline.headings):
        path = _path([heading.title for heading in section.headings])
        for start, end in _spans(lines, section.start, section.end, size):
            own = outline.text[start:end]
            above = _path([folder, *(heading.title for heading in section.headings if heading.end <= start)])
            if any(map(str.isalnum, own)):
                chunks.append(Chunk(f"{above}\n\n{own}" if above else own, path, *outline.in_file(start, end)))
    return chunks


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


def _spans(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    """Cut a section into spans without white space at their ends. Encoded data, such as an image, is left out."""
    while visible := _VISIBLE.search(text, start, end):
        start = visible.start()
        stop = _chunk_end(text, start, end, size)
        if not _ENCODED.match(text, start, stop):
            yield start, start + len(text[start:stop].rstrip())
        start = stop


def _chunk_end(text: str, start: int, end: int, size: int) -> int:
    """Return where the chunk from `start` ends. It may grow to twice the size, so that a paragraph stays whole."""
    if end - start <= size:
        return end
    earliest = start + SHORTEST_CUT
    paragraph = _last_cut(_BETWEEN_PARAGRAPHS, text, earliest, start + size)
    if paragraph:
        return paragraph.end()
    paragraph = _BLANK_LINE.search(text, earliest, min(start + 2 * size, end))
    if paragraph:
        return paragraph.end()
    if end - start <= 2 * size:
        return end
    within = _last_cut(_WITHIN_PARAGRAPHS, text, earliest, start + size)
    return within.end() if within else start + size


def _last_cut(kinds: list[re.Pattern[str]], text: str, earliest: int, latest: int) -> re.Match[str] | None:
    return next(filter(None, (kind.match(text, earliest, latest) for kind in kinds)), None)


def _path(titles: list[str]) -> str:
    return " > ".join(dict.fromkeys(filter(None, titles)))
