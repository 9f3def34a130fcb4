import errno
import io
import os
import subprocess
import sys

import pytest

from pixclust.errors import FileError
from pixclust.io.files.atomic import discard_drafts, replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left on device"), FileError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure, raised):
    path = tmp_path / "out.png"
    path.write_bytes(b"old")
    with pytest.raises(raised) as caught, replacing(path) as stream:
        stream.write(b"half")
        raise failure
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]
    assert raised is not FileError or str(caught.value) == f"Cannot write {path}: No space left on device."


@pytest.mark.skipif(os.name != "posix", reason="deletes an open file")
def test_drafts_can_be_discarded_from_outside(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "out.png"):
        discard_drafts()
        assert not list(tmp_path.iterdir())
        raise KeyboardInterrupt


def test_a_stream_gets_all_or_nothing():
    pipe = io.BytesIO()
    with pytest.raises(ZeroDivisionError), replacing(pipe) as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    with replacing(pipe) as stream:
        stream.write(b"whole")
    assert pipe.getvalue() == b"whole"


@posix
def test_permissions_and_links_are_kept(tmp_path):
    real, link, new, plain = (tmp_path / name for name in ("real", "link", "n" * 255, "plain"))
    real.write_bytes(b"old")
    real.chmod(0o600)
    link.symlink_to(real)
    plain.touch()
    for path in (link, new):
        with replacing(path) as stream:
            stream.write(b"new")
    assert link.is_symlink() and real.read_bytes() == b"new"
    assert real.stat().st_mode & 0o777 == 0o600
    assert new.stat().st_mode == plain.stat().st_mode


@posix
def test_dev_stdout_is_written_through_even_when_it_is_a_file(tmp_path):
    code = "from pixclust.io.files.atomic import *\nwith replacing('/dev/stdout') as s: s.write(b'hi')"
    with (tmp_path / "log").open("w+b") as log:
        subprocess.run([sys.executable, "-c", code], stdout=log, check=True)
        log.seek(0)
        assert log.read() == b"hi"


def test_bad_destinations_name_their_cause(tmp_path):
    with pytest.raises(FileError, match="folder does not exist"), replacing(tmp_path / "no" / "out.png"):
        pass
    with pytest.raises(FileError, match="Cannot write"), replacing(tmp_path):
        pass
