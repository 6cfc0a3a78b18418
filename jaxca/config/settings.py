"""Checking and overriding settings, for any frozen dataclass that holds them."""

import dataclasses
import math
import numbers
import os
import tomllib
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, Union, get_args, get_origin

from jaxca.errors import JaxcaError, suggestion

Device = Literal["auto", "cpu", "gpu", "tpu"]


def setting(default: Any, *, low: float = -math.inf, high: float = math.inf, automatic: bool = False) -> Any:
    """Declare a field with inclusive bounds. An `automatic` one follows from the corpus unless it is given."""
    return dataclasses.field(default=default, metadata={"low": low, "high": high, "automatic": automatic})


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of every configuration: an instance that exists has passed its checks."""

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, field.type, getattr(self, field.name)))

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return every setting's name and default, which is None for an automatic one."""
        return {f.name: None if f.metadata.get("automatic") else f.default for f in dataclasses.fields(cls)}

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build the settings from keywords, refusing a name that is none of them."""
        check_names(values, cls.defaults())
        return cls(**values)


def check_names(values: Iterable[str], names: Collection[str]) -> None:
    """Refuse a setting that is not among `names`."""
    for key in values:
        if key not in names:
            raise JaxcaError(f"there is no setting '{key}'. {suggestion(key, names)}")


class Configured:
    """An estimator whose keyword arguments are the fields of `schema`, with scikit-learn's parameter protocol."""

    schema: ClassVar[Any]
    device: Device

    def __init__(self, **settings: Any) -> None:
        self.set_params(**self.schema.defaults() | settings)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings of the methods that are in use, and any other that was set."""
        values = {name: getattr(self, name) for name in self.schema.defaults()}
        names = self.schema.shown(values) if hasattr(self.schema, "shown") else values
        return {name: values[name] for name in names}

    def set_params(self, **settings: Any) -> Self:
        self.schema.of(settings)
        vars(self).update(settings)  # as given, because scikit-learn's clone compares them by identity
        return self

    def __repr__(self) -> str:
        defaults = self.schema.defaults()
        changed = (f"{key}={value!r}" for key, value in self.get_params().items() if value != defaults[key])
        return f"{type(self).__name__}({', '.join(changed)})"


def gather(recipe: Path | None, flags: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """Merge a TOML recipe, the flags that were given, and `KEY=VALUE` assignments. Later ones win."""
    values: dict[str, Any] = {}
    if recipe is not None:
        try:
            values = tomllib.loads(recipe.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise JaxcaError(f"{recipe} is not a TOML recipe: {error}") from error
    values |= {key: value for key, value in flags.items() if value is not None}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise JaxcaError(f"--set takes KEY=VALUE, not '{assignment}'.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = {"true": True, "false": False}.get(text.strip().lower(), text.strip())
        values[key.strip().replace("-", "_")] = value
    return values


def _checked(field: dataclasses.Field[Any], kind: Any, value: Any) -> Any:
    """Return `value` as a plain, JSON-ready `kind`, within the field's bounds."""
    options = get_args(kind)
    if get_origin(kind) in (Union, UnionType):
        return None if value is None else _checked(field, next(o for o in options if o is not NoneType), value)
    if get_origin(kind) is Literal:
        if value not in options:
            raise JaxcaError(f"{field.name} cannot be {value!r}. {suggestion(str(value), options)}")
        return value
    if get_origin(kind) is tuple:
        if not isinstance(value, list | tuple) or not value:
            raise JaxcaError(f"{field.name} must be a list such as {list(field.default)}, not {value!r}.")  # type: ignore[arg-type]
        return tuple(_checked(field, options[0], item) for item in value)
    if kind is str and isinstance(value, str | os.PathLike):
        return os.fspath(value)
    if kind is bool and isinstance(value, numbers.Integral) and value in (0, 1):
        return bool(value)
    number = {int: numbers.Integral, float: numbers.Real}.get(kind)
    if number is None or not isinstance(value, number) or isinstance(value, bool):
        wanted = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}[kind]
        raise JaxcaError(f"{field.name} must be {wanted}, not {value!r}.")
    low, high = field.metadata.get("low", -math.inf), field.metadata.get("high", math.inf)
    if not (math.isfinite(value := kind(value)) and low <= value <= high):
        bounds = f"at least {low}" if high == math.inf else f"between {low} and {high}"
        raise JaxcaError(f"{field.name} must be finite and {bounds}, not {value!r}.")
    return value
