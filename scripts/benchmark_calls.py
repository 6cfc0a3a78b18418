"""The rows of the speed benchmark that are timed inside Python. Each runs in a process of its own, for its memory.

python scripts/benchmark_calls.py DATA WORK METHOD [ARGUMENT...]
"""

import json
import sys
from functools import partial
from pathlib import Path

import encoders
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
from jaxca.embed.context import batches
from jaxca.runtime.devices import Devices
from jaxca.search import dense
from jaxca.storage.gensim_vectors import keyed_vectors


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

    def embed_english(self, peer: bool) -> Result:
        """100,000 texts of the corpus that the model was trained on. The peer gets its fastest mode."""
        texts = load(self.data, "english").texts[:200_000:2]
        if peer:
            modes = [
                {"batch_size": size, "use_multiprocessing": many} for size in (1024, 16384) for many in (False, True)
            ]
            results = [timed(partial(encoders.wordllama().encode, texts, **mode)) for mode in modes]
            return min(results, key=lambda result: result["seconds"])
        model = jaxca.load(self.work / "english-context")
        model.transform(texts[:5000])
        return timed(lambda: model.transform(texts))

    def singly(self, peer: bool) -> Result:
        """The mean over 1,000 sentences, with a call for each."""
        texts = self.sentences(13_000)[::13]
        embed = encoders.wordllama().encode if peer else jaxca.load(self.work / "english-context").transform
        return timed(lambda: [embed([text]) for text in texts], 9, 1 / len(texts))

    def search(self, peer: bool) -> Result:
        vectors = np.random.default_rng(0).standard_normal((1_000_000, 300), np.float32)
        if not peer:
            return timed(lambda: dense.nearest(vectors[:1000], vectors, 10, Devices()))
        table = keyed_vectors(list(map(str, range(len(vectors)))), vectors)
        table.fill_norms()
        return timed(lambda: [table.most_similar([query]) for query in vectors[:100]], scale=10)

    def shifts(self, peer: bool) -> Result:
        """All STS positions. The peer reruns the same jitted network for each substitute, on every 50th sentence."""
        encoder, texts = jaxca.load(self.work / "sts-cnn").model.encoder, load(self.data, "sts").texts
        model, table = encoder.shift_model, encoder.shift_model.first_round.table
        whole, part = (next(encoder.read([Documents(some)])).encoded for some in (texts, texts[::50]))
        if not peer:
            model.measure(whole[:2000], Devices())
            return timed(lambda: [model.measure(whole[rows], Devices()) for rows in whole.blocks()])
        samples = np.arange(model.samples.vectors.shape[1])  # which words they are makes no difference to the time
        variants = part.take(part.owners.repeat(len(samples)))
        places = (np.arange(len(part.tokens)) - part.offsets[part.owners]).repeat(len(samples))
        variants = Corpus(variants.tokens.copy(), offsets_of(variants.lengths))
        variants.tokens[variants.offsets[:-1] + places] = np.tile(samples, len(part.tokens))
        plan, lookup = batches.plan(variants, np.arange(len(variants)), 1024, False), table.lookup(part.tokens, [])
        room, params, network = (
            batches.room_for_words(variants, plan),
            jax.device_put(model.params),
            jax.jit(model.network.apply),
        )

        def rerun(planned: list[tuple[batches.Shape, np.ndarray]]) -> None:
            packed = (batches.pack(lookup, variants.take(rows), shape, room[shape]) for shape, rows in planned)
            jax.block_until_ready([network(params, batch) for batch in packed])

        rerun(plan[:1])
        return timed(partial(rerun, plan), scale=whole.lengths @ whole.lengths / (part.lengths @ part.lengths))

    def kernels(self) -> Kernels:
        with metered() as large:
            for objective in ("passages", "dbow"):
                jaxca.Doc2Vec(objective=objective).fit(load(self.data, "english").texts)
        with metered() as networks:
            texts = load(self.data, "sts").texts
            jaxca.Doc2Vec(weights="cnn", regressor_epochs=1).fit(texts)
            jaxca.Doc2Vec(weights="gru", regressor_epochs=2, samples=1).fit(texts[:6000])
            jaxca.NextTopicPredictor(epochs=1, examples=10_000).fit(self.work / "log.parquet")
        return networks | large


if __name__ == "__main__":
    data, work, method, *arguments = sys.argv[1:]
    print(json.dumps(getattr(Calls(Path(data), Path(work)), method)(*map(json.loads, arguments))))
