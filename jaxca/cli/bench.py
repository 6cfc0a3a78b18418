"""The `bench` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from jaxca.cli.console import err, out, plain, print_error, print_table


def bench(
    recipe: Annotated[Path, Argument(metavar="GRID.toml", help="The datasets, settings, seeds and baselines.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="For the results. A rerun adds to it.")],
    data: Annotated[
        Path | None, Option(metavar="FOLDER", help="Where the recipe's paths start. [default: beside the recipe]")
    ] = None,
    jobs: Annotated[
        int | None, Option(min=1, metavar="N", help="Cells to run at once. [default: one a GPU, or up to 4]")
    ] = None,
    part: Annotated[
        str | None, Option(metavar="K/N", help="Run only this share of the cells. [default: from a Slurm array]")
    ] = None,
) -> None:
    """Score a grid of settings on your datasets, beside baselines."""
    from jaxca.bench import run
    from jaxca.bench.summary import headings, tables

    results = run(recipe, output, data=data, jobs=jobs, part=part)
    for dataset, metrics in tables(results.summary).items():
        for metric, lines in metrics.items():
            print_table(headings(lines), [line.in_words() for line in lines], f"{dataset}: {metric}")
            out.print()
    err.print(plain(f"Wrote {output / 'runs.parquet'} and {output / 'report.html'}"), soft_wrap=True)
    if results.unfinished:
        err.print(f"{results.unfinished:,} cells are left to other processes. The last to finish completes the report.")
    for title, cause in results.failures.items():
        print_error(f"{title} failed: {cause}")
    if results.failures:
        raise Exit(1)
