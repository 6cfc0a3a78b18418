import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from jaxca.folders.chunks import chunks_of
from jaxca.folders.markup import markdown_outline

MARKDOWN = """\
---
title: "Handbook"
---
# Install <a name="top"></a>

## On [Linux](https://example.org)

Run the script.

```sh
# not a heading
```

On macOS
--------
Use brew.
"""
RST = """\
.. SPDX-License-Identifier: MIT

=====
Guide
=====

Intro.

Cards
-----

A table::

    ====
    x
    ====

Limits
~~~~~~
Daily.

Fees
----
None.
"""
PAGE = """\
<html><head><title>Help centre</title><style>p { color: red }</style><script>let secret = "<p>";</script></head>
<body><nav><a href="/">Home</a></nav><!-- draft --><![odd]>
<h1>Cards <a href="#c">¶</a></h1><p>Fish &amp; chips,   <b>caf&#233;</b>s
and AT&T &#; &#;.<p hidden>Unseen<p>Seen again</p>
<h2>Limits</h2><table><tr><td>day<td>500</table><pre>a
  b</pre></body></html>"""


def headings(text, suffix):
    return [chunk.heading for chunk in chunks_of(text, f"a{suffix}")]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_markdown_is_cut_at_its_headings_but_not_in_code(newline):
    text = MARKDOWN.replace("\n", newline)
    first, second = chunks_of(text, "a.md")
    assert (first.heading, second.heading) == ("Handbook > Install > On Linux", "Handbook > Install > On macOS")
    assert first.text == text[first.start : first.end] and first.text.endswith(f"heading{newline}```")
    assert second.text == f"Handbook > Install\n\n{text[second.start : second.end]}"
    assert text[second.start : second.end].split() == ["On", "macOS", "--------", "Use", "brew."]


BLOCKS = ["# One", "### Two ###", "Three\n===", "Four\n---", "words", "```\n# no\n```", "~~~~\n~~~\n## no\n~~~~", "---"]
BLOCKS += ["    # code", "#hashtag", "- item\n---", "<!--\n# hidden\n-->", "a `` b", "```x``` y"]


@given(st.lists(st.sampled_from(BLOCKS), max_size=8).map("\n\n".join))
def test_the_headings_are_those_of_a_commonmark_parser(text):
    tokens = MarkdownIt().parse(text)
    opened = [place for place, token in enumerate(tokens) if token.type == "heading_open" and token.level == 0]
    expected = [(int(tokens[place].tag[1]), tokens[place + 1].content) for place in opened]
    assert [(heading.level, heading.title) for heading in markdown_outline(text).headings] == expected


def test_restructured_text_takes_its_levels_from_the_order_of_its_styles():
    assert headings(RST, ".rst") == ["Guide", "Guide > Cards", "Guide > Cards > Limits", "Guide > Fees"]


def test_a_page_gives_its_visible_text_and_places_in_its_source():
    cards, limits = chunks_of(PAGE, "a.html")
    assert (cards.heading, limits.heading) == ("Cards", "Cards > Limits")
    assert cards.text == "Cards ¶\n\nFish & chips, cafés and AT&T &#; &#;.\n\nSeen again"
    assert limits.text == "Cards\n\nLimits\n\nday 500\n\na\n  b"
    assert PAGE[cards.start :].startswith("Cards <a") and PAGE[: cards.end].endswith("Seen again")
    assert PAGE[limits.start : limits.end].startswith("Limits</h2>") and PAGE[limits.end :].startswith("</pre>")


def test_a_page_without_a_first_heading_is_under_its_title():
    assert headings("<title>Help</title><p>Intro</p><h2>Cards</h2><p>Text", ".htm") == ["Help", "Help > Cards"]


paragraphs = st.lists(st.sampled_from(["word", "é<b", "end.", "中文" * 40, "x\ny"]), min_size=1, max_size=90).map(
    " ".join
)


@given(st.lists(paragraphs, max_size=8), st.sampled_from([".md", ".rst", ".txt", ".py"]))
def test_chunks_are_short_and_hold_all_of_the_text_once(parts, suffix):
    text = "\n\n".join(parts)
    chunks = chunks_of(text, f"a{suffix}", size=600)
    assert all(chunk.text == text[chunk.start : chunk.end] and len(chunk.text) <= 1200 for chunk in chunks)
    assert re.sub(r"\W", "", "".join(chunk.text for chunk in chunks)) == re.sub(r"\W", "", text)


@given(st.lists(paragraphs, max_size=5))
def test_the_place_of_a_pages_chunk_holds_its_words(parts):
    page = "".join(f"<p>\n  {html.escape(part)}</p>" for part in parts)
    for chunk in chunks_of(page, "a.html", size=600):
        assert html.unescape(re.sub("</?p>", " ", page[chunk.start : chunk.end])).split() == chunk.text.split()


def test_a_long_section_is_cut_between_paragraphs_and_code_between_definitions():
    paragraph = "Some words here. " * 15 + "Done."
    chunks = chunks_of("# Title\n\n" + "\n\n".join([paragraph] * 5), "a.md", size=600)
    assert [chunk.text.count(paragraph) for chunk in chunks] == [2, 2, 1]
    assert all(chunk.heading == "Title" for chunk in chunks)
    function = "def f():\n" + "    x = 1\n\n" * 30 + "    return x"
    assert [chunk.text for chunk in chunks_of("\n\n\n".join([function] * 3), "a.py", size=600)] == [function] * 3


def test_an_embedded_image_is_left_out():
    chunks = chunks_of(f"Before ![](data:image/png;base64,{'iVBOR0+/' * 50_000})\n\nAfter", "a.md")
    assert len(chunks) <= 2 and chunks[-1].text.endswith("After")


def test_a_long_paragraph_stays_whole_and_a_chunk_is_searched_with_its_folder():
    paragraph = "Some words here. " * 50 + "Done."
    first, second = chunks_of(f"# Fees\n\n{paragraph}\n\n{paragraph}", "help/cards/a.md", size=600)
    assert first.text == f"help/cards\n\n# Fees\n\n{paragraph}"
    assert second.text == f"help/cards > Fees\n\n{paragraph}" and second.heading == "Fees"
