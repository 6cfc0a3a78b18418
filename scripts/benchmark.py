"""Measure jaxca's speed beside its peers, and print the tables.

    python scripts/benchmark.py DATA -o WORK [--only PATTERN] [--docs]

WORK keeps the models and `results.json`. The same command goes on where it stopped. Run nothing else meanwhile.
"""

import re
import shutil
from pathlib import Path
from typing import Annotated

import benchmark_jobs as jobs
import benchmark_speed as speed
import speed_report
import typer
from corpora import Results, write_table

DOCS = Path(__file__).parent.parent / "docs"


def main(
    data: Path,
    work: Annotated[Path, typer.Option("--output", "-o")],
    only: Annotated[str, typer.Option(help="Measure only what matches this regular expression, such as train.")] = "",
    again: Annotated[bool, typer.Option("--again", help="Measure what matches even if it has a result.")] = False,
    docs: Annotated[bool, typer.Option("--docs", help="Write the tables and the chart into docs/.")] = False,
) -> None:
    work.mkdir(parents=True, exist_ok=True)
    results = Results(work / "results.json")
    for name, measure in dict([*speed.measurements(data, work), *jobs.measurements(data)]).items():
        if re.search(only, name):
            if again:
                results.pop(name, None)
            results.once(name, measure)
    compared = speed.compared(results)
    tables = {
        "speed": speed_report.table(compared),
        "jobs": jobs.table(results),
        "kernels": speed_report.kernels_table(results.get("kernels", {})),
    }
    print(*tables.values(), sep="\n")
    speed_report.chart(compared, work / "speed.png")
    if docs:
        for name, table in tables.items():
            write_table("benchmarks.md", name, table)
        shutil.copy(work / "speed.png", DOCS / "images/speed.png")


if __name__ == "__main__":
    typer.run(main)
