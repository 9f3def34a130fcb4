import os
import socket
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
import xarray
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


def test_each_chunk_of_frames_loses_its_own_background():
    frames = np.array([0, 120, 250], np.uint8)[:, None, None].repeat(40, axis=1).repeat(50, axis=2)
    frames[:, 10:20, 10:30] = 60
    series = xarray.DataArray(frames, dims=("time", "y", "x")).chunk(time=1, y=25)
    assert np.array_equal(segment(series, 2, ignore="border").labels == 0, frames == 60)


def test_outlines_are_drawn_where_each_chunk_lies(photo):
    small = photo[::4, ::4]
    found, expected = (pixclust.regions(data) for data in (da.from_array(small, (33, 49, 3)), small))
    assert np.array_equal(found.render("outline"), expected.render("outline"))


def test_small_regions_are_removed_once_however_often_the_labels_are_read(cube):
    reads = []
    data = da.from_array(cube, 150).map_blocks(lambda chunk: reads.append(1) or chunk, meta=cube[:0, :0, :0])
    seg = segment(data, 4, channel_axis=-1, min_region=5)
    reads.clear()
    assert np.array_equal(np.bincount(seg.labels.compute().ravel()), seg.counts)
    assert not reads


FORKING = """
import multiprocessing, dask.array as da, pixclust

def count(_):
    return pixclust.segment(da.eye(60, 20, dtype="u1"), 2).counts.tolist()

first = count(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(count, range(2)).get(60) == [first] * 2
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork here")
def test_a_call_and_then_calls_from_a_fork_pool_agree():
    subprocess.run([sys.executable, "-c", FORKING], check=True)


def apply(image, **options):
    return segment(np.eye(2, dtype=np.uint8), 2).model.apply(image, **options)


def untouchable(side):
    """A gray image that fails the test if any of it is computed."""
    chunks = ((side // 10,) * 10,) * 2
    return da.map_blocks(lambda: pytest.fail("It was read."), chunks=chunks, meta=np.empty((0, 0), np.uint8))


@pytest.mark.parametrize("options", [{"min_region": 9}, {"ignore": "border"}], ids=str)
@pytest.mark.parametrize("job", [segment, pixclust.binarize, apply])
def test_what_cannot_fit_in_memory_is_refused_before_any_is_read(job, options):
    with pytest.raises(PixclustError, match=f"{next(iter(options))}.* needs the whole image in memory"):
        job(untouchable(10**7), **options)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "threads_per_worker": 1,
        "memory_limit": 2e9,
        "silence_logs": 50,
    }
    with LocalCluster(n_workers=2, processes=True, **options) as started:
        yield started


def test_a_cluster_reads_a_file_by_itself(cluster, cube, tmp_path, monkeypatch):
    np.save(path := tmp_path / "cube.npy", cube)
    monkeypatch.setattr("pixclust.image.rasters.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("pixclust.io.reading.IN_MEMORY_BYTES", 0)
    monkeypatch.setattr("pixclust.image.backends.dask_arrays._CHUNK_BYTES", 30_000)
    with connect(cluster.scheduler_address):
        segment(as_dask(pixclust.read(path, channel_axis=-1)), 4, smooth=1).save(tmp_path / "labels.npy")
    assert np.array_equal(
        np.load(tmp_path / "labels.npy"), segment(cube, 4, smooth=1, channel_axis=-1).labels
    )


def test_on_a_cluster_min_region_must_fit_in_a_worker(cluster):
    with connect(cluster.scheduler_address), pytest.raises(PixclustError, match=r"3\.2 GB, .* has 2\.0"):
        segment(untouchable(10**4), 4, min_region=9)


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
