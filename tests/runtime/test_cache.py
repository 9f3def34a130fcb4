import importlib.util
import os
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import llvmlite
import numba
import numpy as np
import pytest
from runtime.children import PAINT, output, start

from pixclust.runtime.compiler import cache, machine_code

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's folders and permissions")


@pytest.fixture
def default_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "pixclust" / "kernels"


@on_linux
def test_the_default_folder_is_private_and_is_not_used_once_others_can_write(default_folder):
    cache.keep("v", "a", b"code")
    assert default_folder.stat().st_mode & 0o777 == 0o700
    assert [path.name for path in (default_folder / "v").iterdir()] == ["a.kernel"]
    assert (cache.fetch("v", "a"), cache.fetch("w", "a")) == (b"code", None)
    default_folder.chmod(0o777)
    assert cache.fetch("v", "a") is None and not cache.is_writable("v")


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="only root can give files away")
def test_a_named_folder_serves_roots_files_to_anyone_but_not_a_strangers(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    cache.keep("v", "a", b"code")
    monkeypatch.setattr(os, "geteuid", lambda: 1001)
    assert cache.fetch("v", "a") == b"code"
    os.chown(tmp_path / "pixclust/v/a.kernel", 1002, 1002)
    assert cache.fetch("v", "a") is None


def test_stale_versions_and_the_oldest_beyond_the_limit_are_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "_MOST_BYTES", 3500)
    for name, days in {"stale/a": 40, "other/b": 2, "now/c": 50, "now/d": 60}.items():
        path = tmp_path / "pixclust" / f"{name}.kernel"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(1000))
        os.utime(path, (time.time() - days * 86400,) * 2)
    cache.keep("now", "e", b"code")
    assert {path.stem for path in (tmp_path / "pixclust").rglob("*")} == {"other", "now", "b", "c", "e"}


def test_each_librarys_version_is_in_the_key(tmp_path, monkeypatch):
    assert numba.__version__ in Path(numba.__file__).with_name("_version.py").read_text()
    (tmp_path / "_version.py").write_text("another")
    other_numba = SimpleNamespace(origin=tmp_path / "__init__.py")
    keys = {machine_code.version()}
    for change in (
        (np, "__version__", "9"),
        (llvmlite, "__version__", "9"),
        (importlib.util, "find_spec", lambda _: other_numba),
    ):
        with monkeypatch.context() as patch:
            patch.setattr(*change)
            keys.add(machine_code.version.__wrapped__())
    assert len(keys) == 4


@on_linux
def test_runs_with_nowhere_to_write(tmp_path):
    # Permissions do not stop root, so a file stands where the folder would be made.
    (tmp_path / "home").touch()
    code = PAINT + "from pixclust.runtime.kernel import can_keep_kernels; print(can_keep_kernels())"
    process = start(code, HOME=tmp_path / "home", XDG_CACHE_HOME=None, NUMBA_CACHE_DIR=None)
    assert output(process) == "[7 5 7] True\nFalse"
