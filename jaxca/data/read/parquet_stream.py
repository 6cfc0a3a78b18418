"""A Parquet file that is written table by table, although a later table may not have the first one's types."""

import base64
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from jaxca.data.read.cells import common_type, converted, joined_array


class ParquetStream:
    """Appends tables to a file. A JSON column can be empty in one block, numbers in the next, and then text.

    A column that comes as a dictionary is read back as its plain values.
    """

    def __init__(self, path: Path, options: dict[str, Any]) -> None:
        """Prepare to write to `path` with these options of `pyarrow.parquet.ParquetWriter`."""
        self._path = path
        self._options = options
        self._writer: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._writer is not None:
            self._writer.close()

    def write(self, table: pa.Table) -> None:
        """Append a table. Columns that it lacks are empty, as are its new columns in the rows before it."""
        if self._writer is None:
            self._open(table.schema)
        if not table.schema.equals(self._writer.schema):
            table = self._conformed(table.cast(_without_dictionaries(table.schema)))
        self._writer.write_table(table)

    def add_metadata(self, metadata: dict[str, str]) -> None:
        """Put strings into the file's footer."""
        self._writer.add_key_value_metadata(metadata)

    def _open(self, schema: pa.Schema) -> None:
        self._writer = pq.ParquetWriter(self._path, schema, store_schema=False, **self._options)
        # Under this key, Arrow looks for the types to give back.
        self.add_metadata({"ARROW:schema": base64.b64encode(_without_dictionaries(schema).serialize()).decode()})

    def _conformed(self, table: pa.Table) -> pa.Table:
        """Return a table in the file's types, after changing those that do not suit it."""
        for name in table.column_names:
            if not self._fits(name, table[name]):
                table = self._widen(name, table)
        schema = self._writer.schema
        columns = [converted(_column_or_nulls(table, field.name), field.type) for field in schema]
        return pa.Table.from_arrays(columns, schema=schema)

    def _fits(self, name: str, column: Any) -> bool:
        if name not in self._writer.schema.names:
            return False
        kind = self._writer.schema.field(name).type
        if pa.types.is_dictionary(kind):
            return False
        return bool(column.type == kind or common_type([pa.nulls(0, kind), column]) == kind)

    def _widen(self, name: str, table: pa.Table) -> pa.Table:
        """Write the file again with a type that suits the table's column too, and return the table with that type."""
        self._writer.close()
        earlier_path = self._path.replace(self._path.with_name(f"{self._path.name}.earlier"))
        try:
            with pq.ParquetFile(earlier_path) as earlier:
                has_column = name in earlier.schema_arrow.names
                before = earlier.read([name])[name] if has_column else pa.nulls(earlier.metadata.num_rows)
                whole = joined_array([before, table[name]])
                schema = _with_column(earlier.schema_arrow.empty_table(), name, whole[:0]).schema
                self._open(schema)
                start = 0
                for group in map(earlier.read_row_group, range(earlier.num_row_groups)):
                    self._writer.write_table(_with_column(group, name, whole.slice(start, len(group))))
                    start += len(group)
        finally:
            earlier_path.unlink()
        return _with_column(table, name, whole[start:])


def _without_dictionaries(schema: pa.Schema) -> pa.Schema:
    return pa.schema(
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field for field in schema
    )


def _column_or_nulls(table: pa.Table, name: str) -> Any:
    return table[name] if name in table.column_names else pa.nulls(len(table))


def _with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    columns = dict(zip(table.column_names, table.columns, strict=True))
    return pa.table(columns | {name: column})
