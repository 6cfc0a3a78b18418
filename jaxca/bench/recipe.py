"""A benchmark's recipe: the TOML file that names its datasets, settings, seeds and baselines."""

import itertools
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jaxca.config.settings import gather
from jaxca.data.urls import Location, as_url
from jaxca.errors import JaxcaError, suggestion

UNSET = "default"
"""TOML has no null, so this value leaves a setting as it is by default."""
PATH_SETTINGS = ("init_vectors", "stanza_dir", "teacher", "train_on")

_SECTIONS = ("seeds", "baselines", "datasets", "settings", "grid", "variants")
_DATASET_LISTS = ("path", "tasks", "text_columns", "qrels")
_DATASET_TEXTS = (
    *("group", "language", "encoding", "id_column", "label_column", "queries"),
    *("user_column", "time_column", "timezone", "date_order", "since"),
)
_SINGULARS = {"task": "tasks", "text_column": "text_columns"}


@dataclass(frozen=True)
class Point:
    """One choice of settings: a point of the grid, within a variant if the recipe has any."""

    variant: str | None
    varied: dict[str, Any]
    """The grid's settings, as written. They are columns of the results."""
    settings: dict[str, Any]
    """All settings, with paths resolved."""
    datasets: list[str]


@dataclass(frozen=True)
class Recipe:
    seeds: list[int]
    baselines: list[str]
    datasets: dict[str, dict[str, Any]]
    """Each dataset's options, with paths resolved."""
    points: list[Point]
    written: dict[str, Any]
    """The recipe as it was given."""


def read_recipe(source: Location | Mapping[str, Any], data: Location | None = None) -> Recipe:
    """Read a recipe and check its form. Relative paths start from `data`, the recipe's folder or the working one."""
    if isinstance(source, Mapping):
        written = dict(source)
        home = Path()
    else:
        written = gather(Path(source), {}, [])
        home = Path(source).parent
    roots = [home, Path()] if data is None else [Path(data)]
    _check_keys(written, _SECTIONS, "a recipe")

    seeds = _as_list(written.get("seeds", [0]))
    if not seeds or not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise JaxcaError(f"seeds must be a list of whole numbers from 0, such as [0, 1, 2], not {seeds!r}.")
    baselines = _texts(written.get("baselines", []), "baselines")
    baselines = [_if_local(name, roots) if "/" in name else name for name in baselines]
    datasets = {name: _dataset(name, entry, roots) for name, entry in _table(written, "datasets").items()}
    if not datasets:
        raise JaxcaError('the recipe names no dataset. Add [datasets], and below it a line like tickets = "my.csv".')
    points = _points(written, list(datasets), home, roots)
    return Recipe(list(dict.fromkeys(seeds)), list(dict.fromkeys(baselines)), datasets, points, written)


def _dataset(name: str, entry: Any, roots: list[Path]) -> dict[str, Any]:
    """Return a dataset's options, from a table of them or from its path alone."""
    if not isinstance(entry, Mapping):
        entry = {"path": entry}
    options = {_SINGULARS.get(key, key): value for key, value in entry.items()}
    _check_keys(options, [*_DATASET_LISTS, *_DATASET_TEXTS, "subsets"], f"the dataset '{name}'")
    if not options.get("path"):
        raise JaxcaError(f"the dataset '{name}' has no path. Add one, such as path = \"my.csv\".")
    for key, value in options.items():
        where = f"{key} of the dataset '{name}'"
        if key in _DATASET_LISTS:
            options[key] = _texts(value, where)
        elif key == "subsets":
            options[key] = {subset: _texts(patterns, where) for subset, patterns in _table(options, key).items()}
        elif not isinstance(value, str | os.PathLike):
            raise JaxcaError(f"{where} must be text in quotes, not {value!r}.")
    for key in options.keys() & {"path", "qrels"}:
        options[key] = [_located(path, roots, name) for path in options[key]]
    if "queries" in options:
        options["queries"] = _located(options["queries"], roots, name)
    return options


def _points(written: Mapping[str, Any], datasets: list[str], home: Path, roots: list[Path]) -> list[Point]:
    """Return every variant's grid. A variant's own settings override the shared ones, and the grid overrides both."""
    variants: dict[Any, Any] = _table(written, "variants")
    if not variants:
        variants[None] = {}
    shared = _with_config(_table(written, "settings"), home)
    points = []
    for variant in variants:
        own = _table(variants, variant)
        chosen = _texts(own.pop("datasets", datasets), f"datasets of the variant '{variant}'")
        _check_keys(chosen, datasets, "[datasets]")
        grid = {name: _as_list(values) for name, values in (_table(written, "grid") | _table(own, "grid")).items()}
        own.pop("grid", None)
        fixed = shared | _with_config(own, home)
        if "seed" in fixed or "seed" in grid:
            raise JaxcaError("the seed is no setting of a benchmark. Put seeds = [0, 1, 2] at the top of the recipe.")
        for name, values in grid.items():
            if not values:
                raise JaxcaError(f"the grid has no value for '{name}'. Give it one, or leave it out.")
        for combination in itertools.product(*grid.values()):
            varied = dict(zip(grid, combination, strict=True))
            settings = {name: value for name, value in (fixed | varied).items() if value not in (UNSET, None)}
            for name in settings.keys() & PATH_SETTINGS:
                if not isinstance(settings[name], str | os.PathLike):
                    raise JaxcaError(f'{name} must be a name or a path in quotes, or "{UNSET}" for none.')
                settings[name] = _if_local(os.fspath(settings[name]), roots)
            point = Point(variant, varied, settings, chosen)
            if point not in points:
                points.append(point)
    return points


def _with_config(settings: dict[str, Any], home: Path) -> dict[str, Any]:
    """Replace the key `config` with the settings in the file that it names, as `--config` does."""
    if "config" not in settings:
        return settings
    others = {name: value for name, value in settings.items() if name != "config"}
    return gather(Path(_if_local(str(settings["config"]), [home])), others, [])


def _if_local(name: str, roots: list[Path]) -> str:
    """Return the full path of the file or folder of this name. A URL or the name of a model stays as it is."""
    for root in roots:
        path = root / Path(name).expanduser()
        if not as_url(name) and path.exists():
            return str(path.resolve())
    return name


def _located(name: Location, roots: list[Path], dataset: str) -> str:
    location = _if_local(os.fspath(name), roots)
    if not (as_url(location) or location.startswith("tfds:") or Path(location).exists()):
        raise JaxcaError(
            f"the dataset '{dataset}' needs {name}, which does not exist (looked in {roots[0].resolve()}). "
            "Correct the path, or name the folder that holds it with --data."
        )
    return location


def _check_keys(given: Collection[str], known: Collection[str], where: str) -> None:
    for key in given:
        if key not in known:
            raise JaxcaError(f"{where} has no key '{key}'. {suggestion(key, known)}")


def _table(parent: Mapping[Any, Any], key: str) -> dict[str, Any]:
    """Return a copy of a table, which is empty if the recipe leaves it out."""
    table = parent.get(key, {})
    if not isinstance(table, Mapping):
        raise JaxcaError(f"'{key}' must be a table of names and values, not {table!r}.")
    for name in table.keys() & {"seeds", "baselines"}:
        raise JaxcaError(f"'{name}' stands below [{key}], and so belongs to it. Move it to the top of the recipe.")
    return dict(table)


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | range) else [value]


def _texts(value: Any, where: str) -> list[str]:
    values = _as_list(value)
    if not all(isinstance(one, str | os.PathLike) for one in values):
        raise JaxcaError(f"{where} must be text in quotes, or a list of such texts, not {value!r}.")
    return [os.fspath(one) for one in values]
