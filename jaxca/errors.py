"""How jaxca speaks to its user: one exception that means "fix the input", and one logger for notices."""

import difflib
import functools
import importlib
import inspect
import logging
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger("jaxca")
"""Notices: `warning` for what a user must see, `info` for what only the command line prints."""


class JaxcaError(ValueError):
    """A mistake that the user can correct. The message says what, where and what to do."""


class NotFittedError(JaxcaError, AttributeError):
    """An AttributeError too, so that `hasattr` and notebooks can look at an untrained model."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that names the closest choice, or all of them when none is close."""
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


_USUAL_NAMES = dict.fromkeys(("top", "topn", "top_k", "topk", "top_n", "n", "limit", "count"), "k")
"""What other libraries call our arguments."""


def check_keywords(*passed_on: str) -> Callable[[F], F]:
    """Make a function refuse an unknown keyword with a suggestion. `passed_on` are those that its `**` takes."""

    def decorate(method: F) -> F:
        parameters = [p for p in inspect.signature(method).parameters.values() if p.name not in ("self", "cls")]
        names = [p.name for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)] + [*passed_on]

        @functools.wraps(method)
        def checked(*arguments: Any, **keywords: Any) -> Any:
            for name in keywords:
                if name not in names:
                    advice = suggestion(_USUAL_NAMES.get(name, name), names) if names else "It takes none."
                    raise JaxcaError(f"{method.__name__}() got the unknown keyword '{name}'. {advice}")
            return method(*arguments, **keywords)

        return cast(F, checked)

    return decorate


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise JaxcaError(
            f'cannot import {module} ({error}). In your jaxca checkout, run: pip install ".[{extra}]"'
        ) from error
