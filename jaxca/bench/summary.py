"""Means over seeds, their spread, and each system's paired difference from the best baseline."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from jaxca.bench.cells import Cell, Outcome
from jaxca.bench.scores import Figure
from jaxca.bench.tasks import COUNTS

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Line:
    """One system with one choice of settings, on one metric of a dataset or of a group of datasets."""

    dataset: str
    metric: str
    system: str
    settings: str
    values: list[float]
    """One for each seed."""
    seconds: float
    """The median over the seeds, which leaves out the first cell's compiling."""
    peak_bytes: int
    baseline: str | None = None
    difference: float | None = None
    low: float | None = None
    high: float | None = None

    @property
    def mean(self) -> float:
        return float(np.mean(self.values))

    @property
    def spread(self) -> float | None:
        """The standard deviation over the seeds."""
        return float(np.std(self.values, ddof=1)) if len(self.values) > 1 else None

    def in_words(self) -> list[str]:
        """Return the line as the cells of a table with the `headings`."""
        spread = "" if self.spread is None else f" ± {self.spread:.3f}"
        difference = "" if self.difference is None else f"{self.difference:+.3f}"
        interval = "" if self.low is None else f" ({self.low:+.3f}, {self.high:+.3f})"
        name = f"{self.system} {self.settings}".strip()
        seconds = f"{self.seconds:,.{2 if self.seconds < 10 else 0}f}"
        return [name, f"{self.mean:.3f}{spread}", difference + interval, seconds, f"{self.peak_bytes / 1e9:.2f}"]


def headings(lines: list[Line]) -> list[str]:
    """Return the headings of a table of one dataset and metric."""
    baseline = next((line.baseline for line in lines if line.baseline), None)
    return ["system", "mean ± sd", f"against {baseline} ({CONFIDENCE:.0%})" if baseline else "", "seconds", "GB"]


def tables(lines: list[Line]) -> dict[str, dict[str, list[Line]]]:
    """Return the lines by dataset and then by metric."""
    grouped: dict[str, dict[str, list[Line]]] = {}
    for line in lines:
        grouped.setdefault(line.dataset, {}).setdefault(line.metric, []).append(line)
    return grouped


@dataclass(frozen=True)
class _Run:
    figure: Figure
    seconds: float
    peak_bytes: int


_Runs = dict[str, dict[int, _Run]]
"""One system's runs, by dataset and then by seed."""


def summarise(finished: list[tuple[Cell, Outcome]]) -> list[Line]:
    """Return the lines of every dataset, and then those of the mean of every group of datasets."""
    runs: dict[tuple[str, str], dict[tuple[str, str], _Runs]] = defaultdict(dict)
    for cell, outcome in sorted(finished, key=lambda pair: pair[0].system != "jaxca"):
        scopes = [cell.dataset.name]
        if cell.dataset.group:
            scopes.append(f"{cell.dataset.group} (mean)")
        for scope in scopes:
            for figure in outcome.figures:
                own = runs[scope, figure.metric].setdefault((figure.system, cell.choice), defaultdict(dict))
                own[cell.dataset.name][cell.seed] = _Run(figure, outcome.about["seconds"], outcome.about["peak_bytes"])
    names = {cell.dataset.name for cell, _ in finished}
    ordered = sorted(runs, key=lambda key: key[0] not in names)
    return [line for scope, metric in ordered for line in _compare(scope, metric, runs[scope, metric])]


def _compare(scope: str, metric: str, systems: dict[tuple[str, str], _Runs]) -> list[Line]:
    """Set each system beside the best baseline. One that lacks a dataset of the group is left out of its mean."""
    datasets = set().union(*systems.values())
    complete = {name: own for name, own in systems.items() if own.keys() == datasets and _values(own)}
    baselines = [name for name in complete if name[0] not in ("jaxca", "jaxca-vectors", COUNTS)]
    best = max(baselines, key=lambda name: np.mean(_values(complete[name])), default=None)
    lines = []
    for name, own in sorted(complete.items(), key=lambda item: (item[0] in baselines, item[0][0] != "jaxca")):
        gains = [run.figure.gain for seeds in own.values() for run in seeds.values()]
        baseline = None
        difference: list[float] = []
        if all(gains):
            baseline = COUNTS
            difference = np.mean(gains, axis=0).tolist()
        elif best and name != best:
            baseline = best[0]
            difference = _paired_difference(own, complete[best])
        seconds = sum(float(np.median([run.seconds for run in seeds.values()])) for seeds in own.values())
        peak_bytes = max(run.peak_bytes for seeds in own.values() for run in seeds.values())
        lines.append(Line(scope, metric, name[0], name[1], _values(own), seconds, peak_bytes, baseline, *difference))
    return lines


def _values(runs: _Runs) -> list[float]:
    """Return the mean over the datasets, for each seed that they all have."""
    seeds = sorted(set.intersection(*(set(own) for own in runs.values())))
    return [float(np.mean([own[seed].figure.value for own in runs.values()])) for seed in seeds]


def _paired_difference(ours: _Runs, theirs: _Runs) -> list[float]:
    """Return the difference of the means and, if there are enough queries, the ends of its interval.

    It is Student's interval over the queries' differences, widened by the variance of both sides' means over seeds.
    """
    difference = float(np.mean(_values(ours)) - np.mean(_values(theirs)))
    variance = 0.0
    freedom = 0
    for dataset in ours:
        first, second = (np.mean([run.figure.samples for run in side[dataset].values()], 0) for side in (ours, theirs))
        if len(first) < 2:
            return [difference]
        variance += np.var(first - second, ddof=1) / len(first) / len(ours) ** 2
        freedom += len(first) - 1
    for values in (_values(ours), _values(theirs)):
        if len(values) > 1:
            variance += np.var(values, ddof=1) / len(values)
    margin = float(stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(variance))
    return [difference, difference - margin, difference + margin]
