"""What a user of another library would run, for `benchmark.py`. It imports nothing of jaxca.

    python scripts/peers.py PROGRAM ARGUMENT...

A program is timed as a whole process. The other functions return a call that is timed warm.
"""

import itertools
import os
import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

Call = Callable[[list[str]], Any]

MINILM = "Xenova/all-MiniLM-L6-v2"
WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
GENSIM_SETTINGS = {
    "reference": {"dm": 0, "dbow_words": 1, "window": 15, "min_count": 1, "sample": 1e-5, "negative": 5, "epochs": 400},
    "dbow": {"dm": 0, "dbow_words": 0, "epochs": 20},
    "skipgram": {"sg": 1, "window": 5, "sample": 1e-4, "min_count": 5, "epochs": 5},
}


def lines(path: str | Path) -> list[str]:
    return Path(path).read_text(encoding="utf-8").removesuffix("\n").split("\n")


def words(text: str, punctuation: bool = False) -> list[str]:
    return re.findall(r"\w+|[^\w\s]" if punctuation else r"\w+", text.lower())


def gensim_train(corpus: str, settings: str, output: str) -> None:
    """Go from raw text to a saved model, in `corpus_file` mode, which is gensim's fastest."""
    from gensim.models import Doc2Vec, Word2Vec

    tokens = Path(f"{output}.tokens")
    with tokens.open("w", encoding="utf-8") as stream:
        stream.writelines(" ".join(words(line, settings == "reference")) + "\n" for line in lines(corpus))
    model = Word2Vec if settings == "skipgram" else Doc2Vec
    model(corpus_file=str(tokens), vector_size=300, workers=WORKERS, **GENSIM_SETTINGS[settings]).save(output)


def gensim_infer(model: str | Path) -> Call:
    from gensim.models import Doc2Vec

    loaded = Doc2Vec.load(str(model))
    return lambda texts: [loaded.infer_vector(words(text), epochs=20) for text in texts]


def gensim_embed(model: str, corpus: str) -> None:
    np.save("peer.npy", gensim_infer(model)(lines(corpus)))


def gensim_similar(model: str, text: str) -> None:
    from gensim.models import Doc2Vec

    loaded = Doc2Vec.load(model)
    print(loaded.dv.most_similar([loaded.infer_vector(words(text), epochs=20)]))


def gensim_export(model: str) -> None:
    from gensim.models import Doc2Vec

    Doc2Vec.load(model).dv.save_word2vec_format("peer.bin", binary=True)


def lsa(corpus: str) -> np.ndarray:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer

    bags = TfidfVectorizer(sublinear_tf=True, stop_words="english").fit_transform(lines(corpus))
    return TruncatedSVD(300, random_state=0).fit_transform(bags)


def k_means(corpus: str, clusters: str) -> None:
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize

    KMeans(int(clusters)).fit(normalize(lsa(corpus)))


def bm25(corpus: str | Path, backend: str = "numpy") -> Call:
    """Index a corpus with bm25s, stems and stop words. The call gives each query's ten best rows."""
    import bm25s
    import Stemmer

    tokenize = partial(bm25s.tokenize, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    index = bm25s.BM25(backend=backend)
    index.index(tokenize(lines(corpus)), show_progress=False)
    return lambda queries: index.retrieve(tokenize(queries), k=10, show_progress=False)


def minhash(corpus: str) -> None:
    """Flag copies in rensa's fastest mode, which does not confirm them."""
    from rensa import RMinHash, RMinHashLSH

    pairs = [[" ".join(pair) for pair in itertools.pairwise(own)] or own for own in map(words, lines(corpus))]
    sketches = RMinHash.digest_matrix_from_token_sets(pairs, 128, 0)
    RMinHashLSH(0.65, 128, 16).query_duplicate_flags_matrix_one_shot(sketches)


def minilm(corpus: str) -> None:
    """Encode with all-MiniLM-L6-v2 on ONNX Runtime, in batches of like length, at most 256 pieces a text."""
    import onnxruntime
    from huggingface_hub import hf_hub_download

    session = onnxruntime.InferenceSession(hf_hub_download(MINILM, "onnx/model.onnx"))
    tokenizer = _minilm_tokenizer()
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    texts = sorted(lines(corpus), key=len)
    vectors = []
    for start in range(0, len(texts), 32):
        batch = tokenizer.encode_batch(texts[start : start + 32])
        ids = np.array([one.ids for one in batch])
        mask = np.array([one.attention_mask for one in batch])
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors.append(np.einsum("btd,bt->bd", states, mask))
    np.save("peer.npy", np.concatenate(vectors))


def model2vec() -> Call:
    """Encode with MiniLM's word pieces and a table of 256 dimensions. Its values are random: they cost the same."""
    from model2vec import StaticModel

    tokenizer = _minilm_tokenizer()
    tokenizer.no_padding()
    table = np.random.default_rng(0).standard_normal((tokenizer.get_vocab_size(), 256), np.float32)
    return StaticModel(table, tokenizer, normalize=True).encode


def fasttext(texts: list[str], labels: list[str], scratch: Path) -> Call:
    """Train a classifier. The call predicts from raw texts."""
    from fasttext import train_supervised

    examples = (f"__label__{label} {' '.join(words(text))}\n" for text, label in zip(texts, labels, strict=True))
    scratch.write_text("".join(examples), encoding="utf-8")
    model = train_supervised(str(scratch), epoch=25, lr=0.5, wordNgrams=2, verbose=0)
    return lambda new: model.predict([" ".join(words(text)) for text in new])


def _minilm_tokenizer() -> Any:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    return Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))


PROGRAMS = (gensim_train, gensim_embed, gensim_similar, gensim_export, lsa, k_means, bm25, minhash, minilm)

if __name__ == "__main__":
    {program.__name__: program for program in PROGRAMS}[sys.argv[1]](*sys.argv[2:])
