"""Documents that were found, on screen and in files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.table import Table
from rich.text import Text

from jaxca.cli.console import out, plain
from jaxca.cli.sources import write_table
from jaxca.errors import JaxcaError

if TYPE_CHECKING:
    from jaxca.data.read import Documents
    from jaxca.search.labels import Labels

HIT_FILES = (".jsonl", ".json", ".csv", ".tsv", ".parquet", ".trec")
SHOWN_CHARACTERS = 200
STYLE_MARKS = ("\x02", "\x03")
"""Marks that become a style on screen."""
_STYLED = re.compile("\x02([^\x02\x03]*)\x03")
_KEPT_WIDTH = 14


@dataclass(frozen=True)
class Answers:
    """The hits of one typed query, or of each query of a file."""

    hits: list[list[dict[str, Any]]]
    queries: "Documents | None"
    labels: "Labels"

    def records(self) -> list[dict[str, Any]]:
        """Return what `--json` prints."""
        if self.queries is None:
            return self.hits[0]
        rows = zip(self._query_ids, self.queries.texts, self.hits, strict=True)
        return [{"id": label, "text": text, "matches": hits} for label, text, hits in rows]

    def print(self) -> None:
        if self.queries is None:
            print_documents(self.hits[0])
            return
        for record in self.records():
            print_documents(record["matches"], f"{record['id']}: {shortened(record['text'])}")

    def write(self, path: Path) -> None:
        """Write a TREC run, or the `records` as JSON, or else a table with a row for each hit."""
        ending = path.suffix.lower()
        if ending == ".trec":
            path.write_text("".join(self._trec_lines()), encoding="utf-8", errors="backslashreplace")
        elif ending in (".json", ".jsonl"):
            write_table(path, _as_columns(self.records()))
        else:
            write_table(path, self._table(with_stored_types=ending == ".parquet"))

    @property
    def _query_ids(self) -> list[str]:
        return ["0"] if self.queries is None or self.queries.ids is None else self.queries.ids

    def _trec_lines(self) -> Iterator[str]:
        for query, hits in zip(self._query_ids, self.hits, strict=True):
            for rank, hit in enumerate(hits, 1):
                for label in (query, hit["id"]):
                    if label.split() != [label]:
                        raise JaxcaError(f"a TREC run cannot hold the id {label!r}, which has white space. Write .csv.")
                yield f"{query} Q0 {hit['id']} {rank} {hit['score']!r} jaxca\n"

    def _table(self, with_stored_types: bool) -> dict[str, list[Any]]:
        from jaxca.data.read.cells import taken

        columns = _as_columns([hit for hits in self.hits for hit in hits])
        if with_stored_types and columns["id"]:
            columns |= self._stored_cells(columns["id"])
        owners = [number for number, hits in enumerate(self.hits) for _ in hits]
        ranks = [rank for hits in self.hits for rank in range(1, len(hits) + 1)]
        table: dict[str, list[Any]] = {"query_id": taken(self._query_ids, owners), "rank": ranks}
        return table | {f"column_{name}" if name in table else name: cells for name, cells in columns.items()}

    def _stored_cells(self, ids: list[str]) -> dict[str, list[Any]]:
        """Return these documents' ids and kept columns in the types that the corpus gave them."""
        import numpy as np

        from jaxca.data.read.cells import cells_of, joined_array, number_array
        from jaxca.search.labels import HIT_FIELDS, KEPT

        row_of = self.labels.find(ids)
        rows = number_array(np.array([row_of[label] for label in ids]))
        stored = {"id": self.labels.stored_ids}
        for name in self.labels.column_names:
            stored[KEPT + name if name in HIT_FIELDS else name] = self.labels.stored_column(name)
        return {name: cells_of(joined_array(list(column.arrays())).take(rows)) for name, column in stored.items()}


def _as_columns(records: list[dict[str, Any]]) -> dict[str, list[Any]]:
    names = list(records[0]) if records else ["id", "score"]
    return {name: [record[name] for record in records] for name in names}


def print_documents(records: list[dict[str, Any]], title: str | None = None) -> None:
    """Print each document's id, score and text or passage, and as many kept columns as there is room for."""
    if title:
        out.print(plain(title), style="bold")
    if not records:
        out.print("No matches.")
        return
    records = list(map(_with_place, records))
    names = [name for name in records[0] if name not in ("passage", "marked")]
    own = [name for name in names if name in ("id", "place", "score", "text")]
    shown = names[: len(own) + max((out.width - 60) // _KEPT_WIDTH, 0)]
    shown += [name for name in own if name not in shown]
    id_width = max(out.width // 4, 2 * _KEPT_WIDTH)
    table = Table(box=None, pad_edge=False)
    for name in shown:
        header = "passage" if name == "text" and "marked" in records[0] else name
        widest = {"text": None, "id": id_width, "place": id_width}.get(name, 2 * _KEPT_WIDTH)
        table.add_column(Text(plain(header)), overflow="fold", no_wrap=name == "score", max_width=widest)
    for record in records:
        table.add_row(
            *(_passage(record) if name == "text" and "marked" in record else _cell(record[name]) for name in shown)
        )
    out.print(table)
    if len(shown) < len(names):
        out.print(f"{len(names) - len(shown)} more column(s) do not fit; --json has them all.", style="dim")


def _with_place(record: dict[str, Any]) -> dict[str, Any]:
    """For a chunk of a file, put one `place` in the stead of its id and of the columns that say where it is."""
    from jaxca.search.labels import CHUNK_COLUMNS

    if not CHUNK_COLUMNS.issubset(record):
        return record
    place = " > ".join(filter(None, [record["file"] or record["id"], record["heading"]]))
    return {"place": place} | {name: value for name, value in record.items() if name not in {"id", *CHUNK_COLUMNS}}


def shortened(text: Any) -> str:
    text = text if isinstance(text, str) else " ".join(text)
    return text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "…"


def _cell(value: Any) -> Text:
    if value is None:
        return Text("-")
    if isinstance(value, float):
        return Text(f"{value:.3f}")
    if isinstance(value, list):
        value = ", ".join(map(str, value))
    return Text(plain(shortened(value) if isinstance(value, str) else value))


def _passage(hit: dict[str, Any]) -> Text:
    shown = Text("" if hit["text"].startswith(hit["passage"]) else "…")
    for number, run in enumerate(_STYLED.split(hit["marked"])):
        shown.append(re.sub(" +", " ", plain(run)), "bold underline" if number % 2 else None)
    return shown.append("" if hit["text"].endswith(hit["passage"]) else "…")
