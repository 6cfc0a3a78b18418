"""What the estimators share that train document vectors on their way."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from jaxca.config.documents import DocumentSettings
from jaxca.config.settings import Configured, Settings, check_names
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, NotFittedError, check_keywords
from jaxca.estimators.transformer import selected_columns
from jaxca.storage import locations
from jaxca.storage.folder import Stored

if TYPE_CHECKING:
    from jaxca.estimators.doc2vec import Doc2Vec


@dataclass(frozen=True)
class WithDocumentSettings:
    """A schema of an estimator's `own` settings and all of `Doc2Vec`'s."""

    own: type[Settings]

    def defaults(self) -> dict[str, Any]:
        return self.own.defaults() | DocumentSettings.defaults()

    def of(self, values: Mapping[str, Any]) -> tuple[Any, DocumentSettings]:
        check_names(values, self.defaults())
        own = {name: values[name] for name in self.own.defaults() if name in values}
        return self.own(**own), DocumentSettings.of({name: values[name] for name in values if name not in own})


class OnVectors(Configured):
    """A subclass keeps all that it has learnt in `_fitted`, which is replaced and never changed."""

    kind: ClassVar[str]
    _fitted: Any = None

    @check_keywords()
    def save(self, path: Location) -> None:
        """Write one folder that needs no other."""
        locations.save(path, self._stored())

    @classmethod
    @check_keywords()
    def load(cls, path: Location) -> Self:
        return cls.from_stored(locations.load(path, cls.kind))

    @classmethod
    def from_stored(cls, stored: Stored, regressor: Any = None) -> Self:
        estimator = cls(**stored.about["requested"] | {"device": "auto"})
        estimator._fitted = cls._restore(stored, regressor)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def _stored(self) -> Stored:
        raise NotImplementedError

    @staticmethod
    def _restore(stored: Stored, regressor: Any) -> Any:
        raise NotImplementedError

    def _require_fitted(self) -> Any:
        if self._fitted is None:
            raise NotFittedError(f"this {type(self).__name__} is not trained yet. Call fit, or use jaxca.load(folder).")
        return self._fitted

    def _requested(self) -> dict[str, Any]:
        """Return the settings as given, checked and ready for JSON."""
        own, documents = self.schema.of(self.get_params())
        return vars(own) | documents.given

    def _doc2vec(self) -> "Doc2Vec":
        from jaxca.estimators.doc2vec import Doc2Vec

        return Doc2Vec(**self.schema.of(self.get_params())[1].given)


def table_options(texts: Any, reading: dict[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords with which to read texts for an estimator that was trained on these `columns`."""
    if hasattr(type(texts), "model"):
        raise JaxcaError("expected texts, but got a model. Give its labels.texts.")
    usual = {"text_columns": columns.get("text_columns", ())}
    return reading | {"text_columns": reading.get("text_columns") or selected_columns(texts), "usual": usual}
