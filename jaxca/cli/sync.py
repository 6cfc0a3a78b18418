"""The command that keeps a model in step with its folder."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxca.cli.console import out, plain, print_json
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Json, Model, Teacher

CHANGES = ("added", "replaced", "removed")
MOST_NAMED = 20
"""Files, for each kind of change. JSON names them all."""


def sync(
    model: Model,
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The folder that the model was trained on.")],
    force: Annotated[bool, Option("--force", help="Take a folder that has moved and changed for the model's.")] = False,
    teacher: Teacher = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Add, replace and remove documents, so that a model holds its folder's files as they are now."""
    from jaxca.storage import locations

    with locations.locked(model):
        loaded = opened(model, device)
        before = loaded.model
        report = loaded.sync(folder, force=force, teacher=teacher)
        if loaded.model.folder_file is not before.folder_file or loaded.model.record != before.record:
            loaded.save(model)
    if as_json:
        print_json(report | {"documents": len(loaded.model.collection)})
        return
    for change in CHANGES:
        for file in report[change][:MOST_NAMED]:
            out.print(f"{change:<9}{plain(file)}", soft_wrap=True)
        if len(report[change]) > MOST_NAMED:
            out.print(f"{change:<9}and {len(report[change]) - MOST_NAMED:,} more")
    counts = ", ".join(f"{len(report[change]):,} {change}" for change in CHANGES)
    out.print(f"Files: {counts}, {report['unchanged']:,} unchanged.", soft_wrap=True)
