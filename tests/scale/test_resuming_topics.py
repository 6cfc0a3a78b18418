import signal

import numpy as np

import jaxca


def test_topics_survive_a_kill_in_every_stage(run, commands, uninterrupted, assert_same, tmp_path):
    kills = [
        ("passages", 1, ""),
        ("skip-gram, slice 3", 3, ""),
        ("network", 4, "Resuming 'memory' after 2"),
        ("fine-tuning", 3, "Resuming 'network'"),
    ]
    for stage, call, notice in kills:
        result = run(tmp_path, [*commands["topics"], "--checkpoint-every", "0"], at=stage, call=call)
        assert result.status == -signal.SIGKILL and notice in result.output, (stage, result.output)
    result = run(tmp_path, commands["topics"])
    assert result.status == 0 and "Reusing 'topics'" in result.output and "Resuming 'fine-tuning'" in result.output
    assert_same(tmp_path / "model", uninterrupted("topics"))
    assert not any((tmp_path / "checkpoints").iterdir())


def test_four_devices_give_the_same_topic_model(run, commands, uninterrupted, tmp_path):
    result = run(tmp_path, commands["topics"], devices=4)
    assert result.status == 0 and "on 4 × cpu" in result.output, result.output
    # Adam magnifies rounding in weights that hardly matter, so the network is compared by its forecasts.
    ours, theirs = (jaxca.load(folder) for folder in (tmp_path / "model", uninterrupted("topics")))
    np.testing.assert_allclose(ours.model_.sliced.closed.vectors, theirs.model_.sliced.closed.vectors, atol=1e-4)
    np.testing.assert_allclose(_chances(ours), _chances(theirs), atol=1e-3)


def _chances(predictor):
    return [sorted((t["topic"], t["probability"]) for t in user["topics"]) for user in predictor.predict_all(4)]
