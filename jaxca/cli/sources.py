"""What the commands share that take either a model or a corpus, and write a row for each document."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from jaxca.cli.models import opened
from jaxca.data.urls import as_url
from jaxca.errors import JaxcaError

if TYPE_CHECKING:
    from jaxca.estimators.doc2vec import Doc2Vec

Source = Annotated[list[Path], Argument(metavar="MODEL | CORPUS...", help="A model folder, or files of texts.")]
TABLES = (".csv", ".tsv", ".jsonl", ".json", ".parquet")


def is_model(path: Path) -> bool:
    """Tell whether a path or a URL names a model folder."""
    if not (as_url(path) or path.is_dir()):
        return False
    from jaxca.storage import locations

    return locations.is_model(path)


def model_among(source: list[Path], device: str | None) -> "Doc2Vec | None":
    """Open the document model that the source names. Returns None for a corpus."""
    models = list(filter(is_model, source))
    if models and len(source) > 1:
        raise JaxcaError(f"{models[0]} is a model. Give either one model or files of texts.")
    return opened(models[0], device) if models else None


def document_columns(ids: list[str], texts: list[Any] | None, kept: dict[str, list[str]]) -> dict[str, list[Any]]:
    """Return the ids, any texts and the kept columns as one table. A kept `id` or `text` gets a prefix."""
    own: dict[str, list[Any]] = {"id": ids} if texts is None else {"id": ids, "text": texts}
    return own | {f"column_{name}" if name in ("id", "text") else name: values for name, values in kept.items()}


def write_table(file: Path, columns: dict[str, list[Any]]) -> None:
    """Write columns in the format that the file's ending tells. In CSV and TSV, no text can run as a formula."""
    from jaxca.data.read import writers

    writers.write_table(file, columns)
