"""`jaxca.Doc2Vec`: texts in, NumPy out."""

import dataclasses
import itertools
import numbers
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np
from jaxtyping import Float32

from jaxca import progress
from jaxca.config.embed import EmbedConfig
from jaxca.data.read import Documents, Pairs, iter_documents, read_pairs
from jaxca.data.spool import Parked, Spool
from jaxca.embed import search
from jaxca.embed.collection import Collection, Labels
from jaxca.embed.encoder import Encoder
from jaxca.embed.export import write_vectors
from jaxca.embed.fitted import KIND, Fitted
from jaxca.embed.ingest import spelled_out
from jaxca.embed.lexicon import Block
from jaxca.embed.scores import correlations
from jaxca.embed.transformer import Transformer
from jaxca.embed.weights import given_weights
from jaxca.errors import JaxcaError, suggestion
from jaxca.train import devices, store

if TYPE_CHECKING:
    from gensim.models import KeyedVectors

Vectors = Float32[np.ndarray, "texts dim"]
Measure = Literal["weights", "raw", "idf", "activity"]


class WordWeights(NamedTuple):
    tokens: list[str]
    weights: Float32[np.ndarray, " tokens"]


class Doc2Vec(Transformer):
    """Document vectors from w-DBOW. Takes any setting of `docs/settings.md` as a keyword.

    Wherever a method takes `texts`, it accepts strings or token lists in any iterable, pandas and Arrow data,
    gensim's `TaggedDocument`s, or `pathlib.Path`s. `columns` are `text_columns`, `id_column` and `keep_columns`.
    """

    schema = EmbedConfig
    _model: Fitted | None = None
    _changing = threading.RLock()
    """Keeps threads that add or remove documents from undoing each other's work."""

    def __init__(self, *texts: Any, **settings: Any) -> None:
        if texts:
            raise JaxcaError("unlike gensim's, this constructor does not train: use Doc2Vec(...).fit(texts).")
        super().__init__(**settings)

    def fit(
        self,
        texts: Any,
        y: Any = None,
        *,
        ids: Iterable[Any] | None = None,
        occurrence_weights: Iterable[Sequence[float]] | None = None,
        dev: store.PathLike | Pairs | None = None,
        cache_dir: store.PathLike | None = None,
        **columns: Any,
    ) -> Self:
        """Train on `texts`; `y` is ignored.

        `occurrence_weights` give each text a weight for each of its tokens, in place of the model's own.
        `dev` holds rated pairs that choose the temperature. `cache_dir` keeps finished stages for other runs.
        """
        # Imported here, because using a trained model needs no JAX.
        from jaxca.embed import pipeline
        from jaxca.embed.training_set import TrainingSet

        config = EmbedConfig.of(self.get_params())
        if occurrence_weights is not None and (config.contextual or dev is not None):
            raise JaxcaError("occurrence_weights replace the model's own: use weights='none' or 'idf', and no dev.")
        if config.weights == "none" and (dev is not None or config.temperature):
            progress.log.warning("With weights='none' there is no temperature: it and the dev pairs are ignored.")
        if config.substitutes == "pos" and not config.contextual:
            progress.log.warning("Only weights='cnn' and 'gru' substitute words: substitutes='pos' is ignored.")
        pairs = dev if dev is None or isinstance(dev, Pairs) else read_pairs(Path(dev))
        kept: Any = Parked() if config.keep_texts else None  # out of memory while the tables need it
        labels = Labels(texts=kept)
        cache = None if cache_dir is None else Path(cache_dir)
        with devices.using(config.device):
            blocks = labels.noting(iter_documents(texts, **columns), ids)
            data = TrainingSet.reusing(config, blocks, texts, columns, cache)
            lengths = data.encoded.corpus.lengths
            _note_empty(int((lengths == 0).sum()))
            given = None if occurrence_weights is None else given_weights(occurrence_weights, lengths)
            trained = pipeline.train(config, data, pairs, given, cache)
        labels.texts = kept and kept.finish()
        collection = Collection(labels, trained.vectors)
        layout = {name: value if isinstance(value, str) else list(value) for name, value in columns.items() if value}
        self._model = Fitted(
            vars(config).copy(), trained.encoder, collection, trained.history, data.fingerprint, layout
        )
        return self

    def fit_transform(self, texts: Any, y: Any = None, **options: Any) -> Vectors:
        return self._output(np.array(self.fit(texts, **options).vectors), texts)

    def transform(self, texts: Any, **columns: Any) -> Vectors:
        """Row `i` is the vector of text `i`, whatever else is in the batch. A text with no words gets zeros."""
        return self._output(self._embed(texts, **columns), texts)

    def transform_blocks(self, blocks: Iterable[Documents]) -> Vectors:
        """`transform` over the blocks of `jaxca.data.read.iter_documents`. A large result is backed by a file."""
        encoder, vectors, empty = self._fitted.encoder, Spool(np.float32, self.vectors.shape[1]), 0
        with devices.using(self.device), progress.stage("embedding", 0, "texts", devices.name) as stage:
            for block in itertools.chain.from_iterable(map(encoder.blocks, blocks)):
                vectors.append(encoder.embed(block))
                empty += len(block.corpus) - int(np.count_nonzero(block.corpus.lengths))
                stage.advance(len(block.corpus))
        _note_empty(empty)
        return vectors.finish()

    def infer_vector(self, doc_words: str | Sequence[str], **_: Any) -> Float32[np.ndarray, " dim"]:
        """gensim's name for the vector of one text. It is repeatable, so `epochs` and `alpha` are not needed."""
        return self._embed([doc_words])[0]

    def word_weights(self, texts: Any, measure: Measure = "weights", **columns: Any) -> list[WordWeights]:
        """Each text's tokens with their ψ, or with their `raw` weights, `idf` or the regressor's `activity`."""
        encoder, results = self._fitted.encoder, list[WordWeights]()
        with devices.using(self.device):
            for encoded in map(encoder.encode, self._texts(texts, columns)):
                values = [_measured(encoder, block, measure) for block in encoder.lexicon.blocks(encoded)]
                tokens = spelled_out(encoder.lexicon.vocabulary.words + encoded.unseen, encoded.corpus)
                if tokens:
                    results += map(WordWeights, tokens, np.split(np.concatenate(values), encoded.corpus.offsets[1:-1]))
        return results

    def similar(self, texts: Any = None, k: int = 10, *, ids: Any = None, **columns: Any) -> list[list[dict[str, Any]]]:
        """For each text, or each stored id, the `k` nearest stored documents, best first."""
        if (texts is None) == (ids is None) or isinstance(ids, str):
            raise JaxcaError("give either a list of texts or a list of ids.")
        if not isinstance(k, numbers.Integral) or k < 1:
            raise JaxcaError(f"k must be a whole number from 1, not {k!r}.")
        collection = self._fitted.collection
        own = [] if ids is None else [collection.row(label) for label in ids]
        queries = self._embed(texts, **columns) if ids is None else collection.vectors[own]
        with devices.using(self.device):
            found = search.nearest(queries, collection.vectors, k + bool(own))
        return [
            [collection.describe(row, score=score) for row, score in hits if row != itself][:k]
            for hits, itself in itertools.zip_longest(found, own)
        ]

    def duplicates(self, threshold: float = 0.95) -> list[list[dict[str, Any]]]:
        """Groups of stored documents that are joined by cosines of at least `threshold`, largest first."""
        if not 0 < threshold <= 1:
            raise JaxcaError(f"the threshold is a cosine above 0 and at most 1, not {threshold}.")
        collection = self._fitted.collection
        with devices.using(self.device):
            groups = search.duplicate_groups(collection.vectors, threshold)
        return [[collection.describe(row) for row in group.tolist()] for group in groups]

    def evaluate(self, pairs: store.PathLike | Pairs) -> dict[str, float | None]:
        """Pearson's and Spearman's correlation between cosines and the ratings of sentence pairs."""
        pairs = pairs if isinstance(pairs, Pairs) else read_pairs(Path(pairs))
        return correlations(self._embed([*pairs.first, *pairs.second]), pairs.scores)

    def add(self, texts: Any, *, ids: Iterable[Any] | None = None, **columns: Any) -> Self:
        """Embed more documents and keep them. Nothing is retrained, so the others stay as they are."""
        with self._changing:
            old = self._fitted.collection
            labels = old.labels.take(range(len(old.vectors)))
            vectors = self.transform_blocks(labels.noting(iter_documents(texts, **columns, usual=self.columns), ids))
            collection = Collection(labels, np.concatenate([old.vectors, vectors]))
            self._model = dataclasses.replace(self._fitted, collection=collection)
        return self

    def remove(self, ids: Iterable[Any]) -> Self:
        """Drop documents with their texts. What their words taught the vocabulary remains."""
        if isinstance(ids, str):
            raise JaxcaError(f"ids must be a list, such as [{ids!r}].")
        with self._changing:
            self._model = dataclasses.replace(self._fitted, collection=self._fitted.collection.without(ids))
        return self

    def export(self, path: store.PathLike, words: bool = False) -> tuple[int, ...]:
        """Write the document or word vectors as .npy, .parquet, word2vec .txt or .bin, or gensim's .kv."""
        encoder = self._fitted.encoder
        keys, table = (
            (encoder.lexicon.vocabulary.words, encoder.space.word_vectors) if words else (self.labels.ids, self.vectors)
        )
        write_vectors(Path(path), keys, table)
        return table.shape

    def save(self, path: store.PathLike) -> None:
        store.save(path, self._fitted.stored())

    @classmethod
    def from_stored(cls, stored: store.Stored) -> Self:
        fitted = Fitted.restore(stored)
        model = cls(**fitted.requested | {"device": "auto"})
        model._model = fitted
        return model

    @classmethod
    def load(cls, path: store.PathLike) -> Self:
        return cls.from_stored(store.load(path, KIND))

    @property
    def labels(self) -> Labels:
        """The stored documents' `ids`, `texts` and kept `columns`."""
        return self._fitted.collection.labels

    @property
    def vectors(self) -> Vectors:
        return self._fitted.collection.vectors

    @property
    def columns(self) -> dict[str, Any]:
        """The column options that `fit` was given. They are the defaults for later tables."""
        return self._fitted.columns

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as trained, with the values that followed from the corpus and the device."""
        return self._fitted.settings

    @property
    def history(self) -> list[dict[str, Any]]:
        """The loss of every epoch of every stage."""
        return self._fitted.history

    @property
    def dv(self) -> "KeyedVectors":
        return self._fitted.dv

    @property
    def wv(self) -> "KeyedVectors":
        """Skip-gram's word vectors where it was trained, and otherwise the context vectors."""
        return self._fitted.wv

    def _embed(self, texts: Any, **columns: Any) -> Vectors:
        return self.transform_blocks(self._texts(texts, columns))

    def _texts(self, texts: Any, columns: dict[str, Any]) -> Iterable[Documents]:
        if isinstance(texts, Documents):
            return [texts]
        return iter_documents(texts, **columns, usual={"text_columns": self.columns.get("text_columns", ())})

    @property
    def _fitted(self) -> Fitted:
        if self._model is None:
            raise NotFittedError("this Doc2Vec is not trained yet. Call fit(texts), or use jaxca.load(folder).")
        return self._model


class NotFittedError(JaxcaError, AttributeError):
    """An AttributeError too, so that `hasattr` and notebooks can look at an untrained model."""


def _measured(encoder: Encoder, block: Block, measure: Measure) -> Float32[np.ndarray, " occurrences"]:
    if measure == "weights":
        return encoder.psi(block)
    if measure not in ("raw", "idf", "activity"):
        raise JaxcaError(
            f"there is no measure '{measure}'. {suggestion(measure, ['weights', 'raw', 'idf', 'activity'])}"
        )
    if measure == "activity":
        if encoder.shift_model is None:
            raise JaxcaError(
                "only a model trained with --weights cnn or gru has a regressor whose activity can be shown."
            )
        return encoder.shift_model.measure(block, None, activity=True)
    return encoder.weighting.raw(block, encoder.shifts(block) if measure == "raw" else None)


def _note_empty(count: int) -> None:
    if count:
        progress.log.warning(f"{count:,} of the texts had no words. Their vectors are zero, and match nothing.")
