"""JSON Lines, and Python's dicts: rows that each name their own columns."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from jaxca.data.read.cells import WrittenNumber
from jaxca.data.read.columns import Column, TableRows, find_column, no_column
from jaxca.data.read.files import File, TextFile
from jaxca.data.read.limits import in_blocks
from jaxca.errors import JaxcaError, log

_DECODER = json.JSONDecoder(parse_int=WrittenNumber, parse_float=WrittenNumber, strict=False)
_BREAKS = re.compile(r'"(?:[^"\\]|\\.)*+"|\n\s*')


def read_json(file: TextFile, wanted: Sequence[Column]) -> Iterator[TableRows]:
    """Yield the wanted values of JSON Lines or of a JSON array."""
    records, place = json_records(file)
    return read_records(records, wanted, file.name, place, is_start=file.start == 0)


def json_records(file: TextFile) -> tuple[Iterator[tuple[int, Any]], Callable[[int], str]]:
    """Return the numbered objects of JSON Lines or of a JSON array, and what messages call one of the numbers."""

    def parse(text: str, line: int) -> Any:
        try:
            return _DECODER.decode(text)
        except json.JSONDecodeError as error:
            raise JaxcaError(
                f"{file.place(line + error.lineno - 1)} is not JSON ({error.msg}, column {error.colno}). "
                "Write one whole object on each line."
            ) from error

    if file.start == 0 and file.starts_with("["):
        return enumerate(parse("".join(file.chunks()), 1), 1), lambda item: f"{file.name}, item {item}"
    return ((line, parse(text, line)) for line, text in enumerate(file.lines(), 1) if text.strip()), file.place


def read_records(
    records: Iterable[tuple[int, Any]],
    wanted: Sequence[Column],
    source: str,
    place: Callable[[int], str],
    is_start: bool = True,
) -> Iterator[TableRows]:
    """Yield the wanted values of numbered mappings. Many writers leave out nulls, so a key may be absent in some.

    A key that is absent from the whole first block, at the start of a table, is taken for a wrong name.
    """
    absent: Counter[Column] = Counter()
    seen: dict[Any, None] = {}
    total = 0

    @cache
    def spelling(keys: tuple[Any, ...], name: str) -> Any:
        seen.update(dict.fromkeys(keys))
        position = find_column(keys, name, source)
        return None if position is None else keys[position]

    def value(record: Mapping[Any, Any], column: Column) -> Any:
        key = spelling(tuple(record), column.name)
        absent[column] += key is None
        return record.get(key)

    def rows() -> Iterator[tuple[Any, ...]]:
        for number, record in records:
            if type(record) is not dict and not isinstance(record, Mapping):
                raise JaxcaError(
                    f'{place(number)} is {record!r:.60}. Give an object such as {{"{wanted[-1].name}": ...}}.'
                )
            yield number, *[record[c.name] if c.name in record else value(record, c) for c in wanted]

    for block in in_blocks(rows(), lambda row: len(str(row[-1]))):
        total += len(block)
        for column in wanted:
            if is_start and absent[column] >= total:
                raise no_column(seen, column, source)
        numbers, *columns = map(list, zip(*block, strict=True))
        yield TableRows(columns, place, numbers)
    for column, count in absent.items():
        if count:
            log.warning(f"{source}: {count:,} row(s) have no '{column.name}', which is read as empty")


def json_texts(file: File) -> Iterator[str]:
    """Yield the objects of `json_records` as they are written, each on one line."""
    for number, record in json_records(file)[0]:
        if not isinstance(record, dict):
            raise JaxcaError(f"{file.name}: record {number} is {record!r:.60}. Give an object with named values.")
    if not file.starts_with("["):
        yield from filter(str.strip, file.lines())
        return
    content = "".join(file.chunks())
    start = content.find("{")
    while start >= 0:
        stop = _DECODER.raw_decode(content, start)[1]
        text = content[start:stop]
        start = content.find("{", stop)
        # A line break is layout, unless it stands inside a string, where strict JSON would escape it.
        yield _BREAKS.sub(lambda match: match[0].replace("\n", "\\n") if match[0][0] == '"' else " ", text)
