"""Datasets that TensorFlow Datasets has prepared, read without TensorFlow and without a download."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from jaxca.data.read.columns import Block, Column
from jaxca.data.read.documents import as_label
from jaxca.data.read.records import read_records
from jaxca.errors import JaxcaError, import_extra, suggestion

PREFIX = "tfds:"


def is_tfds(path: Path) -> bool:
    return path.as_posix().startswith(PREFIX) or (path.is_dir() and (path / "features.json").is_file())


def read_tfds(path: Path, wanted: Sequence[Column]) -> Iterator[Block]:
    """`tfds:NAME[:SPLIT]`, or a prepared folder. The split is `train`, or the only one, unless named."""
    tfds = import_extra("tensorflow_datasets", "tfds")
    name, _, split = path.as_posix().removeprefix(PREFIX).partition(":")
    try:
        if Path(name, "features.json").is_file():
            builder = tfds.builder_from_directory(name)
        else:
            # Unlike tfds.builder, this looks only on disk.
            builder = tfds.core.read_only_builder.builder_from_files(name)
        splits = list(builder.info.splits)
        split = split or (splits[0] if len(splits) == 1 else "train")
        if split.isidentifier() and split not in [*splits, "all"]:
            raise JaxcaError(f"{path} has no split '{split}'. {suggestion(split, splits)}")
        examples = builder.as_data_source(split=split)
    except JaxcaError:
        raise
    except Exception as error:  # TFDS raises many kinds, AssertionError among them
        raise JaxcaError(
            f"cannot read {path}: {str(error).strip().splitlines()[0]:.200} Prepare it first with "
            "`tfds build NAME --file_format=array_record`, and set TFDS_DATA_DIR if it is not in the usual place."
        ) from error
    records = ({key: _decoded(value) for key, value in example.items()} for example in examples)
    return read_records(enumerate(records), wanted, str(path), "example")


def _decoded(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return [_decoded(item) for item in value]
    return as_label(value) if isinstance(value, bytes) else value
