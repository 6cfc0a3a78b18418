"""A folder of shards that several processes write, and that survives a kill."""

import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

from jaxca.cli.main import run as run_here

ROOT = Path(__file__).parents[2]
MODEL = ROOT / "tests/fixtures/format-2/int8"


def write_corpus(folder, texts, files):
    folder.mkdir()
    for number in range(files):
        (folder / f"{number}.csv").write_text("\n".join(["text", *texts[number::files]]))


def test_two_processes_finish_the_good_shards_and_both_report_the_bad_one(corpus, tmp_path, environment, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    write_corpus(tmp_path / "in", corpus.texts, 4)
    Path("bad.parquet").write_text("no Parquet")
    job = ["weights", str(MODEL), "in", "bad.parquet", "-o"]
    launcher = [sys.executable, ROOT / "scripts/launch_local.py", "2", sys.executable, "-m", "jaxca"]
    result = subprocess.run([*launcher, *job, "shared/", "--distributed"], capture_output=True, text=True, timeout=900)
    assert result.returncode == 2
    assert result.stderr.count("1 shard(s) failed") == 2, result.stderr
    assert run_here([*job, "alone/"]) == 2
    assert len(list(Path("shared").glob("*.parquet"))) == 4
    assert pq.read_table("shared").equals(pq.read_table("alone"))


def test_a_killed_job_goes_on_and_gives_the_uninterrupted_files(run, corpus, tmp_path):
    write_corpus(tmp_path / "in", corpus.texts, 6)
    job = ["embed", MODEL, "in", "-o"]
    assert run(tmp_path, [*job, "killed/"], at="embedding", call=4).status == -9
    assert 0 < len(list((tmp_path / "killed").glob("*.parquet"))) < 6
    assert run(tmp_path, [*job, "killed/"]).status == 0
    assert run(tmp_path, [*job, "whole/"]).status == 0
    killed, whole = (
        {file.name: file.read_bytes() for file in (tmp_path / name).iterdir()} for name in ("killed", "whole")
    )
    assert killed == whole
