"""Folders: which of their files make the corpus, and reading a file as one document."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from jaxca.data.read import limits
from jaxca.data.read.conllu import CONLLU
from jaxca.data.read.documents import Documents
from jaxca.data.read.encodings import BinaryFileError
from jaxca.data.read.files import File, format_suffix
from jaxca.data.read.tables import TABLES
from jaxca.errors import JaxcaError, log

TEXTS = {".txt", ".text", ".md", ".rst"}

# What file managers, Office, Spark and Hadoop leave behind. Other names with an underscore, such as _posts, are data.
_BOOKKEEPING = re.compile(
    r"\..*|~\$.*|__MACOSX|_(SUCCESS|FAILURE|DONE|temporary|delta_log|(spark_|common_)?metadata|(started|committed)_.*)"
)
# Files that describe a folder's tables. In a folder of texts they are documents like the others.
_ABOUT_TABLES = re.compile(
    r"(_\w+|(read_?me|licen[cs]e|copying|notice|source|citation|changelog|version|manifest|success|done"
    r"|(md5|sha\d+|check)sums?)([-_. ].*)?)(\.(txt|md|rst))?",
    re.IGNORECASE,
)
_TABLE_METADATA = {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"}
_MODEL_MARK = b'"jaxca_format_version"'
_PART = re.compile(r"part-(\w-)?\d{5}")


@dataclass(frozen=True)
class TextFolder:
    """A folder in which each file is a document."""

    name: str
    files: dict[str, File]
    """Each file under its document's id."""

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())


def read_whole_files(files: Mapping[str, File], folder: TextFolder) -> Iterator[Documents]:
    """Yield some of a folder's files as documents. Binary files are skipped, and counted in a notice."""
    binary: list[str] = []

    def texts() -> Iterator[tuple[str, str]]:
        for label, file in files.items():
            try:
                yield label, _whole_text(file)
            except BinaryFileError:
                binary.append(label)

    for block in limits.in_blocks(texts(), lambda item: len(item[1])):
        yield Documents([text for _, text in block], [label for label, _ in block])
    if len(binary) == len(folder.files):
        raise JaxcaError(f"{folder.name} holds only binary files, such as {binary[0]}. Give a table its suffix.")
    if binary:
        log.warning(f"{folder.name}: skipped {len(binary):,} binary file(s), such as {binary[0]}")


def folder_contents(
    found: Mapping[PurePosixPath, File], name: str, *, prefer_tables: bool, id_prefix: str
) -> list[File] | list[TextFolder]:
    """Return a folder's text files as one corpus or, failing those, its tables as the shards of one."""
    _refuse_stale_rows(found, name)
    paths = _data_files(found)
    texts = [path for path in paths if format_suffix(path.name) in {*TEXTS, ""}]
    shards = [path for path in paths if format_suffix(path.name) in {*TABLES, CONLLU}]
    shards = [path for path in shards if path.name not in _TABLE_METADATA]
    if PurePosixPath("_SUCCESS") in found and (parts := [path for path in shards + texts if _PART.match(path.name)]):
        shards, texts = parts, []  # a cluster job's output, which has a document on each line even as text
    only_about = all(_ABOUT_TABLES.fullmatch(path.name) or not found[path].size for path in texts)
    chosen = shards if shards and (prefer_tables or only_about) else texts
    if not chosen:
        raise JaxcaError(f"{name} holds no text files or tables. Put one .txt file in it for each document.")
    if skipped := sorted(set(paths) - set(chosen)):
        log.warning(f"{name}: skipped {len(skipped):,} file(s) of another kind, such as {skipped[0].name}")
    if chosen is shards:
        return [found[path] for path in chosen if found[path].size]  # an idle worker writes an empty part
    return [TextFolder(name, {(id_prefix / path).as_posix(): found[path] for path in chosen})]


def _data_files(found: Mapping[PurePosixPath, File]) -> list[PurePosixPath]:
    """List a folder's files in order, without bookkeeping and without jaxca's own models."""
    models = {path.parent for path in found if path.name == "model.json" and _holds(found[path], _MODEL_MARK)}
    kept = (path for path in found if not any(map(_BOOKKEEPING.fullmatch, path.parts)))
    return sorted((path for path in kept if not models or models.isdisjoint(path.parents)), key=lambda path: path.parts)


def _holds(file: File, mark: bytes) -> bool:
    with file.binary() as stream:
        return mark in stream.read()


def is_model_folder(folder: Path) -> bool:
    """Tell whether a folder holds a jaxca model of any format version."""
    manifest = folder / "model.json"
    return manifest.is_file() and _MODEL_MARK in manifest.read_bytes()


def _refuse_stale_rows(found: Mapping[PurePosixPath, File], name: str) -> None:
    """Refuse a Delta table that has dropped files, since they stay in its folder."""
    if any(
        _holds(file, b'{"remove":')
        for path, file in found.items()
        if path.parts[0] == "_delta_log" and path.suffix == ".json"
    ):
        raise JaxcaError(f"{name} is a Delta table, whose files also hold deleted rows. Export it as Parquet first.")


def _whole_text(file: File) -> str:
    text = ""
    for chunk in file.chunks():
        text += chunk
        if len(text) > limits.MAX_DOCUMENT_CHARS:
            raise limits.too_long(file.name)
    return text.removesuffix("\n")
