"""What the estimators share that train document vectors on their way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Self

from jaxca.config.documents import DocumentSettings
from jaxca.config.settings import Configured, Settings, check_names
from jaxca.data.urls import Location
from jaxca.errors import JaxcaError, check_keywords
from jaxca.estimators.transformer import not_fitted, selected_columns
from jaxca.storage import locations
from jaxca.storage.folder import Stored

if TYPE_CHECKING:
    from jaxca.estimators.doc2vec import Doc2Vec

EVERYDAY_SETTINGS = ("vector_size", "epochs", "language", "weights", "keep_texts", "seed", "device")


@dataclass(frozen=True)
class WithDocumentSettings:
    """A schema of an estimator's `own` settings and all of `Doc2Vec`'s."""

    own: type[Settings]
    preferred: Mapping[str, Any] = field(default_factory=dict)
    """Values that suit the estimator better than `Doc2Vec`'s defaults. They apply to the default objective alone."""

    def defaults(self) -> dict[str, Any]:
        return self.own.defaults() | DocumentSettings.defaults() | dict.fromkeys(self.preferred)

    def shown(self, values: Mapping[str, Any]) -> list[str]:
        """Return the names that the estimator shows: its own, the everyday ones of the vectors, and any that is set."""
        own = self.own.defaults()
        return [
            name
            for name, default in self.defaults().items()
            if name in own or name in EVERYDAY_SETTINGS or values.get(name, default) != default
        ]

    def of(self, values: Mapping[str, Any]) -> tuple[Any, DocumentSettings]:
        """Check keywords, and return the estimator's own settings and those of the vectors."""
        check_names(values, self.defaults())
        values = {name: value for name, value in values.items() if value is not None or name not in self.preferred}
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
            raise not_fitted(f"this {type(self).__name__} is not trained yet. Call fit, or use jaxca.load(folder).")
        return self._fitted

    def _requested(self) -> dict[str, Any]:
        """Return the settings as given, checked and ready for JSON."""
        own, documents = self.schema.of(self.get_params())
        return vars(own) | documents.given

    def _doc2vec(self, taught: bool = False, **preferred: Any) -> "Doc2Vec":
        """Return an untrained model with the user's settings, and else the preferred ones. A teacher has its own."""
        from jaxca.estimators.doc2vec import Doc2Vec

        _, settings = self.schema.of(self.get_params())
        if taught or settings.training.objective != "passages":
            return Doc2Vec(**settings.given)
        return Doc2Vec(**self.schema.preferred | preferred | settings.given)


def table_options(texts: Any, reading: dict[str, Any], columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keywords with which to read texts for an estimator that was trained on these `columns`."""
    if hasattr(type(texts), "model"):
        raise JaxcaError("expected texts, but got a model. Give its labels.texts.")
    usual = {"text_columns": columns.get("text_columns", ())}
    return reading | {"text_columns": reading.get("text_columns") or selected_columns(texts), "usual": usual}
