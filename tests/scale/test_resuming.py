import signal

import pytest

ALWAYS = ["--checkpoint-every", "0"]


def test_documents_survive_a_kill_in_every_stage_and_during_saves(run, commands, uninterrupted, assert_same, tmp_path):
    kills = [
        ("reading", 1, ""),
        ("shard", 2, ""),
        ("checkpoint", 2, "Resuming 'reading'"),
        ("passages", 3, "Resuming 'passages'"),
        ("shard", 1, "Resuming 'passages'"),
        ("cnn", 5, "Resuming 'passages'"),
        ("shifts", 2, "Resuming 'cnn'"),
        ("weighted passages", 4, "Resuming 'shifts'"),
        ("embedding", 2, "Resuming 'weighted passages'"),
    ]
    for stage, call, notice in kills:
        result = run(tmp_path, commands["cnn"] + ALWAYS, at=stage, call=call)
        assert result.status == -signal.SIGKILL and notice in result.output, (stage, result.output)
    result = run(tmp_path, commands["cnn"])
    assert result.status == 0 and "Resuming 'embedding'" in result.output and "epoch 1" not in result.output
    assert_same(tmp_path / "model", uninterrupted("cnn"))
    assert not any((tmp_path / "checkpoints").iterdir())


@pytest.mark.parametrize(
    ("name", "number", "before", "after"),
    [("dbow", signal.SIGTERM, 4, 1), ("dbow", signal.SIGINT, 1, 4), ("passages", signal.SIGTERM, 3, 2)],
)
def test_a_signal_saves_and_the_run_goes_on_with_other_devices(
    run, commands, uninterrupted, assert_same, tmp_path, name, number, before, after
):
    result = run(tmp_path, commands[name], at=name, signal=number, devices=before)
    assert result.status == 128 + number and "Run the same command again" in result.output
    assert "Traceback" not in result.output and not (tmp_path / "model").exists()
    result = run(tmp_path, commands[name], devices=after)
    assert result.status == 0 and f"Resuming '{name}' after" in result.output, result.output
    assert_same(tmp_path / "model", uninterrupted(name), 1e-3)


def test_a_full_disk_spares_the_last_checkpoint_and_the_earlier_model(
    run, commands, uninterrupted, assert_same, snapshot, tmp_path
):
    assert run(tmp_path, [*commands["dbow"], "--set", "seed=1"]).status == 0
    earlier = snapshot(tmp_path / "model")
    result = run(tmp_path, commands["dbow"] + ALWAYS, at="dbow", call=4, signal=0, file_size=2000)
    assert result.status == 2 and "Cannot write a checkpoint" in result.output, result.output
    assert "cannot write the model" in result.output and "Traceback" not in result.output, result.output
    assert snapshot(tmp_path / "model") == earlier
    result = run(tmp_path, commands["dbow"])
    assert result.status == 0 and "Resuming 'dbow'" in result.output, result.output
    assert_same(tmp_path / "model", uninterrupted("dbow"))


def test_a_kill_while_the_model_is_written_leaves_nothing_behind(run, commands, tmp_path):
    assert run(tmp_path, commands["dbow"], at="folder").status == -signal.SIGKILL
    assert not (tmp_path / "model").exists()
    assert run(tmp_path, commands["dbow"]).status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
