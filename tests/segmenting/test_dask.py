import os
import socket

import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
from distributed import LocalCluster

import pixclust
from pixclust import PixclustError, segment
from pixclust.segmenting.distributed import as_dask, connect


@pytest.fixture(scope="module")
def cube():
    rng = np.random.default_rng(0)
    classes = rng.integers(0, 4, (15, 13)).repeat(20, axis=0).repeat(20, axis=1)
    return (rng.normal(1000, 60, (4, 5))[classes] + rng.normal(0, 40, (300, 260, 5))).astype(np.uint16)


@pytest.mark.parametrize("chunks", [(300, 260, 5), (77, 100, 2), ((1, 0, 2, 297), (259, 1), (5,))])
@pytest.mark.parametrize(
    "options",
    [
        {"k": 4},
        {"k": 4, "smooth": 2, "ignore": (1000,) * 5},
        {"k": 4, "method": "fcm", "smooth": 1},
        {"k": 4, "method": "gmm", "min_region": 5},
        {"k": 4, "exact": True, "space": "standard"},
        {"method": "meanshift"},
        {"k": "auto"},
    ],
    ids=str,
)
def test_any_chunking_gives_the_labels_of_the_array(cube, chunks, options):
    options = {"mask": cube[..., 0] % 11 > 0, "channel_axis": -1, **options}
    expected, seg = segment(cube, **options), segment(da.from_array(cube, chunks), **options)
    assert isinstance(seg.labels, da.Array)
    assert np.array_equal(seg.labels.compute(), expected.labels)
    assert np.array_equal(seg.centers, expected.centers) and np.array_equal(seg.counts, expected.counts)
    assert seg.inertia == expected.inertia


def test_pictures_memberships_and_files_stay_lazy_and_equal(photo, tmp_path):
    rgba = np.dstack([photo, photo[..., 0] // 8])
    expected, seg = (
        segment(pixclust.read(data, alpha=True), 3, method="fcm") for data in (rgba, da.from_array(rgba, 150))
    )
    assert np.array_equal(seg.render().compute(), expected.render())
    assert np.array_equal(seg.memberships().compute(), expected.memberships(), equal_nan=True)
    seg.save(tmp_path / "classes.tif")
    assert np.array_equal(tifffile.imread(tmp_path / "classes.tif"), expected.labels)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=2, processes=True, **options) as started:
        yield started


def test_a_cluster_reads_a_file_by_itself(cluster, cube, tmp_path, monkeypatch):
    np.save(path := tmp_path / "cube.npy", cube)
    monkeypatch.setattr("pixclust.image.rasters.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("pixclust.image.reading.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("pixclust.image.dask_scene._CHUNK_BYTES", 30_000)
    with connect(cluster.scheduler_address):
        segment(as_dask(pixclust.read(path, channel_axis=-1)), 4, smooth=1).save(tmp_path / "labels.npy")
    assert np.array_equal(
        np.load(tmp_path / "labels.npy"), segment(cube, 4, smooth=1, channel_axis=-1).labels
    )


def test_pixels_stay_on_the_workers_and_a_lost_worker_changes_nothing(cluster, cube, tmp_path):
    client_process, marker = os.getpid(), tmp_path / "died"

    def fragile(chunk, block_id=None):
        assert os.getpid() != client_process
        if block_id == (2, 2, 0) and not marker.exists():
            marker.touch()
            os._exit(1)
        return chunk

    data = da.from_array(cube, 60).map_blocks(fragile, meta=cube[:0, :0, :0])
    with connect(cluster.scheduler_address):
        labels = segment(data, 4, channel_axis=-1).labels.compute()
    assert marker.exists()
    assert np.array_equal(labels, segment(cube, 4, channel_axis=-1).labels)


def test_an_unreachable_scheduler_is_one_line(monkeypatch):
    monkeypatch.setattr("pixclust.segmenting.distributed._CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with (
            pytest.raises(PixclustError, match="No Dask scheduler"),
            connect(f"tcp://127.0.0.1:{closed.getsockname()[1]}"),
        ):
            pass
    assert dask.config.get("scheduler", None) is None
