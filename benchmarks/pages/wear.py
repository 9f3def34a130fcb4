"""What age, light and cameras do to a page. Colors are float32 of shape (height, width, 3), from 0 to 1."""

import io

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from benchmarks.pages.marks import between

#: How strongly brown stains absorb red, green and blue.
_BROWN = np.array([0.7, 1, 1.45], np.float32)


def waves(rng: np.random.Generator, shape: tuple, size: float, stretch: float = 1) -> np.ndarray:
    """Smooth noise of deviation about 1, whose blobs are `size` wide and `stretch` times as tall."""
    grid = rng.standard_normal((int(shape[0] / size / stretch) + 4, int(shape[1] / size) + 4), np.float32)
    box = 1, 1, 1 + shape[1] / size, 1 + shape[0] / size / stretch
    return np.asarray(Image.fromarray(grid).resize(shape[1::-1], Image.Resampling.BICUBIC, box))


def clouds(rng: np.random.Generator, shape: tuple, size: float, roughness: float = 0.4) -> np.ndarray:
    """Waves with finer waves on them."""
    return sum(roughness**octave * waves(rng, shape, max(1, size / 3**octave)) for octave in range(4))


def step(values: np.ndarray) -> np.ndarray:
    """A smooth rise from 0 to 1 around 0."""
    return 0.5 + 0.5 * np.tanh(values)


def aged(rng: np.random.Generator, shape: tuple, em: float) -> np.ndarray:
    """The share of light that old paper reflects: with grain, laid lines, stains, spots and creases."""
    grain = between(rng, 0.006, 0.06) * waves(rng, shape, rng.uniform(1, 3.5), between(rng, 0.6, 1.6))
    grain += between(rng, 0.005, 0.05) * clouds(rng, shape, between(rng, 8, 150), 0.7)
    if rng.random() < 0.25:
        grain += between(rng, 0.01, 0.04) * waves(rng, shape, rng.uniform(2, 8), 25)
    if rng.random() < 0.3:  # Fibers and specks.
        specks = waves(rng, shape, rng.uniform(1.5, 5), between(rng, 0.4, 2.5))
        grain += between(rng, 0.05, 0.3) * np.maximum(specks - rng.uniform(1.3, 2.2), 0)
    if rng.random() < 0.25:
        y, x = np.indices(shape, np.float32)
        away = (
            x - rng.uniform(0, shape[1]) + y * rng.normal(0, 0.05) + 2 * waves(rng, shape, 60)
        ) / rng.uniform(1.2, 6)
        crease = np.exp(-(away**2)) - rng.uniform(0, 0.5) * np.exp(-((away - 2) ** 2))
        grain += between(rng, 0.05, 0.3) * crease * (1 + 0.4 * waves(rng, shape, 12))
    stain = np.zeros(shape, np.float32)
    for _ in range(rng.choice(3, p=[0.4, 0.4, 0.2])):
        size = between(rng, 1.5, 10) * em
        wet = clouds(rng, shape, size, rng.uniform(0.15, 0.45)) - rng.uniform(0.3, 1.6)
        edge = between(rng, 1.5, size / 4 + 2) / size
        tide = rng.uniform(0, 0.8) * np.exp(-np.abs(wet) / (3 * edge + 0.1))
        depth = between(rng, 0.08, 0.7) * (1 + tide + 0.15 * clouds(rng, shape, em, 0.6))
        stain += depth * step(wet / edge)
    if rng.random() < 0.35:  # Foxing.
        spots = clouds(rng, shape, between(rng, 0.2, 1) * em + 3, 0.3) - rng.uniform(1.7, 2.4)
        stain += between(rng, 0.15, 0.7) * step(spots * rng.uniform(2, 6))
    return np.exp(-grain[..., None] - stain[..., None] * _BROWN ** np.float32(rng.uniform(0, 1.3)))


def handled(rng: np.random.Generator, shape: tuple, contrast: float) -> np.ndarray:
    """The share of light that is left by coarse grain, dirt and folds, beside ink of that `contrast`."""
    dirt = np.zeros(shape, np.float32)
    if rng.random() < 0.3:
        grain = waves(rng, shape, between(rng, 1.2, 5), between(rng, 0.4, 3)) + 0.5 * waves(rng, shape, 9)
        dirt += between(rng, 0.03, 0.13) * grain * step(waves(rng, shape, between(rng, 80, 600)) + 1)
    if rng.random() < 0.25:  # Fly specks, or flakes that are lighter than the paper.
        specks = clouds(rng, shape, between(rng, 3, 10), 0.5) - rng.uniform(2.3, 3.2)
        dirt += rng.uniform(-0.4, 0.6) * step(4 * specks)
    y, x = np.indices(shape, np.float32)
    for _ in range(rng.choice(3, p=[0.65, 0.25, 0.1])):  # A fold, or the edge of a slip or of the leaf.
        across, along = (x, y) if rng.random() < 0.65 else (y, x)
        away = across - across.max() * rng.beta(0.5, 0.5) + along * rng.normal(0, 0.015)
        away = (away + rng.uniform(0, 2) * waves(rng, shape, 50)) / between(rng, 0.8, 5)
        line = between(rng, 0.08, 0.5) / (1 + away**2) * (1 + 0.5 * waves(rng, shape, between(rng, 4, 40)))
        dirt += line + rng.normal(0, 0.12) * (step(away) - 0.5)
    return np.exp(-dirt[..., None] * (contrast * _BROWN ** rng.uniform(0, 1)).astype(np.float32))


def leaves(rng: np.random.Generator, shape: tuple, width: float) -> np.ndarray:
    """The share of light that is left by the edges of a book's other leaves, within `width` of the left."""
    inside = step(rng.uniform(0.7, 1) * width - np.arange(shape[1]) + waves(rng, shape, 80))
    streaks = waves(rng, shape, between(rng, 1.5, 6), between(rng, 15, 150)) + 0.3 * waves(rng, shape, 3)
    depth = inside * (rng.uniform(0.05, 0.7) + rng.uniform(0.06, 0.28) * streaks).clip(0)
    return np.exp(-depth[..., None] * _BROWN ** np.float32(rng.uniform(0, 2.5)))


def lit(rng: np.random.Generator, shape: tuple, em: float) -> np.ndarray:
    """Light that falls off across the page, with the shadow of a hand or a phone."""
    light = np.exp(rng.uniform(0.05, 0.25) * (waves(rng, shape, max(shape) * rng.uniform(0.4, 1)) - 1.2))
    size = max(max(shape) * rng.uniform(0.4, 1), 8 * em)
    shadow = step((waves(rng, shape, size) - 0.3) * size / between(rng, 3, 60)) * rng.uniform(0.1, 0.65)
    tint = rng.uniform(0.9, 1.1, 3).astype(np.float32)
    return np.minimum(light, 1.05)[..., None] * (1 - shadow[..., None] * tint)


def surround(rng: np.random.Generator, shape: tuple, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How much of each pixel is beyond the page's top, bottom, left and right `margins`, and its color."""
    y, x = np.indices(shape, np.float32)
    depths = y, shape[0] - y, x, shape[1] - x
    beyond = np.full(shape, -999, np.float32)
    for margin, depth, along in zip(margins, depths, (x / shape[1],) * 2 + (y / shape[0],) * 2, strict=True):
        if margin:
            beyond = np.maximum(beyond, float(margin) * (1 - rng.uniform(0, 0.3) * along) - depth)
    beyond += rng.choice([0, 0, 1.5]) * clouds(rng, shape, 30)
    color = between(rng, 0.03, 0.6) * rng.uniform(0.8, 1.2, 3) if rng.random() < 0.85 else np.ones(3)
    texture = 1 + between(rng, 0.01, 0.12) * waves(rng, shape, between(rng, 2, 20), between(rng, 1, 20))
    if rng.random() < 0.5:  # The edges of the leaves below, and the book's cover.
        stripes = np.interp(beyond, np.cumsum(rng.uniform(2, 14, 80)), rng.uniform(0.55, 1.45, 80))
        texture = texture * stripes.astype(np.float32)
    return step(beyond / between(rng, 0.5, 5))[..., None], color.astype(np.float32) * texture[..., None]


def tilted(slope: float, *planes: np.ndarray) -> list[np.ndarray]:
    """The planes with each column moved by whole pixels, so that lines slope and the truth stays exact."""
    height, width = planes[0].shape[:2]
    columns = np.arange(width)
    rows = np.arange(height)[:, None] + np.round(slope * (columns - width / 2)).astype(int)
    return [plane[rows.clip(0, height - 1), columns] for plane in planes]


def scanned(
    rng: np.random.Generator, colors: np.ndarray, blur: float, noise: float, jpeg: bool
) -> np.ndarray:
    """The page in 8 bits, after a lens and a sensor."""
    colors = ndimage.gaussian_filter(colors.astype(np.float32), (blur, blur, 0), mode="nearest", truncate=3)
    grain = waves(rng, colors.shape, rng.choice([1, 1, 1.5]))[..., None]
    grain = grain + rng.uniform(0, 1) * (rng.random(colors.shape, np.float32) * 2 - 1)
    pixels = (255 * colors + noise * grain + 0.5).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.2:
        sharpen = ImageFilter.UnsharpMask(rng.uniform(1, 2.5), int(rng.integers(30, 120)), 0)
        pixels = np.array(Image.fromarray(pixels).filter(sharpen))
    if jpeg:
        Image.fromarray(pixels).save(stream := io.BytesIO(), "jpeg", quality=int(rng.integers(55, 96)))
        pixels = np.array(Image.open(stream))
    return pixels
