"""Documents that were found, on screen and in files."""

import json
import re
from pathlib import Path
from typing import Any

from rich.table import Table
from rich.text import Text

from jaxca.cli.console import out, plain, write_lines
from jaxca.cli.sources import write_table
from jaxca.errors import JaxcaError

HIT_FILES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".trec")
SHOWN_CHARACTERS = 200
STYLE_MARKS = ("\x02", "\x03")
"""Marks that become a style on screen."""
_STYLED = re.compile("\x02([^\x02\x03]*)\x03")
_KEPT_WIDTH = 14


def print_documents(records: list[dict[str, Any]], title: str | None = None) -> None:
    """Print each document's id, score and text or passage, and as many kept columns as there is room for."""
    if title:
        out.print(plain(title), style="bold")
    if not records:
        out.print("No matches.")
        return
    names = [name for name in records[0] if name not in ("passage", "marked")]
    own = [name for name in names if name in ("id", "score", "text")]
    shown = names[: len(own) + max((out.width - 60) // _KEPT_WIDTH, 0)]
    shown += [name for name in own if name not in shown]
    table = Table(box=None, pad_edge=False)
    for name in shown:
        header = "passage" if name == "text" and "marked" in records[0] else name
        widest = None if name == "text" else max(out.width // 4, 2 * _KEPT_WIDTH) if name == "id" else 2 * _KEPT_WIDTH
        table.add_column(Text(plain(header)), overflow="fold", no_wrap=name == "score", max_width=widest)
    for record in records:
        table.add_row(
            *(_passage(record) if name == "text" and "marked" in record else _cell(record[name]) for name in shown)
        )
    out.print(table)
    if len(shown) < len(names):
        out.print(f"{len(names) - len(shown)} more column(s) do not fit; --json has them all.", style="dim")


def shortened(text: Any) -> str:
    text = text if isinstance(text, str) else " ".join(text)
    return text[:SHOWN_CHARACTERS] + "…" * (len(text) > SHOWN_CHARACTERS)


def write_hits(path: Path, results: list[dict[str, Any]], from_file: bool) -> None:
    """Write each query's `matches`: as `--json` prints them, as one row for each, or as a TREC run."""
    ending, listed = path.suffix.lower(), results if from_file else results[0]["matches"]
    ranked = [(result["id"], *pair) for result in results for pair in enumerate(result["matches"], 1)]
    if ending == ".jsonl":
        write_lines(path, listed)
    elif ending == ".json":
        path.write_text(json.dumps(listed) + "\n", encoding="utf-8")
    elif ending == ".trec":
        for label in (label for query, _, hit in ranked for label in (query, hit["id"]) if label.split() != [label]):
            raise JaxcaError(f"a TREC run cannot hold the id {label!r}: it has white space. Write .jsonl or .csv.")
        lines = (f"{query} Q0 {hit['id']} {rank} {hit['score']!r} jaxca\n" for query, rank, hit in ranked)
        path.write_text("".join(lines), encoding="utf-8", errors="backslashreplace")
    else:
        fields = list(ranked[0][2]) if ranked else ["id", "score"]
        names = ["query_id", "rank", *(f"column_{name}" if name in ("query_id", "rank") else name for name in fields)]
        cells = [(query, rank, *hit.values()) for query, rank, hit in ranked]
        write_table(path, {name: [row[column] for row in cells] for column, name in enumerate(names)})


def _cell(value: Any) -> Text:
    if isinstance(value, float):
        return Text(f"{value:.3f}")
    return Text("-" if value is None else plain(shortened(value) if isinstance(value, str) else value))


def _passage(hit: dict[str, Any]) -> Text:
    shown = Text("" if hit["text"].startswith(hit["passage"]) else "…")
    for number, run in enumerate(_STYLED.split(hit["marked"])):
        shown.append(re.sub(" +", " ", plain(run)), "bold underline" if number % 2 else None)
    return shown.append("" if hit["text"].endswith(hit["passage"]) else "…")
