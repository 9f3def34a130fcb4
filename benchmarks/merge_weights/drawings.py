"""Generated scenes whose regions are known: flat, shaded, noisy or compressed shapes."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from skimage.measure import label


def drawing(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An RGB picture, and the number of each pixel's region."""
    rng = np.random.default_rng(seed)
    width = int(rng.choice([32, 64, 128, 256, 480, 480]))
    height, n_shapes = width * 2 // 3, max(0, int(rng.integers(-1, 3 + width // 30)))
    canvas = Image.new("L", (width, height))
    pen = ImageDraw.Draw(canvas)
    for shape in range(1, n_shapes + 1):
        center = rng.random(2) * (width, height)
        radii = np.maximum(4, width * 0.3 * rng.random() ** 2 * rng.uniform(0.6, 1.4, 2))
        draw = pen.ellipse if rng.random() < 0.5 else pen.rectangle
        draw([*(center - radii), *(center + radii)], fill=shape)
    shapes = np.array(canvas)

    # Every shape has a lightness of its own, so that the picture can be used in gray too.
    lightness = rng.permutation(np.linspace(35, 220, n_shapes + 1))
    tints = rng.normal(0, rng.choice([5, 35]), (n_shapes + 1, 3))
    colors = lightness[:, None] + tints - (tints @ [0.299, 0.587, 0.114])[:, None]
    return _degraded(shapes, colors, rng)


def mosaic(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The same for patches of any colors, whose borders are faint beside the spread of the whole."""
    rng = np.random.default_rng([seed, 1])
    rows, columns = np.mgrid[:200, :300]
    sites = rng.random((rng.integers(4, 50), 2)) * rows.shape
    if seed % 3 == 0:  # a chart
        sites = (np.indices((5, 7)).reshape(2, -1).T + 0.5) * rows.shape / (5, 7)
    shapes = np.argmin([(rows - row) ** 2 + (columns - column) ** 2 for row, column in sites], axis=0)
    return _degraded(shapes, rng.uniform(10, 245, (len(sites), 3)), rng)


def _degraded(
    shapes: np.ndarray, colors: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Paint the shapes, then perhaps add shading, blur, noise and JPEG artifacts."""
    pixels, (height, width), n_shapes = colors[shapes], shapes.shape, len(colors) - 1
    if rng.random() < 0.4:
        rows, columns = np.mgrid[:height, :width] / width - 0.4
        slopes = rng.normal(0, 50, (2, n_shapes + 1))[:, shapes]
        pixels += (slopes[0] * rows + slopes[1] * columns)[..., None]
    picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    pixels = np.array(picture.filter(ImageFilter.GaussianBlur(float(rng.choice([0, 0, 0.5, 1])))), float)
    pixels += rng.normal(0, rng.choice([0, 0, 2, 6, 12] if n_shapes else [2, 12, 50, 70]), pixels.shape)
    picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
    if rng.random() < 0.4:
        picture.save(stream := io.BytesIO(), "JPEG", quality=int(rng.integers(60, 95)))
        picture = Image.open(stream)
    return np.array(picture), label(shapes, background=-1, connectivity=1) - 1
