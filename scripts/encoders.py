"""The peers that turn texts into vectors or rankings. They import nothing of jaxca, and none is a dependency of it.

pip install bm25s PyStemmer model2vec wordllama onnxruntime
"""

import sys
from collections.abc import Callable
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np


def lsa_pipeline() -> Any:
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline

    steps = TfidfVectorizer(sublinear_tf=True, stop_words="english"), TruncatedSVD(300, random_state=0)
    return make_pipeline(*steps)


@cache
def wordllama() -> Any:
    """Return WordLlama's pretrained static vectors, which come in its wheel, as a model2vec model."""
    from model2vec import StaticModel
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    folder = Path(util.find_spec("wordllama").origin).parent
    (vectors,) = load_file(folder / "weights/l2_supercat_256.safetensors").values()
    tokenizer = Tokenizer.from_file(str(folder / "tokenizers/l2_supercat_tokenizer_config.json"))
    return StaticModel(vectors.astype(np.float32), tokenizer, normalize=True)


def minilm(texts: list[str]) -> np.ndarray:
    """Encode with all-MiniLM-L6-v2 on ONNX Runtime, in batches of like length, at most 256 pieces a text."""
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model, vocabulary = (hf_hub_download("Xenova/all-MiniLM-L6-v2", n) for n in ("onnx/model.onnx", "tokenizer.json"))
    session, tokenizer = onnxruntime.InferenceSession(model), Tokenizer.from_file(vocabulary)
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()
    order, vectors = np.argsort(list(map(len, texts))), np.zeros((len(texts), 384), np.float32)
    for rows in np.split(order, range(32, len(order), 32)):
        batch = tokenizer.encode_batch([texts[row] for row in rows])
        ids, mask = (np.array([getattr(one, name) for one in batch]) for name in ("ids", "attention_mask"))
        states = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        vectors[rows] = np.einsum("btd,bt->bd", states, mask)
    return vectors


def bm25(texts: list[str], backend: str = "numpy") -> Callable[[list[str]], np.ndarray]:
    """Index texts with bm25s, stems and stop words. Returns a function from queries to their ten best rows."""
    import bm25s
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    index = bm25s.BM25(backend=backend)
    index.index(bm25s.tokenize(texts, **options), show_progress=False)
    return lambda queries: index.retrieve(bm25s.tokenize(queries, **options), k=10, show_progress=False)[0]


def gensim_dbow(texts: list[str]) -> Callable[[list[str]], np.ndarray]:
    """Train gensim's DBOW for 15M words, in 10 to 60 epochs. Its own texts keep their vectors; others are inferred."""
    from gensim.models.doc2vec import Doc2Vec, TaggedDocument
    from peers import DBOW, words

    documents = [TaggedDocument(words(text), [row]) for row, text in enumerate(texts)]
    epochs = int(np.clip(15e6 / sum(len(own.words) for own in documents), 10, 60))
    model = Doc2Vec(documents, **DBOW, epochs=epochs, min_count=1, sample=1e-4, alpha=0.05)
    return lambda some: model.dv.vectors if some is texts else np.stack([model.infer_vector(words(t)) for t in some])


PEERS: dict[str, Callable[[Any], dict[str, float]]] = {
    "BM25": lambda data: {"Retrieval": data.ndcg_of_rows(bm25(data.texts)(data.queries))} if data.queries else {},
    "LSA": lambda data: data.scores(lsa_pipeline().fit(data.texts).transform),
    "gensim": lambda data: data.scores(gensim_dbow(data.texts)),
    "WordLlama (pretrained)": lambda data: data.scores(lambda texts: wordllama().encode(texts, max_length=None)),
    "MiniLM (pretrained)": lambda data: data.scores(minilm),
}


if __name__ == "__main__":  # a whole process from raw text, for the speed benchmark
    lines = Path(sys.argv[2]).read_text(encoding="utf-8").splitlines()
    if sys.argv[1] == "lsa":
        np.save(sys.argv[3], lsa_pipeline().fit_transform(lines))
    elif sys.argv[1] == "minilm":
        np.save(sys.argv[3], minilm(lines))
    else:
        bm25(lines)
