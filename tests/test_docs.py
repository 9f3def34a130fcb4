"""The manual's examples run, in a folder that holds photo.jpg."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from pixclust import cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def commands(page):
    """The arguments of each command on the page that needs no file but the photo."""
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    found = [
        shlex.split(line, comments=True)[1:] for line in lines if re.match(r"pixclust \w+ photo\.jpg", line)
    ]
    return [
        words
        for words in found
        if words[0] != "explore" and not {"|", ">", "--index", "--palette"} & set(words)
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "examples" / "photo.jpg", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert any(not name.startswith("__") for name in names)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda page: page.name)
def test_commands(page, capsys):
    for words in commands(page):
        assert cli.run([*words, "--overwrite"]) == 0, shlex.join(words)
        printed = capsys.readouterr().out
        assert "photo.jpg" in printed
        for output in re.findall(r"photo\.jpg -> (.+?): ", printed):
            assert Path(output).stat().st_size > 0
