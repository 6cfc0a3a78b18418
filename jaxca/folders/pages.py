"""The visible text of an HTML page, with its headings, and the way back from that text to the page's source."""

import bisect
import html
import itertools
import re
from collections import Counter
from html.parser import HTMLParser

from jaxca.folders.markup import LONGEST_TITLE, Heading, Outline

_UNSEEN = {"script", "style", "template", "noscript", "svg", "iframe", "nav"}
"""A menu is visible, but it repeats the titles of other pages, and would be found in their place."""
_HIDING_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_EMPTY = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}
_ENDED_BY_THE_NEXT = {"p", "li", "dt", "dd", "tr", "td", "th", "option"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_PARAGRAPHS = "address article aside blockquote details div dl figure footer form header hr main ol p pre section table"
_SEPARATORS = {
    **dict.fromkeys([*_PARAGRAPHS.split(), "ul", "title", *_LEVELS], "\n\n"),
    **dict.fromkeys(["br", "caption", "dd", "dt", "figcaption", "li", "option", "summary", "tr"], "\n"),
    **dict.fromkeys(["button", "td", "th"], " "),
}
_WORDS = re.compile(r"[^ \t\r\n\f]+(?: [^ \t\r\n\f]+)*")
_LINK_SIGNS = "¶§🔗\u200b "


def html_outline(source: str) -> Outline:
    page = _Page(source)
    page.feed(source)
    page.close()
    return page.outline()


class _Page(HTMLParser):
    """Gathers runs of visible text, each with its span in the source."""

    def __init__(self, source: str) -> None:
        super().__init__(convert_charrefs=False)
        self._source = source
        self._line_starts = list(itertools.accumulate((len(line) + 1 for line in source.split("\n")), initial=0))
        self._runs: list[str] = []
        self._run_starts: list[int] = []
        self._source_spans: list[tuple[int, int]] = []
        self._length = 0
        self._separator = ""
        """The white space that is due before the next run."""
        self._open: list[tuple[str, bool, int]] = []
        """Each open element's tag, whether it hides its content, and the length of the text where it began."""
        self._open_counts = Counter[str]()
        self._hiding = 0
        self._headings: list[tuple[int, int, int]] = []

    def outline(self) -> Outline:
        while self._open:
            self._close_element()
        text = "".join(self._runs)
        has_own_title = any(level == 1 for _, _, level in self._headings)
        headings = []
        for start, end, level in sorted(self._headings):
            title = " ".join(text[start:end].split()).strip(_LINK_SIGNS).removesuffix(" #")
            is_nested = bool(headings) and start < headings[-1].end
            if 0 < len(title) <= LONGEST_TITLE and not is_nested:
                headings.append(Heading(start, end, 7 if level == 0 and has_own_title else level, title))
        return Outline(text, [heading for heading in headings if heading.level < 7], self._in_source)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _ENDED_BY_THE_NEXT and self._open and self._open[-1][0] == tag:
            self._close_element()
        self._separate(_SEPARATORS.get(tag, ""))
        if tag not in _EMPTY:
            attributes = dict(attrs)
            hides = (
                tag in _UNSEEN or "hidden" in attributes or bool(_HIDING_STYLE.search(attributes.get("style") or ""))
            )
            self._open.append((tag, hides, self._length))
            self._open_counts[tag] += 1
            self._hiding += hides

    def handle_endtag(self, tag: str) -> None:
        still_open = self._open_counts[tag] - 1
        while still_open >= 0 and self._open_counts[tag] > still_open:
            self._close_element()

    def handle_data(self, data: str) -> None:
        if self._hiding:
            return
        start = self._place()
        if self._open_counts["pre"]:
            self._add(data, start, start + len(data))
            return
        done = 0
        for words in _WORDS.finditer(data):
            self._separate(" " if words.start() > done else "")
            self._add(words[0], start + words.start(), start + words.end())
            done = words.end()
        self._separate(" " if done < len(data) else "")

    def handle_entityref(self, name: str) -> None:
        self._add_reference(len("&") + len(name))

    def handle_charref(self, name: str) -> None:
        self._add_reference(len("&#") + len(name))

    def _add_reference(self, length: int) -> None:
        start = self._place()
        end = start + length + self._source.startswith(";", start + length)
        if not self._hiding:
            self._add(html.unescape(self._source[start:end]), start, end)

    def _close_element(self) -> None:
        tag, hides, start = self._open.pop()
        self._open_counts[tag] -= 1
        self._hiding -= hides
        self._separate(_SEPARATORS.get(tag, ""))
        if tag in _LEVELS or tag == "title":
            self._headings.append((start, self._length, _LEVELS.get(tag, 0)))

    def _separate(self, separator: str) -> None:
        self._separator = max(self._separator, separator, key=["", " ", "\n", "\n\n"].index)

    def _add(self, run: str, start: int, end: int) -> None:
        separator = self._separator if self._length else ""
        self._separator = ""
        self._runs += [separator, run]
        self._run_starts.append(self._length + len(separator))
        self._source_spans.append((start, end))
        self._length += len(separator) + len(run)

    def _place(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _in_source(self, start: int, end: int) -> tuple[int, int]:
        first = bisect.bisect_right(self._run_starts, start) - 1
        last = bisect.bisect_left(self._run_starts, end) - 1
        left_out = self._run_starts[last] + len(self._runs[2 * last + 1]) - end
        return self._source_spans[first][0] + start - self._run_starts[first], self._source_spans[last][1] - left_out
