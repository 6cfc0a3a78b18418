"""Datasets that TensorFlow Datasets has prepared, read without TensorFlow and without a download."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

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

    def read(self, wanted: Sequence[Column]) -> Iterator[TableRows]:
        """Return the wanted features in blocks."""
        return read_records(enumerate(self.examples()), wanted, str(self.path), "example")

    def examples(self) -> Iterator[dict[str, Any]]:
        """Return every example, with plain Python values."""
        tfds = import_extra("tensorflow_datasets", "tfds")
        name, split = self.path.as_posix(), ""
        if name.startswith(PREFIX):
            name, split = _NAME_AND_SPLIT.findall(name.removeprefix(PREFIX))[0]
        try:
            if Path(name, "features.json").is_file():
                builder = tfds.builder_from_directory(name)
            else:
                # Unlike tfds.builder, this looks only on disk.
                builder = tfds.core.read_only_builder.builder_from_files(name)
            splits = list(builder.info.splits)
            split = split or (splits[0] if len(splits) == 1 else "train")
            if split.isidentifier() and split not in [*splits, "all"]:
                raise JaxcaError(f"{self.path} has no split '{split}'. {suggestion(split, splits)}")
            examples = builder.as_data_source(split=split)
        except JaxcaError:
            raise
        except Exception as error:  # TFDS raises many kinds, AssertionError among them
            cause = str(error).strip().partition("\n")[0]
            raise JaxcaError(
                f"cannot read {self.path}: {cause:.200} Set TFDS_DATA_DIR if it is not in the usual place. "
                f'Prepare it first: run `pip install tensorflow`, then python -c "{_PREPARE.format(name)}"'
            ) from error
        return ({key: _decoded(value) for key, value in example.items()} for example in examples)


def _decoded(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return as_label(value) if isinstance(value, bytes) else value
