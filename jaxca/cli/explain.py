"""`jaxca explain`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxca.cli.console import check_output, out, output_file, plain, print_json, print_table
from jaxca.cli.hits import shortened
from jaxca.cli.models import opened
from jaxca.cli.options import Device, Json, Model
from jaxca.errors import JaxcaError, log

FILES = (".html", ".json")
SHOWN_PARTS = 10


def explain(
    model: Model,
    text: Annotated[str | None, Argument(metavar="TEXT")] = None,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="The text to compare it with.")] = None,
    ids: Annotated[list[str] | None, Option("--id", metavar="ID", help="A stored document, in a text's place.")] = None,
    pairs: Annotated[int, Option(min=0, help="The most pairs of words to list in JSON.")] = 1000,
    output: Annotated[Path | None, Option("--output", "-o", help=f"A file: {', '.join(FILES)}.")] = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Show how much each word, and each pair of words, adds to the cosine of two texts."""
    if (text is not None) + (other is not None) + len(ids or ()) != 2:
        raise JaxcaError("give TEXT and OTHER, or TEXT and --id, or --id twice.")
    from jaxca.analysis.explain_page import rows_of, write_page

    if output:
        check_output(output, [model], FILES)
    loaded = opened(model, device)
    for label in loaded.labels.find([own for own in (text, other) if own and not own.isalpha()]):
        log.warning(f"Explaining the words '{label}'. For the stored document, use --id.")
    result = loaded.explain(text, other, ids=ids or (), pairs=pairs)
    if output:
        with output_file(output, []) as file:
            if file.suffix.lower() == ".html":
                write_page(file, result)
            else:
                file.write_text(json.dumps(result) + "\n", encoding="utf-8")
        log.info(f"Wrote {output}")
    if as_json:
        print_json(result)
    elif not output:
        out.print(f"Cosine {result['score']:.3f}. Each table sums to it.")
        titles = *(shortened(own) or "(no text)" for own in result["texts"]), "Pairs of words"
        for name, title in zip(("words", "other_words", "pairs"), titles, strict=True):
            out.print(f"\n{plain(title)}", style="bold")
            print_table(("pair" if name == "pairs" else "word", "adds"), rows_of(result, name, SHOWN_PARTS))
