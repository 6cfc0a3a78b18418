"""Corpora: send each source to its reader, and join what comes back."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np

from jaxca.data.read.cells import joined_cells
from jaxca.data.read.columns import fold
from jaxca.data.read.documents import Documents, check_ids
from jaxca.data.read.folders import Chunker, Root, TextFolder
from jaxca.data.read.inputs import InputFinder
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.objects import read_objects
from jaxca.data.read.shards import InputShard, ListedInput, is_piped, shards_of_blocks, shards_of_input
from jaxca.data.read.tables import frame_columns, is_frame, read_table
from jaxca.data.urls import Location, as_url
from jaxca.errors import JaxcaError, check_keywords

OPTIONS = (
    "text_columns",
    "id_column",
    "keep_columns",
    "all_columns",
    "encoding",
    "include",
    "exclude",
    "chunker",
    "usual",
)


def read_documents(source: Any, **options: Any) -> Documents:
    """Read a whole corpus, and check its ids. The options are those of `iter_documents`."""
    return joined(iter_documents(source, **options), column_list(options.get("keep_columns")))


def joined(stream: Iterable[Documents], kept: Sequence[str] = ()) -> Documents:
    """Join blocks into one corpus with the `kept` columns, and check its ids."""
    blocks = list(stream)
    whole = Documents([text for block in blocks for text in block.texts])
    whole.columns = {name: joined_cells([block.columns[name] for block in blocks]) for name in kept}
    if any(block.ids is not None for block in blocks):
        starts = accumulate((len(block.texts) for block in blocks), initial=0)
        whole.ids = joined_cells(
            [block.ids or _numbered(start, block) for block, start in zip(blocks, starts, strict=False)]
        )
    if blocks and all(block.tags is not None for block in blocks):
        whole.tags = [tags for block in blocks for tags in block.tags or ()]
    check_ids(whole.ids or ())
    return whole


@check_keywords(*OPTIONS)
def iter_documents(source: Any, **options: Any) -> Iterator[Documents]:
    """Yield a corpus in blocks of a few megabytes. The options are those of `list_inputs`.

    Checking ids across blocks is left to the caller: see `check_ids`.
    """
    if type(source) is list and source and type(source[0]) is str and not options.get("keep_columns"):
        yield from read_objects(source)  # embedding one sentence should not wait for the search for a reader
        return
    for shard in input_shards(source, **options):
        yield from shard.read()


@check_keywords(*OPTIONS)
def input_shards(source: Any, **options: Any) -> Iterator[InputShard]:
    """Yield a corpus as shards that can be read on their own. The options are those of `list_inputs`.

    A shard of Python data or of a compressed file holds its content, so do not gather all shards in a list.
    """
    for listed in list_inputs(source, **options):
        yield from listed.shards()


@check_keywords()
def list_inputs(
    source: Any,
    *,
    text_columns: Sequence[str] = (),
    id_column: str | None = None,
    keep_columns: Sequence[str] = (),
    all_columns: bool = False,
    encoding: str | None = None,
    include: Sequence[str] = (),
    exclude: Sequence[str] = (),
    chunker: Chunker | None = None,
    usual: Mapping[str, Any] | None = None,
) -> list[ListedInput]:
    """Return the files, folders of texts and datasets that `Path`s or a URL name, or else one input for Python data.

    With `all_columns` and no `text_columns`, the text of a frame in memory is all of its columns but the id and the
    kept ones. `include` and `exclude` are globs for the files of folders. `usual` is what a model has `remembered`:
    its column options fill in for a table that has those columns, and its folders give their files their ids.
    """
    columns = dict(usual or {})
    roots = [Root(**recorded) for recorded in columns.pop("folders", ())]
    layout = Layout(column_list(text_columns), id_column, column_list(keep_columns), columns)
    locations, data = _sorted_out(source)
    if locations is None:
        if chunker:
            raise JaxcaError("only files and folders can be cut into chunks. Give a pathlib.Path.")
        blocks = map(layout.filled, _read_data(data, layout, all_columns))
        return [ListedInput("documents", 1, partial(shards_of_blocks, blocks))]
    finder = InputFinder(layout, encoding, column_list(include), column_list(exclude), chunker, roots)
    inputs = finder.inputs(locations)
    learnt = finder.implied | ({"folders": [root.recorded() for root in finder.roots]} if finder.roots else {})
    return [
        ListedInput(
            item.name,
            item.size,
            partial(shards_of_input, item, layout),
            is_piped(item),
            learnt,
            item if isinstance(item, TextFolder) else None,
        )
        for item in inputs
    ]


def remembered(inputs: Sequence[ListedInput], usual: Mapping[str, Any]) -> dict[str, Any]:
    """Return what a model has to pass as `usual` after reading these inputs: its column options and its folders."""
    learnt = dict(inputs[0].learnt or {}) if inputs else {}
    return {**learnt, **usual} | ({"folders": learnt["folders"]} if "folders" in learnt else {})


def _sorted_out(source: Any) -> tuple[list[Location] | None, Any]:
    """Return the locations that a source names, or else None and its Python data, as a frame or an iterator."""
    if isinstance(source, os.PathLike) or (isinstance(source, str) and as_url(source)):
        return [source], None
    if isinstance(source, str | bytes):
        raise JaxcaError(
            f"expected documents, but got the single string {source[:40]!r}. "
            "For one document, wrap it in a list; for a file, pass a pathlib.Path."
        )
    if is_frame(source) or len(getattr(source, "shape", ())) == 2:
        return None, source
    if getattr(source, "shape", None) == ():
        return _sorted_out(source.item())
    if isinstance(source, Set) or not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
        raise JaxcaError(f"cannot read documents, in order, from {type(source).__name__}. Give a list of texts.")
    first, items = _peeked(source)
    if first and isinstance(first[0], os.PathLike):  # strings in a list are documents, even if they look like URLs
        return list(items), None
    return None, items


def _read_data(data: Any, layout: Layout, all_columns: bool) -> Iterator[Documents]:
    if is_frame(data):
        names = [str(name) for name in frame_columns(data)]
        if not layout.texts and (all_columns or len(names) == 1):
            others = {fold(name) for name in (layout.id, *layout.kept) if name}
            layout = replace(layout, texts=[name for name in names if fold(name) not in others])
        return layout.read(partial(read_table, data))
    if hasattr(data, "shape"):  # an array of texts, whose columns have no names
        if not isinstance(data, np.ndarray):
            raise JaxcaError(f"cannot read documents from {type(data).__name__}. Give a list of texts.")
        columns = {str(column): np.asarray(data)[:, column] for column in range(data.shape[1])}
        return Layout(list(columns), None, []).read(partial(read_table, columns))
    first, items = _peeked(data)
    if first and isinstance(first[0], Mapping):
        return layout.read(partial(read_table, items), partial(read_table, first))
    return read_objects(items)


def _peeked(items: Iterable[Any]) -> tuple[list[Any], Iterator[Any]]:
    """Return a list of the first item, if there is one, and all the items."""
    rest = iter(items)
    first = list(islice(rest, 1))
    return first, chain(first, rest)


def _numbered(start: int, block: Documents) -> list[str]:
    return [str(position) for position in range(start, start + len(block.texts))]
