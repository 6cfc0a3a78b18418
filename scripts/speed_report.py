"""The speed benchmark's results as tables and a chart."""

from pathlib import Path

import numpy as np
from corpora import markdown
from matplotlib.figure import Figure
from metering import Kernels
from timing import Result

Compared = list[tuple[str, Result, str | None, Result]]
"""Each path with its result, and its peer with that one's."""


def table(compared: Compared) -> str:
    def seconds(value: float | None) -> str:
        return "" if value is None else f"{value * 1000:.2g} ms" if value < 0.1 else f"{value:.3g} s"

    def both(key: str, ours: Result, theirs: Result, digits: int) -> str:
        return " / ".join(f"{side[key]:.{digits}f}" for side in (ours, theirs) if side.get(key) is not None)

    lines = [
        [
            title,
            *(seconds(ours.get(key)) for key in ("seconds", "warm", "python")),
            f"{peer.split(',')[0]}: {seconds(theirs['seconds'])}" if theirs else "",
            f"{theirs['seconds'] / ours['seconds']:.3g}×" if theirs else "",
            both("quality", ours, theirs, 3),
            both("gigabytes", ours, theirs, 2),
        ]
        for title, ours, peer, theirs in compared
    ]
    return markdown(
        ["Path", "jaxca", "warm cache", "warm, in Python", "Peer", "Ratio", "Quality, ours / peer's", "Peak GB"], lines
    )


def kernels_table(kernels: Kernels) -> str:
    def row(name: str) -> list[str]:
        kernel = kernels[name]
        unit, limit = ("GB/s", "memory") if kernel["limit"] == "bandwidth" else ("GFLOP/s", kernel["limit"])
        reached, peak = (f"{kernel[key] / 1e9:,.0f} {unit}" for key in ("reached", "peak"))
        return [
            name,
            f"{kernel['rate']:,.0f} {kernel['unit']}/s",
            reached,
            f"{peak}, {limit}",
            f"{kernel['share']:.0%}",
        ]

    return markdown(["Kernel", "Rate", "Reached", "Peak", "Share"], list(map(row, kernels)))


def chart(compared: Compared, path: Path) -> None:
    ratios = {
        title.replace("`", ""): theirs["seconds"] / ours["seconds"] for title, ours, _, theirs in compared if theirs
    }
    figure = Figure((8, 0.8 + 0.3 * len(ratios)), layout="constrained")
    axes, values = figure.subplots(), np.array(list(ratios.values()))
    bars = axes.barh(list(ratios), values - 1, left=1, color=np.where(values >= 1, "#d9530f", "#888888"))
    axes.bar_label(bars, [f"{value:.{0 if value >= 10 else 1}f}×" for value in values], padding=3)
    axes.set(
        xscale="log", xlabel="times as fast as the peer", xlim=(min(values, default=1) / 2, max(values, default=1) * 2)
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)
