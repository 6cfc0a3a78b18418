"""The headings of Markdown and reStructuredText, and the outline that every format becomes."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    """Lower is more important. A page's own title, outside its text, has 0."""
    title: str


def _same_span(start: int, end: int) -> tuple[int, int]:
    return start, end


class Outline(NamedTuple):
    """A file's text as a reader sees it, with its headings in order."""

    text: str
    headings: list[Heading]
    in_file: Callable[[int, int], tuple[int, int]] = _same_span
    """Turns a span of `text` into the span of the file that it comes from."""


LONGEST_TITLE = 200
"""Characters. A longer line is a paragraph, whatever marks it has, and would be repeated in every chunk below it."""

# Each pattern starts with a newline, which the engine finds far faster than the start of a line.
_MARKDOWN = re.compile(
    r"\n(?:[ \t]*+(?P<fence>`{3,}+(?=[^`\n]*+\n)|~{3,}+)"
    r"| {0,3}(?P<comment><!--)"
    r"| {0,3}(?P<hashes>#{1,6})[ \t]++(?P<title>.*)"
    r"|(?P<underline>=++|--++)[ \t]*+(?=\n))"
)
_FRONT_MATTER = re.compile(r"\n(---|\+\+\+) *\n(?=\w[\w-]* *[:=])(?P<fields>.*?)\n\1 *(?=\n)", re.DOTALL)
_TITLE_FIELD = re.compile(r"^title *[:=] *(.*)", re.MULTILINE)
_NO_TITLE = re.compile(r"\s*$|[ ]{4}|\s*(?:[#>|<`~]|[-*+] |\d+[.)] )")
_LINK = re.compile(r"!?\[([^\[\]]*)\]\([^()]*\)")
_DECORATION = re.compile(r"\\(\W|_)|</?(?:a|b|i|em|strong|code|span|img|br)\b[^<>]*>|\{#[^{}]*\}|`|\*\*|\s#+\s*$")
_UNDERLINE = re.compile(r"\n(?P<line>(?P<mark>[!-/:-@\[-`{-~])(?P=mark)+)[ \t]*+(?=\n)")


def plain_outline(text: str) -> Outline:
    return Outline(text, [])


def markdown_outline(text: str) -> Outline:
    lines = _framed(text)
    return _outline(text, [heading for heading in _markdown_headings(lines) if heading.title], lines)


def rst_outline(text: str) -> Outline:
    lines = _framed(text)
    return _outline(text, list(_rst_headings(lines)), lines)


def with_newlines(text: str) -> str:
    """End every line in a newline alone. Each character keeps its place."""
    return text.replace("\r\n", " \n").replace("\r", "\n") if "\r" in text else text


def _framed(text: str) -> str:
    return f"\n{with_newlines(text)}\n"


def _outline(text: str, headings: list[Heading], lines: str) -> Outline:
    """Move headings from the framed `lines` to the text. The first takes in any comments and fields above it."""
    if headings:
        front_matter = _FRONT_MATTER.match(lines)
        above = lines[front_matter.end() if front_matter else 0 : headings[0].start]
        if all(line.startswith(("..", ":", "<!--")) for line in above.split("\n") if line.strip()):
            headings[0] = headings[0]._replace(start=1)
    return Outline(text, [Heading(start - 1, end - 1, level, title) for start, end, level, title in headings])


def _markdown_headings(lines: str) -> Iterator[Heading]:
    place = 0
    front_matter = _FRONT_MATTER.match(lines)
    if front_matter:
        place = front_matter.end()
        title = _TITLE_FIELD.search(front_matter["fields"])
        if title:
            yield Heading(1, place, 0, _markdown_title(title[1].strip().strip("\"'")))
    while match := _MARKDOWN.search(lines, place):
        place = match.end()
        if match["fence"]:
            closing = re.compile(rf"\n[ \t]*+{match['fence']}{match['fence'][0]}*+[ \t]*+(?=\n)").search(lines, place)
            place = closing.end() if closing else len(lines)
        elif match["comment"]:
            end = lines.find("-->", place)
            place = end if end >= 0 else len(lines)
        elif match["hashes"]:
            yield Heading(match.start() + 1, place, len(match["hashes"]), _markdown_title(match["title"]))
        else:
            start, title_line = _line_before(lines, match.start() + 1)
            before = _line_before(lines, start)[1]
            if not _NO_TITLE.match(title_line) and not before.strip():
                yield Heading(start, place, 1 if "=" in match["underline"] else 2, _markdown_title(title_line))


def _markdown_title(written: str) -> str:
    if len(written) > 4 * LONGEST_TITLE:  # links and anchors take room
        return ""
    title = " ".join(_DECORATION.sub(r"\1", _LINK.sub(r"\1", written)).split())
    return title if len(title) <= LONGEST_TITLE else ""


def _rst_headings(lines: str) -> Iterator[Heading]:
    """Yield the underlined titles. Each new style of lines opens a deeper level."""
    styles: dict[tuple[str, bool], int] = {}
    done = 0
    for match in _UNDERLINE.finditer(lines):
        start, line = _line_before(lines, match.start() + 1)
        start_above, above = _line_before(lines, start)
        title = " ".join(line.replace("``", "").split())
        has_overline = above.rstrip() == match["line"] and start_above > done
        stands_apart = has_overline or ((not above.strip() or start_above <= done) and not line[:1].isspace())
        is_covered = len(match["line"]) >= min(len(title), 4)
        if stands_apart and is_covered and any(map(str.isalnum, title)) and len(title) <= LONGEST_TITLE:
            level = styles.setdefault((match["mark"], has_overline), len(styles) + 1)
            yield Heading(start_above if has_overline else start, match.end(), level, title)
            done = match.end()


def _line_before(lines: str, line_start: int) -> tuple[int, str]:
    """Return the start and the text of the line before the one that starts here."""
    end = max(line_start - 1, 0)
    start = lines.rfind("\n", 0, end) + 1
    return start, lines[start:end]
