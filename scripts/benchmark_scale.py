"""The measurements of docs/scale.md. Each prints a JSON line.

python scripts/benchmark_scale.py corpus CORPUS.txt --times 1 --times 10
python scripts/benchmark_scale.py document CORPUS.txt
python scripts/benchmark_scale.py batches DATA sts german banking movies [--among CORPUS.txt]
"""

import json
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from timing import Result, launched

from jaxca.train import store

app = typer.Typer(help=__doc__, add_completion=False)


def measured(folder: str, *arguments: object) -> Result:
    """Peak memory is the resident set, pages of mapped files included."""
    return launched("-m", "jaxca", *arguments, cwd=folder)[0]


def report(**facts: object) -> None:
    print(json.dumps({name: round(v, 4) if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


@app.command()
def corpus(
    source: Path,
    times: Annotated[list[int], typer.Option(help="Copies of the corpus. May repeat.")],
    embed: bool = True,
) -> None:
    """`train --weights idf` with its default checkpoints, then `embed` of the same corpus."""
    for copies in times:
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "corpus.txt").open("wb") as stream:
                stream.writelines(source.read_bytes().rstrip(b"\n") + b"\n" for _ in range(copies))
            result = measured(folder, "train", "corpus.txt", "-o", "model", "--weights", "idf")
            about = store.manifest(Path(folder, "model"))["about"]
            counts = about["counts"]
            tables = 4 * (about["settings"]["vector_size"] + 1) * (counts["documents"] + counts["words"])
            report(command="train", times=copies, **counts, tables_gb=round(tables / 1e9, 2), **result)
            if embed:
                result = measured(folder, "embed", "model", "corpus.txt", "-o", "out.npy")
                report(command="embed", times=copies, **result)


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
def batches(data: Path, names: list[str], among: Path | None = None, sizes: str = "4096,65536") -> None:
    """Quality at the CPU's and the accelerators' batch size. A small corpus shrinks it: `among` adds other text."""
    import corpora

    import jaxca

    others = among.read_text(encoding="utf-8").splitlines() if among else []
    for name in names:
        development = ("2012", "2013", "2014")
        scored = corpora.Rated.sts(data / "sts").benchmark(development) if name == "sts" else corpora.load(data, name)
        for size in map(int, sizes.split(",")):
            vectors = jaxca.Doc2Vec(batch_size=size).fit(scored.texts + others).vectors[: len(scored.texts)]
            report(corpus=name, other_texts=len(others), batch_size=size, score=round(scored.score(vectors), 4))


if __name__ == "__main__":
    app()
