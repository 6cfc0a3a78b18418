"""`jaxca demo`: every job, on data that is already installed."""

import contextlib
import csv
import shlex
import tempfile
from pathlib import Path

import typer

from jaxca.cli import reporting, topics
from jaxca.cli.console import out

LABELLED = ("comparisons", "debugger", "exceptions", "formatstrings", "import")
"""The chapters whose paragraphs get their chapter as a label."""
SHORTEST_PARAGRAPH = 15
COMMANDS = {
    "Drop the copies: the chapters repeat each other": "duplicates manual.csv --keep distinct.csv",
    "Train": "train distinct.csv -o model --keep-column chapter",
    "Search": "search model 'a mutable default argument' -k 3",
    "Explain a match": "explain model 'raising errors' 'an exception is raised'",
    "Weigh each word": "weights model --text 'the finally clause runs before the loop is left'",
    "Cluster": "cluster model --clusters 6",
    "Learn five chapters as classes": "classify train distinct.csv -o chapters --vectors model",
    "Classify": "classify predict chapters --text 'stop at this breakpoint' --text 'pad a number with zeros'",
}


def demo(context: typer.Context) -> None:
    """Run every job end to end, on the reference manual that comes with Python and on a made-up log."""
    reporting.EPOCH_LINES.set(False)
    jaxca = context.find_root().command
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _write_manual(Path("manual.csv"))
        for title, command in COMMANDS.items():
            out.rule(title)
            out.print(f"$ jaxca {command}", style="dim", soft_wrap=True)
            jaxca.main(shlex.split(command), "jaxca", standalone_mode=False)
    out.rule("Forecast a user's next query")
    topics.demo()


def _write_manual(path: Path) -> None:
    """Write a row for each paragraph of prose in the texts that `help()` shows."""
    from pydoc_data.topics import topics as chapters

    with path.open("w", encoding="utf-8", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["chapter", "label", "text"])
        for chapter in sorted(chapters, key=lambda name: name not in LABELLED):  # a copy's first row is the one kept
            for paragraph in chapters[chapter].split("\n\n"):
                if len(words := paragraph.split()) >= SHORTEST_PARAGRAPH and not paragraph.startswith(" "):
                    rows.writerow([chapter, chapter * (chapter in LABELLED), " ".join(words)])
