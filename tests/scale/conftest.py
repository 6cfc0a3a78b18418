"""Real processes, which can be killed. They fork from a server that has done the slow imports and has no threads."""

import functools
import json
import multiprocessing
import os
import runpy
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest

from jaxca.storage import folder as store
from jaxca.storage.files import TableFile
from jaxca.topics.synthetic import synthetic_log

HERE = Path(__file__).parent
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["jaxca.cli.main", "jaxca.estimators.fitting", "jaxca.embed.fit.regressor", "orbax.checkpoint"]
)


@pytest.fixture(scope="session")
def environment(_compilation_cache):
    return {"JAX_COMPILATION_CACHE_DIR": jax.config.jax_compilation_cache_dir, "JAX_PLATFORMS": "cpu"}


@pytest.fixture(scope="session")
def run(environment):
    """`run(folder, arguments, **mishap)` gives the command's `status` and `output`. See `child.py`."""

    def run(folder, arguments, script="child.py", **mishap):
        reading, writing = FORKS.Pipe(duplex=False)
        job = str(HERE / script), [*map(str, arguments)], folder, environment | {"MISHAP": json.dumps(mishap)}, writing
        process = FORKS.Process(target=runpy.run_path, args=(str(HERE / "start.py"), {"job": job}))
        process.start()
        writing.close()
        with reading, os.fdopen(reading.fileno(), closefd=False) as stream:
            output = stream.read()
        process.join()
        return SimpleNamespace(status=process.exitcode, output=output)

    return run


@pytest.fixture(scope="session")
def commands(corpus, tmp_path_factory):
    """Small runs that write `model`. No table's rows divide by the number of devices."""
    folder = tmp_path_factory.mktemp("inputs")
    reversed_texts = [" ".join(reversed(tokens)) + " odd" for tokens in corpus.tokens[1:]]
    (folder / "corpus.txt").write_text("\n".join(corpus.texts + reversed_texts))
    pd.DataFrame(synthetic_log(600, 12)).to_csv(folder / "log.csv", index=False)

    def command(*start, **settings):
        return [*start, "-o", "model", *(f"--set={key}={value}" for key, value in settings.items())]

    train = functools.partial(
        command, "train", folder / "corpus.txt", vector_size=16, epochs=2, batch_size=64, storage="float32"
    )
    topics = functools.partial(command, "topics", "train", folder / "log.csv", vector_size=8, units=8, epochs=2)
    return {
        "passages": train(lanes=3),
        "dbow": train(dbow_words=True),
        "cnn": train(weights="cnn", widths=[2], kernels=8, samples=2, regressor_epochs=3, precision="float32"),
        "topics": topics(topics=4, slice_days=14, skipgram_epochs=2),
    }


@pytest.fixture(scope="session")
def uninterrupted(run, commands, tmp_path_factory):
    """The model that each of `commands` gives on one device when nothing happens to it."""

    @functools.cache
    def model(name):
        folder = tmp_path_factory.mktemp(name)
        result = run(folder, commands[name])
        assert result.status == 0, result.output
        return folder / "model"

    return model


@pytest.fixture(scope="session")
def assert_same():
    """Compare every array and every epoch's loss of two model folders."""

    def compare(first, second, tolerance=0.0):
        first, second = store.load(first), store.load(second)
        close = functools.partial(np.testing.assert_allclose, rtol=tolerance, atol=tolerance)
        for role, file in first.files.items():
            if isinstance(file, TableFile):
                np.testing.assert_array_equal(file.content, second.files[role].content)
            else:
                jax.tree.map(close, file.arrays, second.arrays(role))
        close(*([record["loss"] for record in model.about["history"]] for model in (first, second)))

    return compare
