"""The seconds that `fit` takes with its compiled programs made free: what no accelerator can shorten.

    python scripts/host_time.py CORPUS.txt

Each jitted function answers at once with its last result for arguments of those shapes. This reaches into nothing of
jaxca, so with PYTHONPATH it times any checkout.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
from timing import timed


class Replayed:
    def __init__(self, jit: Callable[..., Any], function: Callable[..., Any], **options: Any) -> None:
        self.program, self.results = jit(function, **options), {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self.program, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        leaves = jax.tree.leaves((arguments, keywords))
        if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves):
            return self.program(*arguments, **keywords)
        key = tuple(getattr(leaf, "shape", type(leaf)) for leaf in leaves)
        if key not in self.results or any(leaf.is_deleted() for leaf in jax.tree.leaves(self.results[key])):
            self.results[key] = self.program(*arguments, **keywords)
        return self.results[key]


def main(corpus: Path) -> None:
    jax.jit = partial(Replayed, jax.jit)
    import jaxca

    with tempfile.TemporaryDirectory() as cache:
        fits = {"raw": partial(jaxca.Doc2Vec().fit, corpus)}
        fits["cached"] = partial(fits["raw"], cache_dir=cache)
        fits["cached"]()
        print(json.dumps({name: timed(fit)["seconds"] for name, fit in fits.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
