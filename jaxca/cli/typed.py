"""Commands whose arguments are texts, which may start with a dash as options do."""

import re
from typing import Any

from typer.core import TyperCommand


class TextCommand(TyperCommand):
    """Takes `-500` and `"-old card"` for text, by putting a space before them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        options = {name: option for option in self.get_params(ctx) for name in option.opts if name.startswith("-")}
        kept: list[str] = []
        is_value = False
        for place, argument in enumerate(args):
            if argument == "--" and not is_value:
                kept += args[place:]
                break
            kept.append(f" {argument}" if not is_value and _is_text(argument, options) else argument)
            is_value = not is_value and argument in options and not getattr(options[argument], "is_flag", False)
        return super().parse_args(ctx, kept)


def _is_text(argument: str, options: dict[str, Any]) -> bool:
    if not argument.startswith("-") or argument.partition("=")[0] in options:
        return False
    joined_to_its_value = argument[:2] in options and re.fullmatch(r"\d+|\S+\.\w+", argument[2:])
    return not joined_to_its_value and not re.fullmatch(r"--[a-z][\w-]*(=.*)?", argument)
