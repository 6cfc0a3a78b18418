"""The cells of a benchmark. A cell is one system on one dataset, with one choice of settings and one seed.

A cell is named by a hash of all that decides its result, and is finished once a file of that name is in place.
"""

import dataclasses
import importlib.util
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

import jaxca
from jaxca.bench.baselines import Gensim, Lsa, Pretrained, system_named
from jaxca.bench.datasets import Dataset
from jaxca.bench.recipe import PATH_SETTINGS, Point, Recipe
from jaxca.bench.scores import Figure
from jaxca.bench.systems import System, check_settings, setting_names
from jaxca.data.urls import as_url, display_name
from jaxca.errors import JaxcaError, log, suggestion
from jaxca.storage import locations

_ANSWERS = pa.schema(
    [*((name, pa.string()) for name in ("system", "task", "query", "answer")), ("score", pa.float64())]
)


@dataclass(frozen=True)
class Outcome:
    """What a finished cell holds."""

    figures: list[Figure]
    about: dict[str, Any]
    """Its seconds, peak memory, settings, warnings, versions and hardware."""


@dataclass(frozen=True)
class Cell:
    dataset: Dataset
    system: str
    seed: int
    folder: Path
    """The benchmark's folder."""
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)
    variant: str | None = None
    varied: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def tasks(self) -> list[str]:
        return [task for task in self.dataset.tasks if task in system_named(self.system).tasks]

    @property
    def choice(self) -> str:
        """The variant and the grid's values, in words."""
        values = (value if isinstance(value, str) else json.dumps(value) for value in self.varied.values())
        words = [f"{name}={display_name(value)}" for name, value in zip(self.varied, values, strict=True)]
        return " ".join([self.variant, *words] if self.variant else words)

    @property
    def title(self) -> str:
        return ", ".join(filter(None, (self.dataset.name, self.system, self.choice, f"seed {self.seed}")))

    @cached_property
    def key(self) -> str:
        named = [self.system] if system_named(self.system) is Pretrained else []
        named += [self.settings[name] for name in PATH_SETTINGS if name in self.settings]
        data = [self.dataset.folder.name, self.dataset.language, self.tasks]
        libraries = {package: version(package) for package in system_named(self.system).libraries.values()}
        code = code_version("" if self.system == "jaxca" else "bench")
        identity = [
            data,
            self.system,
            self.seed,
            self.settings,
            [_file_version(name) for name in named],
            libraries,
            code,
        ]
        return xxhash.xxh3_64_hexdigest(json.dumps(identity, sort_keys=True, default=str).encode())

    def path(self, ending: str) -> Path:
        return self.folder / "cells" / f"{self.key}.{ending}"

    @property
    def finished(self) -> bool:
        return self.path("json").exists()

    def save(self, outcome: Outcome, answers: list[tuple[Any, ...]]) -> None:
        columns = [[answer[place] for answer in answers] for place in range(len(_ANSWERS))]
        with locations.output(self.path("answers.parquet")) as partial:
            pq.write_table(pa.table(columns, schema=_ANSWERS), partial)
        content = {"about": outcome.about, "figures": [vars(figure) for figure in outcome.figures]}
        with locations.output(self.path("json")) as partial:
            partial.write_text(json.dumps(content), "utf-8")
        self.path("failed.txt").unlink(missing_ok=True)

    def outcome(self) -> Outcome | None:
        """Return what the cell gave, or None if it is not finished. A damaged file is removed, to be made again."""
        if not self.finished:
            return None
        try:
            content = json.loads(self.path("json").read_text("utf-8"))
        except ValueError:
            log.warning(f"{self.path('json')} is damaged, so its cell counts as missing.")
            self.path("json").unlink(missing_ok=True)
            return None
        return Outcome([Figure(**figure) for figure in content["figures"]], content["about"])

    def record_failure(self, message: str) -> None:
        """Keep a message whose first line is the cause."""
        with locations.output(self.path("failed.txt")) as partial:
            partial.write_text(message, "utf-8", errors="backslashreplace")

    def failure(self) -> str | None:
        """Return the cause of the last failure, if there was one."""
        try:
            return self.path("failed.txt").read_text("utf-8").partition("\n")[0]
        except FileNotFoundError:
            return None


def plan(recipe: Recipe, datasets: list[Dataset], folder: Path) -> list[Cell]:
    """List the cells. A mistyped setting or a missing library is refused here, before any of them runs."""
    known = set().union(*(setting_names(dataset.layout) for dataset in datasets))
    cells = []
    for dataset in datasets:
        points = [point for point in recipe.points if dataset.name in point.datasets]
        for point in _for_layout(points, dataset.layout, known):
            for seed in recipe.seeds:
                cells.append(Cell(dataset, "jaxca", seed, folder, point.settings, point.variant, point.varied))
        for name in recipe.baselines:
            seeds = recipe.seeds if system_named(name).seeded else [0]
            own = [Cell(dataset, name, seed, folder) for seed in seeds]
            cells += [cell for cell in own if cell.tasks and name != "jaxca"]
    _require_libraries(cells)
    return cells


def _for_layout(points: list[Point], layout: str, known: set[str]) -> list[Point]:
    """Return the distinct points that remain without the settings that only other datasets' models have."""
    names = setting_names(layout)
    distinct = []
    for point in points:
        for name in [*point.settings, *point.varied]:
            if name not in known:
                raise JaxcaError(f"there is no setting '{name}' for these datasets. {suggestion(name, sorted(known))}")
        settings = {name: value for name, value in point.settings.items() if name in names}
        varied = {name: value for name, value in point.varied.items() if name in names}
        check_settings(layout, settings)
        for name in settings.keys() & {"train_on", "stanza_dir"}:
            location = settings[name]
            if not (Path(location).exists() or as_url(location) or location.startswith("tfds:")):
                raise JaxcaError(f"{name} names {location}, which does not exist. Correct the path.")
        own = dataclasses.replace(point, settings=settings, varied=varied)
        if own not in distinct:
            distinct.append(own)
    return distinct


def _require_libraries(cells: list[Cell]) -> None:
    """Name every library that is missing, and what needs it."""
    needs: dict[str, type[System]] = {}
    for cell in cells:
        needs[f"the baseline '{cell.system}'"] = system_named(cell.system)
        if cell.dataset.layout == "labelled":
            needs["scoring a labelled table"] = Lsa
        if "teacher" in cell.settings:
            needs["a teacher"] = Pretrained
        if "control" in cell.settings:
            needs["a control"] = Gensim
    missing = {}
    for user, system in needs.items():
        for module, package in system.libraries.items():
            if importlib.util.find_spec(module.partition(".")[0]) is None:
                missing[f"{user} needs {package}"] = system.install
    if missing:
        command = f"pip install {' '.join(dict.fromkeys(missing.values()))}"
        raise JaxcaError(f"not all is installed: {'; '.join(missing)}. In your jaxca checkout, run: {command}")


@cache
def version(package: str) -> str | None:
    """Return the installed version of a package, if there is one."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


@cache
def code_version(subpackage: str = "") -> str:
    """Return a hash of jaxca's source, which in a checkout changes more often than its version number."""
    files = sorted((Path(jaxca.__file__).parent / subpackage).rglob("*.py"))
    return xxhash.xxh3_64_hexdigest(b"".join(file.read_bytes() for file in files))


def _file_version(name: str) -> list[tuple[str, int, int]]:
    """Return the sizes and times of change of the local files that a setting names."""
    files: Iterable[Path] = [Path(name), *sorted(Path(name).rglob("*"))]
    return [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
