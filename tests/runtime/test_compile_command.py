import json

import pytest
from PIL import Image
from runtime.children import output, start

from pixclust.cli.commands.compile import command
from pixclust.errors import FileError, OptionError

COMPILE = "from pixclust.cli.commands.compile import command; command(['palette', '--json'])"


def test_after_compiling_a_real_photo_needs_no_compiler(photo, tmp_path):
    report = json.loads(output(start(COMPILE, NUMBA_CACHE_DIR=tmp_path)))
    assert report == {"compiled": len(list(tmp_path.rglob("*.kernel"))), "cache": str(tmp_path / "pixclust")}
    Image.fromarray(photo).save(tmp_path / "photo.png")
    code = "import sys, pixclust; print(len(pixclust.palette('photo.png')), 'numba' in sys.modules)"
    assert output(start(code, tmp_path, NUMBA_CACHE_DIR=tmp_path)) == "6 False"


def test_an_unknown_job_and_a_cache_that_cannot_be_written_are_refused(tmp_path, monkeypatch):
    with pytest.raises(OptionError, match="no job 'sgment'"):
        command(["sgment"], standalone_mode=False)
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(FileError, match="Set NUMBA_CACHE_DIR"):
        command([], standalone_mode=False)
