"""Corpora: send each source to its reader, and join what comes back."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, islice
from typing import Any

from jaxca.data.read.cells import joined_cells
from jaxca.data.read.columns import fold
from jaxca.data.read.documents import Documents, check_ids
from jaxca.data.read.inputs import Input, find_inputs
from jaxca.data.read.layout import Layout, column_list
from jaxca.data.read.objects import read_objects
from jaxca.data.read.shards import InputShard, ListedInput, is_piped, shards_of_blocks, shards_of_input
from jaxca.data.read.tables import frame_columns, is_frame, read_table
from jaxca.data.urls import as_url
from jaxca.errors import JaxcaError, check_keywords

OPTIONS = ("text_columns", "id_column", "keep_columns", "all_columns", "encoding", "usual")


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
    usual: Mapping[str, Any] | None = None,
) -> list[ListedInput]:
    """Return the files, folders of texts and datasets that `Path`s or a URL name, or else one input for Python data.

    With `all_columns` and no `text_columns`, the text of a frame in memory is all of its columns but the id and the
    kept ones. `usual` holds the column options that a model was trained with; they fill in for a table that has those
    columns.
    """
    layout = Layout(column_list(text_columns), id_column, column_list(keep_columns), usual or {})
    if all_columns and not layout.texts:
        source, layout = _with_all_columns(source, layout)
    found = _read(source, layout, encoding)
    if isinstance(found, list):
        return [
            ListedInput(item.name, item.size, partial(shards_of_input, item, layout), is_piped(item)) for item in found
        ]
    return [ListedInput("documents", 1, partial(shards_of_blocks, map(layout.filled, found)))]


def _with_all_columns(source: Any, layout: Layout) -> tuple[Any, Layout]:
    """Name the columns of a frame as its text. A 2-D array first becomes a frame."""
    if not is_frame(source):
        if len(getattr(source, "shape", ())) != 2 or source.shape[1] < 2:
            return source, layout
        source = {str(column): source[:, column] for column in range(source.shape[1])}
    others = {fold(name) for name in (layout.id, *layout.kept) if name}
    return source, replace(layout, texts=[str(name) for name in frame_columns(source) if fold(name) not in others])


def _read(source: Any, layout: Layout, encoding: str | None) -> list[Input] | Iterator[Documents]:
    if isinstance(source, os.PathLike) or (isinstance(source, str) and as_url(source)):
        return find_inputs([source], layout, encoding)
    if isinstance(source, str | bytes):
        raise JaxcaError(
            f"expected documents, but got the single string {source[:40]!r}. "
            "For one document, wrap it in a list; for a file, pass a pathlib.Path."
        )
    if is_frame(source):
        return layout.read(partial(read_table, source))
    if isinstance(source, Set) or not (isinstance(source, Iterable) or hasattr(source, "__getitem__")):
        raise JaxcaError(f"cannot read documents, in order, from {type(source).__name__}. Give a list of texts.")
    shape = getattr(source, "shape", None)
    if shape == ():
        return _read(source.item(), layout, encoding)
    if shape and shape[1:] == (1,):  # scikit-learn's column of texts, not documents of one token
        return _read(source.ravel(), layout, encoding)
    rest = iter(source)
    first = list(islice(rest, 1))
    items = chain(first, rest)
    if first and isinstance(first[0], os.PathLike):  # strings in a list are documents, even if they look like URLs
        return find_inputs(list(items), layout, encoding)
    if first and isinstance(first[0], Mapping):
        return layout.read(partial(read_table, items), partial(read_table, first))
    return read_objects(items)


def _numbered(start: int, block: Documents) -> list[str]:
    return [str(position) for position in range(start, start + len(block.texts))]
