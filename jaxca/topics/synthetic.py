"""A seeded, made-up search log, for the demo, the tests and benchmarks of size."""

from typing import Any

import numpy as np

from jaxca.data.corpus import ranges
from jaxca.runtime.random import random

THEMES = (
    "flights airline airport tickets baggage boarding layover fares",
    "hotel booking hostel rooms resort suite breakfast checkout",
    "weather forecast rain temperature storm snow humidity wind",
    "recipe pasta soup baking chicken salad oven sauce",
    "football league goals transfer striker match referee stadium",
    "python compiler debugging library array function syntax thread",
    "mortgage loan savings interest pension taxes credit budget",
    "guitar chords lyrics album concert piano band drums",
)


def synthetic_log(
    rows: int = 4000,
    users: int = 60,
    days: int = 56,
    *,
    themes: int = len(THEMES),
    rare_words: int = 200,
    seed: int = 0,
) -> dict[str, Any]:
    """Return the columns `user`, `time` (UTC) and `text`, in time order.

    Each user has a usual hour and two favourite themes. A session starts on one of them, and each further query stays
    on its theme or moves to the next, as from flights to hotels. Themes past the eighth have numbered words.
    """
    draw = random(seed, 5)
    lengths = draw.geometric(0.35, rows)
    session = np.arange(rows).repeat(lengths)[:rows]
    place = ranges(np.zeros(rows, np.int64), lengths)[:rows]
    sessions = session[-1] + 1
    owner = np.where(np.arange(sessions) < users, np.arange(sessions), (users * draw.random(sessions) ** 2).astype(int))
    first_theme = draw.integers(themes, size=(users, 2))[owner, draw.binomial(1, 0.3, sessions)]
    moves = (draw.random(rows) < 0.6).cumsum()
    theme = (first_theme[session] + moves - moves[np.arange(rows) - place]) % themes
    hour = (draw.uniform(7, 23, users)[owner] + draw.normal(0, 1.5, sessions)) % 24
    seconds = (86_400 * draw.integers(days, size=sessions) + 3600 * hour)[session].astype(np.int64) + 150 * place
    order = np.argsort(seconds, kind="stable")

    lexicon = [f"{word}{n // len(THEMES) or ''}" for n in range(themes) for word in THEMES[n % len(THEMES)].split()]
    picks = 8 * theme[order, None] + (draw.integers(8, size=(rows, 1)) + draw.integers(1, 4, (rows, 3)).cumsum(1)) % 8
    rare = (rare_words ** draw.random(rows)).astype(int) * (draw.random(rows) < 0.3)
    names = [f"u{user:04}" for user in range(users)]
    return {
        "user": [names[user] for user in owner[session[order]]],
        "time": np.datetime64("2024-01-01", "s") + seconds[order].astype("timedelta64[s]"),
        "text": [
            f"{lexicon[a]} {lexicon[b]} {f'x{extra}' if extra else lexicon[c]}"
            for a, b, c, extra in zip(*picks.T.tolist(), rare.tolist(), strict=True)
        ],
    }
