"""The files that gensim's `save` writes, read without running anything that they name.

They are pickles, which call whatever they name. Here each name on an allow-list stands for an inert record of the
call, any other name is refused, and arrays are rebuilt from the recorded bytes.
"""

import pickle
import re
from typing import IO, Any

import numpy as np

from jaxca.data.pretrained.fasttext import with_subwords
from jaxca.data.pretrained.matching import VectorFile, in_batches
from jaxca.data.urls import as_url, display_name, local_copy
from jaxca.errors import JaxcaError, log

MAGIC = b"\x80"

_ALLOWED = re.compile(
    r"""(gensim\.models(\.\w+)+|gensim\.utils|jaxca(\.\w+)+):[A-Z]\w+ | gensim\.utils:call_on_class_only
    | numpy:(ndarray|dtype|float32|float64)
    | numpy\._?core\.(multiarray:(_reconstruct|scalar)|numeric:_frombuffer)
    | numpy\.random(\.\w+)*:\w+
    | collections:(defaultdict|OrderedDict|Counter)
    | (builtins|__builtin__):(hash|int|long|float|set|frozenset|list|dict|object|bytes|bytearray)
    | copy_?reg:_reconstructor | _codecs:encode""",
    re.VERBOSE,
)


class _Record:
    """What a pickle asked to build: the arguments of the call, and the state that it then set."""

    name = ""
    args: tuple[Any, ...] = ()
    state: Any = None

    def __new__(cls, *args: Any) -> "_Record":
        record = super().__new__(cls)
        record.args = args
        return record

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        """Drop the items of a dict's subclass, which hold only counts."""

    def get(self, *names: str) -> Any:
        """Return the first of these attributes that is set. gensim has renamed most of them over time."""
        state = self.state if isinstance(self.state, dict) else {}
        return next((state[name] for name in names if state.get(name) is not None), None)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], source: str) -> None:
        super().__init__(stream, encoding="latin1")
        self.source = source

    def find_class(self, module: str, name: str) -> type:
        if not _ALLOWED.fullmatch(f"{module}:{name}"):
            raise JaxcaError(
                f"{display_name(self.source)} is a pickle that names {f'{module}.{name}'!r:.80}, which gensim's own "
                "files do not. If you trust it, load it yourself and save its vectors with save_word2vec_format."
            )
        return type("Record", (_Record,), {"name": name})


def read_gensim(stream: IO[bytes], source: str) -> VectorFile:
    """Read the word vectors of a saved KeyedVectors, Word2Vec, Doc2Vec or FastText. `source` finds its side files."""
    model = _Unpickler(stream, source).load()
    if not isinstance(model, _Record):
        raise ValueError("it is a pickle of something other than gensim's vectors")
    table, prefix = (model.get("wv"), "wv.") if model.get("wv") else (model, "")
    keys = table.get("index_to_key", "index2word", "index2entity")
    if keys is None:
        raise ValueError(f"it is a pickle of a {model.name}, which has no word vectors")
    keys = [
        key if isinstance(key, str) else str(_array(key).item() if isinstance(key, _Record) else key) for key in keys
    ]
    # Before 3.8, gensim hashed or packed n-grams in its own way. Those files still hold their words' finished vectors.
    ngrams = _stored(table, source, prefix, "vectors_ngrams")
    if ngrams is not None and table.get("compatible_hash") and len(ngrams) == table.get("bucket"):
        whole_words = _stored(table, source, prefix, "vectors_vocab")
        return with_subwords(keys, whole_words, ngrams, table.get("min_n"), table.get("max_n"))
    if model.name == "Doc2Vec" and model.get("sg") and not model.get("dbow_words"):
        vectors = _output_vectors(model, source)
    else:
        vectors = _stored(table, source, prefix, "vectors", "syn0")
    if vectors is None or vectors.ndim != 2 or len(vectors) < len(keys):
        raise ValueError("it lacks a vector for each of its words")
    return VectorFile(vectors.shape[1], in_batches(keys, vectors.__getitem__))


def _output_vectors(model: _Record, source: str) -> Any:
    """Return the only word vectors that plain DBOW trains: those with which a document predicts its words."""
    holder, prefix = (model.get("trainables"), "trainables.") if model.get("trainables") else (model, "")
    vectors = _stored(holder, source, prefix, "syn1neg") if model.get("negative") else None
    if vectors is None or not vectors.any():
        raise JaxcaError(
            f"{display_name(source)} has no trained word vectors: with dm=0 and dbow_words=0, only negative "
            "sampling trains any. Train it with dbow_words=1."
        )
    log.warning(f"{display_name(source)} has untrained word vectors (dm=0, dbow_words=0); using its output vectors")
    return vectors


def _stored(holder: _Record, source: str, prefix: str, *names: str) -> Any:
    """Return the first of these arrays that is in the pickle or, as large ones are, in a file beside it."""
    for name in names:
        if name in (holder.get("__numpys") or ()):
            zipped = source.endswith((".gz", ".bz2"))
            side = f"{source}.{prefix}{name}.{'npz' if zipped else 'npy'}"
            with local_copy(side) as path:
                if not path.exists():
                    raise JaxcaError(f"{source} keeps its vectors in {side}, which is missing. Copy that file too.")
                if zipped:
                    with np.load(path, allow_pickle=False) as archive:
                        return archive["val"]
                # Windows cannot delete a temporary copy while it is mapped.
                return np.load(path, mmap_mode=None if as_url(source) else "r", allow_pickle=False)
        record = holder.get(name)
        if isinstance(record, _Record):
            return _array(record)
    return None


def _array(record: _Record) -> np.ndarray:
    """Rebuild a NumPy array or scalar of numbers or characters from the record of its pickle."""
    if record.name == "scalar":
        kind, data = record.args
        shape = ()
        order = "C"
    elif record.name == "_frombuffer":
        data, kind, shape, order = record.args[:4]
    else:
        shape, kind, fortran, data = record.state[-4:]
        order = "F" if fortran else "C"
    code = f"{kind.state[1]}{kind.args[0]}"
    if not re.fullmatch(r"[<>|=][fiuU]\d+", code):
        raise ValueError("it holds an array of something other than numbers")
    if isinstance(data, _Record):  # older protocols write bytes as a string to be encoded
        data = data.args[0] if data.args else ""
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, code).reshape(shape, order=order)  # type: ignore[call-overload]
