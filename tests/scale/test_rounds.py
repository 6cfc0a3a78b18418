"""Lanes on several processes and devices give the model that one gives."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


ON_A_REVERSED_MESH = """
import pathlib, sys
import jax, jaxca
from jaxca.runtime import exchange, processes

if "--distributed" in sys.argv:
    processes.join()
exchange.MESSAGE_BYTES = 600  # so that every exchange takes several messages
mesh = jax.sharding.Mesh(jax.devices()[::-1], ("any",))
settings = dict(vector_size=16, epochs=2, lanes=4, storage="float32", regressor_batch=32, regressor_epochs=2)
network = dict(weights="cnn", widths=[2], kernels=8, samples=2, precision="float32")
model = jaxca.Doc2Vec(**settings, **network).fit(pathlib.Path(sys.argv[1]), mesh=mesh)
if processes.leading():
    model.save(sys.argv[2])
"""


@pytest.fixture
def python(environment, tmp_path):
    def python(processes, *arguments, **mishap):
        command = [sys.executable, *arguments]
        if processes > 1:
            launcher = HERE.parent.parent / "scripts/launch_local.py"
            command = [sys.executable, launcher, str(processes), *command, "--distributed"]
        variables = os.environ | environment | {"MISHAP": json.dumps(mishap)}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=900)

    return python


def test_three_processes_on_a_mesh_in_any_order_give_the_model_of_one(python, commands, assert_same, tmp_path):
    for processes in 1, 3:
        result = python(processes, "-c", ON_A_REVERSED_MESH, commands["cnn"][1], f"of-{processes}")
        assert result.returncode == 0, result.stderr
    assert_same(tmp_path / "of-1", tmp_path / "of-3", 1e-4)


def test_documents_and_tables_move_to_other_processes_when_a_run_goes_on(python, run, commands, assert_same, tmp_path):
    command = [*commands["dbow"], "--set=lanes=3", "--set=epochs=3"]
    (tmp_path / "alone").mkdir()
    assert run(tmp_path / "alone", command).status == 0
    stopped = python(2, HERE / "child.py", *command, at="dbow", call=7, signal=15, process="1")
    assert stopped.returncode == 143, stopped.stderr
    resumed = run(tmp_path, command, devices=2)
    assert resumed.status == 0 and "Resuming 'dbow' after 1 epochs and 1 rounds" in resumed.output, resumed.output
    assert_same(tmp_path / "model", tmp_path / "alone/model", 1e-4)
