"""What a gensim user would run, as whole processes for the benchmark. It imports nothing of jaxca."""

import os
import re
import sys
from pathlib import Path

import numpy as np
from gensim.models import Doc2Vec, Word2Vec

WORKERS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
DBOW = {"dm": 0, "vector_size": 300, "workers": WORKERS}
RECIPES = {
    "reference": DBOW | {"dbow_words": 1, "window": 15, "min_count": 1, "sample": 1e-5, "negative": 5, "epochs": 400},
    "plain": DBOW | {"dbow_words": 0, "epochs": 20},
    "skipgram": {
        "sg": 1,
        "vector_size": 300,
        "window": 5,
        "sample": 1e-4,
        "min_count": 5,
        "epochs": 5,
        "workers": WORKERS,
    },
}


def words(text: str, punctuation: bool = False) -> list[str]:
    return re.findall(r"\w+|[^\w\s]" if punctuation else r"\w+", text.lower())


def train(recipe: str, corpus: str, output: str) -> None:
    """From raw text to a saved model, in `corpus_file` mode, which is gensim's fastest."""
    with Path(corpus).open(encoding="utf-8") as lines, Path(f"{output}.tokens").open("w", encoding="utf-8") as tokens:
        tokens.writelines(" ".join(words(line, recipe == "reference")) + "\n" for line in lines)
    (Word2Vec if recipe == "skipgram" else Doc2Vec)(corpus_file=f"{output}.tokens", **RECIPES[recipe]).save(output)


def similar(model: str, text: str) -> None:
    loaded = Doc2Vec.load(model)
    print(loaded.dv.most_similar([loaded.infer_vector(words(text), epochs=20)]))


def embed(model: str, corpus: str, output: str) -> None:
    loaded = Doc2Vec.load(model)
    with Path(corpus).open(encoding="utf-8") as lines:
        np.save(output, [loaded.infer_vector(words(line), epochs=20) for line in lines])


def export(model: str, output: str) -> None:
    Doc2Vec.load(model).dv.save_word2vec_format(output, binary=True)


if __name__ == "__main__":
    {"train": train, "similar": similar, "embed": embed, "export": export}[sys.argv[1]](*sys.argv[2:])
