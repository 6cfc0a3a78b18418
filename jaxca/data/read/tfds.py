"""Datasets that TensorFlow Datasets has prepared, read without TensorFlow and without a download."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from jaxca.data.read import limits
from jaxca.data.read.columns import Column, TableRows
from jaxca.data.read.documents import as_label
from jaxca.data.read.records import read_records
from jaxca.errors import JaxcaError, import_extra, suggestion

PREFIX = "tfds:"
# Not `tfds build`, which also imports Apache Beam and more. Many datasets need TensorFlow to be prepared.
_PREPARE = "import tensorflow_datasets as tfds; tfds.builder('{}', file_format='array_record').download_and_prepare()"
_NAME_AND_SPLIT = re.compile(r"((?:[A-Za-z]:/)?[^:]*):?(.*)")  # the colon of a Windows drive starts no split


def is_tfds(path: Path) -> bool:
    """Tell whether a path is `tfds:NAME[:SPLIT]`, or a folder that TFDS has prepared."""
    return path.as_posix().startswith(PREFIX) or (path.is_dir() and (path / "features.json").is_file())


@dataclass(frozen=True)
class Dataset:
    """One split of a prepared dataset: the one that `path` names, or else `train` or the only one."""

    path: Path
    name: str
    stamp: str | None = None
    """Given for a copy, whose own files have no lasting times."""
    copy: Any = None
    """Keeps a temporary copy from being deleted."""

    @property
    def identity(self) -> tuple[Any, ...]:
        """What a reading of the dataset depends on."""
        if self.stamp:
            return self.name, self.stamp
        builder, split = self._builder_and_split
        files = sorted(Path(builder.data_dir).iterdir())
        return split, [(str(file.absolute()), file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    @property
    def size(self) -> int:
        return sum(size for size, _ in self.runs())

    def runs(self) -> Iterator[tuple[int, range]]:
        """Yield the bytes and the examples of each shard. None of them spans two of the dataset's files."""
        builder, split = self._builder_and_split
        with self._explaining():
            files = builder.info.splits[split].file_instructions
        whole = builder.info.splits.values()
        example_bytes = max(
            1, sum(part.num_bytes for part in whole) // max(1, sum(part.num_examples for part in whole))
        )
        start = number = 0
        for file in files:
            stop = start + file.take
            while start < stop:
                characters, documents = limits.shard_size(number)
                rows = range(start, min(stop, start + min(documents, characters // example_bytes + 1)))
                yield len(rows) * example_bytes, rows
                start = rows.stop
                number += 1

    def read(self, wanted: Sequence[Column], rows: range | None = None) -> Iterator[TableRows]:
        """Return the wanted features of all examples, or of these, in blocks."""
        examples = enumerate(self.examples(rows), rows.start if rows else 0)
        return read_records(examples, wanted, self.name, lambda number: f"{self.name}, example {number}")

    def examples(self, rows: range | None = None) -> Iterator[dict[str, Any]]:
        """Yield all examples, or these, with plain Python values."""
        builder, split = self._builder_and_split
        with self._explaining():
            source = builder.as_data_source(split=split)
            rows = range(len(source)) if rows is None else rows
            for start in range(0, len(rows), limits.BATCH_ROWS):
                for example in source.__getitems__(rows[start : start + limits.BATCH_ROWS]):
                    yield {key: _decoded(value) for key, value in example.items()}

    @property
    def _name_and_split(self) -> tuple[str, str]:
        name = self.path.as_posix()
        return _NAME_AND_SPLIT.findall(name.removeprefix(PREFIX))[0] if name.startswith(PREFIX) else (name, "")

    @cached_property
    def _builder_and_split(self) -> tuple[Any, str]:
        tfds = import_extra("tensorflow_datasets", "tfds")
        name, split = self._name_and_split
        with self._explaining():
            if Path(name, "features.json").is_file():
                builder = tfds.builder_from_directory(name)
            else:
                # Unlike tfds.builder, this looks only on disk.
                builder = tfds.core.read_only_builder.builder_from_files(name)
            splits = list(builder.info.splits)
            split = split or (splits[0] if len(splits) == 1 else "train")
        if split.isidentifier() and split not in [*splits, "all"]:
            raise JaxcaError(f"{self.name} has no split '{split}'. {suggestion(split, splits)}")
        return builder, split

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        name, _ = self._name_and_split
        try:
            yield
        except JaxcaError:
            raise
        except Exception as error:  # TFDS raises many kinds, AssertionError among them
            cause = str(error).strip().partition("\n")[0]
            raise JaxcaError(
                f"cannot read {self.name}: {cause:.200} Set TFDS_DATA_DIR if it is not in the usual place. "
                f'Prepare it first: run `pip install tensorflow`, then python -c "{_PREPARE.format(name)}"'
            ) from error


def _decoded(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return as_label(value) if isinstance(value, bytes) else value
