"""Weight bars as a page or a picture, and a map of documents. Users' text is never read as markup or mathtext."""

import html
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError, import_extra, log

Weighted = tuple[str, Sequence[str], Float[np.ndarray, " tokens"]]
"""A title, tokens and their weights."""

MOST_ROWS, ROW_TOKENS = 40, 24

_PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Word weights</title>
<style>
body { font: 16px system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em; color: #222 }
h2 { font-size: .8em; color: #666; margin: 2em 0 0 }
span { display: inline-flex; flex-direction: column; justify-content: end; height: 5.5em; margin: .2em }
span { text-align: center }
i { background: #d9530f; border-radius: 2px 2px 0 0 }
small { color: #777; font-size: .65em }
</style>
<h1>Word weights</h1>
"""


def heights(weights: Float[np.ndarray, " tokens"]) -> Float[np.ndarray, " tokens"]:
    """From 0 to 1 within one text. Weights on a log scale, some of them negative, count from their lowest."""
    lifted = weights - weights.min(initial=0)
    return lifted / max(lifted.max(initial=0), 1e-30)


def write_page(path: Path, documents: Iterable[Weighted]) -> None:
    with path.open("w", encoding="utf-8", errors="xmlcharrefreplace") as page:
        page.write(_PAGE)
        for title, tokens, weights in documents:
            page.write(f"<h2>{html.escape(title)}</h2>\n<div dir=auto>")
            for token, weight, height in zip(tokens, weights, heights(weights), strict=True):
                bar = f'<i style="height:{3 * height:.2f}em;opacity:{0.3 + 0.7 * height:.2f}"></i>'
                page.write(f"<span><small>{weight:.2f}</small>{bar}{html.escape(token)}</span>")
            page.write("</div>\n")


def draw_weights(path: Path, documents: Iterable[Weighted]) -> None:
    rows = []
    for title, tokens, weights in documents:
        for start in range(0, len(tokens), ROW_TOKENS):
            part = slice(start, start + ROW_TOKENS)
            rows.append((title if start == 0 else "", tokens[part], weights[part], heights(weights)[part]))
        if len(rows) > MOST_ROWS:
            raise JaxcaError(f"a picture holds {MOST_ROWS} rows of {ROW_TOKENS} words. Give less text, or write .html.")
    if not rows:
        raise JaxcaError("the texts hold no words to draw.")
    width = max(len(tokens) for _, tokens, _, _ in rows)
    figure = _figure(1.5 + 0.5 * max(width, 8), 1.9 * len(rows))
    colours = import_extra("matplotlib", "plot").colormaps["Oranges"]
    for axes, (title, tokens, weights, shades) in zip(
        figure.subplots(len(rows), squeeze=False, sharey=True)[:, 0], rows, strict=True
    ):
        axes.bar(range(len(tokens)), weights, color=colours(0.25 + 0.6 * shades))
        axes.set_xticks(
            range(len(tokens)),
            [_label(token, 20) for token in tokens],
            rotation=35,
            ha="right",
            rotation_mode="anchor",
            parse_math=False,
        )
        axes.set_title(_label(title, 80), loc="left", fontsize=10, parse_math=False)
        axes.set_xlim(-0.6, width - 0.4)
        axes.spines[["top", "right"]].set_visible(False)
    _save(figure, path)


def draw_map(
    path: Path, panels: dict[str, Float[np.ndarray, "documents dim"]], labels: Sequence[str] | None, seed: int = 0
) -> None:
    """A t-SNE map of each set of vectors. The commonest labels get a colour each, and the others share grey."""
    tsne = import_extra("sklearn.manifold", "plot").TSNE
    count = len(next(iter(panels.values())))
    if count < 4:
        raise JaxcaError(f"a map needs at least 4 documents with words, and there are {count}.")
    names, groups, sizes = np.unique(labels or [""] * count, return_inverse=True, return_counts=True)
    palette = import_extra("matplotlib", "plot").colormaps["tab20"].colors
    colours = [colour for colour in (*palette[::2], *palette[1::2]) if len(set(colour)) > 1]  # grey means "other"
    coloured = np.argsort(-sizes, kind="stable")[: len(colours)]
    across = min(len(panels), 3)
    down = -(-len(panels) // across)
    side = 7 if len(panels) == 1 else 4
    figure = _figure(side * across + 2.5, side * down)
    for number, (title, vectors) in enumerate(panels.items(), 1):
        points = tsne(perplexity=min(30, (count - 1) / 3), max_iter=500, random_state=seed).fit_transform(unit(vectors))
        axes, style = figure.add_subplot(down, across, number), {"s": min(30, side * 2500 / count), "linewidths": 0}
        others = axes.scatter(*points[~np.isin(groups, coloured)].T, color="0.85", **style)
        dots = [axes.scatter(*points[groups == g].T, color=colours[i], **style) for i, g in enumerate(coloured)]
        axes.set_title(title, parse_math=False)
        axes.set_axis_off()
    if labels:
        captions = [_label(names[group], 30) or "(blank)" for group in coloured] + ["(other)"] * (
            len(names) > len(dots)
        )
        handles = [*dots, others][: len(captions)]
        legend = figure.legend(handles, [" "] * len(handles), loc="outside right center", frameon=False)
        for text, handle, caption in zip(legend.get_texts(), legend.legend_handles, captions, strict=True):
            text.set(text=caption, parse_math=False)
            handle.set_sizes([40])
    _save(figure, path)


def _label(text: str, longest: int) -> str:
    return "".join(character if character.isprintable() else " " for character in text[:longest]) + "…" * (
        len(text) > longest
    )


def _save(figure: Any, path: Path) -> None:
    with warnings.catch_warnings(record=True) as raised:
        warnings.filterwarnings("always", "Glyph|Matplotlib currently does not support")
        figure.savefig(path, dpi=110)
    if any("Glyph" in str(warning.message) for warning in raised):
        log.warning("matplotlib's font lacks some of these letters. Set its font.family, or write .html.")


def _figure(width: float, height: float) -> Any:
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
