"""From the paths and URLs of a corpus to the files, folders and datasets that hold its documents."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from jaxca.data.read.conllu import CONLLU
from jaxca.data.read.files import File
from jaxca.data.read.folders import TEXTS, TextFolder, folder_contents
from jaxca.data.read.layout import Layout
from jaxca.data.read.locations import TemporaryCopy, find
from jaxca.data.read.tables import TABLES
from jaxca.data.read.tfds import Dataset, is_tfds
from jaxca.data.urls import Location, as_url, check_url, display_name, local_copy

Input = File | TextFolder | Dataset


def find_inputs(locations: Sequence[Location], layout: Layout, encoding: str | None) -> list[Input]:
    """Return the inputs in order, with a folder of tables as its files."""
    for location in locations:
        check_url(location)
    return [item for location in locations for item in _inputs_at(location, layout, encoding, len(locations) > 1)]


def _inputs_at(location: Location, layout: Layout, encoding: str | None, several: bool) -> Iterator[Input]:
    name = display_name(location)
    if not as_url(location) and is_tfds(Path(location)):
        yield Dataset(Path(location), name)
        return
    found = find(location, encoding)
    if isinstance(found, File):
        yield found
    elif PurePosixPath("features.json") in found:
        copy = TemporaryCopy(local_copy(location))
        yield Dataset(copy.path, name, " ".join(f"{file.size} {file.stamp}" for file in found.values()), copy)
    else:
        # Folders given together, such as pos/ and neg/, often use the same file names.
        own_name = PurePosixPath(name).name if as_url(location) else Path(location).resolve().name
        yield from folder_contents(found, name, prefer_tables=layout.named, id_prefix=own_name if several else "")


def is_table(file: File, layout: Layout) -> bool:
    """Tell whether a file is read as a table: by its suffix or, where that is unknown, because a column is named."""
    return file.suffix in TABLES or (layout.named and file.suffix not in {*TEXTS, CONLLU})
