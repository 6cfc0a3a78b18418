"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Model = Annotated[Path, Argument(metavar="MODEL", help="A model folder.")]
NewModel = Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The model folder to write.")]
Corpus = Annotated[
    list[Path], Argument(metavar="CORPUS...", help="Text files, tables, CoNLL-U, folders, tfds:NAME, or - for stdin.")
]
TextColumns = Annotated[
    list[str] | None, Option("--text-column", metavar="NAME", help="Of a table. May repeat. [default: text]")
]
IdColumn = Annotated[str | None, Option(metavar="NAME", help="Of a table. [default: ids count from 0]")]
KeepColumns = Annotated[
    list[str] | None, Option("--keep-column", metavar="NAME", help="Store this column too. May repeat.")
]
Include = Annotated[
    list[str] | None, Option(metavar="GLOB", help="Of a folder, read only the files that match. May repeat.")
]
Exclude = Annotated[list[str] | None, Option(metavar="GLOB", help="Of a folder, leave these files out. May repeat.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of the input files, such as gbk. [default: detected]")]
Teacher = Annotated[
    str | None, Option(metavar="NAME|FOLDER", help="A sentence-transformers model that reads the texts once.")
]
Seed = Annotated[int | None, Option(help="[default: 0]")]
Device = Annotated[str | None, Option(help="cpu, gpu or tpu. [default: the best present]")]
Recipe = Annotated[Path | None, Option("--config", metavar="FILE", help="A TOML file of settings.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting. May repeat.")]
Metrics = Annotated[
    Path | None, Option(help="Write each epoch's loss and speed as JSON Lines, or to tensorboard:FOLDER.")
]
CheckpointDir = Annotated[Path, Option(metavar="DIR", help="Where a long run is saved, so that it can resume.")]
CheckpointEvery = Annotated[float, Option(metavar="SECONDS", min=0, help="The time between checkpoints.")]
Distributed = Annotated[bool, Option("--distributed", help="Share the work with the job's other processes.")]
CHECKPOINTS = Path("checkpoints")
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def choosing_files(include: list[str] | None, exclude: list[str] | None) -> dict[str, Any]:
    """Return the keywords that choose among a folder's files."""
    return {"include": include or (), "exclude": exclude or ()}


def reading(
    text: list[str] | None, id_column: str | None = None, keep: list[str] | None = None, encoding: str | None = None
) -> dict[str, Any]:
    """Return the keywords with which the library reads a corpus."""
    return {"text_columns": text or (), "id_column": id_column, "keep_columns": keep or (), "encoding": encoding}
