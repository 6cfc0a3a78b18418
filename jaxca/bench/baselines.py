"""The baselines, each of which is its own library's implementation."""

import itertools
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from jaxca.bench.scores import Vectors
from jaxca.bench.systems import Jaxca, Ranking, System
from jaxca.errors import JaxcaError, suggestion

DIMENSIONS = 300


class Bm25(System):
    """bm25s with its defaults, and with the stems and stop words of the dataset's language where there are any."""

    tasks = ("search",)
    seeded = False
    libraries: ClassVar = {"bm25s": "bm25s"}

    def rank(self, queries: list[str], depth: int) -> dict[str, list[Ranking]]:
        import bm25s

        index = bm25s.BM25()
        index.index(self._tokenize(self.dataset.texts), show_progress=False)
        depth = min(depth, len(self.dataset.texts))
        rows, scores = index.retrieve(self._tokenize(queries), k=depth, show_progress=False, backend_selection="numpy")
        return {self.name: [dict(zip(*own, strict=True)) for own in zip(rows.tolist(), scores.tolist(), strict=True)]}

    def _tokenize(self, texts: list[str]) -> Any:
        import bm25s
        import Stemmer

        language = self.dataset.language
        stemmer = Stemmer.Stemmer(language) if language in Stemmer.algorithms() else None
        name = "EN" if language == "english" else language.upper()
        stop_words = list(getattr(bm25s.stopwords, f"STOPWORDS_{name}", ()))
        return bm25s.tokenize(texts, stopwords=stop_words, stemmer=stemmer, show_progress=False)


class Lsa(System):
    """Sublinear TF-IDF and a truncated SVD, by scikit-learn."""

    libraries: ClassVar = {"sklearn.decomposition": "scikit-learn", "sklearn.feature_extraction.text": "scikit-learn"}

    def embed(self, texts: list[str]) -> Vectors:
        tfidf, svd, _ = self._fitted
        return svd.transform(tfidf.transform(texts))

    def embed_corpus(self) -> Vectors:
        return self._fitted[2]

    @cached_property
    def _fitted(self) -> tuple[Any, Any, Vectors]:
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import TfidfVectorizer

        stop_words = "english" if self.dataset.language == "english" else None
        tfidf = TfidfVectorizer(sublinear_tf=True, stop_words=stop_words, dtype=np.float32)
        bags = tfidf.fit_transform(self.dataset.texts)
        svd = TruncatedSVD(min(DIMENSIONS, *bags.shape), random_state=self.seed)
        return tfidf, svd, svd.fit_transform(bags)


class Gensim(System):
    """gensim's DBOW, trained for about 15M words. One thread makes it repeatable."""

    libraries: ClassVar = {"gensim.models.doc2vec": "gensim"}
    install = '".[gensim]"'

    def embed(self, texts: list[str]) -> Vectors:
        return np.stack([self._model.infer_vector(_words(text)) for text in texts])

    def embed_corpus(self) -> Vectors:
        return self._model.dv.vectors

    @cached_property
    def _model(self) -> Any:
        from gensim.models.doc2vec import Doc2Vec, TaggedDocument

        documents = [TaggedDocument(_words(text), [row]) for row, text in enumerate(self.dataset.texts)]
        epochs = int(np.clip(15e6 / sum(len(document.words) for document in documents), 10, 60))
        settings = {"dm": 0, "vector_size": DIMENSIONS, "min_count": 1, "sample": 1e-4, "alpha": 0.05}
        return Doc2Vec(documents, epochs=epochs, seed=self.seed, workers=1, **settings)


class Pretrained(System):
    """A sentence-transformers model, with its own prompts for queries and documents if it has any."""

    seeded = False
    libraries: ClassVar = {"sentence_transformers": "sentence-transformers"}
    install = '".[sentence-transformers]"'

    def embed(self, texts: list[str]) -> Vectors:
        return self._model.encode_query(texts, show_progress_bar=False)

    def embed_corpus(self) -> Vectors:
        encode = self._model.encode_document if self.dataset.layout == "judged" else self._model.encode
        return encode(self.dataset.texts, show_progress_bar=False)

    @cached_property
    def _model(self) -> Any:
        from sentence_transformers import SentenceTransformer

        return SentenceTransformer(self.name, local_files_only=Path(self.name).is_dir())


class Svm(System):
    """Sublinear TF-IDF and scikit-learn's `LinearSVC`."""

    tasks = ("classifier",)
    libraries: ClassVar = {"sklearn.svm": "scikit-learn", "sklearn.feature_extraction.text": "scikit-learn"}

    def classify(self, texts: list[str], labels: list[str], unlabelled: list[str], new: list[str]) -> Iterable[str]:
        from sklearn.feature_extraction.text import TfidfVectorizer
        from sklearn.pipeline import make_pipeline
        from sklearn.svm import LinearSVC

        pipeline = make_pipeline(TfidfVectorizer(sublinear_tf=True), LinearSVC(random_state=self.seed))
        return pipeline.fit(texts, labels).predict(new)


class MinHash(System):
    """rensa's MinHash of word pairs."""

    tasks = ("copies",)
    libraries: ClassVar = {"rensa": "rensa"}
    install = "rensa"
    JACCARD = 0.65
    PERMUTATIONS = 128
    BANDS = 32

    def originals(self, texts: list[str]) -> dict[int, int]:
        from rensa import RMinHash, RMinHashLSH

        pairs = [[" ".join(pair) for pair in itertools.pairwise(words)] or words for words in map(_words, texts)]
        sketches = RMinHash.from_token_sets(pairs, self.PERMUTATIONS, self.seed)
        index = RMinHashLSH(self.JACCARD, self.PERMUTATIONS, self.BANDS)
        found = {}
        for row, sketch in enumerate(sketches):
            near = [other for other in index.query(sketch) if sketch.jaccard(sketches[other]) >= self.JACCARD]
            if near:
                found[row] = min(near)
            else:
                index.insert(row, sketch)
        return found


BASELINES: dict[str, type[System]] = {"bm25": Bm25, "lsa": Lsa, "gensim": Gensim, "svm": Svm, "minhash": MinHash}


def system_named(name: str) -> type[System]:
    """Return a system's class. A pretrained model's name has a slash, so that no misspelling starts a download."""
    if name == "jaxca":
        return Jaxca
    if name in BASELINES:
        return BASELINES[name]
    if "/" in name or Path(name).is_absolute():
        return Pretrained
    raise JaxcaError(
        f"there is no baseline '{name}'. {suggestion(name, BASELINES)} For a sentence-transformers model, "
        "give its full name, such as sentence-transformers/all-MiniLM-L6-v2, or its folder, such as ./model."
    )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
