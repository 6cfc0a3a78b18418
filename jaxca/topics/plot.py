"""Topics over time, as a picture."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxca.errors import import_extra
from jaxca.topics.trends import SliceCounts


def shades(counts: SliceCounts) -> Float[np.ndarray, "slices topics"]:
    """Return each topic's percentage of its slice. A slice under half the mean size is paler in proportion."""
    sizes = counts.sum(1, keepdims=True)
    return 100 * counts / np.maximum(sizes, sizes.mean() / 2)


def plot_topics(description: dict[str, Any], path: Path, most: int = 50) -> None:
    """Draw a shaded row for each of the largest topics of `NextTopicPredictor.describe()`, below the slices' sizes."""
    starts = np.array([entry["start"].removesuffix("Z") for entry in description["slices"]], "datetime64[s]")
    counts = np.array([entry["counts"] for entry in description["slices"]])
    shares = shades(counts)
    width = np.timedelta64(round(86_400 * description["slice_days"]), "s")
    # Ordered by when each had its day, so that the log's story runs along the diagonal.
    shown = np.argsort(-counts.sum(0), kind="stable")[:most]
    shown = shown[np.argsort((np.arange(len(shares)) @ shares[:, shown]) / shares[:, shown].sum(0).clip(1e-9))]
    # Each slice has two edges of its own; the cell between two slices is blank, and has width only at a gap.
    edges = np.stack([starts, starts + width], 1).ravel()
    cells = np.full((len(shown), len(edges) - 1), np.nan)
    cells[:, ::2] = shares[:, shown].T

    figure = import_extra("matplotlib.figure", "plot").Figure((11, 3 + 0.2 * len(shown)), layout="constrained")
    sizes, axes = figure.subplots(2, sharex=True, height_ratios=[1, 1 + 0.2 * len(shown)])
    sizes.bar(starts, counts.sum(1), width, align="edge", color="0.5")
    sizes.set(title="Topics over time (grey: no queries)", ylabel="queries", xlim=edges[[0, -1]])
    ceiling = np.quantile(shares[:, shown], 0.99)
    mesh = axes.pcolormesh(edges, np.arange(len(shown) + 1), cells, cmap="Blues", vmin=0, vmax=ceiling, rasterized=True)
    words = (" ".join(description["topics"][topic]["words"][:4]) for topic in shown)
    labels = [f"{topic}: {text:.45}" for topic, text in zip(shown, words, strict=True)]
    axes.set_yticks(np.arange(len(shown)) + 0.5, labels, fontsize=8, parse_math=False, usetex=False)
    axes.set(facecolor="0.85", ylim=(len(shown), 0))
    dates = import_extra("matplotlib.dates", "plot")
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    figure.colorbar(mesh, ax=axes, label="% of the slice's queries; paler in small slices", extend="max", aspect=40)
    figure.savefig(path, dpi=130)
