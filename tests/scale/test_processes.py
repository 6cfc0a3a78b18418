import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import pytest

from jaxca.cli.main import run as run_here
from jaxca.runtime import devices, processes

HERE = Path(__file__).parent
ALWAYS = ["--checkpoint-every", "0"]


@pytest.fixture
def launch(environment, tmp_path):
    def launch(arguments, **mishap):
        launcher = [sys.executable, HERE.parent.parent / "scripts/launch_local.py", "2"]
        return subprocess.run(
            [*launcher, sys.executable, HERE / "child.py", *arguments, "--distributed"],
            cwd=tmp_path,
            env=os.environ | environment | {"MISHAP": json.dumps(mishap)},
            capture_output=True,
            text=True,
            timeout=900,
        )

    return launch


def test_two_processes_survive_the_loss_of_one_and_give_the_same_model(
    launch, commands, uninterrupted, assert_same, tmp_path
):
    result = launch(commands["cnn"] + ALWAYS, at="passages", call=4, process="1")
    # The survivor either sees its connection close, or waits in a collective until JAX misses the other's heartbeat.
    assert result.returncode and re.search("another one of the job has ended|another task died", result.stderr)
    result = launch([*commands["cnn"], *ALWAYS, "--json"])
    assert result.returncode == 0 and result.stderr.count("Resuming 'passages'") == 1, result.stderr
    assert json.loads(result.stdout)["documents"] == 479
    assert_same(tmp_path / "model", uninterrupted("cnn"), 1e-4)
    assert not any((tmp_path / "checkpoints").iterdir())


def test_a_signal_to_one_process_saves_both_and_one_process_can_go_on(
    launch, run, commands, uninterrupted, assert_same, tmp_path
):
    result = launch(commands["dbow"], at="dbow", signal=15, process="1")
    assert result.returncode == 143 and "error" not in result.stderr, result.stderr
    assert "Resuming 'dbow'" in run(tmp_path, commands["dbow"]).output
    assert_same(tmp_path / "model", uninterrupted("dbow"), 1e-4)


@pytest.mark.parametrize("process", ["0", "1"])
def test_an_error_in_one_process_ends_both_with_its_message(launch, commands, process):
    result = launch(commands["passages"], at="passages", error="the disk is on fire", process=process)
    assert result.returncode == 2 and result.stderr.count(f"error: process {process}: the disk is on fire") == 2
    assert "died" not in result.stderr


def test_two_processes_embed_and_weigh_as_one_does(launch, commands, uninterrupted, tmp_path):
    model, corpus = str(uninterrupted("passages")), str(commands["passages"][1])
    for command, ending in ("embed", "npy"), ("weights", "jsonl"):
        result = launch([command, model, corpus, "-o", f"shared.{ending}"])
        assert result.returncode == 0 and result.stderr.count("Wrote") == 1, result.stderr
        assert run_here([command, model, corpus, "-o", str(tmp_path / f"alone.{ending}")]) == 0
        assert (tmp_path / f"shared.{ending}").read_bytes() == (tmp_path / f"alone.{ending}").read_bytes()
    assert not list(tmp_path.glob(".*"))


def test_a_half_described_job_is_an_error(commands, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax.distributed, "initialize", pytest.fail)
    monkeypatch.setenv("JAX_NUM_PROCESSES", "2")
    assert run_here([*map(str, commands["dbow"]), "--distributed"]) == 2
    assert "JAX_COORDINATOR_ADDRESS as HOST:PORT" in capsys.readouterr().err


def test_finding_no_cluster_is_an_error(commands, monkeypatch, capsys, tmp_path):
    def no_cluster(**_):
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(jax.distributed, "initialize", no_cluster)
    assert run_here([*map(str, commands["dbow"]), "--distributed"]) == 2
    assert "srun" in capsys.readouterr().err


@pytest.mark.parametrize(("tasks", "warned"), [("1", False), ("4", True)])
def test_slurm_tasks_that_do_not_share_the_work_get_a_warning(monkeypatch, caplog, tasks, warned):
    monkeypatch.delenv("SLURM_STEP_NUM_TASKS", raising=False)
    monkeypatch.setenv("SLURM_NTASKS", tasks)
    processes.warn_if_unjoined()
    assert ("--distributed" in caplog.text) == warned


@pytest.mark.parametrize(("visible", "warned"), [("0", True), ("", False)])
def test_a_gpu_that_jax_cannot_use_gets_a_warning(monkeypatch, caplog, visible, warned):
    monkeypatch.setattr(devices, "GPU_FILES", [__file__])
    monkeypatch.setattr(devices.Devices, "platform", "cpu")
    monkeypatch.delenv("JAX_PLATFORMS", raising=False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    devices.Devices().warn_of_unused_gpu()
    assert ('pip install ".[cuda]"' in caplog.text) == warned
