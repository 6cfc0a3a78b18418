"""A pretrained encoder as a teacher: how it is loaded, how it reads texts of any length, and how a model knows it."""

import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float32

from jaxca.data.corpus import offsets_of
from jaxca.data.vectors import unit
from jaxca.errors import JaxcaError

Vectors = Float32[np.ndarray, "texts dim"]
Encode = Callable[[list[str]], Any]

TABLE_SHARE = 0.4
"""What the taught table's vector of a text adds to the teacher's. It knows which words matter in this corpus, which
helps most with neighbours and clusters."""
USUAL_TOKEN_LIMIT = 256
"""Assumed of a function without a `max_seq_length`."""
LONGEST_PASSAGE = 512
"""Tokens. Attention over more takes much time and memory, even where a teacher allows it."""
MOST_WORDS = 50_000
"""Of a tokeniser's vocabulary, which lists its commonest first. Each may add a row to the table."""
RESERVED_TOKENS = 16
"""Room for a prompt and for the marks at a text's ends."""
TEXTS_PER_CALL = 512
SAME_TEACHER_DISTANCE = 0.25
"""The largest mean distance between two readings of the probes. It allows for another precision or runtime."""

_PROBES = [
    "The parcel arrived two days late, and the box was damaged.",
    "how to sort a list of numbers",
    "Rivers carry sand from the mountains to the sea.",
]
_LIKELY_TOKEN = re.compile(r"[A-Za-z]{1,6}|\d{1,3}|\S")
"""Errs on the high side for English, so that technical words are not cut off either."""
_BREAKS = ("\n\n", ". ", "。", "\n", " ")


@dataclass(frozen=True)
class Teacher:
    """An encoder that is ready to run. Documents and queries may get different prompts."""

    encode_documents: Encode
    encode_queries: Encode
    count_tokens: Callable[[str], int]
    token_limit: int
    list_words: Callable[[], Sequence[str]]
    """Gives the words that it knows, which queries may use although the corpus does not."""
    name: str | None = None
    """What loads it again, if anything does."""
    device: str = "the teacher's device"

    @classmethod
    def of(cls, given: Any, device: str = "auto") -> "Teacher":
        """Take a sentence-transformers name, folder or model, or a function from a list of strings to an array."""
        if isinstance(given, Teacher):
            return given
        if isinstance(given, str | os.PathLike):
            from jaxca.data.pretrained.encoders import load_encoder

            name = _resolved_name(given)
            return cls._of_sentence_transformer(load_encoder(name, device), name)
        if hasattr(given, "encode_query") and hasattr(given, "prompts"):
            return cls._of_sentence_transformer(given, None)
        if not callable(given):
            raise JaxcaError(
                "teacher must be a sentence-transformers name, folder or model, or a function from a list of strings "
                f"to an array with a row for each, not {given!r:.60}."
            )
        limit = getattr(given, "max_seq_length", None) or USUAL_TOKEN_LIMIT
        return cls(given, given, _estimate_tokens, limit, lambda: list(getattr(given, "vocabulary", ())))

    @classmethod
    def _of_sentence_transformer(cls, model: Any, name: str | None) -> "Teacher":
        tokenizer = model.tokenizer

        def encoder(*prompt_names: str) -> Encode:
            # The library lists an empty `document` prompt for every model, which would hide a `passage` prompt.
            prompt_name = next((one for one in prompt_names if model.prompts.get(one)), None)
            method = model.encode_query if "query" in prompt_names else model.encode_document
            return partial(method, prompt_name=prompt_name, batch_size=64, show_progress_bar=False)

        def count_tokens(text: str) -> int:
            return len(tokenizer.tokenize(text, verbose=False))

        def list_words() -> list[str]:
            # WordPiece marks the pieces that go on with a word, and the other schemes those that begin one.
            numbers = tokenizer.get_vocab()
            vocabulary = sorted(numbers, key=numbers.get)
            beginnings = [piece[1:] for piece in vocabulary if piece[:1] in ("▁", "Ġ")]
            return [word for word in beginnings or vocabulary if word.isalnum()][:MOST_WORDS]

        is_transformer = hasattr(tokenizer, "tokenize")  # and not a static model, which reads any length
        return cls(
            encoder("document", "passage", "corpus"),
            encoder("query"),
            count_tokens if is_transformer else _estimate_tokens,
            min(model.max_seq_length, LONGEST_PASSAGE),
            list_words,
            name,
            str(model.device),
        )

    def documents(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each document."""
        return self._read(self.encode_documents, texts)

    def queries(self, texts: Sequence[str]) -> Vectors:
        """Return a unit vector for each query."""
        return self._read(self.encode_queries, texts)

    @cached_property
    def probes(self) -> Vectors:
        """Its vectors of a few fixed sentences, which tell it from any other teacher."""
        return unit(_checked(self.encode_documents, _PROBES))

    def passages(self, text: str) -> list[str]:
        """Cut a text into the fewest passages of like length that the teacher reads whole."""
        limit = max(self.token_limit - RESERVED_TOKENS, self.token_limit // 2, 1)
        if len(text.encode(errors="replace")) <= limit:  # a token takes at least a byte
            return [text]
        count = min(math.ceil(self.count_tokens(text) / limit), len(text))
        if count <= 1:
            return [text]
        step = len(text) / count
        ends = [_break_near(text, round(number * step), int(step / 8)) for number in range(1, count)]
        parts = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, len(text)], strict=True))
        return [passage for part in parts if part for passage in self.passages(part)] or [""]

    def _read(self, encode: Encode, texts: Sequence[str]) -> Vectors:
        """Average the vectors of each text's passages. Equal passages are read once, and like lengths together."""
        size = self.probes.shape[1]
        if not texts:
            return np.zeros((0, size), np.float32)
        passages = [self.passages(text) for text in texts]
        distinct = sorted(dict.fromkeys(passage for own in passages for passage in own), key=len)
        calls = (distinct[start : start + TEXTS_PER_CALL] for start in range(0, len(distinct), TEXTS_PER_CALL))
        vectors = unit(np.concatenate([_checked(encode, call, size) for call in calls]))
        row_of = {passage: row for row, passage in enumerate(distinct)}
        rows = [row_of[passage] for own in passages for passage in own]
        starts = offsets_of(np.array([len(own) for own in passages]))[:-1]
        return unit(np.add.reduceat(vectors[rows], starts))


@dataclass(frozen=True, eq=False)
class TeacherRecord:
    """What a taught model knows of its teacher. A model folder holds no code, so that is a name and a fingerprint."""

    name: str | None
    probes: Vectors
    centre: Float32[np.ndarray, " dim"]
    """What is taken from each of its vectors, where they are all too much alike. For most teachers it is zero."""
    _loaded: list[tuple[Any, Teacher]] = field(default_factory=list, repr=False)
    """The teacher that was last used in this process, with the argument that gave it."""

    @classmethod
    def of(cls, teacher: Teacher, centre: Float32[np.ndarray, " dim"]) -> "TeacherRecord":
        return cls(teacher.name, teacher.probes, centre, [(teacher, teacher)])

    def centred(self, vectors: Vectors) -> Vectors:
        """Return the teacher's unit vectors as the model uses them. Zero stays zero."""
        return unit(vectors - self.centre) * vectors.any(axis=1, keepdims=True)

    def load(self, given: Any, device: str, purpose: str) -> Teacher:
        """Return the teacher: the `given` one if it is the same, or with None or True, the one that can be found."""
        is_given = given is not None and given is not True
        for argument, teacher in self._loaded:
            if not is_given or argument is given or (isinstance(given, str) and argument == given):
                return teacher
        if not is_given and self.name is None:
            raise JaxcaError(
                f"cannot {purpose}: this model was taught by a Python function, and a model folder holds no code. "
                "Pass the same function as teacher= in Python."
            )
        argument = given if is_given else self.name
        teacher = Teacher.of(argument, device)
        if not self._matches(teacher.probes):
            raise JaxcaError(
                f"cannot {purpose}: this teacher's vectors are not those of {self.name or 'the function'}, which "
                "taught the model, and the two cannot be compared. Use that one, or retrain with the new teacher."
            )
        self._loaded[:] = [(argument, teacher)]
        return teacher

    def stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the constants and the arrays. A teacher that was last found under another name keeps that one."""
        name = next((teacher.name for _, teacher in self._loaded if teacher.name), self.name)
        return {"name": name}, {"probes": self.probes, "centre": self.centre}

    def __reduce__(self) -> tuple[Any, ...]:
        """Leave the teacher itself out of a pickle."""
        return TeacherRecord, (self.name, self.probes, self.centre)

    def _matches(self, probes: Vectors) -> bool:
        if probes.shape != self.probes.shape:
            return False
        # Some teachers put all texts close together, so the distance is judged by that between different texts.
        spread = np.linalg.norm(self.probes - np.roll(self.probes, 1, axis=0), axis=1).mean()
        distance = np.linalg.norm(probes - self.probes, axis=1).mean()
        return bool(distance <= SAME_TEACHER_DISTANCE * spread + 1e-4)


def blended(teacher_vectors: Any, table_vectors: Any) -> Any:
    """Return the vectors of texts that the teacher has read, from its unit vectors and the table's."""
    return unit(teacher_vectors + TABLE_SHARE * table_vectors)


def unblended(vectors: Vectors, table_vectors: Vectors) -> Vectors:
    """Undo `blended`: return the teacher's unit vectors."""
    vectors = unit(vectors)
    added = TABLE_SHARE * table_vectors
    along = np.vecdot(vectors, added)
    length = along + np.sqrt(1 - np.vecdot(added, added) + along**2)
    return length[:, None] * vectors - added


def _resolved_name(given: str | os.PathLike[str]) -> str:
    """Return a folder's full path, or a name on the hub. A mistyped path must not turn into a download."""
    name = os.fspath(given)
    path = Path(name).expanduser()
    if name and path.is_dir():
        return str(path.resolve())
    name = name.removeprefix("hf:")
    could_be_on_hub = isinstance(given, str) and re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)
    if not could_be_on_hub or path.exists() or (path.parent != Path() and path.parent.is_dir()):
        raise JaxcaError(
            f"there is no teacher folder '{given}'. Give the folder of a sentence-transformers model, or its name on "
            "the Hugging Face hub, such as sentence-transformers/all-MiniLM-L6-v2."
        )
    return name


def _estimate_tokens(text: str) -> int:
    return len(_LIKELY_TOKEN.findall(text))


def _break_near(text: str, place: int, reach: int) -> int:
    """Return the end of a paragraph, a sentence or a word within reach of a place, or else the place itself."""
    for mark in _BREAKS:
        found = text.find(mark, place - reach, place + reach)
        if found >= 0:
            return found + len(mark)
    return place


def _checked(encode: Encode, texts: list[str], size: int | None = None) -> Vectors:
    """Call the teacher, and refuse anything but one finite vector for each text."""
    result = encode(list(texts))
    try:
        vectors = np.asarray(result, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise JaxcaError(f"the teacher must return an array of numbers, not {result!r:.60}.") from error
    has_rows = vectors.ndim == 2 and len(vectors) == len(texts) and vectors.shape[1] >= 2
    if not has_rows or size not in (None, vectors.shape[1]):
        raise JaxcaError(
            f"the teacher returned an array of shape {vectors.shape} for {len(texts):,} texts. It must return a row "
            "for each text, always of the same width."
        )
    finite = np.isfinite(vectors).all(axis=1)
    if not finite.all():
        raise JaxcaError(f"the teacher's vector of {texts[int(finite.argmin())]!r:.60} holds NaN or infinity.")
    return vectors
