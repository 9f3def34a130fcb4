import shutil
import socket
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import pixclust
from pixclust.segmenting import distributed as ours

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 100}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        yield cluster


def test_a_folder_goes_to_the_workers_file_by_file(cluster, cli):
    Path("in").mkdir()
    shutil.copy("photo.jpg", "in/a.jpg")
    Path("in/bad.png").write_text("not an image")
    bands = np.arange(4800, dtype=np.float32).reshape(40, 40, 3)
    bands[..., 1] = np.nan  # An empty band, of which a worker warns.
    tifffile.imwrite("in/gap.tif", bands, photometric="minisblack", planarconfig="contig")
    here = cli("segment", "in", "-k", 4, "-o", "here", "--json")
    there = cli("segment", "in", "-k", 4, "-o", "there", "--json", "--scheduler", cluster.scheduler_address)
    assert (there.status, len(there.errors), there.err.count("Warning: ")) == (1, 1, 1)
    assert [record["centers"] for record in there.records] == [record["centers"] for record in here.records]
    assert [path.read_bytes() for path in sorted(Path("there").iterdir())] == [
        path.read_bytes() for path in sorted(Path("here").iterdir())
    ]


@pytest.mark.parametrize("options", [[], ["--shared-model"]])
def test_one_raster_is_computed_by_the_cluster(cluster, cli, options):
    before = cluster.scheduler.n_tasks
    assert (
        cli("segment", "photo.jpg", "-k", 4, "--scheduler", cluster.scheduler_address, *options).status == 0
    )
    assert cluster.scheduler.n_tasks > before
    assert np.array_equal(Image.open("photo.classes.png"), pixclust.segment("photo.jpg", 4).labels)


def test_a_scheduler_that_does_not_answer_is_one_line(cli, monkeypatch):
    monkeypatch.setattr(ours, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        ran = cli(
            "segment", "photo.jpg", "-k", 4, "--scheduler", f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        )
    assert (ran.status, len(ran.err.splitlines())) == (1, 1)
    assert not Path("photo.classes.png").exists()
