"""What only a real process shows: pipes, terminals, signals and imports."""

import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.cli import app, messages
from pixclust.runtime.progress import COMPILING, report

PIXCLUST = [sys.executable, "-m", "pixclust"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")

# A save that stalls halfway, on a thread that no signal reaches.
STALLING = """
import time
from pixclust.cli import main
from pixclust.io.files.atomic import replacing
from pixclust.results.segmentation import Segmentation

def save(self, target, **options):
    with replacing(target) as stream:
        stream.write(b"half")
        print("saving", flush=True)
        time.sleep(600)

Segmentation.save = save
main()
"""


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "pixclust", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    assert imported_by("--help") & {"click", "numpy", "rich", "PIL"} == {"click"}


def test_a_warm_run_imports_neither_the_compiler_nor_any_extra(cli):
    cli("segment", "photo.jpg", "-k", 4)
    imported = imported_by("segment", "photo.jpg", "-k", "4", "--overwrite")
    assert not imported & {"rich", "dask", "matplotlib", "tifffile", "rasterio", "sklearn"}
    assert "numba" not in imported


@pytest.mark.parametrize("name", app.COMMANDS)
def test_every_command_has_help_with_examples(cli, name):
    ran = cli(name, "--help")
    assert ran.status == 0
    assert f"pixclust {name}" in ran.out.partition("Examples:")[2]


def test_no_command_or_a_wrong_one_is_wrong_usage(cli):
    assert (cli().status, cli("segmnet").status, cli("segment").status) == (2, 2, 2)
    assert cli("--version").out == f"pixclust {pixclust.__version__}\n"


def test_an_image_passes_through_pipes(folder):
    photo = Path("photo.jpg").read_bytes()
    done = subprocess.run(
        [*PIXCLUST, "segment", "-", "-k", "4"], input=photo, capture_output=True, check=True
    )
    assert np.array_equal(Image.open(io.BytesIO(done.stdout)), pixclust.segment("photo.jpg", 4).labels)
    assert b"4 classes" in done.stderr


def test_a_file_redirected_to_standard_input_is_an_input(folder):
    before = Path("photo.jpg").read_bytes()
    with Path("photo.jpg").open("rb") as photo:
        command = [*PIXCLUST, "segment", "-", "-k", "4", "--render", "-o", "photo.jpg", "--overwrite"]
        assert subprocess.run(command, stdin=photo, capture_output=True).returncode == 1
    assert Path("photo.jpg").read_bytes() == before


@posix
@pytest.mark.parametrize("options", [["-o", "-"], ["--json"]])
def test_a_closed_pipe_ends_the_command_silently(folder, options):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*PIXCLUST, "segment", "photo.jpg", "-k", "4", "-q", *options]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@posix
@pytest.mark.parametrize("sent", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_an_interruption_keeps_the_old_output_and_leaves_no_draft(folder, sent):
    Path("old.png").write_text("old")
    command = [sys.executable, "-c", STALLING, "segment", "photo.jpg", "-k4", "-qo", "old.png", "--overwrite"]
    command[2] = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL){STALLING}"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "saving\n"
            process.send_signal(getattr(signal, sent))
            assert process.communicate(timeout=30)[1] == "Error: Interrupted.\n"
        finally:
            process.kill()
    assert process.returncode == 130
    assert sorted(path.name for path in folder.iterdir()) == ["old.png", "photo.jpg"]
    assert Path("old.png").read_text() == "old"


@posix
def test_under_nohup_a_hangup_changes_nothing(folder):
    waiting = STALLING.replace("time.sleep(600)", "input()")
    command = ["nohup", sys.executable, "-c", waiting, "segment", "photo.jpg", "-k4", "-qo", "new.png"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "saving\n"
        process.send_signal(signal.SIGHUP)
        process.communicate("\n", timeout=30)
    assert (process.returncode, Path("new.png").read_text()) == (0, "half")


@posix
def test_a_terminal_gets_swatches_and_obeys_none_of_the_user_s_text(folder):
    Path("photo.jpg").rename(name := os.fsdecode(b"[red]\x1b]0;x\x07.jpg"))
    ours, theirs = os.openpty()
    command = [*PIXCLUST, "segment", name, "-k", "2", "--merge", "\x1b[2J=0"]
    subprocess.run(command, stdout=theirs, env=os.environ | {"NO_COLOR": "", "TERM_PROGRAM": ""}, check=True)
    shown = os.read(ours, 1 << 16).decode()
    assert subprocess.run([*command, "-o", "-"], stdout=theirs, stderr=subprocess.DEVNULL).returncode == 2
    os.close(ours), os.close(theirs)
    assert "\x1b[48;2;{};{};{}m".format(*pixclust.segment(name, 2).colors[0]) in shown
    assert r"[red]\x1b]0;x\x07.jpg" in shown
    assert r"\x1b[2J" in shown


def test_a_log_is_told_of_compiling_once_and_of_long_work(capsys, monkeypatch):
    monkeypatch.setattr(messages, "_LOG_INTERVAL", 0)
    with messages.reporting():
        for stage, done, total in [
            (COMPILING, 0, 1),
            (COMPILING, 1, 1),
            (COMPILING, 0, 1),
            ("Labeling", 1, 4),
        ]:
            report(stage, done, total)
    compiling, labeling = capsys.readouterr().err.splitlines()
    assert compiling.startswith("Compiling")
    assert labeling == "Labeling: 25%"
