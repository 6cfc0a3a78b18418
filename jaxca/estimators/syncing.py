"""A model and its folders: noting the files that it reads, and bringing it in step with them again."""

import dataclasses
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Int32, Int64, UInt64

from jaxca.data.read import InputShard, list_inputs, remembered
from jaxca.data.read.documents import as_label
from jaxca.data.read.files import format_suffix
from jaxca.data.read.folders import Root, TextFolder
from jaxca.data.read.inputs import EmptyFolderError, InputFinder
from jaxca.data.read.layout import Layout
from jaxca.data.read.shards import shards_of_input
from jaxca.data.text.hashing import keys_of
from jaxca.data.urls import Location, as_url, display_name
from jaxca.errors import JaxcaError
from jaxca.folders.chunks import Chunker
from jaxca.folders.snapshots import Snapshot, folder_numbers
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress
from jaxca.storage.files import ArrayFile

if TYPE_CHECKING:
    from jaxca.estimators.document_model import DocumentModel

LEAST_SHARED = 0.5
"""A folder in another place is the model's own, moved or copied, if it has this share of its files unchanged."""

_COLUMN_OPTIONS = ("text_columns", "id_column", "keep_columns")
_NO_COLUMNS = Layout([], None, [])


class ListedCorpus(NamedTuple):
    """Documents that a model is about to take in, and what it has to remember of them."""

    shards: Iterator[InputShard]
    columns: dict[str, Any]
    folder_file: ArrayFile | None
    chunked_files: list[str]


def list_for_training(source: Any, chunk: bool, columns: Mapping[str, Any], reading: Mapping[str, Any]) -> ListedCorpus:
    """List a training corpus, whose files are cut into chunks with `chunk`. `columns` are the given column options."""
    if chunk and any(map(reading.get, _COLUMN_OPTIONS)):
        raise JaxcaError("chunk=True reads files of text, which have no columns. For a table, leave it out.")
    return _listed(source, Snapshot(chunk, reading.get("encoding")), chunk, columns, reading)


def added(
    model: "DocumentModel",
    source: Any,
    ids: Any,
    replace: bool,
    reading: Mapping[str, Any],
    devices: Devices,
    progress: Progress,
) -> tuple["DocumentModel", float]:
    """Do `DocumentModel.adding`, and read files as the model has read its own: whole, or in chunks."""
    snapshot = Snapshot() if model.folder_file is None else Snapshot.restore(model.folder_file.arrays)
    chunk = snapshot.chunked and not any(map(reading.get, _COLUMN_OPTIONS)) and _names_text_files(source)
    corpus = _listed(source, snapshot, chunk, model.record.columns, reading)
    # A file that has shrunk has old chunks whose ids do not come again.
    stale = _documents_of(model, keys_of(corpus.chunked_files), chunked=True)[0] if replace and chunk else None
    grown, unknown_share = model.adding(corpus.shards, ids, devices, progress, replace, stale)
    record = dataclasses.replace(grown.record, columns=corpus.columns)
    folder_file = model.folder_file if ids is not None or corpus.folder_file is None else corpus.folder_file
    return dataclasses.replace(grown, record=record, folder_file=folder_file), unknown_share


def synced(
    model: "DocumentModel", location: Location, force: bool, devices: Devices, progress: Progress
) -> tuple["DocumentModel", dict[str, Any]]:
    """Return the model with a folder's documents as they are now, and the files that made the difference."""
    if model.folder_file is None or not model.record.columns.get("folders"):
        raise JaxcaError(
            "this model follows no folder: it was not trained on a folder of texts, or by an earlier release. "
            "Train it on the folder, or change its documents with add and remove."
        )
    before = Snapshot.restore(model.folder_file.arrays)
    roots = [Root(**recorded) for recorded in model.record.columns["folders"]]
    number, root = _root_at(location, roots)
    folder = _text_folder(location, root, before)
    now = before.observe(folder.files, [number] * len(folder.files))
    known = before.known(now["key"])
    is_same = known["digest"] == now["digest"]
    own_keys = before.records["key"][before.records["folder"] == number]
    if root != roots[number] and is_same.sum() < LEAST_SHARED * len(own_keys) and not force:
        raise JaxcaError(
            f"{display_name(location)} is not the model's folder, which is {roots[number].place}: it has only "
            f"{is_same.sum():,} of its {len(own_keys):,} files unchanged. If it has moved there, use force=True."
        )

    of_another_folder = (known["key"] != 0) & (known["folder"] != number)
    if of_another_folder.any():
        place = int(of_another_folder.argmax())
        raise JaxcaError(
            f"the model's {list(folder.files)[place]!r} comes from {roots[int(known['folder'][place])].place}, and "
            f"{display_name(location)} has a file of the same name, so the model stays as it is. Rename one of them, "
            "or train on both folders together, which puts each folder's name in its files' ids."
        )

    fresh = dict(itertools.compress(folder.files.items(), ~is_same))
    stale_keys = np.setdiff1d(np.union1d(own_keys, now["key"]), now["key"][is_same])
    stale_rows, stale_files = _documents_of(model, stale_keys, before.chunked)
    changed = model
    if fresh:
        shards = shards_of_input(dataclasses.replace(folder, files=fresh), _NO_COLUMNS)
        changed, _ = model.adding(shards, None, devices, progress, True, stale_rows)
    elif len(stale_rows):
        changed = model.without(stale_rows)
    # The folder holds all that has changed, so these do not count as changes that training again would undo.
    folders = [(root if other == number else own).recorded() for other, own in enumerate(roots)]
    record = dataclasses.replace(model.record, columns=model.record.columns | {"folders": folders})
    after = before.updated(now, whole_folder=number)
    folder_file = model.folder_file if np.array_equal(after.records, before.records) else ArrayFile(after.arrays())
    is_new = known["key"] == 0
    report = {
        "added": list(itertools.compress(folder.files, is_new)),
        "replaced": list(itertools.compress(folder.files, ~is_same & ~is_new)),
        "removed": sorted(stale_files - fresh.keys()),
        "unchanged": int(is_same.sum()),
    }
    return dataclasses.replace(changed, record=record, folder_file=folder_file), report


def _listed(
    source: Any, snapshot: Snapshot, chunk: bool, usual: Mapping[str, Any], reading: Mapping[str, Any]
) -> ListedCorpus:
    inputs = list_inputs(source, **reading, chunker=Chunker() if chunk else None, usual=usual)
    columns = remembered(inputs, usual)
    shards = itertools.chain.from_iterable(listed.shards() for listed in inputs)
    files = {label: file for listed in inputs if listed.folder for label, file in listed.folder.files.items()}
    if not files:
        return ListedCorpus(shards, columns, None, [])
    numbers = np.array(folder_numbers(files, [recorded["place"] for recorded in columns.get("folders", ())]))
    records = snapshot.observe(dict(itertools.compress(files.items(), numbers >= 0)), numbers[numbers >= 0].tolist())
    return ListedCorpus(shards, columns, ArrayFile(snapshot.updated(records).arrays()), list(files) if chunk else [])


def _names_text_files(source: Any) -> bool:
    """Tell whether a source is folders and files of the kinds that are cut into chunks, and not tables or data."""
    if isinstance(source, list | tuple):
        return bool(source) and all(isinstance(one, os.PathLike) and _names_text_files(one) for one in source)
    if not (isinstance(source, os.PathLike) or (isinstance(source, str) and as_url(source))):
        return False
    return Path(source).is_dir() or (str(source) != "-" and format_suffix(str(source)) in Chunker().suffixes)


def _root_at(location: Location, roots: list[Root]) -> tuple[int, Root]:
    """Return which of a model's folders a location stands for, and that folder as it is there."""
    if not isinstance(location, str | os.PathLike):
        raise JaxcaError(f"sync takes the path of one folder, not {location!r:.60}.")
    name = display_name(location)
    if not as_url(location) and not Path(location).is_dir():
        problem = "is not a folder" if Path(location).exists() else "does not exist"
        raise JaxcaError(f"{name} {problem}, so the model stays as it is. Its folder was {roots[0].place}.")
    place = name.rstrip("/") if as_url(location) else Path(location).resolve().as_posix()
    candidates = [number for number, root in enumerate(roots) if root.place == place]
    candidates += [number for number, root in enumerate(roots) if Path(root.place).name == Path(place).name]
    if not candidates and len(roots) > 1:
        raise JaxcaError(f"{name} is none of the model's folders: {', '.join(root.place for root in roots)}.")
    number = candidates[0] if candidates else 0
    return number, roots[number]._replace(place=place)


def _text_folder(location: Location, root: Root, snapshot: Snapshot) -> TextFolder:
    finder = InputFinder(_NO_COLUMNS, snapshot.encoding, chunker=Chunker() if snapshot.chunked else None, roots=[root])
    try:
        (folder,) = finder.inputs([location])
    except EmptyFolderError:
        folder = None
    if not isinstance(folder, TextFolder):
        raise JaxcaError(
            f"{display_name(location)} holds no files that the model reads, so the model stays as it is. "
            "Check that the folder is the right one, and that it is mounted or checked out."
        )
    return folder


def _documents_of(
    model: "DocumentModel", keys: UInt64[np.ndarray, " n"], chunked: bool
) -> tuple[Int64[np.ndarray, " rows"], set[str]]:
    """Return the rows of the documents that come from the files with these keys, and the ids of those files."""
    if not len(keys):
        return np.empty(0, np.int64), set()
    labels = model.collection.labels
    is_chosen = []
    chosen: set[str] = set()
    for files in (labels.stored_column("file") if chunked else labels.stored_ids).arrays():
        distinct, numbers = _distinct(files)
        is_wanted = np.isin(keys_of(distinct), keys)
        chosen.update(itertools.compress(distinct, is_wanted))
        is_chosen.append(is_wanted[numbers])
    return np.flatnonzero(np.concatenate(is_chosen)), chosen


def _distinct(cells: Any) -> tuple[list[str], Int32[np.ndarray, " n"]]:
    """Return the distinct cells of an Arrow array as strings, and each cell's number among them."""
    import pyarrow as pa

    whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    coded = whole.dictionary_encode(null_encoding="encode")
    return list(map(as_label, coded.dictionary.to_pylist())), np.from_dlpack(coded.indices)
