"""The one class that has to inherit from scikit-learn's. Only programs that already use that library import it."""

import sklearn.exceptions

from jaxca.errors import NotFittedError


class SklearnNotFittedError(NotFittedError, sklearn.exceptions.NotFittedError):
    """An estimator was used before it was trained."""
