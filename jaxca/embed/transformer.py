"""What scikit-learn asks of a transformer, without importing scikit-learn."""

from typing import Any, Self

import numpy as np

from jaxca.config.settings import Configured
from jaxca.errors import JaxcaError


class Transformer(Configured):
    _sklearn_output_config: dict[str, str]
    """Under this name, `clone` carries it over."""

    @property
    def vectors(self) -> np.ndarray:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"doc2vec{i}" for i in range(self.vectors.shape[1])], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        if transform not in (None, "default", "pandas"):
            raise JaxcaError(f"the output can be 'default' (NumPy) or 'pandas', not {transform!r}.")
        if transform:
            self._sklearn_output_config = {"transform": transform}
        return self

    def _output(self, vectors: np.ndarray, texts: Any) -> Any:
        if getattr(self, "_sklearn_output_config", None) != {"transform": "pandas"}:
            return vectors
        import pandas as pd

        index = texts.index if isinstance(texts, pd.Series | pd.DataFrame) else None
        return pd.DataFrame(vectors, index, self.get_feature_names_out())

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vectors")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(two_d_array=False, string=True)
        return Tags(None, TargetTags(required=False), TransformerTags(preserves_dtype=[]), input_tags=inputs)
