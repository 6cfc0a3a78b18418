"""A benchmark's report as one HTML page. It has no scripts, and loads nothing."""

import json
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from jaxca.bench.summary import Line, headings, tables

_WIDTH = 200
_MARGIN = 8
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>jaxca benchmark</title>
<style>
body { font: 14px/1.45 system-ui, sans-serif; color: #222; max-width: 78rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-bottom: 2px solid #222; margin-top: 2.2rem }
h3 { margin: 1.2rem 0 .2rem }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .15rem .6rem; white-space: nowrap; border-bottom: 1px solid #e6e6e6 }
th { color: #666; font-weight: normal }
td:first-child { white-space: normal; overflow-wrap: anywhere; width: 30% }
svg { display: block; fill: #777; stroke: #777 }
.ours svg { fill: #d9530f; stroke: #d9530f }
.best td { font-weight: bold }
.problem { color: #b00020 }
pre { white-space: pre-wrap; background: #f6f6f6; padding: .8rem }
</style>
<h1>jaxca benchmark</h1>
<p>Each large dot is a mean, and the small dots are its seeds. Each bar is the interval of the paired difference from
the best baseline: one that crosses the upright line shows no clear difference. The best mean is bold. Seconds are the
median of a system's cells, and GB their peak memory.</p>
"""


def render_page(lines: list[Line], about: dict[str, Any]) -> str:
    """Return the page. `about` is the content of `summary.json`."""
    parts = [_HEAD]
    if about["unfinished"]:
        parts.append(f'<p class="problem">{about["unfinished"]:,} cells have not finished.</p>')
    failures = [f"{title}: {cause}" for title, cause in about["failures"].items()]
    parts.append(_list("Failed cells", failures, "problem"))
    for dataset, metrics in tables(lines).items():
        parts.append(f"<h2>{escape(dataset)}</h2>")
        parts += [f"<h3>{escape(metric)}</h3>\n{_table(own)}" for metric, own in metrics.items()]
    cells = about["cells"]
    parts.append(_list("Warnings", [warning for cell in cells for warning in cell["warnings"]]))
    parts.append(_list("Hardware", [_hardware(cell["hardware"]) for cell in cells]))
    versions = [f"{name} {number}" for cell in cells for name, number in cell["versions"].items() if number]
    parts.append(_list("Versions", versions))
    parts.append(f"<h2>Recipe</h2>\n<pre>{escape(json.dumps(about['recipe'], indent=2, ensure_ascii=False))}</pre>")
    return "\n".join(parts) + "\n</html>\n"


def _list(title: str, items: list[str], style: str = "") -> str:
    """Return a section that lists the distinct items, or nothing if there are none."""
    entries = "".join(f"<li>{escape(item)}</li>" for item in dict.fromkeys(items))
    return f'<h2>{title}</h2>\n<ul class="{style}">{entries}</ul>' if items else ""


def _hardware(hardware: dict[str, Any]) -> str:
    parts = [hardware["processor"], f"{hardware['cores']} core(s) for a cell", f"{hardware['memory_gb']} GB"]
    return ", ".join([*parts, *hardware["accelerators"], hardware["system"]])


def _table(lines: list[Line]) -> str:
    """Return the table of one metric, whose rows hold the plots."""
    ends = [end for line in lines for end in (line.low, line.difference, line.high) if end is not None]
    value_scale = _scale([value for line in lines for value in line.values])
    difference_scale = _scale([0.0, *ends])
    best = max(line.mean for line in lines)
    system, mean, difference, seconds, memory = map(escape, headings(lines))
    rows = [f"<tr>{_cells('th', [system, mean, '', difference, '', seconds, memory])}</tr>"]
    for line in lines:
        system, mean, difference, seconds, memory = map(escape, line.in_words())
        dots = _dots(line, value_scale)
        bar = _interval(line, difference_scale) if ends else ""
        styles = ["ours" if line.system.startswith("jaxca") else "", "best" if line.mean == best else ""]
        cells = _cells("td", [system, mean, dots, difference, bar, seconds, memory])
        rows.append(f'<tr class="{" ".join(styles)}">{cells}</tr>')
    return "<table>\n" + "\n".join(rows) + "\n</table>"


def _cells(tag: str, contents: Iterable[str]) -> str:
    return "".join(f"<{tag}>{content}</{tag}>" for content in contents)


def _scale(values: list[float]) -> Callable[[float], float]:
    """Return the map from these values' range to a plot's width."""
    low = min(values)
    span = max(values) - low or 1.0
    return lambda value: round(_MARGIN + (_WIDTH - 2 * _MARGIN) * (value - low) / span, 1)


def _dots(line: Line, scale: Callable[[float], float]) -> str:
    axis = f'<path d="M0 9H{_WIDTH}" stroke="#e6e6e6"/>'
    seeds = "".join(f'<circle cx="{scale(value)}" cy="9" r="2" opacity=".45"/>' for value in line.values)
    return _plot(f'{axis}{seeds}<circle cx="{scale(line.mean)}" cy="9" r="4.5"/>')


def _interval(line: Line, scale: Callable[[float], float]) -> str:
    marks = f'<path d="M{scale(0)} 0V18" stroke="#222"/>'
    if line.low is not None and line.high is not None:
        marks += f'<path d="M{scale(line.low)} 9H{scale(line.high)}" stroke-width="2.5"/>'
    if line.difference is not None:
        marks += f'<circle cx="{scale(line.difference)}" cy="9" r="3.5"/>'
    return _plot(marks)


def _plot(marks: str) -> str:
    return f'<svg width="{_WIDTH}" height="18" aria-hidden="true">{marks}</svg>'
