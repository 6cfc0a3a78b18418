import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from jaxca.cli.main import run

MARKUP = ["</script><script>alert(1)</script>", "<b>[/bold][red]", "=1+1", "%{x} &amp;", "\x1b[2J\x1b]0;title\x07"]


@pytest.fixture
def jaxca(capsys, tmp_path, monkeypatch, trained, corpus):
    """Runs a command beside `model` and `table.csv`. Gives the output, parsed if it is JSON."""
    monkeypatch.chdir(tmp_path)
    trained().save("model")
    pd.DataFrame({"key": corpus.ids, "text": corpus.texts, "label": corpus.topics}).to_csv("table.csv", index=False)

    def command(line, *more, status=0):
        assert run([*line.split(), *more]) == status
        out, command.err = capsys.readouterr()
        return json.loads(out) if "--json" in line and not status else out

    return command


def rows_of(name):
    with Path(name).open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def test_keep_writes_the_table_without_its_copies_and_with_every_column(jaxca):
    Path("in.csv").write_bytes('n,body,note\n007,银行卡,"a,b"\n2,,x\n3,银行卡。,y\n4,,z\n'.encode("gbk"))
    (group,) = jaxca("duplicates in.csv --text-column body --id-column n --encoding gbk --keep out.csv --json")
    assert group["ids"] == ["007", "3"]
    assert group["documents"][1] == {"id": "3", "score": 1, "text": "银行卡。"}
    assert rows_of("out.csv") == [["n", "body", "note"], ["007", "银行卡", "a,b"], ["2", "", "x"], ["4", "", "z"]]


@pytest.mark.parametrize("source", ["model", "table.csv --id-column key"])
def test_against_finds_leaks_and_keep_drops_only_those(jaxca, corpus, source):
    Path("test.txt").write_text(f"nothing like it\n{corpus.texts[7]}\n")
    assert "against: 1" in jaxca(f"duplicates {source} --against test.txt")
    assert [group["ids"] for group in jaxca(f"duplicates {source} --against test.txt --keep out.csv --json")] == [
        ["1", "doc-7"]
    ]
    assert [row[0] for row in rows_of("out.csv")[1:]] == [label for label in corpus.ids if label != "doc-7"]


MISTAKES = {
    "duplicates table.csv --keep table.csv": "overwrite",
    "duplicates model --against table.csv --keep table.csv": "overwrite",
    "duplicates table.csv --keep out.xyz": ".csv",
    "duplicates table.csv --keep a.jsonl -o a.jsonl": "both name",
    "duplicates model table.csv": "is a model",
    "duplicates absent": "absent",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_exits_2_with_one_message_and_changes_no_file(jaxca, snapshot, tmp_path, line):
    before = snapshot(tmp_path)
    assert jaxca(line, status=2) == ""
    assert jaxca.err.splitlines()[-1].startswith("error: ") and MISTAKES[line] in jaxca.err
    assert snapshot(tmp_path) == before
