"""Weight bars as a page or a picture. Users' text is never read as markup or mathtext."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float

from jaxca.analysis.figures import caption, new_figure, save_figure
from jaxca.errors import JaxcaError, import_extra

Weighted = tuple[str, Sequence[str], Float[np.ndarray, " tokens"]]
"""A title, tokens and their weights."""

MOST_ROWS = 40
ROW_TOKENS = 24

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
    """Scale one text's weights to lie from 0 to 1. Negative ones, as on a log scale, count from their lowest."""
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
    figure = new_figure(1.5 + 0.5 * max(width, 8), 1.9 * len(rows))
    colours = import_extra("matplotlib", "plot").colormaps["Oranges"]
    for axes, (title, tokens, weights, shades) in zip(
        figure.subplots(len(rows), squeeze=False, sharey=True)[:, 0], rows, strict=True
    ):
        axes.bar(range(len(tokens)), weights, color=colours(0.25 + 0.6 * shades))
        axes.set_xticks(
            range(len(tokens)),
            [caption(token, 20) for token in tokens],
            rotation=35,
            ha="right",
            rotation_mode="anchor",
            parse_math=False,
        )
        axes.set_title(caption(title, 80), loc="left", fontsize=10, parse_math=False)
        axes.set_xlim(-0.6, width - 0.4)
        axes.spines[["top", "right"]].set_visible(False)
    save_figure(figure, path)
