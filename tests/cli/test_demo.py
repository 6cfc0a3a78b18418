import sys

from jaxca.cli.main import run


def test_the_demo_shows_every_job_without_gensim_and_leaves_no_file(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gensim", None)
    monkeypatch.chdir(tmp_path)
    assert run(["demo"]) == 0
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("**mutable**", "raising ↔ raised", "debugger", "SYNTHETIC"))
    assert not any(tmp_path.iterdir())
