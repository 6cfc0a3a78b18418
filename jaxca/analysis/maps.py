"""Maps of documents, as pictures and as an interactive page. Users' text is never read as markup or mathtext."""

import html
import math
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jaxca.analysis.figures import caption, new_figure, save_figure
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError, import_extra

Points = Float[np.ndarray, "documents 2"]

MOST_NAMES = 40
HOVER_CHARACTERS = 400
NAME_ROOM = (0.2, 0.03)
"""The width and height that a name takes, as shares of the map's."""
_COLOURS = (
    *("#1f77b4", "#ff7f0e", "#2ca02c", "#d62728", "#9467bd", "#8c564b", "#e377c2", "#bcbd22", "#17becf", "#393b79"),
    *("#aec7e8", "#ffbb78", "#98df8a", "#ff9896", "#c5b0d5", "#c49c94", "#f7b6d2", "#637939", "#e7ba52", "#7b4173"),
)
_GREY = "#d9d9d9"
_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<title>Map of documents</title>
<link rel="icon" href="data:,">
<style>body { margin: 0 }</style>
"""


class Map(NamedTuple):
    """Documents as points in the plane."""

    title: str
    points: Points
    labels: Sequence[str] | None = None
    """Each point's, which gives its colour."""
    places: Sequence[str] | None = None
    """The name of each point's cluster, which is written where that cluster lies."""

    def series(self) -> list[tuple[str, str, Int[np.ndarray, " rows"]]]:
        """Return each colour's caption and rows. The commonest labels get one each, and the others share grey."""
        groups = _largest_first(self.labels or [""] * len(self.points))
        found = [(caption(name, 40) or "(blank)", c, rows) for (name, rows), c in zip(groups, _COLOURS, strict=False)]
        found.sort(key=lambda own: re.sub(r"\d+", lambda digits: digits[0].zfill(9), own[0]))
        others = [rows for _, rows in groups[len(found) :]]
        return [*found, ("(other)", _GREY, np.concatenate(others))] if others else found

    def names(self) -> list[tuple[str, float, float]]:
        """Return the largest clusters' names, each where its points are densest and no other name stands."""
        found = []
        taken = np.empty((0, 2))
        size = np.ptp(self.points, axis=0) + 1e-9
        for name, rows in _largest_first(self.places or [])[:MOST_NAMES]:
            own = self.points[rows[:500]] / size
            density = np.exp(-np.square((own[:, None] - own) / 0.06).sum(2)).sum(1)
            free = (np.abs(own[:, None] - taken) > NAME_ROOM).any(2).all(1)
            taken = np.vstack([taken, own[(density * np.where(free, 1, 0.01)).argmax()]])
            x, y = (taken[-1] * size).tolist()
            found.append((caption(name, 40), x, y))
        return found


def layout(vectors: Float[np.ndarray, "documents dim"], seed: int = 0) -> Points:
    """Place documents in the plane by t-SNE."""
    tsne = import_extra("sklearn.manifold", "plot").TSNE
    if len(vectors) < 4:
        raise JaxcaError(f"a map needs at least 4 documents with words, and there are {len(vectors)}.")
    start = "pca" if np.ptp(vectors, axis=0).any() else "random"  # equal vectors have no main direction
    embedding = tsne(perplexity=min(30, (len(vectors) - 1) / 3), max_iter=500, init=start, random_state=seed)
    return embedding.fit_transform(unit(vectors))


def draw(path: Path, panels: Sequence[Map]) -> None:
    """Draw maps with the same labels side by side, in the format that the path's ending tells."""
    across = min(len(panels), 3)
    down = math.ceil(len(panels) / across)
    side = 8 if len(panels) == 1 else 4
    figure = new_figure(side * across + 2.5, side * down)
    box = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 1.5}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, number)
        series = panel.series()
        style = {"s": min(30, side * 2500 / len(panel.points)), "linewidths": 0}
        dots = [axes.scatter(*panel.points[rows].T, color=colour, **style) for _, colour, rows in series]
        for name, x, y in panel.names():
            axes.text(x, y, name, fontsize=8, ha="center", va="center", bbox=box, parse_math=False)
        axes.set_title(panel.title, parse_math=False)
        axes.set_axis_off()
    if panel.labels:
        legend = figure.legend(dots, [" "] * len(dots), loc="outside right center", frameon=False, fontsize=9)
        for text, handle, (name, _, _) in zip(legend.get_texts(), legend.legend_handles, series, strict=True):
            text.set(text=name, parse_math=False)
            handle.set_sizes([40])
    save_figure(figure, path)


def write_page(path: Path, drawn: Map, documents: Sequence[tuple[str, str]]) -> None:
    """Write one page that needs no network, with zoom, and each point's id and text on hover."""

    def escaped(text: str) -> str:
        return html.escape(text, quote=False)  # Plotly reads some tags, and these three entities

    def hover(row: int) -> str:
        name, text = documents[row]
        facts = dict.fromkeys([name, *(own[row] for own in (drawn.places, drawn.labels) if own)])
        lines = textwrap.wrap(caption(text, HOVER_CHARACTERS), 70)
        return "<br>".join([f"<b>{escaped(' · '.join(caption(fact, 40) for fact in facts))}</b>", *map(escaped, lines)])

    size = 10 if len(drawn.points) < 300 else 6
    traces = [
        {"mode": "markers", "name": escaped(name), "marker": {"color": colour, "size": size}}
        | dict(zip("xy", drawn.points[rows].T.astype(float).round(3).tolist(), strict=True))
        | {"hoverinfo": "text", "hovertext": list(map(hover, rows.tolist()))}
        for name, colour, rows in drawn.series()
    ]
    style = {"showarrow": False, "bgcolor": "rgba(255,255,255,0.75)"}
    arrangement = {
        "title": {"text": escaped(drawn.title)},
        "annotations": [{"text": escaped(name), "x": x, "y": y} | style for name, x, y in drawn.names()],
        "xaxis": {"visible": False},
        "yaxis": {"visible": False},
        "dragmode": "pan",
        "hoverlabel": {"align": "left", "bgcolor": "white"},
        "margin": {"l": 20, "r": 20, "t": 50, "b": 20},
    }
    buttons = ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]
    config = {"scrollZoom": True, "displaylogo": False, "responsive": True, "modeBarButtons": [buttons]}
    options = {"full_html": False, "validate": False, "default_height": "100vh", "div_id": "map"}
    body = import_extra("plotly.io", "plot").to_html({"data": traces, "layout": arrangement}, config, **options)
    path.write_text(_PAGE + body, encoding="utf-8")


def _largest_first(labels: Sequence[str]) -> list[tuple[str, Int[np.ndarray, " rows"]]]:
    rows: dict[str, list[int]] = {}
    for row, label in enumerate(labels):
        rows.setdefault(label, []).append(row)
    return [(label, np.array(rows[label])) for label in sorted(rows, key=lambda label: (-len(rows[label]), label))]
