"""The manual's examples run, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest

from zslkeras.config.methods import METHODS
from zslkeras.config.precedence import resolve
from zslkeras.tuning.space import search_space

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("example", blocks("docs/usage.md", "python"), ids=["python", "models", "own method"])
def test_python_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    try:
        exec(example, names)
    finally:
        METHODS.pop("least-squares", None)
    if "model" in names:
        assert names["model"].report["test"]["h"] > 50
    else:
        assert names["setnet"].history.history["loss"][-1] > 0


@pytest.mark.parametrize("page", ["docs/usage.md", "docs/tuning.md"])
def test_config_examples_are_accepted(page, tmp_path):
    (example,) = blocks(page, "toml")
    (tmp_path / "config.toml").write_text(example)
    _, settings = resolve({}, config=tmp_path / "config.toml")
    assert search_space(settings, tomllib.loads(example).get("tune", {})) != search_space(resolve({})[1], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in {
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            }
