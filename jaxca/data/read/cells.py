"""The values in a column of cells as people type them: names, numbers and dates."""

import math
import re
import unicodedata

import numpy as np
from jaxtyping import Float64

from jaxca.data.read.times import TimeReader
from jaxca.errors import JaxcaError

_AROUND_A_NUMBER = re.compile(r"[\s'’%$£¥€₹₩₽]")
_WRITTEN_WITH = {
    mark: re.compile(rf"[-+]?([1-9]\d{{0,2}}(\{group}\d\d\d?)*\{group}\d\d\d|\d*)(\{mark}\d*)?([eE][-+]?\d+)?")
    for mark, group in (".,", ",.")
}
"""A number for each decimal mark. The other mark then groups its digits."""


def plain_name(cell: str) -> str:
    """Return a name without its spacing and letter case. A code such as `aB3x`, or one letter, keeps its case."""
    name = " ".join(unicodedata.normalize("NFC", cell).split())
    is_words = name in (name.lower(), name.upper(), name.title(), name.capitalize()) and not _has_digit(name)
    return name.casefold() if is_words and len(name) > 1 else name


def read_numbers(cells: list[str]) -> Float64[np.ndarray, " cells"]:
    """Return each cell's number, or NaN for one without digits. The whole column tells its decimal mark."""
    written = {cell: _AROUND_A_NUMBER.sub("", cell).replace("−", "-") for cell in cells if _has_digit(cell)}
    misfits = {m: [cell for cell, text in written.items() if not p.fullmatch(text)] for m, p in _WRITTEN_WITH.items()}
    if all(misfits.values()):
        raise JaxcaError(f"{min(misfits.values(), key=len)[0]!r:.40} is no number, or is not written like the others.")
    if not any(misfits.values()) and (doubtful := next((cell for cell in written if "," in cell), None)):
        raise JaxcaError(f"the comma in {doubtful!r:.40} could mark decimals or thousands.")
    plain = str.maketrans({",": ".", ".": None} if misfits["."] else {",": None})
    return np.array([float(written[cell].translate(plain)) if cell in written else math.nan for cell in cells])


def read_dates(cells: list[str]) -> list[str]:
    """Return each cell's own date and time as ISO text, or nothing for one without digits."""
    written, reader = [cell for cell in cells if _has_digit(cell)], TimeReader("UTC", None, None)
    if not written:
        return [""] * len(cells)
    whole = [(c + "-01-01")[:10] if re.fullmatch(r"\d{4}(-\d\d)?", c) else c for c in map(str.strip, written)]
    try:
        reader.add(whole, "value {}".format, range(1, len(whole) + 1))
        instants, offsets, _ = reader.finish()
    except JaxcaError as error:  # its advice is for logs
        raise JaxcaError(str(error).rpartition(". ")[0] + ".") from error
    local = np.datetime_as_string((instants + offsets.astype(np.int64) * 1_000_000).astype("datetime64[us]"))
    dates = dict(zip(written, local.tolist(), strict=True))
    return [dates.get(cell, "") for cell in cells]


def _has_digit(cell: str) -> bool:
    return bool(re.search(r"\d", cell))
