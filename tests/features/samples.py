"""Small images with known classes."""

import numpy as np
import rasterio

NAMES = ("B02", "B03", "B04", "B08")


def fields(shape=(60, 90), seed=0):
    """Three stripes in noise, darkest first, of which the middle one has a high vegetation index."""
    truth = np.broadcast_to(np.arange(shape[-1]) * 3 // shape[-1], shape)
    spectra = np.array([[1500, 1500, 1600, 1400], [1400, 1700, 1300, 3000], [2200, 2300, 2400, 2500]])
    noise = np.random.default_rng(seed).normal(0, 300, (*shape, 4))
    return (spectra[truth] + noise).clip(1).astype(np.uint16), truth


def write_map(path, pixels, names=None, size=10, west=500_000, offset=None):
    rows, columns, count = pixels.shape
    grid = rasterio.Affine(size, 0, west, 0, -size, 4_000_000)
    options = {"crs": "EPSG:32633", "transform": grid, "tiled": True, "blockxsize": 32, "blockysize": 32}
    with rasterio.open(path, "w", "GTiff", columns, rows, count, dtype=pixels.dtype, **options) as file:
        file.write(np.moveaxis(pixels, -1, 0))
        if names:
            file.descriptions = names
        if offset is not None:
            file.scales, file.offsets = [1e-4] * count, [offset] * count
    return path


def spots(shape=(160, 200), seed=0):
    """Light squares on a gray ground, under light that falls 3-fold from left to right."""
    truth = (np.indices(shape) % 20 < 8).all(axis=0)
    light = np.geomspace(1.5, 0.5, shape[-1])
    image = (70 + 60 * truth) * light + np.random.default_rng(seed).normal(0, 2, shape)
    return image.astype(np.uint8), truth, light


def shaded_bands(seed=0):
    truth = spots()[1]
    spectra = np.array([[900, 1000, 800, 700], [1700, 1900, 1500, 3000]])[truth.astype(int)]
    noise = np.random.default_rng(seed).normal(0, 40, spectra.shape)
    return (spectra * spots()[2][:, None] + noise).astype(np.uint16)
