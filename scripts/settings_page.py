"""Write docs/settings.md from the dataclasses in jaxca/config/documents.py.

python scripts/settings_page.py
"""

import ast
import dataclasses
import inspect
import itertools
import json
from pathlib import Path
from typing import Any

from jaxca.config.documents import DocumentSettings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """# Settings of a document model

A setting is a keyword of `jaxca.Doc2Vec`, a key of a TOML recipe, or a `--set KEY=VALUE`:

```sh
jaxca train examples/tickets.csv -o small --vector-size 64 --set storage=int8 --set min_count=2
jaxca info small
```

The defaults suit most corpora. The ones that people change most are `vector_size`, `language`, `keep_texts` and
`storage`. An *automatic* default follows from the corpus or the device, and `jaxca info` prints the value that a model
used. [The method](method.md) shows where each setting enters.

A setting that shapes w-DBOW, such as `dm=0` or `negative=5`, selects that objective. A setting that would have no
effect, such as `window` without `dbow_words`, selects nothing. A model shows only the settings of its own methods.
"""
SECTIONS = {
    "model": "Storage and devices",
    "words": "Words",
    "start": "The starting vectors",
    "weighting": "Weights",
    "training": "Training",
    "passages": "The `passages` objective",
    "dbow": "The `dbow` and `skipgram` objectives",
    "regressor": "The network of `cnn` and `gru` weights",
    "shifts": "The shifts of `cnn` and `gru` weights",
}


def meanings(stage: type) -> dict[str, str]:
    """Return the string that follows each field of a dataclass in its source."""
    (definition,) = ast.parse(inspect.getsource(stage)).body
    return {
        field.target.id: " ".join(following.value.value.split())
        for field, following in itertools.pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(following, ast.Expr)
    }


def automatic_settings() -> set[str]:
    """Return the settings that differ between a small job and a large one."""
    names = set()
    for objective in ("passages", "dbow"):
        settings = DocumentSettings.of({"objective": objective, "weights": "cnn"})
        small = settings.for_corpus(median_length=1, tokens=1, passages=1, platform="cpu").flat()
        large = settings.for_corpus(median_length=1e4, tokens=10**9, passages=10**7, platform="gpu").flat()
        names |= {name for name in small if small[name] != large[name]}
    return names


def as_typed(value: Any) -> str:
    if value is None:
        return "unset"
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def page() -> str:
    automatic = automatic_settings()
    defaults = DocumentSettings.of({})
    lines = [INTRODUCTION]
    for name, title in SECTIONS.items():
        stage = type(getattr(defaults, name))
        meaning = meanings(stage)
        lines += [f"## {title}", "", "| Setting | Default | Meaning |", "|---|---|---|"]
        for field in dataclasses.fields(stage):
            default = "automatic" if field.name in automatic else as_typed(field.default)
            lines.append(f"| `{field.name}` | {default} | {meaning[field.name]} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
