"""From the paths and URLs of a corpus to the files, folders and datasets that hold its documents."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from jaxca.data.read.conllu import CONLLU, read_conllu
from jaxca.data.read.documents import Documents
from jaxca.data.read.files import File, rereadable
from jaxca.data.read.folders import TEXTS, TextFolder, folder_contents
from jaxca.data.read.layout import Layout
from jaxca.data.read.tables import TABLES, read_table_file
from jaxca.data.read.tfds import Dataset, is_tfds
from jaxca.data.urls import Location, check_url, display_name, local_copy
from jaxca.errors import log

Input = File | TextFolder | Dataset


@contextmanager
def opened_inputs(locations: Sequence[Location], layout: Layout, encoding: str | None) -> Iterator[list[Input]]:
    """Yield the inputs in order, with a folder of tables as its files. Remote ones are local copies."""
    for location in locations:
        check_url(location)
    inputs: list[Input] = []
    with ExitStack() as stack:
        for location in locations:
            path, name = stack.enter_context(local_copy(location)), display_name(location)
            if is_tfds(path):
                inputs.append(Dataset(path))
            elif path.is_dir():
                # Folders given together, such as pos/ and neg/, often use the same file names.
                prefix = path.resolve().name if len(locations) > 1 else ""
                inputs += folder_contents(path, name, prefer_tables=layout.named, id_prefix=prefix, encoding=encoding)
            else:
                inputs.append(stack.enter_context(rereadable(path, name, encoding)))
        yield inputs


def is_table(file: File, layout: Layout) -> bool:
    """Tell whether a file is read as a table: by its suffix or, where that is unknown, because a column is named."""
    return file.suffix in TABLES or (layout.named and file.suffix not in {*TEXTS, CONLLU})


def has_ids(source: Input, layout: Layout) -> bool:
    """Tell whether an input may bring ids of its own."""
    return bool(layout.id) or isinstance(source, TextFolder) or (isinstance(source, File) and source.suffix == CONLLU)


def input_documents(source: Input, layout: Layout, position: int) -> Iterator[Documents]:
    """Return the documents of one input, which follow `position` others."""
    if isinstance(source, TextFolder):
        return source.documents()
    if isinstance(source, Dataset):
        return layout.read(source.read)
    if source.suffix == CONLLU:
        return read_conllu(source, position)
    if is_table(source, layout):
        return layout.read(partial(read_table_file, source))
    if layout.named:
        log.warning(f"{source.name} has no columns: each line is a document. A table is named .csv or .tsv")
    return (Documents([*lines]) for lines in source.line_blocks())
