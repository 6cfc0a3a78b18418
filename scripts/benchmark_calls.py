"""The rows of the speed benchmark that are timed inside Python. Each runs in a process of its own, for its memory.

python scripts/benchmark_calls.py DATA WORK METHOD [ARGUMENT...]
"""

import json
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
from corpora import load
from gensim.models import Doc2Vec
from metering import Kernels, metered
from peers import words
from timing import Result, timed

import jaxca
from jaxca.data.corpus import Corpus, offsets_of
from jaxca.data.read import Documents
from jaxca.embed import passages, search
from jaxca.embed.keyed import keyed
from jaxca.embed.regression import network_for


class Calls:
    """The models come from the benchmark's training rows."""

    def __init__(self, data: Path, work: Path) -> None:
        self.data, self.work = data, work

    def sentences(self, count: int) -> list[str]:
        """Texts that the STS models have not seen."""
        texts: list[str] = []
        for name in ("banking", "commits", "english"):
            texts += load(self.data, name).texts[: count - len(texts)] if len(texts) < count else []
        return texts

    def transform(self, weights: str, count: int, measured: int | None = None) -> Result:
        model, texts = jaxca.load(self.work / f"sts-{weights}"), self.sentences(count)[:: count // (measured or count)]
        model.transform(texts[:5000])
        return timed(lambda: model.transform(texts), scale=count / len(texts))

    def infer(self, count: int) -> Result:
        model, texts = Doc2Vec.load(str(self.work / "sts-plain.model")), self.sentences(count)
        return timed(lambda: [model.infer_vector(words(text), epochs=20) for text in texts])

    def singly(self, peer: bool) -> Result:
        """The mean over 1,000 sentences, with a call for each."""
        texts = self.sentences(13_000)[::13]
        if peer:
            model = Doc2Vec.load(str(self.work / "sts-plain.model"))
            return timed(lambda: [model.infer_vector(words(text), epochs=20) for text in texts], 9, 1 / len(texts))
        model = jaxca.load(self.work / "sts-idf")
        return timed(lambda: [model.transform([text]) for text in texts], 9, 1 / len(texts))

    def search(self, peer: bool) -> Result:
        vectors = np.random.default_rng(0).standard_normal((1_000_000, 300), np.float32)
        if not peer:
            return timed(lambda: search.nearest(vectors[:1000], vectors, 10))
        table = keyed(list(map(str, range(len(vectors)))), vectors)
        table.fill_norms()
        return timed(lambda: [table.most_similar([query]) for query in vectors[:100]], scale=10)

    def shifts(self, peer: bool) -> Result:
        """All STS positions. The peer reruns the same jitted network for each substitute, on every 50th sentence."""
        encoder = jaxca.load(self.work / "sts-cnn")._fitted.encoder
        texts, shifts = load(self.data, "sts").texts, encoder.shift_model
        blocks = list(encoder.blocks(Documents(texts)))
        if not peer:
            shifts.measure(blocks[-1], None)
            return timed(lambda: [shifts.measure(block, None) for block in blocks])
        (block,), samples = encoder.blocks(Documents(texts[::50])), shifts.samples.words[0]
        variants = block.corpus.take(block.corpus.owners.repeat(len(samples)))
        places = (np.arange(len(block.corpus.tokens)) - block.corpus.offsets[block.corpus.owners]).repeat(len(samples))
        variants = Corpus(variants.tokens.copy(), offsets_of(variants.lengths))
        variants.tokens[variants.offsets[:-1] + places] = np.tile(samples, len(block.corpus.tokens))
        plan = passages.plan(variants, np.arange(len(variants)), 1024, recurrent=False)
        room, params = passages.room_for_words(variants, plan), jax.device_put(shifts.params)
        network = jax.jit(network_for(encoder.config).apply)

        def rerun(batches: list[tuple[passages.Shape, np.ndarray]]) -> None:
            packed = (
                passages.pack(block, shifts.table, variants.take(rows), shape, room[shape]) for shape, rows in batches
            )
            jax.block_until_ready([network(params, batch) for batch in packed])

        rerun(plan[:1])
        return timed(
            partial(rerun, plan),
            scale=sum(b.corpus.lengths @ b.corpus.lengths for b in blocks)
            / (block.corpus.lengths @ block.corpus.lengths),
        )

    def kernels(self) -> Kernels:
        with metered() as large:
            jaxca.Doc2Vec().fit(load(self.data, "english").texts)
        with metered() as networks:
            texts = load(self.data, "sts").texts
            jaxca.Doc2Vec(weights="cnn", regressor_epochs=1).fit(texts)
            jaxca.Doc2Vec(weights="gru", regressor_epochs=2, samples=1).fit(texts[:6000])
            jaxca.NextTopicPredictor(epochs=1, examples=10_000, memory="zero").fit(self.work / "log.parquet")
        return networks | large


if __name__ == "__main__":
    data, work, method, *arguments = sys.argv[1:]
    print(json.dumps(getattr(Calls(Path(data), Path(work)), method)(*map(json.loads, arguments))))
