"""Finding the copies among a model's documents."""

from typing import Any

from jaxca.analysis.duplicates import duplicate_groups
from jaxca.errors import JaxcaError, check_keywords
from jaxca.runtime.devices import Devices
from jaxca.runtime.progress import Progress


@check_keywords()
def duplicates(model: Any, threshold: float = 0.95) -> list[list[dict[str, Any]]]:
    if not 0 < threshold <= 1:
        raise JaxcaError(f"the threshold is a cosine above 0 and at most 1, not {threshold}.")
    groups = duplicate_groups(model.vectors, threshold, Devices(model.device), Progress.current())
    return [model.labels.records(group) for group in groups]
