"""The whole picture of the devices at hand, on made-up text. It needs no data, and prints a JSON line for each figure.

    python scripts/benchmark_accelerator.py

`kernel` lines time the compiled programs alone, and give the share that they reach of the device's bandwidth or FLOP/s.
`stage` lines time a `fit` after a first one has compiled it. The stage `host` is what remains of that `fit` outside
compiled programs, which no faster device shortens. With several devices, `devices` tells one from all.
"""

import json
import time
from typing import Any

import jax
import numpy as np
import typer
from metering import compiled_time, metered

import jaxca
from jaxca.data.sampling import Sampler
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Stage


def report(**facts: Any) -> None:
    print(json.dumps({name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


def made_up(documents: int, words: int) -> list[str]:
    """Texts of 6 to 21 words, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    spellings = np.array([np.base_repr(word * 7919, 36).lower() for word in range(words)])
    drawn = rng.permutation(Sampler(1 / np.arange(1, words + 1)).draw(rng, documents * 21)).reshape(documents, 21)
    return [" ".join(row[: 6 + i % 16]) for i, row in enumerate(spellings[drawn].tolist())]


def measure(name: str, texts: list[str], **settings: Any) -> jaxca.Doc2Vec:
    with metered() as kernels:
        jaxca.Doc2Vec(**settings).fit(texts)
    for kernel, figures in kernels.items():
        report(model=name, kernel=kernel, **figures)

    def listen(stage: Stage) -> None:
        if stage.finished:
            report(model=name, stage=stage.name, seconds=stage.seconds, tokens_per_second=stage.rate)

    start = time.perf_counter()
    with compiled_time() as spent:
        model = jaxca.Doc2Vec(**settings).fit(texts, callback=listen)
    report(model=name, stage="all", documents=len(texts), seconds=(seconds := time.perf_counter() - start))
    report(model=name, stage="host", seconds=seconds - sum(spent))
    return model


def measure_use(name: str, call: Any, texts: list[str]) -> None:
    call(texts)
    start = time.perf_counter()
    call(texts)
    report(stage=name, texts_per_second=len(texts) / (time.perf_counter() - start))


def measure_one_device(texts: list[str], vector_size: int) -> None:
    """Time the training stage on the first device alone, to set beside the same stage on all of them."""
    mesh, stages = jax.sharding.Mesh(np.array(Devices().local[:1]), ("one",)), dict[str, float]()
    for _ in range(2):
        jaxca.Doc2Vec(vector_size=vector_size).fit(texts, mesh=mesh, callback=lambda s: stages.update({s.name: s.rate}))
    report(model="default", stage="passages", devices=1, tokens_per_second=stages["passages"])


def main(documents: int = 500_000, words: int = 100_000, sentences: int = 24_184, vector_size: int = 300) -> None:
    """Train on `documents` texts, and with CNN weights on `sentences`, by default as many as STS has."""
    report(device=Devices().name())
    texts = made_up(documents, words)
    model = measure("default", texts, vector_size=vector_size)
    measure_use("transform", model.transform, texts[:100_000])
    measure_use("similar", model.similar, texts[:1000])
    if len(Devices().local) > 1:
        measure_one_device(texts, vector_size)
    measure("w-DBOW", texts, objective="dbow", vector_size=vector_size)
    measure("cnn", made_up(sentences, min(words, 20_000)), weights="cnn", vector_size=vector_size)


if __name__ == "__main__":
    typer.run(main)
