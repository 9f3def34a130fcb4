"""Folders of small files, which go to worker processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixclust.cli.batches import processes
from pixclust.cli.batches.batch import Batch
from pixclust.cli.groups import Files
from pixclust.runtime.threads import using_threads

forking = pytest.mark.skipif(sys.platform != "linux", reason="workers must inherit what the test patches")

# In a worker, saving stalls halfway.
STALLING = """
import os, time
from pixclust.cli import main
from pixclust.io.files.atomic import replacing
from pixclust.quantizing.result import Quantized

command, real = os.getpid(), Quantized.save

def save(self, target, *arguments, **options):
    if os.getpid() == command:
        return real(self, target, *arguments, **options)
    with replacing(target) as stream:
        stream.write(b"half")
        os.write(2, b"saving\\n")
        time.sleep(600)

Quantized.save = save
main()
"""


@pytest.fixture
def icons(folder, photo):
    (folder / "in").mkdir()
    for number in range(34):
        Image.fromarray(photo[4 * number :][:96:4, :96:4]).save(f"in/{number:02}.png")
    return folder / "in"


@pytest.fixture
def eagerly(monkeypatch):
    """Jobs wait for the workers to be ready, so that these do all but the first."""
    start = processes.Processes.start

    def start_and_wait(self, *arguments):
        start(self, *arguments)
        assert all(child.link.poll(60) for child in self._children)

    monkeypatch.setattr(processes.Processes, "start", start_and_wait)
    monkeypatch.setattr(processes, "_LEAST_FILES", {"fork": 32, "spawn": 32})


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def where_done(job):
    job.output(".png")
    if job.name.endswith("20.png") and os.environ.get("CRASH"):
        os._exit(1)
    return {"process": os.getpid()}


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
@pytest.mark.usefixtures("icons", "eagerly")
def test_small_files_go_to_processes(monkeypatch, method):
    monkeypatch.setattr(processes, "_START_METHOD", "spawn" if method == "forkserver" else method)
    monkeypatch.syspath_prepend(Path(__file__).parents[3])
    with using_threads(2):
        records = Batch("done", Files(("in",))).run(where_done, lambda *_: "")
    assert [job.saved_as for job in records] == [str(Path(f"in/{n:02}.done.png")) for n in range(34)]
    first, *others = (record["process"] for record in records.values())
    assert first == os.getpid()
    assert len(set(others) - {first}) == 2
    assert not multiprocessing.active_children()


def test_photos_and_few_files_stay_on_threads(icons):
    with using_threads(2):
        assert processes.process_count(Batch(None, Files(("in",))).jobs[:31]) == 0
        (icons / "photo.png").write_bytes(bytes(3_000_000))
        assert processes.process_count(Batch(None, Files(("in",))).jobs) == 0


@pytest.mark.parametrize(
    "command",
    [
        "quantize --colors 8 --quality 90 --keep red",
        "segment -k 3 --features context --smooth 1",
        "segment --model model.json",
        "binarize --min-region 3",
        "regions",
        "palette --theme",
    ],
)
@pytest.mark.usefixtures("eagerly")
def test_processes_give_what_one_thread_does(cli, icons, command):
    cli("segment", "in/00.png", "-k", 3, "--save-model", "model.json", "-o", "labels.png")
    (icons / "07.png").write_bytes(b"\x89PNG damaged")
    outcomes = []
    for threads in (1, 2):
        ran = cli(*command.split(), "in", "-o", "out/", "--csv", "out/a.csv", "--json", "--threads", threads)
        said = sorted(line for line in ran.err.splitlines() if not line.startswith(("Compiling", "Files:")))
        outcomes.append((ran.status, ran.out, said, contents("out")))
        Path("out").rename(f"out{threads}")
    assert outcomes[0] == outcomes[1]
    assert (ran.status, len(ran.records), len(ran.errors)) == (1, 33, 1)


@pytest.mark.usefixtures("eagerly")
def test_workers_replace_only_what_they_may(cli, icons):
    before = contents(icons)
    Path("out").mkdir()
    Path("out/10.png").write_bytes(b"mine")
    Path("out/11.png.aux.xml").write_bytes(b"mine")
    ran = cli("quantize", "in", "-o", "out", "--threads", 2)
    assert [line.count("--overwrite") for line in ran.errors] == [1, 1]
    assert Path("out/10.png").read_bytes() == Path("out/11.png.aux.xml").read_bytes() == b"mine"
    assert len(cli("quantize", "in", "-o", "in", "--overwrite", "--threads", 2).errors) == 34
    assert contents(icons) == before
    assert cli("quantize", "in", "--in-place", "--colors", 4, "--threads", 2).status == 0
    assert {len(np.unique(Image.open(path))) for path in icons.iterdir()} == {4}


@forking
@pytest.mark.usefixtures("icons", "eagerly")
def test_a_worker_that_dies_fails_one_file(monkeypatch, capsys):
    monkeypatch.setenv("CRASH", "1")
    with using_threads(2):
        assert len(Batch("done", Files(("in",))).run(where_done, lambda *_: "")) == 33
    assert "20.png ended unexpectedly" in capsys.readouterr().err


@forking
@pytest.mark.parametrize(
    ("send", "number", "status"),
    [("killpg", "SIGINT", 130), ("kill", "SIGTERM", 130), ("kill", "SIGKILL", -9)],
)
def test_workers_end_with_the_command_and_leave_no_drafts(icons, send, number, status):
    command = [sys.executable, "-c", STALLING, "quantize", "in", "-o", "out", "--threads", "2", "-q"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        assert [process.stderr.readline() for _ in range(2)] == ["saving\n"] * 2
        getattr(os, send)(process.pid, getattr(signal, number))
        # The pipe closes only when every worker has ended.
        assert process.stderr.read() == "Error: Interrupted.\n" * (status > 0)
    assert process.returncode == status
    assert "00.png" in contents("out")
    assert all(name.endswith(".png") for name in contents("out"))
