"""`embed` and `weights` as jobs that map shards to a folder of Parquet files."""

import gzip
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import jaxca
from jaxca.cli.main import run
from jaxca.data.read import limits
from jaxca.estimators.jobs.tasks import Task

FIXTURES = Path(__file__).parents[1] / "fixtures/format-2"
TEXTS = [f"My Card {n} was DECLINED, the\tcards of  Łódź 😀 ﬁnally" if n % 5 else "" for n in range(30)]


@pytest.fixture(scope="module")
def model():
    return jaxca.load(FIXTURES / "int8")


@pytest.fixture(autouse=True)
def command(tmp_path, monkeypatch, capsys):
    """Run a command beside a model and three Parquet files, and return its JSON, or else its error."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SLURM_ARRAY_TASK_ID", raising=False)
    shutil.copytree(FIXTURES / "int8", "model")
    Path("in").mkdir()
    for part in range(3):
        write_part(part, TEXTS[10 * part : 10 * part + 10])

    def command(line, status=0):
        code = run([*shlex.split(line), "--json"])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else json.loads(printed.out)

    return command


def write_part(part, texts):
    ids = pa.array(range(100 * part, 100 * part + len(texts)), pa.int32())
    pq.write_table(pa.table({"key": ids, "text": pa.array(texts, pa.string())}), f"in/part-{part}.parquet")


def files(folder="out"):
    return {file.name: file.stat().st_mtime_ns for file in sorted(Path(folder).glob("*.parquet"))}


def by_row_number(folder="out"):
    rows = sorted(pq.read_table(folder).to_pylist(), key=lambda row: int(row["id"]))
    return [row["id"] for row in rows], np.array([row["vector"] for row in rows], np.float32)


@pytest.mark.parametrize("name", ["int8", "cnn"])
def test_weights_have_a_row_for_each_occurrence_with_its_place_term_and_weight(command, name):
    report = command(f"weights {FIXTURES / name} in --id-column key -o out/")
    assert (report["written"], report["documents"], len(files())) == (3, 30, 3)
    table = pq.read_table("out")
    assert table.schema.names == ["id", "start", "end", "term", "weight"]
    assert table.schema.types == [pa.int32(), pa.int32(), pa.int32(), pa.string(), pa.float32()]

    rows = [row for row in table.to_pylist() if row["id"] == 101]
    written = [TEXTS[11][row["start"] : row["end"]] for row in rows]
    assert written == ["My", "Card", "11", "was", "DECLINED", "the", "cards", "of", "Łódź", "😀", "ﬁnally"]
    assert [rows[place]["term"] for place in (1, 4, 6)] == ["card", "declin", "card"]
    expected = jaxca.load(FIXTURES / name).word_weights(TEXTS)
    assert_allclose(table["weight"], np.concatenate([text.weights for text in expected]), rtol=1e-4)


def test_a_folder_and_a_single_file_hold_the_same_vectors_and_types(command, model):
    command("embed model in --id-column key -o out")
    command("embed model in --id-column key -o all.parquet")
    table = pq.read_table("out")
    assert table.equals(pq.read_table("all.parquet"))
    assert table["id"].type == pa.int32()
    assert_array_equal(table["vector"].to_pylist(), model.transform(TEXTS))


def test_a_rerun_writes_only_what_is_missing_changed_or_cut_short(command):
    line = "embed model in --id-column key -o out/"
    command(line)
    before = files()
    assert command(line)["skipped"] == 3
    assert files() == before

    first, _, last = before
    Path("out", first).write_bytes(Path("out", first).read_bytes()[:-20])
    write_part(1, ["one card"])
    Path("out", f".{last}.0123456789ab").write_text("what a killed run left")
    report = command(line)
    assert (report["written"], report["skipped"]) == (2, 1)
    assert pq.read_table("out")["id"].to_pylist() == [*range(10), 100, *range(200, 210)]
    assert len(list(Path("out").iterdir())) == 3


def test_output_of_a_removed_input_another_model_or_other_options_is_never_kept(command):
    command("embed model in --id-column key -o out/")
    Path("out/_notes.txt").write_text("mine")
    Path("in/part-1.parquet").unlink()
    assert command("embed model in --id-column key -o out/")["skipped"] == len(files()) == 2
    assert command("embed model in -o out/")["written"] == len(files()) == 2
    assert command(f"embed {FIXTURES / 'dbow'} in -o out/")["written"] == len(files()) == 2
    assert_array_equal(by_row_number()[1], jaxca.load(FIXTURES / "dbow").transform(TEXTS[:10] + TEXTS[20:]))
    assert Path("out/_notes.txt").read_text() == "mine"


def test_an_input_that_shrinks_loses_its_last_shards(command, monkeypatch):
    monkeypatch.setattr(limits, "SHARD_CHARS", 200)
    Path("lines.txt").write_text("\n".join(TEXTS))
    assert command("embed model lines.txt -o out/")["written"] > 3
    Path("lines.txt").write_text("one\ntwo\n")
    command("embed model lines.txt -o out/")
    assert by_row_number()[0] == ["0", "1"]


@pytest.mark.parametrize("bad", [0, 1])
@pytest.mark.parametrize("fault", ["garbage", "long word", "repeated id"])
def test_a_bad_shard_is_named_and_loses_its_old_output_while_the_others_are_finished(command, fault, bad):
    line = "weights model in --id-column key -o out/"
    command(line)
    next(Path("out").glob("part-2*")).unlink()
    if fault == "garbage":
        Path(f"in/part-{bad}.parquet").write_bytes(b"PAR1 and no more")
    elif fault == "long word":
        write_part(bad, ["fine", "x" * 200_000])
    else:
        pq.write_table(pa.table({"key": [7, 7], "text": ["a", "b"]}), f"in/part-{bad}.parquet")
    assert f"part-{bad}.parquet" in command(line, status=2)
    assert sorted(path.name[:6] for path in Path("out").iterdir()) == [f"part-{1 - bad}", "part-2"]

    write_part(bad, TEXTS[:10])
    report = command(line)
    assert (report["written"], report["skipped"]) == (1, 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("weights model in --text-column txet -o out/", "txet"),
        ("weights model in --measure activity -o out/", "cnn or gru"),
        ("embed model in -o out/", "Choose another folder"),
        ("embed model in -o in/vectors/", "inside the input"),
        ("embed model in/part-0.parquet -o in/", "hold the input"),
        ("embed model in -o model/vectors/", "inside the model"),
        ("embed model in -o v/ --task 2/2", "numbered from 0"),
        ("embed model in -o v.npy --task 0/2", "End it with a slash"),
        ("embed model - -o v.npy --distributed", "pipe"),
        ("embed model in/part-0.parquet in/part-0.parquet --id-column key -o v.parquet", "duplicate id '0'"),
    ],
)
def test_a_mistaken_command_is_refused_and_deletes_nothing(command, snapshot, line, message):
    command("weights model in -o out/")
    before = snapshot(Path())
    assert message in command(line, status=2)
    assert snapshot(Path()) == before


@pytest.mark.parametrize("first_id", [0, 1])
def test_the_tasks_of_a_slurm_array_write_each_shard_once_with_its_row_numbers(command, model, monkeypatch, first_id):
    monkeypatch.setattr(limits, "SHARD_CHARS", 200)
    Path("a.txt").write_text("\n".join(TEXTS) + "\n")
    Path("b.txt.gz").write_bytes(gzip.compress(b"one\ntwo\n"))
    for name, value in {"COUNT": 3, "MIN": first_id, "MAX": first_id + 2}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
    written = []
    for task in (2, 0, 1):
        monkeypatch.setenv("SLURM_ARRAY_TASK_ID", str(first_id + task))
        written.append(command("embed model a.txt b.txt.gz in -o out/")["written"])
    assert min(written) > 0
    assert sum(written) == len(files())
    ids, vectors = by_row_number()
    assert ids == list(map(str, range(62)))
    assert_array_equal(vectors, model.transform([*TEXTS, "one", "two", *TEXTS]))
    assert command("embed model a.txt b.txt.gz in -o out/ --task 0/1")["written"] == 0


def test_an_unevenly_numbered_array_is_refused(command, monkeypatch):
    for name, value in {"ID": 1, "COUNT": 3, "MIN": 0, "MAX": 7}.items():
        monkeypatch.setenv(f"SLURM_ARRAY_TASK_{name}", str(value))
    assert "--task" in command("embed model in -o out/", status=2)


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=8), st.integers(1, 9), st.integers(0, 500))
def test_every_shard_belongs_to_exactly_one_task(sizes, tasks, number):
    shares = [Task(index, tasks).shares_of(sizes) for index in range(tasks)]
    for of_one_input in zip(*shares, strict=True):
        assert sum(bool(share) and number in share for share in of_one_input) == 1


@settings(max_examples=20)
@given(st.lists(st.sampled_from([None, 7, 2.5, "word"]), min_size=1, max_size=6))
def test_a_json_column_may_change_its_type_from_block_to_block(cells):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "BLOCK_CHARS", 1)
        source = Path(folder, "in.jsonl")
        source.write_text("".join(json.dumps({"text": "card", "cell": cell}) + "\n" for cell in cells))
        assert run(["embed", str(FIXTURES / "int8"), str(source), "--keep-column=cell", "-o", f"{folder}/out/"]) == 0
        found = pq.read_table(f"{folder}/out")["cell"].to_pylist()
    if "word" in cells:
        assert [cell or None for cell in found] == [None if cell is None else str(cell) for cell in cells]
    else:
        assert found == cells


def test_an_empty_input_gets_an_empty_file_of_the_same_types(command):
    write_part(0, [])
    command("weights model in --id-column key -o out/")
    schemas = [pq.read_schema(f"out/{name}") for name in files()]
    assert len(schemas) == 3
    assert schemas[0].equals(schemas[1])


def test_inputs_and_outputs_may_be_urls(command, model, tmp_path):
    store, base = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.put("in", f"{base}/in", recursive=True)
    assert command(f"embed model {base}/in -o {base}/out/")["written"] == 3
    store.rm(f"{base}/in/part-2.parquet")
    assert command(f"embed model {base}/in -o {base}/out/")["skipped"] == 2
    store.get(f"{base}/out", "out", recursive=True)
    assert_array_equal(by_row_number()[1], model.transform(TEXTS[:20]))


def test_a_job_imports_neither_jax_nor_pandas():
    program = """
import sys
from jaxca.cli.main import run
for command, output in ("embed", "v/"), ("embed", "v.npy"), ("weights", "w/"), ("weights", "w.jsonl"):
    assert run([command, "model", "in", "--id-column", "key", "-o", output]) == 0
    assert not {"jax", "pandas"} & sys.modules.keys(), output
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_json_ids_that_turn_from_numbers_to_text_are_all_kept(command, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_CHARS", 1)
    Path("in.jsonl").write_text("".join(json.dumps({"id": key, "text": "my card"}) + "\n" for key in [1, "b", "c", 4]))
    command("weights model in.jsonl --id-column id -o out/")
    assert pq.read_table("out")["id"].to_pylist() == list("11bbcc44")


@pytest.mark.parametrize("kind", [pa.large_string(), pa.uint64(), pa.timestamp("ms", "Asia/Tokyo")], ids=str)
def test_ids_come_back_in_their_own_type(command, kind):
    ids = pa.array([5, 6]).cast(kind)
    pq.write_table(pa.table({"id": ids, "text": ["card", "fee"]}), "typed.parquet")
    command("weights model typed.parquet --id-column id -o out/")
    assert pq.read_table("out")["id"].chunk(0).equals(ids)


@pytest.mark.parametrize("verb", ["embed", "weights"])
def test_include_and_exclude_choose_the_files_of_a_folder(command, verb):
    Path("pages").mkdir()
    for name in ("card.md", "draft.md", "notes.txt"):
        Path("pages", name).write_text("my card")
    command(f"{verb} model pages -o out.parquet --include '*.md' --exclude 'draft*'")
    assert set(pq.read_table("out.parquet")["id"].to_pylist()) == {"card.md"}
