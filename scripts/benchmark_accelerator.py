"""Speed of every stage on the device at hand, on made-up text. Needs no data. Prints a JSON line for each figure.

python scripts/benchmark_accelerator.py

`kernel` lines time the compiled programs alone, and give the share that they reach of the device's bandwidth or FLOP/s.
`stage` lines time a whole `fit` after a first one has compiled it, so they include building batches on the host.
"""

import json
import time
from typing import Any

import numpy as np
import typer
from metering import metered

import jaxca
from jaxca import progress
from jaxca.data.sampling import Sampler
from jaxca.train import devices


def report(**facts: Any) -> None:
    print(json.dumps({name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


def made_up(documents: int, words: int) -> list[str]:
    """Texts of 6 to 21 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    spellings = np.array([np.base_repr(word * 7919, 36).lower() for word in range(words)])
    drawn = rng.permutation(Sampler(1 / np.arange(1, words + 1)).draw(rng, documents * 21)).reshape(documents, 21)
    return [" ".join(row[: 6 + i % 16]) for i, row in enumerate(spellings[drawn].tolist())]


def measure(texts: list[str], **settings: Any) -> None:
    with metered() as kernels:
        jaxca.Doc2Vec(**settings).fit(texts)
    for name, figures in kernels.items():
        report(kernel=name, weights=settings["weights"], **figures)

    def listen(stage: progress.Stage) -> None:
        if stage.finished:
            report(stage=stage.name, weights=settings["weights"], seconds=stage.seconds, tokens_per_second=stage.rate)

    start = time.perf_counter()
    with progress.listening(listen):
        jaxca.Doc2Vec(**settings).fit(texts)
    report(stage="all", weights=settings["weights"], documents=len(texts), seconds=time.perf_counter() - start)


def main(documents: int = 1_000_000, words: int = 100_000, sentences: int = 24_184, vector_size: int = 300) -> None:
    """IDF weights run on `documents` texts, and CNN weights on `sentences`, by default as many as STS has."""
    report(device=devices.name())
    measure(made_up(documents, words), weights="idf", vector_size=vector_size)
    measure(made_up(sentences, min(words, 20_000)), weights="cnn", vector_size=vector_size)


if __name__ == "__main__":
    typer.run(main)
