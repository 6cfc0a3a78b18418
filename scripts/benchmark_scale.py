"""The measurements of docs/scale.md. Each prints JSON lines.

python scripts/benchmark_scale.py corpus CORPUS.txt --times 1 --times 10
python scripts/benchmark_scale.py document CORPUS.txt
python scripts/benchmark_scale.py devices CORPUS.txt
python scripts/benchmark_scale.py processes CORPUS.txt
python scripts/benchmark_scale.py host CORPUS.txt --against CHECKOUT
python scripts/benchmark_scale.py batches DATA sts banking stackoverflow scifact --among CORPUS.txt
"""

import json
import os
import resource
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Annotated
from unittest import mock

import typer
from timing import Result, launched

HERE = Path(__file__).resolve().parent
app = typer.Typer(help=__doc__, add_completion=False)


def measured(folder: str, *arguments: object) -> Result:
    """Peak memory is the resident set, pages of mapped files included."""
    return launched("-m", "jaxca", *arguments, cwd=folder)[0]


def report(**facts: object) -> None:
    print(json.dumps({name: round(v, 4) if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


def repeated(source: Path, copies: int, path: Path) -> Path:
    with path.open("wb") as stream:
        stream.writelines(source.read_bytes().rstrip(b"\n") + b"\n" for _ in range(copies))
    return path


def megabytes(folder: Path, since: int = 0) -> float:
    """Of the files that were written after `since`, in nanoseconds."""
    files = (file.stat() for file in folder.rglob("*") if file.is_file())
    return sum(file.st_size for file in files if file.st_mtime_ns > since) / 1e6


@app.command()
def corpus(
    source: Path,
    times: Annotated[list[int], typer.Option(help="Copies of the corpus. May repeat.")],
    storage: str = "int16",
    embed: bool = True,
) -> None:
    """`train` with its default checkpoints, `add` of one text, and `embed` of the same corpus."""
    for copies in times:
        with tempfile.TemporaryDirectory() as folder:
            model, text = Path(folder, "model"), repeated(source, copies, Path(folder, "corpus.txt"))
            result = measured(folder, "train", text, "-o", model, "--set", f"storage={storage}")
            report(command="train", times=copies, folder_mb=megabytes(model), **result)
            (one := Path(folder, "one.txt")).write_text("One more text.\n")
            result = measured(folder, "add", model, one)
            report(command="add", times=copies, written_mb=megabytes(model, one.stat().st_mtime_ns), **result)
            if embed:
                report(command="embed", times=copies, **measured(folder, "embed", model, text, "-o", "out.npy"))


@app.command()
def document(source: Path, weights: str = "cnn") -> None:
    """`embed`, which estimates the weights, of single documents of up to a million words."""
    with tempfile.TemporaryDirectory() as folder:
        with source.open(encoding="utf-8") as stream:
            text = stream.read(8_000_000)
        Path(folder, "sample.txt").write_text(text[:200_000], encoding="utf-8")
        measured(folder, "train", "sample.txt", "-o", "model", "--weights", weights, "--set", "regressor_epochs=1")
        words = text.split()
        for count in (10_000, 100_000, 1_000_000):
            Path(folder, "one.txt").write_text(" ".join(words[:count]), encoding="utf-8")
            report(command="embed", words=count, **measured(folder, "embed", "model", "one.txt", "-o", "out.npy"))


@app.command()
def devices(source: Path, objective: str = "passages") -> None:
    """The CPU time of `train` on one CPU device and on eight. Work that every device repeats shows as a rise."""
    settings = "--set", "batch_size=65536", "--set", f"objective={objective}"
    for count in (1, 8):
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, JAX_NUM_CPU_DEVICES=str(count)):
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            result = measured(folder, "train", source.resolve(), "-o", "model", *settings)
            report(devices=count, cpu_seconds=sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, **result)


@app.command()
def processes(source: Path, copies: int = 4, shifted: int = 30_000, rounds: int = 3) -> None:
    """One process on one core, and two on a core each. `embed` gets copies of the corpus, `weights` some lines."""
    with tempfile.TemporaryDirectory() as folder:
        lines = source.read_text("utf-8").splitlines(keepends=True)
        Path(folder, "some.txt").write_text("".join(lines[:: len(lines) // shifted]), "utf-8")
        Path(folder, "few.txt").write_text("".join(lines[::200]), "utf-8")
        measured(folder, "train", "few.txt", "-o", "cnn", "--weights", "cnn", "--set", "regressor_epochs=1")
        pinned = "sh", "-c", 'exec taskset -c "${JAX_PROCESS_ID:-0}" "$@"', "sh", sys.executable, "-m", "jaxca"
        for command in (
            ("train", source.resolve(), "-o", "model"),
            ("embed", "model", repeated(source, copies, Path(folder, "copies.txt")), "-o", "out.npy"),
            ("weights", "cnn", "some.txt", "-o", "out.jsonl"),
        ):
            alone = "-c", "import os, sys; os.execvp('sh', sys.argv[1:])", *pinned, *command
            both = HERE / "launch_local.py", 2, *pinned, *command, "--distributed"
            runs = [[launched(*own, cwd=folder)[0]["seconds"] for own in (alone, both)] for _ in range(rounds)]
            one, two = map(statistics.median, zip(*runs, strict=True))
            report(command=command[0], one=one, two=two, runs=runs)


@app.command()
def host(source: Path, against: Path | None = None) -> None:
    """`fit` with its compiled programs made free, for this checkout and then for the one at --against."""
    for checkout in filter(None, (HERE.parent, against)):
        with mock.patch.dict(os.environ, PYTHONPATH=str(checkout.resolve())):
            report(checkout=checkout.name, **json.loads(launched(HERE / "host_time.py", source)[1]))


@app.command()
def batches(data: Path, names: list[str], among: Path, sizes: str = "16384,131072,1048576", seeds: int = 1) -> None:
    """The scorecard's sets at several batch sizes. A small corpus shrinks its batch, so all train `among` more text."""
    from scored_sets import scored_set

    import jaxca

    sets = [scored_set(data, name) for name in names]
    texts = [text for own in sets for text in own.texts] + among.read_text(encoding="utf-8").splitlines()
    for size in map(int, sizes.split(",")):
        for seed in range(seeds):
            model = jaxca.Doc2Vec(batch_size=size, seed=seed).fit(texts)
            scores = {f"{own.name}, {name}": x for own in sets for name, x in own.scores(model.transform).items()}
            report(batch_size=size, seed=seed, **scores)


if __name__ == "__main__":
    app()
