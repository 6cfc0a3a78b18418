import io
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from jaxca.cli.main import run
from jaxca.config.documents import DocumentSettings

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_every_example_runs(page, tmp_path, monkeypatch):
    if page.name == "gensim.md":
        pytest.importorskip("gensim")
    for folder in ("examples", "configs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("jaxca "):  # in this process, which has JAX loaded
                assert run(shlex.split(line, comments=True)[1:]) == 0, line
            else:
                assert subprocess.run(["bash", "-o", "pipefail", "-c", line]).returncode == 0, line


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], name


def test_the_page_of_settings_is_what_the_code_gives():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert page == runpy.run_path(str(ROOT / "scripts/settings_page.py"))["page"](), "run scripts/settings_page.py"
    assert [name for name in DocumentSettings.defaults() if f"| `{name}` |" not in page] == []


@pytest.mark.parametrize("recipe", sorted((ROOT / "configs").glob("paper-*.toml")), ids=lambda path: path.name)
def test_paper_recipes_share_the_settings_of_plain_dbow(recipe):
    plain, settings = (tomllib.loads(path.read_text()) for path in (ROOT / "configs/paper-dbow.toml", recipe))
    config = DocumentSettings.of(settings).flat()
    assert {key: config[key] for key in plain} == plain | {"weights": config["weights"]}
