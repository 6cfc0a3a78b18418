"""The one exception that means "fix the input", as opposed to a bug in jaxca."""

import difflib
import importlib
from collections.abc import Iterable
from types import ModuleType


class JaxcaError(ValueError):
    """A mistake that the user can correct. The message says what, where and what to do."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the closest choice, or all of them when none is close."""
    choices = list(choices)
    close = difflib.get_close_matches(word, choices, n=1)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise JaxcaError(
            f'cannot import {module} ({error}). In your jaxca checkout, run: pip install ".[{extra}]"'
        ) from error
