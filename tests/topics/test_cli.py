import csv
import json
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import pyarrow.parquet as pq
import pytest

from jaxca.cli import main
from jaxca.topics.plot import plot_topics, shades
from jaxca.topics.predictor import NextTopicPredictor

HOSTILE = '=HYPERLINK("x")[bold]\x1b[31m'


@pytest.fixture
def jaxca(capsys, tmp_path, monkeypatch):
    """Runs `jaxca topics` in an empty folder. Gives the output, parsed if it is JSON, or the expected error."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, status=0):
        assert main.run(["topics", *command.split(), *more]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in command else out

    return run


@pytest.fixture
def saved(predictor, log, tmp_path):
    predictor.save(tmp_path / "model")
    log.to_csv(tmp_path / "log.csv", index=False)


def test_training_remembers_how_its_log_was_read(jaxca, log, small, predictor):
    named = log.rename(columns={"user": "who", "time": "when", "text": "query"})
    named[:2000].to_csv("old.tsv", sep="\t", index=False)
    named.to_csv("all.csv", index=False)
    options = [f"--set={name}={value}" for name, value in small.items()]
    counts = jaxca("train old.tsv -o m --user-column who --time-column when --text-column query --json", *options)
    assert (counts["queries"], counts["users"], counts["topics"]) == (2000, 30, 8)
    assert jaxca("predict m --user u0003 --json") == predictor.predict("u0003")
    assert [jaxca("update m all.csv --json")["added"] for _ in range(2)] == [400, 0]
    assert jaxca("forget m u0003 --json")["removed_rows"] == (log.user == "u0003").sum()
    assert "is unknown, so this is the population's forecast" in jaxca("predict m --user u0003")


def test_evaluation_prints_every_baseline_and_writes_a_line_for_each_row(jaxca, saved):
    text = jaxca("evaluate log.csv --model model --predictions out.jsonl")
    assert all(name in text for name in ("MRR", "Markov chain", "same as the user's last", "same as the last slice"))
    assert all(name in text for name in ("no repeat", "topic change", "calibration", "the population's"))
    assert len(Path("out.jsonl").read_text().splitlines()) == 2400
    assert jaxca("evaluate log.csv --model model --json")["rows"]["test"] == 400


def test_forecasts_are_the_same_in_every_format(jaxca, saved, predictor):
    expected = list(predictor.predict_all(2))
    assert jaxca("predict model --all -k 2 --json") == expected
    for ending in ("jsonl", "csv", "parquet"):
        jaxca(f"predict model --all -k 2 -o out.{ending}")
    assert list(map(json.loads, Path("out.jsonl").read_text().splitlines())) == expected
    pairs = [(forecast["user"], topic["topic"]) for forecast in expected for topic in forecast["topics"]]
    for table in (csv.DictReader(Path("out.csv").read_text().splitlines()), pq.read_table("out.parquet").to_pylist()):
        assert [(row["user"], int(row["topic"])) for row in table] == pairs


def test_a_history_file_continuing_topics_and_the_list_of_topics(jaxca, saved, predictor):
    Path("history.csv").write_text("time,text\n2024-03-01 09:00,hotel rooms\n")
    assert jaxca("predict model --history history.csv --timezone Asia/Tokyo --json")["time"]["bucket"] == 2
    assert jaxca("predict model --continuing --json") == predictor.continuing_topics()
    assert "continues" in jaxca("predict model --continuing")
    assert jaxca("show model --json") == predictor.describe()
    assert all(f'"{topic["typical_queries"][0]}"' in jaxca("show model") for topic in predictor.describe()["topics"])
    assert "hotel" in jaxca("show model --plot topics.png") and Path("topics.png").read_bytes().startswith(b"\x89PNG")


def test_a_users_name_stays_text_on_screen_and_in_spreadsheets(jaxca, predictor, log):
    predictor.update([{"user": HOSTILE, "time": log.time[1999], "text": "hotel"}])
    predictor.save("model")
    text = jaxca("predict model --user", HOSTILE)
    assert "[bold]" in text and "\x1b" not in text
    jaxca("predict model -o out.csv --user", HOSTILE)
    assert next(csv.DictReader(Path("out.csv").read_text().splitlines()))["user"] == "'" + HOSTILE


def test_a_slice_of_three_rows_is_drawn_as_faint_as_it_is_small():
    cells = shades(np.array([[600, 400], [0, 3], [500, 500]]))
    assert cells[[0, 2]].tolist() == [[60, 40], [50, 50]] and cells[1].max() < 1


def test_the_model_remembers_the_date_order_that_its_log_proved(jaxca, log, small):
    dated = log[:2000].assign(time=log.time.dt.strftime("%d/%m/%Y %H:%M:%S"))
    NextTopicPredictor(**small, timezone="UTC").fit(dated).save("model")
    Path("day.csv").write_text("user,time,text\nu0001,01/03/2024 10:00,hotel\n")
    assert jaxca("predict model --history day.csv --json")["known"]
    assert jaxca("update model day.csv --json")["late"] == 0
    Path("day.csv").write_bytes("user,time,text\n张三,24/03/02 10:00,酒店\n".encode("gbk"))
    assert jaxca("update model day.csv --date-order ymd --encoding gbk --json")["new_users"] == 1
    model = NextTopicPredictor.load("model")
    assert model.predict("张三")["known"] and model.model_.date_order == "dmy"
    assert model.model_.queries.instants[-2:].astype("datetime64[us]").astype("datetime64[D]").astype(str).tolist() == [
        "2024-03-01",
        "2024-03-02",
    ]


def test_an_update_to_a_new_folder_writes_nothing_to_the_old_one(jaxca, saved):
    def state():
        return {path: path.stat().st_mtime_ns for path in (Path("model"), *Path("model").rglob("*"))}

    modes = {path: path.stat().st_mode for path in state()}
    for path, mode in modes.items():
        path.chmod(mode & ~0o222)
    before = state()
    try:
        assert jaxca("update model log.csv -o new --json")["added"] == 400
        assert state() == before and jaxca("forget new u0001 --json")["removed_users"] == 1
    finally:
        for path, mode in modes.items():
            path.chmod(mode)


def test_logs_models_and_outputs_may_be_urls(jaxca, log, small, predictor, tmp_path):
    store, root = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    store.pipe_file(f"{root}/old.csv", log[:2000].to_csv(index=False).encode())
    store.pipe_file(f"{root}/all.csv", log.to_csv(index=False).encode())
    options = [f"--set={name}={value}" for name, value in small.items()]
    assert jaxca(f"train {root}/old.csv -o {root}/m --json", *options)["model"] == f"{root}/m"
    jaxca(f"predict {root}/m --all -o {root}/out.json")
    assert json.loads(store.cat_file(f"{root}/out.json")) == list(predictor.predict_all())
    jaxca(f"evaluate {root}/all.csv --model {root}/m --predictions {root}/out.jsonl")
    assert store.cat_file(f"{root}/out.jsonl").count(b"\n") == 2400
    assert jaxca(f"update {root}/m {root}/all.csv --json")["added"] == 400
    jaxca(f"forget {root}/m u0003")
    assert not jaxca(f"predict {root}/m --user u0003 --json")["known"] and not any(tmp_path.iterdir())
    store.rm(root, recursive=True)


def test_a_topics_words_stay_text_in_the_plot(predictor, tmp_path):
    description = predictor.describe()
    description["topics"][0]["words"] = ["$\\frac$", "<b>"]
    plot_topics(description, tmp_path / "topics.svg")
    assert "$\\frac$ &lt;b&gt;" in (tmp_path / "topics.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train log.csv -o log.csv", "will not be replaced"),
        ("train log.csv -o m --metrics log.csv", "would overwrite the input"),
        ("evaluate log.csv --predictions log.csv", "would overwrite the input"),
        ("predict model --history log.csv -o log.csv", "would overwrite the input"),
        ("predict model --all -o model/model.json", "would overwrite the input"),
        ("update model log.csv -o log.csv", "will not be replaced"),
        ("train log.csv -o m --text-column query", "no column 'query'"),
        ("predict model", "--user NAME"),
        ("predict model --all --user u0000", "--user NAME"),
        ("predict model --all -o out.doc", "must end in"),
        ("evaluate log.csv --model model --topics 9", "trained with topics=8"),
        ("forget model", "name the users"),
    ],
)
def test_a_mistake_exits_2_and_changes_no_file(jaxca, saved, command, message):
    def files():
        return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}

    before = files()
    assert message in jaxca(command, status=2)
    assert files() == before


def test_the_commands_load_no_numerical_library_until_they_run():
    code = "import sys, jaxca.cli.topics; assert not {'jax', 'numpy', 'gensim'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("change", ["update model log.csv", "forget model u0003"])
def test_training_over_an_updated_or_forgetful_model_needs_force(jaxca, saved, snapshot, change):
    jaxca(change)
    before = snapshot(Path("model"))
    train = "train log.csv -o model --topics 8 --slice-days 14 --epochs 1 --set vector_size=16"
    assert "--force" in jaxca(train, status=2)
    assert snapshot(Path("model")) == before
    if "forget" in change:
        jaxca(train, "--force")
        assert jaxca("predict model --user u0003 --json")["known"]


def test_an_update_into_another_model_does_not_bring_back_its_forgotten_users(jaxca, saved, log):
    log[:100].to_csv("held.csv", index=False)
    jaxca("update model held.csv -o new")
    jaxca("update model held.csv -o new")
    jaxca("forget new u0003")
    assert "--force" in jaxca("update model held.csv -o new", status=2)
