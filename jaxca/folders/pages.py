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
# A run is one character reference, or text that is shown as it is written.
_RUN = re.compile(r"&#?[0-9A-Za-z]*;?|[^& \t\r\n\f]+(?: [^& \t\r\n\f]+)*")
_PREFORMATTED_RUN = re.compile(r"&#?[0-9A-Za-z]*;?|[^&]+")
_LINK_SIGNS = "¶§🔗\u200b "


def html_outline(source: str) -> Outline:
    page = _Page(source)
    # The parser's own handling of references loses their lengths, and it stops at a faulty `<![`.
    page.feed(source.replace("&", "+").replace("<![", "<!+"))
    page.close()
    return page.outline()


class _Page(HTMLParser):
    """Gathers runs of visible text, each with its span in the source."""

    def __init__(self, source: str) -> None:
        super().__init__()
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
        has_own_title = any(level == 1 and end > start for start, end, level in self._headings)
        headings: list[Heading] = []
        for start, end, level in sorted(self._headings):
            title = " ".join(text[start:end].split()).strip(_LINK_SIGNS).removesuffix(" #")
            is_nested = bool(headings) and start < headings[-1].end
            if level == 0 and has_own_title:  # the window's title is then left out, and all else keeps its place
                text = text[:start] + " " * (end - start) + text[end:]
                has_own_title = False
            elif 0 < len(title) <= LONGEST_TITLE and not is_nested:
                headings.append(Heading(start, end, level, title))
        return Outline(text, headings, self._in_source)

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
        line, column = self.getpos()
        done = self._line_starts[line - 1] + column
        end = done + len(data)
        for run in (_PREFORMATTED_RUN if self._open_counts["pre"] else _RUN).finditer(self._source, done, end):
            self._separate(" " if run.start() > done else "")
            self._add(html.unescape(run[0]), *run.span())
            done = run.end()
        self._separate(" " if done < end else "")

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

    def _in_source(self, start: int, end: int) -> tuple[int, int]:
        first = bisect.bisect_right(self._run_starts, start) - 1
        last = bisect.bisect_left(self._run_starts, end) - 1
        left_out = self._run_starts[last] + len(self._runs[2 * last + 1]) - end
        return self._source_spans[first][0] + start - self._run_starts[first], self._source_spans[last][1] - left_out
