"""An explanation as a page that needs no network and runs no script. Users' text is never read as markup."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

MOST_ROWS = 40

_HEAD = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Why two texts match</title>
<style>
body { font: 16px system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em; color: #222 }
main { display: flex; flex-wrap: wrap; gap: 0 3em }
section { flex: 1 1 18em }
h2 { font-size: 1em }
p { color: #555; min-height: 4em; overflow-wrap: anywhere }
td { padding: .1em .6em .1em 0; overflow-wrap: anywhere }
td:nth-child(2) { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
i { display: block; height: .8em; background: #d9530f }
i.less { background: #2b6cb0 }
</style>
"""


def rows_of(explanation: dict[str, Any], name: str, most: int) -> list[tuple[str, float]]:
    """Return the largest parts of one of an explanation's lists, and what it takes for them to sum to the score."""
    parts = explanation[name]
    shown = sorted(sorted(parts, key=lambda one: -abs(one["part"]))[:most], key=lambda one: -one["part"])
    rows = [(one["word"] + (f" ↔ {one['other']}" if "other" in one else ""), one["part"]) for one in shown]
    rest = explanation["score"] - sum(part for _, part in rows)
    if name != "pairs" and len(shown) < len(parts):
        rows.append((f"({len(parts) - len(shown):,} more)", rest - explanation["remainders"][name]))
    last = ("(all else)", rest) if name == "pairs" else ("(remainder)", explanation["remainders"][name])
    if round(last[1], 3):
        rows.append(last)
    return rows


def write_page(path: Path, explanation: dict[str, Any]) -> None:
    titles = "Words of the first text", "Words of the second text", "Pairs of words"
    notes = *explanation["texts"], "A word of the first text with a word of the second."
    tables = [rows_of(explanation, name, MOST_ROWS) for name in ("words", "other_words", "pairs")]
    largest = max((abs(part) for rows in tables for _, part in rows), default=0) or 1
    with path.open("w", encoding="utf-8", errors="xmlcharrefreplace") as page:
        page.write(f"{_HEAD}<h1>Cosine {explanation['score']:.3f}</h1>\nEach table sums to it.\n<main>\n")
        for title, note, rows in zip(titles, notes, tables, strict=True):
            note = note if len(note) <= 600 else note[:600] + "…"
            page.write(f"<section><h2>{title}</h2><p dir=auto>{escape(note)}</p>\n<table>\n")
            page.writelines(_table_rows(rows, largest))
            page.write("</table></section>\n")
        page.write("</main>\n")


def _table_rows(rows: list[tuple[str, float]], largest: float) -> Iterable[str]:
    for label, part in rows:
        bar = f'<i class="{"less" if part < 0 else "more"}" style="width:{7 * abs(part) / largest:.2f}em"></i>'
        yield f"<tr><td dir=auto>{escape(label)}</td><td>{part:+.3f}</td><td>{bar}</td></tr>\n"
