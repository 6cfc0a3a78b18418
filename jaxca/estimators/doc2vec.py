"""`jaxca.Doc2Vec`: texts in, NumPy out. It is a thin face on an encoder and a collection."""

import dataclasses
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
from jaxtyping import Float32

from jaxca.config.documents import DocumentSettings
from jaxca.data.correlations import correlations
from jaxca.data.read import Documents, Pairs, iter_documents, read_pairs
from jaxca.data.urls import Location
from jaxca.embed.encoder import Measure
from jaxca.errors import JaxcaError, check_keywords
from jaxca.estimators import exporting, searching
from jaxca.estimators.document_model import KIND, DocumentModel
from jaxca.estimators.exporting import GensimViews, WordWeights
from jaxca.estimators.langchain import LangChainMethods
from jaxca.estimators.past_queries import given_pairs
from jaxca.estimators.searching import Hits, Selection
from jaxca.estimators.sentence_encoder import SentenceEncoder
from jaxca.estimators.teacher_reading import embed_with_teacher
from jaxca.estimators.transformer import (
    NO_TARGET,
    Transformer,
    feature_columns,
    not_fitted,
    selected_columns,
    transformed_columns,
)
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Listener, Progress
from jaxca.search.labels import Labels
from jaxca.storage import leftovers, locations
from jaxca.storage.folder import Origins, Stored
from jaxca.storage.manifests import FORMAT_VERSION

Vectors = Float32[np.ndarray, "texts dim"]

COLUMNS = ("text_columns", "id_column", "keep_columns")
READING = (*COLUMNS, "encoding", "include", "exclude")
"""The keywords that say how to read files and tables, wherever a method takes texts."""


class Doc2Vec(Transformer, SentenceEncoder, LangChainMethods):
    """Document vectors from your own corpus. Takes any setting of `docs/settings.md` as a keyword.

    Wherever a method takes `texts`, it accepts strings or token lists in any iterable, pandas and Arrow data,
    gensim's `TaggedDocument`s, `pathlib.Path`s or a URL. `reading` stands for the keywords in `READING`.
    """

    schema = DocumentSettings
    _model: DocumentModel | None = None
    _origins: Origins = {}  # noqa: RUF012 (replaced, never changed)
    _has_removed = False

    def __init__(self, *texts: Any, **settings: Any) -> None:
        if texts:
            raise JaxcaError("unlike gensim's, this constructor does not train: use Doc2Vec(...).fit(texts).")
        super().__init__(**settings)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_changing", "_gensim_views")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Give a new estimator, or a copy, the things that are not shared or pickled."""
        vars(self).update(state)
        # Keeps threads that add, remove or save documents from undoing each other's work.
        self._changing = threading.RLock()
        self._gensim_views = GensimViews()

    @check_keywords(*READING)
    def fit(
        self,
        texts: Any,
        y: Any = None,
        *,
        ids: Iterable[Any] | None = None,
        chunk: bool = False,
        teacher: Any = None,
        occurrence_weights: Iterable[Sequence[float]] | None = None,
        dev: Location | Pairs | None = None,
        cache_dir: Location | None = None,
        mesh: Any = None,
        regressor: Any = None,
        callback: Listener | None = None,
        **reading: Any,
    ) -> Self:
        """Train on `texts`; `y` is ignored. `chunk` cuts a folder's files at their headings and paragraphs.

        `teacher` is a pretrained encoder that reads the corpus: a sentence-transformers name, folder or model, or a
        function from a list of strings to an array.
        `occurrence_weights` give each text a weight for each of its tokens, in place of the model's own. `dev` holds
        rated pairs that choose the temperature. `cache_dir` keeps finished stages for other runs. `mesh` names the
        devices, `regressor` is your own Flax network, and `callback` receives each stage's progress.
        """
        # Imported here, because using a trained model needs no JAX.
        from jaxca.estimators import syncing
        from jaxca.estimators.fitting import Source, fit_model
        from jaxca.train.run import Run

        reading["text_columns"] = reading.get("text_columns") or selected_columns(texts)
        columns = {
            name: value if isinstance(value, str) else list(value)
            for name, value in reading.items()
            if value and name in COLUMNS
        }
        corpus = syncing.list_for_training(texts, chunk, columns, reading)
        run = Run(Devices(self.device, mesh), Progress.current(callback))
        with run.devices.as_default():
            model = fit_model(
                run,
                DocumentSettings.of(self.get_params()),
                Source(corpus.shards, ids, corpus.columns),
                occurrence_weights=occurrence_weights,
                dev=dev if dev is None or isinstance(dev, Pairs) else read_pairs(dev),
                regressor=regressor,
                cache=None if cache_dir is None else Path(cache_dir),
                teacher=teacher,
            )
        self._model = dataclasses.replace(model, folder_file=corpus.folder_file if ids is None else None)
        self._origins = {}
        return self

    def fit_transform(self, texts: Any, y: Any = NO_TARGET, **options: Any) -> Vectors:
        """Train on `texts`, and return their vectors, of the same kind as those that `transform` gives later."""
        if y is not NO_TARGET and not any(map(options.get, COLUMNS)):  # a pipeline's step reads all that it is given
            options["text_columns"] = feature_columns(texts)
        if options.get("teacher") is None:
            return self._output(self.fit(texts, **options).model.collection[:], texts)
        texts = list(texts) if isinstance(texts, Iterator) else texts
        reading = {name: value for name, value in options.items() if name in READING}
        return self.fit(texts, **options).transform(texts, **reading)

    @check_keywords(*READING)
    def transform(self, texts: Any, *, teacher: Any = None, **reading: Any) -> Vectors:
        """Return text `i`'s vector as row `i`, whatever else is in the batch. A text with no words gets zeros.

        A taught model runs its teacher only if `teacher` is True, or is that teacher.
        """
        if not reading and not isinstance(texts, list | Documents):
            reading = {"text_columns": transformed_columns(texts, self.columns.get("text_columns", ()))}
        return self._output(self._embed(texts, teacher=teacher, **reading), texts)

    @check_keywords(*READING)
    def write_vectors(
        self, texts: Any, output: Location, *, unit: bool = False, task: tuple[int, int] | None = None, **reading: Any
    ) -> dict[str, int]:
        """Write the texts' vectors to a file or, if `output` ends in a slash, to a Parquet file for each shard."""
        from jaxca.estimators.jobs import outputs

        return outputs.write_vectors(self.model, self._devices, texts, output, unit=unit, task=task, **reading)

    @check_keywords("text_columns", "id_column", "encoding", "include", "exclude")
    def write_weights(
        self,
        texts: Any,
        output: Location,
        *,
        measure: Measure = "weights",
        task: tuple[int, int] | None = None,
        **reading: Any,
    ) -> dict[str, int]:
        """Write each occurrence's id, offsets, term and weight, to a file or to a Parquet file for each shard."""
        from jaxca.estimators.jobs import outputs

        return outputs.write_weights(self.model, self._devices, texts, output, measure=measure, task=task, **reading)

    def infer_vector(self, doc_words: str | Sequence[str], *_: Any, **__: Any) -> Float32[np.ndarray, " dim"]:
        """Return one text's vector, under gensim's name. It is repeatable, so `epochs` and `alpha` are not needed."""
        return self._embed([doc_words])[0]

    @check_keywords(*READING)
    def word_weights(self, texts: Any, measure: Measure = "weights", **reading: Any) -> list[WordWeights]:
        """Return each text's tokens with their ψ, or with their `raw` weights, `idf` or the network's `activity`."""
        with self._on_devices() as devices:
            return exporting.word_weights(self.model.encoder, self._blocks(texts, reading), measure, devices)

    @check_keywords(*READING)
    def sparse(self, texts: Any, query: bool = False, **reading: Any) -> Any:
        """Return each text's term weights as a row of a SciPy matrix. Queries times documents is the lexical score."""
        from jaxca.estimators.sparse import sparse

        return sparse(self.model, self._blocks(texts, reading), query)

    @check_keywords(*READING)
    def similar(
        self,
        texts: Any = None,
        k: int = 10,
        *,
        ids: Any = None,
        where: Any = None,
        min_score: float | None = None,
        teacher: Any = None,
        **reading: Any,
    ) -> Hits:
        """Return, for each text or each stored id, the `k` nearest stored documents by cosine, best first."""
        if (texts is None) == (ids is None) or isinstance(ids, str):
            raise JaxcaError("give either a list of texts or a list of ids.")
        model = self.model
        wanted = Selection(model, k, where, min_score)
        own = None if ids is None else model.collection.rows_of(ids)
        queries = self._embed(texts, model, teacher, **reading) if own is None else model.collection[own]
        with self._on_devices() as devices:
            return searching.similar(model, queries, own, wanted, devices)

    @check_keywords(*READING)
    def search(
        self,
        queries: Any,
        k: int = 10,
        *,
        where: Any = None,
        min_score: float | None = None,
        distinct: str | None = None,
        syntax: bool = False,
        exact: bool = False,
        marks: Sequence[str] | None = ("**", "**"),
        teacher: Any = None,
        **reading: Any,
    ) -> Hits:
        """Return, for each query, the `k` stored documents that best match its words and its vector, best first.

        `where` filters on kept columns, as in `{"team": "cards", "price": {"<": 20}}`. With `syntax`, a query may hold
        `"a phrase"` and `-word`. `exact` ranks every document of a large collection, and not only the candidates.
        A hit has its best `passage`, and the same `marked` with `marks` around the query's words; None skips both.
        `distinct` names a kept column, such as `file`, and gives only the best hit for each of its values.
        With `teacher`, which is True or the model's teacher itself, that reads the queries too.
        """
        model, embed = self._model_and_embed(teacher)
        wanted = Selection(model, k, where, min_score, distinct)
        texts = [text for block in self._blocks(queries, reading) for text in block.texts]
        with self._on_devices() as devices:
            return searching.search(model, texts, embed, wanted, devices, syntax, exact, marks)

    @check_keywords()
    def explain(
        self, text: Any = None, other: Any = None, *, ids: Iterable[Any] = (), pairs: int | None = 1000
    ) -> dict[str, Any]:
        """Return two texts' cosine, and what each word and the largest `pairs` of words add to it.

        The `ids` of stored documents can take the place of either text.
        """
        from jaxca.estimators.explaining import explain

        model, embed = self._model_and_embed()
        texts = [one for one in (text, other) if one is not None]
        ids = [ids] if isinstance(ids, str) else list(ids)
        with self._on_devices() as devices:
            return explain(model, texts, ids, embed, pairs, devices)

    def duplicates(self, *arguments: Any, **options: Any) -> Hits:
        """Return groups of copies among the stored documents. A group's first member is the one to keep."""
        from jaxca.estimators.deduplication import duplicates

        return duplicates(self, *arguments, **options)

    @check_keywords()
    def evaluate(self, pairs: Location | Pairs, *, encoding: str | None = None) -> dict[str, float | None]:
        """Return Pearson's and Spearman's correlation between cosines and the ratings of sentence pairs."""
        pairs = pairs if isinstance(pairs, Pairs) else read_pairs(pairs, encoding=encoding)
        return correlations(self._embed([*pairs.first, *pairs.second]), pairs.scores)

    @check_keywords("text_columns", "id_column", "encoding")
    def evaluate_search(
        self, queries: Any, qrels: Any, *, exact: bool = False, teacher: Any = None, **reading: Any
    ) -> dict[str, float]:
        """Return the mean nDCG@10, recall@100 and MRR of `search`.

        The arguments are files of BEIR or TREC, or else `{query id: text}` and `{query id: {document id: grade}}`.
        """
        model, embed = self._model_and_embed(teacher)
        with self._on_devices() as devices:
            return searching.evaluate(model, queries, qrels, embed, devices, exact, reading)

    @check_keywords(*READING)
    def add(
        self,
        texts: Any,
        *,
        ids: Iterable[Any] | None = None,
        replace: bool = False,
        teacher: Any = None,
        **reading: Any,
    ) -> Self:
        """Embed more documents and keep them, with `replace` in the place of those that have their ids.

        Nothing is retrained, so the others stay as they are. `unknown_share_` then tells how many of the new words
        have no trained vector. A taught model runs its teacher, which has to be given if it was a function.
        """
        from jaxca.estimators import syncing

        if teacher is not None:
            self.model.load_teacher(teacher, self.device, "add documents")
        with self._changing, self._on_devices() as devices:
            self._model, self.unknown_share_ = syncing.added(
                self.model, texts, ids, replace, reading, devices, Progress.current()
            )
            self._has_removed |= replace
        return self

    @check_keywords()
    def sync(self, folder: Location, *, force: bool = False, teacher: Any = None) -> dict[str, Any]:
        """Add, replace and remove documents, so that the model holds its folder's files as they are now.

        Returns the files that were `added`, `replaced` and `removed`, and the number of those `unchanged`.
        """
        from jaxca.estimators import syncing

        if teacher is not None:
            self.model.load_teacher(teacher, self.device, "add documents")
        with self._changing, self._on_devices() as devices:
            self._model, report = syncing.synced(self.model, folder, force, devices, Progress.current())
            self._has_removed |= bool(report["replaced"] or report["removed"])
        return report

    def retrain(
        self,
        *,
        teacher: Any = None,
        regressor: Any = None,
        mesh: Any = None,
        callback: Listener | None = None,
        **settings: Any,
    ) -> Self:
        """Train again on the stored texts, and keep their ids and columns. A setting of None restores its default.

        A taught model runs its teacher again, unless `teacher` gives another, or is False for none.
        """
        from jaxca.estimators import learning, retraining
        from jaxca.train.run import Run

        with self._changing:
            chosen = retraining.settings_for(self.model, self.get_params(), settings)
            run = Run(Devices(chosen.model.device, mesh), Progress.current(callback))
            with run.devices.as_default():
                model = retraining.retrained(run, self.model, chosen, regressor, teacher)
                if self.model.past_queries is not None:
                    model = learning.learn_again(run, model, self.model.past_queries)
                self._model = model
            return self.set_params(**DocumentSettings.defaults() | chosen.given)

    @check_keywords()
    def learn(
        self, pairs: Any, *, query_column: str = "query", id_column: str = "id", encoding: str | None = None
    ) -> Self:
        """Improve search from past queries, each with the id of its right document: a list of pairs, or a table.

        Some queries are held out first, and the model stays as it is if those get worse. `learning_` then has their
        scores `before` and `after`, and whether the result was `kept`.
        """
        from jaxca.estimators import learning
        from jaxca.train.run import Run

        given = given_pairs(pairs, query_column, id_column, encoding)
        run = Run(self._devices, Progress.current())
        with self._changing, run.devices.as_default():
            self._model, self.learning_ = learning.learn(run, self.model, given)
        return self

    @check_keywords()
    def remove(self, ids: Iterable[Any]) -> Self:
        """Drop documents with their texts and past queries, and the words that no other document holds."""
        if isinstance(ids, str):
            raise JaxcaError(f"ids must be a list, such as [{ids!r}].")
        for origin in self._origins:  # a removal that was killed may have left the documents' files behind
            locations.clear_leftovers(origin)
        with self._changing:
            self._model = self.model.without(self.model.collection.rows_of(ids))
            self._has_removed = True
        return self

    @check_keywords()
    def export(
        self, path: Location, words: bool = False, *, unit: bool = False, texts: bool = False, sparse: bool = False
    ) -> tuple[int, ...]:
        """Write the document or word vectors as .npy, .parquet, word2vec .txt or .bin, or gensim's .kv.

        `unit` scales them to length 1. Parquet also gets the kept columns, and with `texts` the documents' texts.
        `sparse` writes the documents' term weights instead, as .parquet or .npz.
        """
        return exporting.export(self.model, path, words, unit, texts, sparse)

    @check_keywords()
    def save(self, path: Location) -> None:
        """Write the model. Where it was loaded from or saved to before, only what has changed since is written."""
        with self._changing:
            if self._has_removed:
                leftovers.clear_checkpoints(path)  # those of a stopped `retrain` would still hold the documents
            self._origins = locations.save(path, dataclasses.replace(self.model.stored(), origins=self._origins))

    @classmethod
    @check_keywords()
    def load(cls, path: Location, regressor: Any = None) -> Self:
        """Open a model. One that was trained with your own `regressor` needs it again to embed text."""
        return cls.from_stored(locations.load(path, KIND), regressor)

    @classmethod
    def from_stored(cls, stored: Stored, regressor: Any = None) -> Self:
        if stored.version < FORMAT_VERSION:
            from jaxca.estimators.upgrade import upgraded

            model = upgraded(stored)
        else:
            model = DocumentModel.restore(stored)
        model = dataclasses.replace(model, encoder=model.encoder.with_regressor(regressor))
        estimator = cls(**DocumentSettings.of(model.record.requested).given | {"device": "auto"})
        estimator._model = model
        estimator._origins = stored.origins
        return estimator

    @property
    def model(self) -> DocumentModel:
        """The encoder and the collection."""
        if self._model is None:
            raise not_fitted("this Doc2Vec is not trained yet. Call fit(texts), or use jaxca.load(folder).")
        return self._model

    @property
    def labels(self) -> Labels:
        """The stored documents' `ids`, `texts` and kept `columns`."""
        return self.model.collection.labels

    @property
    def vectors(self) -> Vectors:
        return self.model.collection.vectors

    @property
    def n_features_out(self) -> int:
        return self.model.collection.vector_size

    @property
    def columns(self) -> dict[str, Any]:
        """The column options that `fit` was given. They are the defaults for later tables."""
        return self.model.record.columns

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as trained, with the values that followed from the corpus and the device."""
        return DocumentSettings.of(self.model.record.settings).flat()

    @property
    def history(self) -> list[dict[str, Any]]:
        """The loss of every epoch of every stage."""
        return self.model.record.history

    @property
    def dv(self) -> Any:
        """The documents' vectors as gensim's `KeyedVectors`."""
        return self._gensim_views.documents(self.model)

    @property
    def wv(self) -> Any:
        """The words' vectors as gensim's `KeyedVectors`: skip-gram's where it was trained."""
        return self._gensim_views.words(self.model)

    @property
    def _devices(self) -> Devices:
        return Devices(self.device)

    @contextmanager
    def _on_devices(self) -> Iterator[Devices]:
        devices = self._devices
        with devices.as_default():
            yield devices

    def _embed(self, texts: Any, model: DocumentModel | None = None, teacher: Any = None, **reading: Any) -> Vectors:
        model = model or self.model
        if teacher is not None and teacher is not False:
            read = model.load_teacher(teacher, self.device, "embed texts").documents
            listed = [text for block in self._blocks(texts, reading) for text in block.texts]
            return embed_with_teacher(model.encoder, read, listed, self._devices)
        if type(texts) is list and len(texts) == 1 and type(texts[0]) is str and self.device == "auto":
            vector = model.encoder.embed_one(texts[0], model.output_rounding)
            if vector is not None:
                return vector
        with self._on_devices() as devices:
            return model.embed(self._blocks(texts, reading), devices, Progress.current())

    def _model_and_embed(self, teacher: Any = None) -> tuple[DocumentModel, searching.Embed]:
        """Return the model with its own way to embed, which stay together while another thread retrains."""
        model = self.model
        if teacher is None or teacher is False:
            return model, lambda texts: self._embed(texts, model)
        read = model.load_teacher(teacher, self.device, "search").queries
        return model, lambda texts: embed_with_teacher(model.encoder, read, texts, self._devices)

    def _blocks(self, texts: Any, reading: dict[str, Any]) -> Iterable[Documents]:
        if isinstance(texts, Documents):
            return [texts]
        usual = {name: self.columns.get(name, ()) for name in ("text_columns", "folders")}
        return iter_documents(texts, **reading, usual=usual)
