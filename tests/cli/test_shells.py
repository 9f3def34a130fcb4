"""Wildcards, completion and quotes, which differ between shells."""

import _thread
import os
import shlex
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from pixclust.cli.batches.workers import in_order
from pixclust.cli.shells import expanded
from pixclust.controls.spelling import command_line
from pixclust.search.index import ColorIndex


def test_wildcards_are_expanded_and_other_text_is_left_alone(folder, monkeypatch):
    monkeypatch.setenv("NAME", "x")
    for name in ("b.jpg", "a1.png", "a[1].png"):
        Path(name).touch()
    assert expanded(["*.jpg", "a?.png", "a[1]*"]) == ["b.jpg", "photo.jpg", "a1.png", "a[1].png"]
    assert expanded(kept := ["a[1].png", "*.gif", "$NAME=1", "%NAME%", "-"]) == kept


@pytest.mark.parametrize(
    "typed, offered",
    [("seg", "plain,segment"), ("quantize --in-p", "plain,--in-place"), ("segment ph", "file,ph")],
)
def test_the_shell_is_offered_commands_options_and_files(typed, offered):
    words = {"COMP_WORDS": f"pixclust {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | words | {"_PIXCLUST_COMPLETE": "bash_complete"}
    done = subprocess.run([sys.executable, "-m", "pixclust"], env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, [offered])


def test_a_copied_command_is_quoted_for_the_system_s_shell():
    words = ["pixclust", r"C:\a\b.png", "Tom & Ann's.png", "my scans\\", "--bands", "4,3,2"]
    assert shlex.split(command_line(words, "linux")) == words
    assert (
        command_line(words, "win32")
        == r'''pixclust C:\a\b.png "Tom & Ann's.png" "my scans/" --bands "4,3,2"'''
    )


@pytest.mark.parametrize("name", ["$(x).png", "%PATH%.png", "a`n.png", "a\u201d;x.png"])
def test_no_command_is_offered_that_a_shell_of_windows_would_act_on(name):
    assert command_line(["pixclust", name], "win32") is None


def test_an_index_may_have_any_name(folder):
    ColorIndex(folder / "a %41#é.db").add(["photo.jpg"])
    assert len(ColorIndex("a %41#é.db", create=False)) == 1
    assert sorted(path.name for path in folder.iterdir()) == ["a %41#é.db", "photo.jpg"]


def test_ctrl_c_is_noticed_while_a_file_is_under_way():
    """`interrupt_main` wakes no wait, as Ctrl-C does not on Windows."""
    released, ended = threading.Event(), []

    def task():
        time.sleep(0.05)  # Lets the main thread begin its wait.
        _thread.interrupt_main()
        ended.append(released.wait(20))

    with pytest.raises(KeyboardInterrupt):
        list(in_order([task], 1))
    assert not ended
    released.set()
