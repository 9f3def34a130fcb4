"""Generated images of many bands whose regions are known: land cover, noisy shapes and stained cells."""

import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.measure import label

from benchmarks.merge_weights.drawings import drawing
from benchmarks.merge_weights.photos import Labeled

#: A spectrum is a sum of this many components, each weaker than the one before.
_COMPONENTS = 5


def land(seed: int) -> Labeled:
    """Fields or natural patches of a few materials, each with a spectrum and a texture of its own."""
    rng = np.random.default_rng([seed, 3])
    shape, n_materials = (int(rng.choice([64, 100, 150, 240, 340])),) * 2, int(rng.integers(3, 14))
    if seed % 2:
        materials = rng.integers(n_materials, size=shape)
        _split_into_fields(materials, rng.uniform(12, 60), n_materials, rng)
    else:
        width = rng.uniform(5, 25)
        heights = [_noise(shape, width, rng) + _noise(shape, width / 4, rng) / 4 for _ in range(n_materials)]
        materials = np.argmax(heights + rng.normal(0, 0.8, (n_materials, 1, 1)), axis=0)
    values = rng.normal(0, 1, (n_materials, _COMPONENTS))[materials]
    roughness = rng.uniform(0.05, 0.45) * rng.lognormal(0, 0.5, n_materials)[materials]
    for component in range(_COMPONENTS):
        values[..., component] += roughness * _noise(shape, rng.uniform(0.4, 1.8), rng)
        values[..., component] += rng.uniform(0, 0.3) * _noise(shape, rng.uniform(4, 20), rng)
    values = gaussian_filter(values, rng.uniform(0.3, 1), axes=(0, 1))
    return _in_bands(values, rng.uniform(0, 0.15), rng), label(materials, background=-1, connectivity=1) - 1


def shapes(seed: int) -> Labeled:
    """The shapes of a drawing, flat but for the noise of the sensor."""
    rng, truth = np.random.default_rng([seed, 4]), drawing(seed)[1]
    spectra = rng.normal(0, 1, (truth.max() + 1, _COMPONENTS))
    return _in_bands(spectra[truth], rng.choice([0, 0.02, 0.05, 0.1, 0.2, 0.4]), rng), truth


def stained(pixels: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> Labeled:
    """Nuclei in one stain, and a dimmer, uneven haze around them in a second."""
    nuclei = pixels[..., 0] / pixels[..., 0].std()
    haze = gaussian_filter(nuclei, rng.uniform(3, 10)) * (1 + _noise(truth.shape, 2, rng) / 4)
    return _in_bands(np.dstack([nuclei, haze]), rng.uniform(0, 0.1), rng), truth


def _split_into_fields(area: np.ndarray, side: float, n_materials: int, rng: np.random.Generator) -> None:
    """Fill `area` with rectangles of one material each, about `side` pixels long."""
    if max(area.shape) < max(8, side * rng.lognormal(0.3, 0.5)):
        area[:] = rng.integers(n_materials)
        return
    axis = int(np.argmax(area.shape))
    for half in np.split(area, [int(area.shape[axis] * rng.uniform(0.25, 0.75))], axis):
        _split_into_fields(half, side, n_materials, rng)


def _noise(shape: tuple[int, ...], sigma: float, rng: np.random.Generator) -> np.ndarray:
    """Blurred noise with a deviation of 1."""
    noise = gaussian_filter(rng.standard_normal(shape, np.float32), sigma, truncate=3)
    return (noise - noise.mean()) / noise.std()


def _in_bands(components: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Mix the components into 2 to 16 bands, and add the sensor's noise to each."""
    strengths = rng.uniform(0.15, 0.8) ** np.arange(components.shape[-1])
    pixels = components * strengths @ rng.normal(0, 1, (len(strengths), rng.integers(2, 17)))
    return (pixels + rng.normal(0, noise, pixels.shape)).astype(np.float32)
