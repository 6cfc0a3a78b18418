"""Rated pairs of texts: two texts and a score, which comes first or last, with or without a header."""

import math
import re
from dataclasses import dataclass

import numpy as np
from jaxtyping import Float64

from jaxca.data.read.columns import fold
from jaxca.data.read.grids import Row
from jaxca.data.read.judgements import are_judgements
from jaxca.data.read.locations import find_file
from jaxca.data.read.tables import all_rows
from jaxca.data.read.workbooks import refuse_error_cells
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, check_keywords, log

_SHAPE = (
    "Each row needs two texts and a score, with the score first or last; "
    "among more columns, name them sentence1, sentence2 and score."
)
_HEADING = re.compile(r"(?!-?inf)[^\W\d]\D*([(\[].*|\d-\d)?")  # "Score (0-5)", but no damaged score like "about 4"
_SCORE_NAMES = {"score", "similarity", "similarity score", "label", "rating", "gold"}
_UNRATED = {"", "na", "n/a", "#n/a", "nan", "null"}


@dataclass
class Pairs:
    """Pairs of texts, and how similar each pair was rated."""

    first: list[str]
    second: list[str]
    scores: Float64[np.ndarray, " pairs"]


@check_keywords()
def read_pairs(path: Location, *, encoding: str | None = None) -> Pairs:
    """Read the rated pairs of a file, in order. Unrated ones are skipped, and counted in a notice."""
    file = find_file(path, encoding)
    table = [(line, cells) for line, cells in all_rows(file, _count_rated) if "".join(cells).strip()]
    if are_judgements(table):
        raise JaxcaError(
            f"{file.name} holds relevance judgements, which rate ids, not pairs of texts. "
            "Give it to `jaxca evaluate` as --qrels, with the queries as --queries."
        )
    start, (score, first, second), width = _layout(table, file.name)
    firsts = []
    seconds = []
    scores = []
    blank = []
    for line, cells in table[start:]:
        if len(cells) <= max(first, second) or "".join(cells[width:]).strip():
            raise JaxcaError(f"{file.name}, line {line} has {len(cells)} cell(s), not {width}. {_SHAPE}")
        if score >= len(cells) or fold(cells[score]) in _UNRATED:
            continue
        refuse_error_cells([cells[first], cells[second], cells[score]])
        value = _number(cells[score])
        if value is None:
            raise JaxcaError(f"{file.name}, line {line}: the score {cells[score]!r:.40} is not a number. {_SHAPE}")
        if not (cells[first].strip() and cells[second].strip()):
            blank.append(line)
        firsts.append(cells[first])
        seconds.append(cells[second])
        scores.append(value)
    unrated = len(table) - start - len(scores)
    if unrated:
        log.warning(f"{file.name}: skipped {unrated:,} pair(s) with no score")
    if blank:
        log.warning(f"{file.name}: {len(blank):,} rated pair(s) have an empty text; check line {blank[0]}")
    return Pairs(firsts, seconds, np.array(scores, np.float64))


def _layout(table: list[Row], source: str) -> tuple[int, tuple[int, int, int], int]:
    """Return the first row of data, the columns of the score and of both texts, and the number of columns."""
    used = sorted({column for _, cells in table for column, cell in enumerate(cells) if cell.strip()})
    for row, (_, cells) in enumerate(table):
        if any(_number(cell) is not None for cell in cells) and sum(map(bool, cells)) > 1:
            break
        names = [fold(cell) for cell in cells]
        texts = [i for i, name in enumerate(names) if name.startswith(("sent", "text")) and "id" not in name]
        scores = [i for i, name in enumerate(names) if name in _SCORE_NAMES]
        if len(texts) == 2 and scores:
            texts.sort(key=names.__getitem__)
            return row + 1, (scores[0], texts[0], texts[1]), len(cells)
    if len(used) < 3:
        raise JaxcaError(f"{source} holds no rated pairs. {_SHAPE}")
    left, middle, right = used[:3]

    def rated(column: int) -> list[int]:
        return [
            row for row, (_, cells) in enumerate(table) if len(cells) > right and _number(cells[column]) is not None
        ]

    score, first, second = (left, middle, right) if len(rated(left)) > len(rated(right)) else (right, left, middle)
    rows = rated(score)
    if not rows:
        raise JaxcaError(f"{source} holds no rated pairs. {_SHAPE}")
    # Above the first score there may be titles, one header, and unrated pairs.
    whole = [row for row, (_, cells) in enumerate(table) if len(cells) > second and cells[first] and cells[second]]
    start = min([*whole[:1], rows[0]])
    heading = "".join(table[start][1][score : score + 1])
    if fold(heading) not in _UNRATED and _HEADING.fullmatch(fold(heading)):
        start += 1
    if start:
        log.info(f"{source}: the pairs start on line {table[start][0]}")
    return start, (score, first, second), right + 1


def _count_rated(head: list[Row]) -> tuple[int, int]:
    """Score a delimiter by the rows that it splits into three or more cells, first counting those with a number."""
    wide = [cells for _, cells in head if len(cells) >= 3]
    return sum(any(_number(cell) is not None for cell in cells) for cells in wide), len(wide)


def _number(cell: str) -> float | None:
    try:
        value = float(fold(cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
