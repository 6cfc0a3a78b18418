"""The check that turns a mistyped keyword into advice."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from jaxca.errors import JaxcaError, suggestion

P = ParamSpec("P")
R = TypeVar("R")


def checks_keywords(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` answer an unknown keyword with a `JaxcaError` that suggests the closest one."""
    known = inspect.signature(function).parameters

    @functools.wraps(function)
    def checked(*args: P.args, **keywords: P.kwargs) -> R:
        for keyword in keywords:
            if keyword not in known:
                raise JaxcaError(f"unknown keyword '{keyword}'. {suggestion(keyword, list(known)[len(args) :])}")
        return function(*args, **keywords)

    return checked
