"""The whole picture of the devices at hand, on made-up text. It needs no data, and prints a JSON line for each figure.

    python scripts/benchmark_accelerator.py

`kernel` lines time the compiled programs alone, and give the share that they reach of the device's bandwidth or FLOP/s.
`stage` lines time a `fit` after a first one has compiled it. The stage `host` is what remains of that `fit` outside
compiled programs, which no faster device shortens, and `host_share` is its share of the whole. `lane` lines give the
speed of each part of the host's work for a lane. With several devices, `devices` tells one from all.
"""

import json
import time
from typing import Any

import jax
import numpy as np
import typer
from metering import compiled_time, covered, lane_work, metered, transfer_rates

import jaxca
from jaxca.data.sampling import Sampler
from jaxca.runtime.devices import Devices, cores
from jaxca.runtime.progress import Stage


def report(**facts: Any) -> None:
    print(json.dumps({name: float(f"{v:.3g}") if isinstance(v, float) else v for name, v in facts.items()}), flush=True)


def made_up(documents: int, words: int, longest: int = 21) -> list[str]:
    """Return texts of a quarter of `longest` words up to that many, whose frequencies follow Zipf's law."""
    rng = np.random.default_rng(0)
    spellings = np.array([np.base_repr(word * 7919, 36).lower() for word in range(words)], object)
    drawn = rng.permutation(Sampler(1 / np.arange(1, words + 1)).draw(rng, documents * longest))
    lengths = rng.integers(longest // 4, longest, documents, endpoint=True)
    rows = spellings[drawn.reshape(documents, longest)]
    return [" ".join(row[:length].tolist()) for row, length in zip(rows, lengths, strict=True)]


def measure(name: str, texts: list[str], **settings: Any) -> jaxca.Doc2Vec:
    """Report the kernels, the host's work for lanes and the stages of one kind of model."""
    with metered() as kernels:
        jaxca.Doc2Vec(**settings).fit(texts)
    for kernel, figures in kernels.items():
        report(model=name, kernel=kernel, **figures)
    if not settings.keys() & {"objective", "weights"}:
        with lane_work() as parts:
            jaxca.Doc2Vec(**settings).fit(texts)
        for part, figures in parts.items():
            report(model=name, lane=part, **figures)

    def listen(stage: Stage) -> None:
        if stage.finished:
            report(model=name, stage=stage.name, seconds=stage.seconds, tokens_per_second=stage.rate)

    start = time.perf_counter()
    with compiled_time() as spans:
        model = jaxca.Doc2Vec(**settings).fit(texts, callback=listen)
    seconds = time.perf_counter() - start
    on_host = seconds - covered(spans)
    report(model=name, stage="all", documents=len(texts), seconds=seconds)
    report(model=name, stage="host", seconds=on_host, host_share=on_host / seconds)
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
    """Train on `documents` short texts and a tenth as many long ones, and with CNN weights on `sentences`."""
    report(device=Devices().name(), cores=cores(), **transfer_rates())
    texts = made_up(documents, words)
    model = measure("default", texts, vector_size=vector_size)
    measure_use("transform", model.transform, texts[:100_000])
    measure_use("similar", model.similar, texts[:1000])
    if len(Devices().local) > 1:
        measure_one_device(texts, vector_size)
    measure("long texts", made_up(documents // 10, words, longest=800), vector_size=vector_size)
    measure("w-DBOW", texts, objective="dbow", vector_size=vector_size)
    measure("cnn", made_up(sentences, min(words, 20_000)), weights="cnn", vector_size=vector_size)


if __name__ == "__main__":
    typer.run(main)
