"""What all pictures share."""

import warnings
from pathlib import Path
from typing import Any

from jaxca.errors import import_extra, log


def caption(text: str, longest: int) -> str:
    """Return the start of a text, with nothing that cannot be printed."""
    start = "".join(character if character.isprintable() else " " for character in text[:longest])
    return start + "…" if len(text) > longest else start


def save_figure(figure: Any, path: Path) -> None:
    """Write a figure, with one notice in the place of a warning for each letter that the font lacks."""
    with warnings.catch_warnings(record=True) as raised:
        warnings.filterwarnings("always", "Glyph|Matplotlib currently does not support")
        figure.savefig(path, dpi=110)
    if any("Glyph" in str(warning.message) for warning in raised):
        log.warning("matplotlib's font lacks some of these letters. Set its font.family, or write .html.")


def new_figure(width: float, height: float) -> Any:
    """Return a matplotlib figure of this size in inches, which needs no display."""
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
