import json
import os
import shutil

import pytest

import jaxca
from jaxca import Doc2Vec, JaxcaError
from jaxca.cli import main
from jaxca.folders import snapshots

FILES = {
    "cards.md": "# Cards\n\nOrder a card in the app.\n\n## Lost\n\nFreeze a stolen card at once.\n",
    "guide/fees.rst": "Fees\n====\n\nA transfer abroad costs two euros.\n",
    "guide/login.html": "<h1>Login</h1><p>Reset your password by email.</p>",
    "tool.py": "def getUserName():\n    return None\n",
    "drafts/plan.md": "# Plan\n\nA secret merger.\n",
    "private.md": "# Keys\n\nThe vault code.\n",
    ".gitignore": "private.md\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def documents(model):
    return sorted(zip(model.labels.ids, model.labels.texts, *model.labels.columns.values(), strict=True))


def chunked(folder):
    return Doc2Vec(vector_size=16, epochs=1).fit(folder, chunk=True, exclude=["drafts"])


@pytest.fixture
def docs(tmp_path):
    return write(tmp_path / "docs", FILES)


def test_a_hit_names_its_file_its_heading_and_its_place(docs, tmp_path):
    (docs / "outside.md").symlink_to(write(tmp_path / "other", {"a.md": "Elsewhere"}) / "a.md")
    model = chunked(docs)
    assert set(model.labels.columns["file"]) == {"cards.md", "guide/fees.rst", "guide/login.html", "tool.py"}
    hit = model.search(["stolen"])[0][0]
    assert (hit["id"], hit["file"], hit["heading"]) == ("cards.md#1", "cards.md", "Cards > Lost")
    assert FILES["cards.md"][hit["start"] : hit["end"]] == "## Lost\n\nFreeze a stolen card at once."


@pytest.mark.parametrize("train", [chunked, lambda folder: Doc2Vec(vector_size=16, epochs=1).fit(folder)])
def test_sync_gives_the_documents_that_training_again_would(docs, tmp_path, train):
    train(docs).save(tmp_path / "model")
    write(docs, {"cards.md": "# Cards\n\nNow only by post.\n", "new/rates.md": "# Rates\n\nZloty and yen.\n"})
    write(docs, {"private.md": "Still ignored"})
    (docs / "guide/fees.rst").unlink()
    model = jaxca.load(tmp_path / "model")
    report = model.sync(docs)
    assert [report[change] for change in ("added", "replaced", "removed")] == [
        ["new/rates.md"],
        ["cards.md"],
        ["guide/fees.rst"],
    ]
    assert documents(model) == documents(train(docs))
    assert model.search(["zloty"])[0][0]["id"].startswith("new/rates.md")
    assert "stolen" not in model.model.encoder.vocabulary.words
    assert model.sync(docs) == {"added": [], "replaced": [], "removed": [], "unchanged": report["unchanged"] + 2}


def test_only_a_changed_content_counts_whatever_the_times_say(docs, monkeypatch):
    monkeypatch.setattr(snapshots, "_COARSEST_CLOCK", 0)
    model = chunked(docs)
    times = (docs / "tool.py").stat()
    write(docs, {"tool.py": FILES["tool.py"].replace("None", "True"), "cards.md": FILES["cards.md"]})
    os.utime(docs / "tool.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert model.sync(docs)["replaced"] == ["tool.py"]


def test_other_documents_stay_and_a_file_is_added_in_chunks(docs):
    model = chunked(docs).add(["A note by hand"], ids=["note"])
    write(docs, {"cards.md": "# Cards\n\nShort now.\n", "extra.md": "# Extra\n\nMore.\n"})
    model.add([docs / "cards.md", docs / "extra.md"], replace=True)
    assert [label for label in model.labels.ids if label.startswith("cards")] == ["cards.md#0"]
    (docs / "extra.md").unlink()
    (docs / "tool.py").write_bytes(b"%PDF-" + bytes(range(256)))
    assert model.sync(docs)["removed"] == ["extra.md"]
    assert sorted(model.retrain().labels.ids) == ["cards.md#0", "guide/fees.rst#0", "guide/login.html#0", "note"]
    assert model.sync(docs)["unchanged"] == 4


def test_a_missing_empty_or_foreign_folder_is_refused_and_a_moved_one_is_followed(docs, tmp_path):
    model = chunked(docs)
    before = documents(model)
    foreign = write(tmp_path / "elsewhere" / "docs", {"cards.md": "# Poker\n\nFive of them.\n"})
    moved = shutil.move(docs, tmp_path / "moved")
    with pytest.raises(JaxcaError, match="does not exist"):
        model.sync(docs)
    docs.mkdir()
    with pytest.raises(JaxcaError, match="holds no files"):
        model.sync(docs)
    for folder in (foreign, moved / "guide", tmp_path):
        with pytest.raises(JaxcaError, match="not the model's folder"):
            model.sync(folder)
    assert model.sync(moved)["unchanged"] == 4 and documents(model) == before
    assert model.sync(foreign, force=True)["unchanged"] == 0 and model.labels.ids == ["cards.md#0"]
    with pytest.raises(JaxcaError, match="follows no folder"):
        Doc2Vec(vector_size=16, epochs=1).fit(["plain texts"]).sync(moved)


def test_the_command_saves_once_and_says_what_it_did(docs, tmp_path, capsys):
    def run(*arguments):
        assert main.run(list(map(str, arguments))) == 0
        return capsys.readouterr()

    model = tmp_path / "model"
    run("train", docs, "--chunk", "--include", "*.md", "--vector-size", 16, "-o", model)
    write(docs, {"cards.md": "# Cards\n\nNow only by post.\n", "tool.py": "changed = 1\n"})
    assert run("sync", model, docs).out.splitlines() == [
        "replaced cards.md",
        "Files: 0 added, 1 replaced, 0 removed, 1 unchanged.",
    ]
    assert json.loads(run("sync", model, docs, "--json").out)["unchanged"] == 2
    assert "only by post" in run("search", model, "post").out.replace("*", "")
    run("train", docs, "--chunk", "--vector-size", 16, "-o", model)  # nothing would be lost, so it needs no --force


def test_one_folder_never_replaces_the_files_of_another(docs, tmp_path):
    other = write(tmp_path / "other", {"rates.md": "# Rates\n\nInterest is paid monthly.\n"})
    model = chunked(docs).add(other)
    before = documents(model)
    write(other, {"cards.md": "# Poker\n\nA deck has four aces.\n"})
    with pytest.raises(JaxcaError, match=r"'cards\.md' comes from"):
        model.sync(other)
    assert documents(model) == before


def test_a_table_is_not_chunked_as_if_it_were_text(tmp_path):
    (tmp_path / "pages.jsonl").write_text('{"text": "A long page"}\n')
    with pytest.raises(JaxcaError, match="is a table"):
        chunked(tmp_path / "pages.jsonl")
