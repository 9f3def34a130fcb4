"""The manual's examples run, in a folder that holds photo.jpg. The worked examples have their own tests."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from pixclust import cli
from tools.manual import DOCS, blocks, commands, run_python

PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]


def photo_commands(page):
    """The commands on the page that need no file but the photo."""
    return [
        words
        for words in commands(page)
        if words[1:2] == ["photo.jpg"]
        and words[0] != "explore"
        and not {"|", ">", "--index", "--palette"} & set(words)
    ]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copy(DOCS.parent / "examples" / "photo.jpg", tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_python_examples(page):
    assert any(not name.startswith("__") for name in run_python(page))


@pytest.mark.parametrize("page", [page for page in PAGES if photo_commands(page)], ids=lambda page: page.name)
def test_commands(page, capsys):
    for words in photo_commands(page):
        assert cli.run([*words, "--overwrite"]) == 0, shlex.join(words)
        printed = capsys.readouterr().out
        assert "photo.jpg" in printed
        for output in re.findall(r"photo\.jpg -> (.+?): ", printed):
            assert Path(output).stat().st_size > 0


def test_the_table_of_settings_names_real_options(capsys):
    rows = re.findall(r"\| `(\w+)(.*?)` \|", (DOCS / "settings.md").read_text())
    assert len(rows) > 20
    for command, options in rows:
        assert cli.run([command, "--help"]) == 0
        known = re.findall(r"(?<!\S)-[\w-]+", capsys.readouterr().out)
        assert set(re.findall(r"(?<!\S)-[\w-]+", options)) <= set(known)
