"""Satellite scenes, volumes and Dask

The large scenes are the 12-band Sentinel-2 subset, tiled, plus Gaussian noise of 50 levels. In memory, the
job and the peers are those of k-means on pictures. On disk they are uncompressed GeoTIFFs with 512-pixel
tiles, in the page cache. The command writes a compressed GeoTIFF with overviews; start-up counts.
Rasterio's times are warm, and leave out its import.

The volume is MNI152, with Rician noise whose sigma is 9% of white matter's mean, and a brain mask. The Dask
job is `segment` with K=64 on a 12-band array whose chunks the workers generate, with a pass over the labels;
each worker is a process with one thread. The adjusted Rand index counts the labeled pixels; K is the number
of labeled classes, and both tools fit every valid pixel's raw values.
"""

import time
from functools import partial

import dask.array as da
import numpy as np
import rasterio
from distributed import Client, LocalCluster
from sklearn.metrics import adjusted_rand_score

import pixclust
from benchmarks.harness import (
    PIXCLUST,
    Figure,
    Peer,
    Row,
    at_least,
    at_most,
    command_usage,
    duration,
    scratch_folder,
    warm_seconds,
)
from benchmarks.harness.kmeans_peers import ours, race, with_faiss, with_scikit_learn

PEERS = ["faiss-cpu", "scikit-learn", "rasterio", "dask"]

NOISE = 50
TILE = 512

#: With one worker, the Dask job on an array of this side takes about a minute.
DASK_SIDE = 11_264

LABELED = {
    "Sentinel-2": ("satellite/sentinel2_12band.tif", "satellite/sentinel2_12band_labels.tif"),
    "Landsat 5": ("satellite/landsat5_7band.tif", "satellite/landsat5_7band_labels.tif"),
    "Landsat 7": ("satellite/landsat7_nc_6band_float32.tif", "satellite/landsat7_nc_labels.tif"),
    "Indian Pines": ("hyperspectral/Indian_pines_corrected.npy", "hyperspectral/Indian_pines_gt.npy"),
}


def bands_last(path):
    """The file's pixels, and where all of their bands are valid."""
    if path.suffix == ".npy":
        pixels = np.atleast_3d(np.load(path))
        return pixels, np.ones(pixels.shape[:2], bool)
    with rasterio.open(path) as file:
        pixels = np.moveaxis(file.read(), 0, -1)
        return pixels, file.read_masks().all(axis=0) & np.isfinite(pixels).all(axis=-1)


def sentinel(data):
    return bands_last(data / "multiband" / LABELED["Sentinel-2"][0])[0]


def noisy_window(subset, rows, columns):
    """The part of the endless tiled scene that lies between these (start, stop) rows and columns."""
    pixels = subset.take(range(*rows), 0, mode="wrap").take(range(*columns), 1, mode="wrap")
    noise = np.random.default_rng([rows[0], columns[0]]).standard_normal(pixels.shape, np.float32)
    return (pixels + NOISE * noise).clip(0, 65535).round().astype(np.uint16)


def write_scene(path, subset, side):
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 300_000, 0, -10, 5_000_000)}
    layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "count": 12, "dtype": "uint16"}
    with rasterio.open(path, "w", "GTiff", side, side, **place, **layout) as file:
        for _, window in file.block_windows():
            file.write(np.moveaxis(noisy_window(subset, *window.toranges()), -1, 0), window=window)


def read_whole(path):
    with rasterio.open(path) as file:
        file.read()


def read_by_tiles(path):
    with rasterio.open(path) as file:
        for _, window in file.block_windows():
            file.read(window=window)


def large_geotiff(data):
    with scratch_folder() as folder:
        scene = folder / "scene.tif"
        command = [*PIXCLUST, "segment", scene, "-k", 10, "-o", folder / "classes.tif", "--overwrite"]
        write_scene(scene, sentinel(data), 8192)
        command_usage(command)
        usage = sorted(command_usage(command) for _ in range(3))[1]
        for how, read in (("`read()`", read_whole), ("loop over the tiles", read_by_tiles)):
            reading = warm_seconds(read, scene)[0]
            detail = f"{duration(usage.seconds)} against {duration(reading)}"
            yield Figure(f"time over that of rasterio's {how}", usage.seconds / reading, at_most(3), detail)
        yield Figure("peak memory, MB", usage.peak_megabytes, at_most(600))
        write_scene(scene, sentinel(data), 16384)
        usage = command_usage(command)
        detail = f"6.4 GB in {duration(usage.seconds)}"
        yield Figure("peak memory at four times the area, MB", usage.peak_megabytes, at_most(600), detail)


def brain(data):
    with np.load(data / "mri" / "mni152_t1_labels.npz") as volume:
        clean, truth = volume["t1"].astype(np.float32), volume["labels"]
    real, imaginary = np.random.default_rng(0).normal(0, 0.09 * clean[truth == 3].mean(), (2, *clean.shape))
    noisy = np.hypot(clean + real, imaginary).astype(np.float32)
    job = partial(pixclust.segment, noisy, 3, method="fcm", smooth=1, mask=truth > 0, channel_axis=None)
    seconds, result = warm_seconds(job)
    for tissue, code, least in (("gray", 2, 0.87), ("white", 3, 0.92)):
        found, wanted = result.labels == code - 1, truth == code
        dice = 2 * (found & wanted).sum() / (found.sum() + wanted.sum())
        yield Figure(f"Dice, {tissue} matter", dice, at_least(least), duration(seconds))


def dask_job(subset, side):
    def chunk(block_info=None):
        return noisy_window(subset, *block_info[None]["array-location"][:2])

    chunks = da.core.normalize_chunks((1024, 1024, 12), (side, side, 12))
    scene = da.map_blocks(chunk, chunks=chunks, meta=np.empty((0, 0, 0), np.uint16))
    return pixclust.segment(scene, 64, channel_axis=-1).labels.sum().compute()


def dask_workers(data):
    subset, seconds = sentinel(data), {}
    for workers in (1, 2):
        cluster = LocalCluster(
            n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with cluster, Client(cluster):
            dask_job(subset, 2048)
            start = time.perf_counter()
            dask_job(subset, DASK_SIDE)
            seconds[workers] = time.perf_counter() - start
    detail = f"{duration(seconds[2])} against {duration(seconds[1])}"
    yield Figure("times as fast on 2 workers as on 1", seconds[1] / seconds[2], at_least(1.7), detail)


def agreement(data):
    for name, (scene, reference) in LABELED.items():
        (pixels, valid), (truth, known) = (
            bands_last(data / "multiband" / file) for file in (scene, reference)
        )
        pixels, truth = pixels[valid][None], np.where(known, truth[..., 0], 0)[valid]
        k = len(np.unique(truth[truth > 0]))
        our_index, their_index = (
            adjusted_rand_score(truth[truth > 0], np.ravel(fit(pixels, k)[1])[truth > 0])
            for fit in (ours, with_scikit_learn)
        )
        yield Figure(
            f"adjusted Rand index, {name}, K={k}", our_index, None, f"scikit-learn: {their_index:.4g}"
        )


ROWS = [
    race(
        "2048x2048x12 uint16",
        lambda data: [noisy_window(sentinel(data), (0, 2048), (0, 2048))],
        10,
        Peer("faiss", with_faiss, at_least(10), at_most(1)),
        Peer("scikit-learn", with_scikit_learn, at_least(50), at_most(1.005)),
    ),
    Row("The command on an 8192x8192x12 GeoTIFF (1.6 GB), K=10", large_geotiff),
    Row('MNI volume, `k=3, method="fcm", smooth=1`', brain),
    Row("Dask", dask_workers),
    Row("Labeled scenes", agreement),
]
