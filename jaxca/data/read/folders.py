"""Folders: which of their files make the corpus, and reading a file as one document."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from posixpath import basename, dirname
from typing import Any, NamedTuple, Protocol

from jaxca.data.read import limits
from jaxca.data.read.conllu import CONLLU
from jaxca.data.read.documents import Documents
from jaxca.data.read.encodings import BinaryFileError
from jaxca.data.read.files import File, format_suffix
from jaxca.data.read.ignoring import ignored_by_git, matching
from jaxca.data.read.tables import TABLES
from jaxca.data.urls import as_url
from jaxca.errors import JaxcaError, log

TEXTS = frozenset({".txt", ".text", ".md", ".rst"})

Listing = Mapping[str, File]
"""Files under their paths in a folder, with `/` between the parts."""

# What file managers, Office, Spark and Hadoop leave behind. Other names with an underscore, such as _posts, are data.
_BOOKKEEPING = re.compile(
    r"/(\.|~\$|_(started|committed)_"
    r"|(__MACOSX|_(SUCCESS|FAILURE|DONE|temporary|delta_log|(spark_|common_)?metadata))(/|$))"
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


class Chunker(Protocol):
    """Cuts each file of a folder into several documents. Its `repr` tells apart chunkers that cut differently."""

    @property
    def suffixes(self) -> Set[str]:
        """The kinds of file that it reads."""

    def __call__(self, files: Iterator[tuple[str, str]]) -> Iterator[Documents]:
        """Yield blocks of chunks for files given as their ids and their texts, with line ends as they are written."""


class Root(NamedTuple):
    """A folder of texts, from which its files have their ids wherever they are named."""

    place: str
    """An absolute path with no links in it, or a URL."""
    prefix: str = ""
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def recorded(self) -> dict[str, Any]:
        """Return the root as JSON, from which `Root(**recorded)` makes it again."""
        return {"place": self.place, "prefix": self.prefix, "include": [*self.include], "exclude": [*self.exclude]}


@dataclass(frozen=True)
class TextFolder:
    """Files of which each is a document, or is cut into chunks."""

    name: str
    files: dict[str, File]
    """Each file under its id."""
    chunker: Chunker | None = None

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    def read(self, ids: Sequence[str]) -> Iterator[Documents]:
        """Yield the documents of these files in blocks."""
        if self.chunker:
            yield from self.chunker(self._texts(ids))
            return
        for block in limits.in_blocks(self._texts(ids), lambda item: len(item[1])):
            yield Documents([text.removesuffix("\n") for _, text in block], [label for label, _ in block])

    def _texts(self, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yield each file's id and text. Binary files are skipped, and counted in a notice."""
        binary = []
        for label in ids:
            try:
                yield label, self.files[label].text(keep_line_ends=bool(self.chunker))
            except BinaryFileError:
                binary.append(label)
        if binary:
            log.warning(f"{self.name}: skipped {len(binary):,} binary file(s), such as {binary[0]}")


def data_files(found: Listing, root: Root) -> list[str]:
    """List in order the files that the globs choose, without bookkeeping and without jaxca's own models."""
    manifests = (path for path in found if basename(path) == "model.json" and _holds(found[path], _MODEL_MARK))
    models = tuple(path.removesuffix("model.json") for path in manifests)
    paths = {path for path in found if not _BOOKKEEPING.search(f"/{path}") and not path.startswith(models)}
    if root.include:
        paths = matching(paths, root.include)
    return sorted(paths - matching(paths, root.exclude), key=lambda path: path.split("/"))


def is_text_file(name: str, root: Root, chunker: Chunker | None) -> bool:
    """Tell whether a file of a folder is text: by its suffix, or because it is included and is no table."""
    suffix = format_suffix(name)
    if suffix in (chunker.suffixes if chunker else TEXTS) or not suffix:
        return True
    return bool(root.include) and (bool(chunker) or suffix not in {*TABLES, CONLLU})


def text_files(found: Listing, paths: list[str], root: Root, name: str) -> list[str]:
    """Return these text files without those that git ignores, and without links that lead out of the folder."""
    folder = None if as_url(root.place) else Path(root.place)
    ignored = ignored_by_git(paths, found, folder)
    if ignored and len(ignored) < len(paths):  # where git ignores them all, they are data that is kept out of git
        log.warning(f"{name}: skipped {len(ignored):,} file(s) that git ignores, such as {min(ignored)}")
        paths = [path for path in paths if path not in ignored]
    if folder is None:
        return paths
    links = (path for path in paths if found[path].is_link)
    outside = {path for path in links if not (folder / path).resolve().is_relative_to(folder)}
    if outside:
        log.warning(f"{name}: skipped {len(outside):,} link(s) that lead out of the folder, such as {min(outside)}")
    return [path for path in paths if path not in outside]


def table_files(found: Listing, paths: list[str], texts: list[str], name: str, columns_named: bool) -> list[str]:
    """Return the files whose rows are the corpus, or none if it is the folder's `texts`."""
    commits = (file for path, file in found.items() if path.startswith("_delta_log/") and path.endswith(".json"))
    if any(_holds(commit, b'{"remove":') for commit in commits):
        raise JaxcaError(f"{name} is a Delta table, whose files also hold deleted rows. Export it as Parquet first.")
    tables = [path for path in paths if format_suffix(path) in {*TABLES, CONLLU}]
    tables = [path for path in tables if basename(path) not in _TABLE_METADATA]
    parts = [path for path in tables + texts if _PART.match(basename(path))]
    if parts and "_SUCCESS" in found:
        return parts  # a cluster job's output, which has a document on each line even as text
    only_about = all(_ABOUT_TABLES.fullmatch(basename(path)) or not found[path].size for path in texts)
    return tables if columns_named or only_about else []


def beir_corpus(paths: list[str]) -> list[str]:
    """Return the tables named `corpus`, or in a folder so named, that lie beside `queries`, as in BEIR's layout."""
    tables = [path for path in paths if format_suffix(path) in TABLES]

    def beside(path: str, stem: str) -> set[str]:
        return {dirname(own) for own in (path, dirname(path)) if basename(own).partition(".")[0].lower() == stem}

    with_queries = {folder for path in tables for folder in beside(path, "queries")}
    return [path for path in tables if beside(path, "corpus") & with_queries]


def is_model_folder(folder: Path) -> bool:
    """Tell whether a folder holds a jaxca model of any format version."""
    manifest = folder / "model.json"
    return manifest.is_file() and _MODEL_MARK in manifest.read_bytes()


def _holds(file: File, mark: bytes) -> bool:
    with file.binary() as stream:
        return mark in stream.read()
