"""Reading a benchmark's datasets: tell the task from the layout, and bring the data into one form for all cells."""

import fnmatch
import json
import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash
from filelock import FileLock
from xopen import xopen

from jaxca.bench.scores import FOLDS
from jaxca.data.read import iter_documents, read_documents, read_judgements, read_log, read_pairs, read_queries
from jaxca.data.read.columns import MissingColumnError
from jaxca.data.urls import local_copy
from jaxca.errors import JaxcaError, log, suggestion
from jaxca.storage import locations

TASKS_OF_LAYOUT = {
    "judged": ("search",),
    "labelled": ("neighbours", "clusters", "classes", "clusterer", "classifier", "copies"),
    "pairs": ("similarity",),
    "log": ("next-topic",),
}
ON_REQUEST = ("clusterer", "classifier", "copies")
"""These tasks run only if the recipe names them."""
_TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet", ".xlsx"}

Options = dict[str, Any]
Content = tuple[pa.Table, dict[str, Any]]
"""A table with the column `text`, and what the tasks score against."""


@dataclass(frozen=True)
class Dataset:
    """A dataset as the cells read it, from a folder that is named after its content."""

    name: str
    group: str | None
    layout: str
    tasks: tuple[str, ...]
    language: str
    folder: Path
    text_bytes: int

    @property
    def file(self) -> Path:
        return self.folder / "texts.parquet"

    @cached_property
    def texts(self) -> list[str]:
        return pq.read_table(self.file)["text"].to_pylist()

    @cached_property
    def truth(self) -> dict[str, Any]:
        """The queries and judgements, the labels or the ratings."""
        return json.loads((self.folder / "truth.json").read_text("utf-8"))


def prepare(name: str, options: Options, cache: Path) -> Dataset:
    """Read and check a dataset, and keep it under `cache` for the cells."""
    try:
        with ExitStack() as stack:
            paths = [stack.enter_context(local_copy(path)) for path in options["path"]]
            layout = _layout_of_tasks(options["tasks"]) if options.get("tasks") else _layout_of_files(paths, options)
            table, truth = _READERS[layout](paths, options)
    except JaxcaError as error:
        raise JaxcaError(f"the dataset '{name}': {_with_recipe_keys(error)}") from error

    truth_json = json.dumps(truth)
    digest = xxhash.xxh3_64(truth_json.encode())
    for batch in table.to_batches(65_536):
        digest.update(json.dumps(batch.to_pydict()).encode())
    tasks = options.get("tasks") or [task for task in TASKS_OF_LAYOUT[layout] if task not in ON_REQUEST]
    dataset = Dataset(
        name=name,
        group=options.get("group"),
        layout=layout,
        tasks=tuple(task for task in TASKS_OF_LAYOUT[layout] if task in tasks),
        language=options.get("language", "english"),
        folder=cache / digest.hexdigest(),
        text_bytes=table.nbytes,
    )
    dataset.folder.mkdir(parents=True, exist_ok=True)
    # Written once only, because the tokenised corpus is reused for as long as its file is untouched.
    with FileLock(dataset.folder / "lock"):
        if not dataset.file.exists():
            (dataset.folder / "truth.json").write_text(truth_json, "utf-8")
            with locations.output(dataset.file) as partial:
                pq.write_table(table, partial)
    log.info(f"{name}: {', '.join(dataset.tasks)} on {len(table):,} texts")
    return dataset


def _with_recipe_keys(error: JaxcaError) -> str:
    """Return a reader's message, with the recipe's keys in the place of Python's keywords."""
    message = str(error).replace("keep_columns=", "label_column=")
    for key in ("_columns", "_column", "timezone", "date_order", "encoding"):
        message = message.replace(f"{key}=", f'{key} = "…" in the recipe')
    return message


def _layout_of_tasks(tasks: list[str]) -> str:
    layout_of = {task: layout for layout, own in TASKS_OF_LAYOUT.items() for task in own}
    for task in tasks:
        if task not in layout_of:
            raise JaxcaError(f"there is no task '{task}'. {suggestion(task, layout_of)}")
    if len({layout_of[task] for task in tasks}) > 1:
        raise JaxcaError(f"the tasks {tasks} need unlike data. List the file once for each, under two names.")
    return layout_of[tasks[0]]


def _layout_of_files(paths: list[Path], options: Options) -> str:
    """Tell the layout from the options that only one layout has, or else from the names of files and columns."""
    if options.keys() & {"queries", "qrels"} or _named(paths[0], "corpus"):
        return "judged"
    if "label_column" in options:
        return "labelled"
    if options.keys() & {"user_column", "time_column"}:
        return "log"
    file = _tables(paths)[0]
    if file.suffix == ".txt" or _has_column(file, "sentence1", options) or _has_column(file, "text1", options):
        return "pairs"
    if _has_column(file, "label", options):
        return "labelled"
    if _has_column(file, "user", options) and _has_column(file, "time", options):
        return "log"
    if "text_columns" in options or _has_column(file, "text", options):
        return "labelled"  # its reader lists the columns, and asks which one holds the labels
    return "pairs"


def _has_column(file: Path, column: str, options: Options) -> bool:
    blocks: Any = iter_documents(file, text_columns=[column], encoding=options.get("encoding"))
    try:
        with closing(blocks):
            next(blocks, None)
    except MissingColumnError:
        return False
    except JaxcaError:
        # Rated pairs may hold bare quotes that no other table can, so a table that fails is judged by its first line.
        if file.is_file() and {".csv", ".tsv"} & set(file.suffixes):
            with xopen(file, "rb") as stream:
                first_line = stream.readline(1 << 16).decode("utf-8-sig", "ignore").replace("\0", "")
            return column in [cell.strip(' "\r\n').lower() for cell in re.split("[,;|\t]", first_line)]
        return column not in ("sentence1", "text1")  # it holds no text, or else reading it will name the fault
    return True


def _named(folder: Path, stem: str) -> list[Path]:
    return sorted(folder.glob(f"{stem}.*"))


def _tables(paths: list[Path]) -> list[Path]:
    """Return the paths, with a folder's tables in its place. A folder that TFDS prepared counts as one table."""
    files = []
    for path in paths:
        if path.is_dir() and not (path / "features.json").exists():
            inside = (file for file in path.rglob("[!.]*") if file.is_file())
            files += sorted(file for file in inside if _TABLE_SUFFIXES & {suffix.lower() for suffix in file.suffixes})
        else:
            files.append(path)
    if not files:
        raise JaxcaError(f"{paths[0]} holds no table, and no corpus.jsonl with queries.jsonl and qrels.tsv.")
    return files


def _read_judged(paths: list[Path], options: Options) -> Content:
    """Read BEIR's folder, or a corpus whose queries and judgements the recipe names."""
    folder = paths[0]
    encoding = options.get("encoding")
    corpus = _named(folder, "corpus")[:1] or paths
    query_files = [Path(options["queries"])] if "queries" in options else _named(folder, "queries")
    qrels = options.get("qrels") or (_named(folder, "qrels") or _named(folder / "qrels", "test"))[:1]
    if not query_files or not qrels:
        missing = "queries" if not query_files else "qrels"
        raise JaxcaError(f'search needs {missing}, and {folder} has none. Name the file with {missing} = "…".')

    columns: dict[str, Any] = {key: options[key] for key in options.keys() & {"text_columns", "id_column"}}
    if _TABLE_SUFFIXES & set(corpus[0].suffixes):
        columns.setdefault("text_columns", ["title", "text"] if _has_column(corpus[0], "title", options) else ["text"])
        columns.setdefault("id_column", "_id" if _has_column(corpus[0], "_id", options) else "id")
    documents = read_documents(corpus, encoding=encoding, **columns)
    ids = documents.ids or [str(row) for row in range(len(documents.texts))]

    grades: dict[str, dict[str, int]] = {}
    for file in qrels:
        for query, own in read_judgements(file, encoding=encoding).items():
            grades.setdefault(query, {}).update(own)
    written = read_queries(query_files[0], encoding=encoding)
    queries = {query: text for query, text in zip(written.ids or (), written.texts, strict=True) if grades.get(query)}
    if not queries:
        raise JaxcaError(f"no query has judgements, which name queries like {list(grades)[:3]}. Check the files' ids.")
    relevant = {document for query in queries for document, grade in grades[query].items() if grade > 0}
    absent = relevant - set(ids)
    if absent == relevant:
        raise JaxcaError(
            f"the corpus holds none of the relevant documents: its ids are like {ids[:3]}, and theirs like "
            f"{sorted(relevant)[:3]}. Choose the ids with id_column=."
        )
    if absent:
        log.warning(
            f"{folder.name} lacks {len(absent):,} of {len(relevant):,} relevant documents. They count as missed."
        )
    return _text_table(documents.texts), {"ids": ids, "queries": queries, "grades": {q: grades[q] for q in queries}}


def _read_labelled(paths: list[Path], options: Options) -> Content:
    """Read texts with labels. Those with no label, or one too rare to be in every fold, are trained on but unscored."""
    column = options.get("label_column", "label")
    columns = {key: options[key] for key in options.keys() & {"text_columns", "id_column", "encoding"}}
    documents = read_documents(_tables(paths), keep_columns=[column], **columns)
    written = np.array([label.strip() for label in documents.columns[column]], object)
    _, classes, counts = np.unique(written, return_inverse=True, return_counts=True)
    rows = np.flatnonzero((counts[classes] >= FOLDS) & (written != ""))
    if len(set(written[rows])) < 2:
        raise JaxcaError(f"fewer than two labels in '{column}' have {FOLDS} texts each. Choose another label_column=.")
    if len(rows) < len(written):
        log.warning(
            f"{paths[0].name}: {len(written) - len(rows):,} texts have no label or a rare one, and are unscored."
        )
    ids = [documents.ids[row] if documents.ids else str(row) for row in rows]
    return _text_table(documents.texts), {"rows": rows.tolist(), "ids": ids, "labels": written[rows].tolist()}


def _read_rated(paths: list[Path], options: Options) -> Content:
    """Read rated pairs. Their texts are shuffled, so that no system can learn a pair from its place in the corpus."""
    texts: list[str] = []
    ratings: list[float] = []
    files: list[str] = []
    for path in paths:
        for file in _tables([path]):
            pairs = read_pairs(file, encoding=options.get("encoding"))
            if len(set(pairs.scores)) < 2:
                raise JaxcaError(f"the ratings in {file.name} do not vary, so that nothing can correlate with them.")
            name = file.relative_to(path if path.is_dir() and len(paths) == 1 else path.parent).as_posix()
            texts += [text for pair in zip(pairs.first, pairs.second, strict=True) for text in pair]
            ratings += pairs.scores.tolist()
            files += [name] * len(pairs.scores)
    names = list(dict.fromkeys(files))
    subsets = {}
    for subset, patterns in options.get("subsets", {}).items():
        subsets[subset] = [name for name in names if any(fnmatch.fnmatchcase(name, one) for one in patterns)]
        if not subsets[subset]:
            raise JaxcaError(f"no file matches the subset '{subset}'. The files are like {names[:3]}.")
    order = np.random.default_rng(0).permutation(len(texts))
    rows = np.argsort(order).reshape(-1, 2).tolist()
    truth = {"rows": rows, "ratings": ratings, "files": files, "subsets": subsets}
    return _text_table([texts[place] for place in order]), truth


def _read_log(paths: list[Path], options: Options) -> Content:
    """Read a log. Its times become text, so that each keeps its own offset."""
    keys = options.keys() & {"user_column", "time_column", "timezone", "date_order", "encoding"}
    (text_column, *others) = options.get("text_columns", ["text"])
    if others:
        raise JaxcaError("a log has one column of text. Name only one.")
    try:
        since = np.datetime64(options.get("since", "0001-01-01"), "us")
    except ValueError as error:
        raise JaxcaError(f'since must be a date such as "2008-01-01", not {options["since"]!r}.') from error
    parts = []
    for file in _tables(paths):
        rows = read_log(file, text_column=text_column, **{key: options[key] for key in keys})
        instants = rows.instants.astype("datetime64[us]")
        clocks = np.datetime_as_string(instants + rows.offsets.astype("timedelta64[s]")).tolist()
        times = [clock + _offset_text(offset) for clock, offset in zip(clocks, rows.offsets.tolist(), strict=True)]
        parts.append(pa.table({"user": rows.users, "time": times, "text": rows.texts}).filter(instants >= since))
    return pa.concat_tables(parts), {}


def _offset_text(seconds: int) -> str:
    hours, minutes = divmod(abs(seconds) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _text_table(texts: list[Any]) -> pa.Table:
    strings = [text if isinstance(text, str) else " ".join(text) for text in texts]
    return pa.table({"text": pa.array(strings, pa.large_string())})


_READERS = {"judged": _read_judged, "labelled": _read_labelled, "pairs": _read_rated, "log": _read_log}
