"""Benchmarks: datasets × settings × seeds beside baselines, from a recipe. `docs/bench.md` is the manual.

| File | Job |
|---|---|
| `recipe.py`, `datasets.py` | Read and check the TOML file, and the data that it names |
| `cells.py` | List the cells, name each by all that decides its result, and keep finished ones |
| `runner.py`, `machine.py`, `worker.py` | Deal the missing cells to worker processes |
| `systems.py`, `baselines.py` | What is measured: jaxca, and other libraries |
| `tasks.py`, `scores.py` | How it is measured |
| `results.py`, `summary.py`, `page.py` | The tables, the means and intervals, and the HTML report |
"""

from jaxca.bench.results import Results
from jaxca.bench.runner import run

__all__ = ["Results", "run"]
