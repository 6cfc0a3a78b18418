"""What scikit-learn asks of an estimator on texts. It is imported only by programs that already use it."""

import sys
import traceback
from typing import Any, Self

import numpy as np

from jaxca.config.settings import Configured
from jaxca.data.read.tables import frame_columns, is_frame
from jaxca.errors import JaxcaError

OUTPUTS = ("default", "pandas", "polars")


def selected_columns(texts: Any) -> list[str]:
    """Return the columns of a frame that were picked to be its text: the only one, or those of a ColumnTransformer.

    Any other frame is a table, whose text is its column `text`. The two look alike, so the caller has to tell.
    """
    if not is_frame(texts):
        return []
    names = [str(name) for name in frame_columns(texts)]
    callers = (frame.f_locals for frame, _ in traceback.walk_stack(None) if "sklearn" in frame.f_code.co_filename)
    picked = len(names) == 1 or any(own.get("message_clsname") == "ColumnTransformer" for own in callers)
    return names if picked else []


def text_tags(kind: str | None, **more: Any) -> Any:
    """Return scikit-learn's tags for an estimator of this kind that takes texts."""
    from sklearn.utils import InputTags, Tags, TargetTags

    inputs = InputTags(two_d_array=False, string=True)
    return Tags(kind, TargetTags(required=kind == "classifier"), input_tags=inputs, **more)


class Transformer(Configured):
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
        sklearn, wanted = sys.modules.get("sklearn"), vars(self).get("_sklearn_output_config", {}).get("transform")
        wanted = wanted or (sklearn.get_config()["transform_output"] if sklearn else "default")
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
