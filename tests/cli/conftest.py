import json
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

from pixclust.cli import run


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.splitlines()]

    @property
    def errors(self):
        return [line for line in self.err.splitlines() if line.startswith("Error: ")]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, which holds photo.jpg."""
    shutil.copy(Path(__file__).parents[2] / "examples" / "photo.jpg", tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    """Run a command line in this process, in `folder`."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call
