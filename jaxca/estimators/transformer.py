"""What scikit-learn asks of an estimator on texts. It is imported only by programs that already use it."""

import sys
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from jaxca.config.settings import Configured
from jaxca.data.read.columns import column_values, fold
from jaxca.data.read.documents import is_missing
from jaxca.data.read.limits import HEAD_ROWS
from jaxca.data.read.tables import frame_columns, is_frame
from jaxca.errors import JaxcaError, NotFittedError

OUTPUTS = ("default", "pandas", "polars")


NO_TARGET: Any = object()
"""The default of `y` in `fit_transform`. scikit-learn's pipelines always pass it, if only as None."""


def selected_columns(texts: Any) -> list[str]:
    """Return the column of a frame that has only one, which is its text whatever its name."""
    names = frame_columns(texts) if is_frame(texts) else []
    return [str(names[0])] if len(names) == 1 else []


def feature_columns(texts: Any) -> list[str]:
    """Return all columns of a frame of strings, which for a step of a pipeline are its features. Else return none."""
    names = frame_columns(texts) if is_frame(texts) else []
    starts = (column_values(getattr(texts[name], "iloc", texts[name])[:HEAD_ROWS]) for name in names)
    cells = (cell for start in starts for cell in (start if isinstance(start, list) else start.to_pylist()))
    return list(map(str, names)) if all(isinstance(cell, str) or is_missing(cell) for cell in cells) else []


def transformed_columns(texts: Any, trained_with: Sequence[str]) -> list[str]:
    """Return the columns to transform of a frame that has none of the model's own, as a frozen model's step may get."""
    names = frame_columns(texts) if is_frame(texts) else []
    return feature_columns(texts) if set(map(fold, names)).isdisjoint(map(fold, [*trained_with, "text"])) else []


def not_fitted(message: str) -> NotFittedError:
    """Return the error for an untrained estimator. In a program that uses scikit-learn, it is that library's too."""
    if "sklearn" not in sys.modules:
        return NotFittedError(message)
    from jaxca.estimators.sklearn_error import SklearnNotFittedError

    return SklearnNotFittedError(message)


def text_tags(kind: str | None, **more: Any) -> Any:
    """Return scikit-learn's tags for an estimator of this kind that takes texts."""
    from sklearn.utils import InputTags, Tags, TargetTags

    inputs = InputTags(two_d_array=False, string=True)
    return Tags(kind, TargetTags(required=kind == "classifier"), input_tags=inputs, **more)


class Transformer(Configured):
    """An estimator that turns texts into named features, as arrays or as frames."""

    _sklearn_output_config: dict[str, str]
    """Under this name, `clone` carries it over."""

    @property
    def n_features_out(self) -> int:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(self.n_features_out)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        if transform not in (None, *OUTPUTS):
            raise JaxcaError(f"the output can be {', '.join(map(repr, OUTPUTS))}, not {transform!r}.")
        if transform:
            self._sklearn_output_config = {"transform": transform}
        return self

    def _output(self, vectors: np.ndarray, texts: Any) -> Any:
        """Have scikit-learn wrap the vectors as this estimator or its own configuration asks, with the texts' index."""
        wanted = vars(self).get("_sklearn_output_config", {}).get("transform")
        if not wanted:
            sklearn = sys.modules.get("sklearn")
            wanted = sklearn.get_config()["transform_output"] if sklearn else "default"
        if wanted == "default":
            return vectors
        from sklearn.preprocessing import FunctionTransformer

        wrapper = FunctionTransformer(lambda _: vectors, feature_names_out=lambda *_: self.get_feature_names_out())
        return wrapper.set_output(transform=wanted).fit_transform(texts if hasattr(texts, "iloc") else vectors)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_out")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        return text_tags(None, transformer_tags=TransformerTags(preserves_dtype=[]))
