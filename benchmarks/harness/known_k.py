"""Generated images whose number of classes is known: a layout, a palette, and a way to spoil them."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working

Random = np.random.Generator
SHAPES = ((128, 128), (160, 240), (256, 256), (300, 400), (480, 640))


def _smooth_field(random: Random, shape: tuple[int, int], knots: int) -> np.ndarray:
    coarse = Image.fromarray(random.normal(size=(knots, knots)).astype(np.float32))
    return np.array(coarse.resize(shape[::-1], Image.Resampling.BICUBIC))


def voronoi(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    sites = (random.random((k * random.integers(1, 5), 2)) * shape).astype(np.float32)
    y, x = (np.arange(length, dtype=np.float32) for length in shape)
    return ((y[:, None, None] - sites[:, 0]) ** 2 + (x[:, None] - sites[:, 1]) ** 2).argmin(axis=2) % k


def figures(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    canvas = Image.new("L", shape[::-1])
    draw = ImageDraw.Draw(canvas)
    for index in range((k - 1) * random.integers(1, 4)):
        center, radii = random.uniform(0.1, 0.9, 2) * shape[::-1], random.uniform(0.06, 0.18, 2) * shape[::-1]
        figure = draw.ellipse if random.random() < 0.5 else draw.rectangle
        figure([*(center - radii), *(center + radii)], fill=1 + index % (k - 1))
    return np.array(canvas)


def stripes(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    y, x = np.indices(shape)
    along = y * np.sin(angle := random.choice([0, np.pi / 2, random.random() * 3])) + x * np.cos(angle)
    edges = random.uniform(0.5, 1.5, k * random.integers(1, 3)).cumsum()
    return edges.searchsorted((along - along.min()) / np.ptp(along) * edges[-1] * 0.9999) % k


def blobs(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    knots = random.integers(4, 9)
    return np.argmax([_smooth_field(random, shape, knots) for _ in range(k)], axis=0)


def tiles(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    side = random.integers(4, 11)
    y, x = np.indices(shape)
    return (random.permutation(side * side) % k).reshape(side, side)[
        y * side // shape[0], x * side // shape[1]
    ]


def rings(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    y, x = np.indices(shape)
    radius = np.hypot(y / shape[0] - random.uniform(0.4, 0.6), x / shape[1] - random.uniform(0.4, 0.6))
    return np.minimum(radius**1.3 / 0.55**1.3 * k, k - 1).astype(int)


def _layout(random: Random, draw: Callable, k: int) -> np.ndarray:
    """A layout in which every class has at least 1% of the area."""
    shape = SHAPES[random.integers(len(SHAPES))]
    while True:
        labels = draw(random, shape, k)
        if np.bincount(labels.reshape(-1), minlength=k).min() >= 0.01 * labels.size:
            return labels


def _colors(random: Random, k: int, apart: float) -> np.ndarray:
    """Colors at least `apart` from each other in CIELAB."""
    drawn = random.integers(10, 246, (400, 3), np.uint8)
    lab, kept = to_working(drawn, Space.for_pictures("lab", 3, np.uint8)), [0]
    while len(kept) < k:
        kept.append(int((np.linalg.norm(lab[:, None] - lab[kept], axis=2).min(axis=1) >= apart).argmax()))
    return drawn[kept].astype(np.float32)


def _grays(random: Random, k: int) -> np.ndarray:
    steps = 18 + random.dirichlet(np.ones(k + 1)) * (220 - 18 * (k - 1))
    return random.permutation(steps.cumsum()[:k]).astype(np.float32)


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.round().clip(0, 255).astype(np.uint8)


def _jpeg(random: Random, pixels: np.ndarray, qualities: tuple[int, int] = (50, 95)) -> np.ndarray:
    Image.fromarray(pixels).save(stream := io.BytesIO(), "JPEG", quality=int(random.integers(*qualities)))
    return np.array(Image.open(stream))


def _noisy(random: Random, values: np.ndarray, low: float, high: float) -> np.ndarray:
    return _bytes(values + random.standard_normal(values.shape, np.float32) * random.uniform(low, high))


def _softened(pixels: np.ndarray, radius: float) -> np.ndarray:
    return np.array(Image.fromarray(_bytes(pixels)).filter(ImageFilter.GaussianBlur(float(radius))))


def _ramp(random: Random, shape: tuple[int, ...]) -> np.ndarray:
    """From -1 to 1 across the image, in some direction."""
    y, x = np.indices(shape)
    along = y * np.sin(angle := random.uniform(0, 2 * np.pi)) + x * np.cos(angle)
    return (along - along.min()) / np.ptp(along) * 2 - 1


def flat_art(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    return _jpeg(random, _softened(_colors(random, k, 15)[labels], random.choice([0, 0.6])))


def noise(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    return _noisy(random, _colors(random, k, 15)[labels], 2, 12)


def gray_noise(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    return _noisy(random, _grays(random, k)[labels], 2, 12)


def side_light(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    light = 1 + random.uniform(0.05, 0.25) * _ramp(random, labels.shape)
    return _noisy(random, _colors(random, k, 25)[labels] * light[..., None], 0, 5)


def own_shading(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    ramps = [_ramp(random, labels.shape) * random.uniform(10, 30) for _ in range(k)]
    return _noisy(random, _colors(random, k, 25)[labels] + np.choose(labels, ramps)[..., None], 0, 5)


def bands(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    spectra = random.uniform(500, 4000, (k, random.choice([4, 7, 12]))).astype(np.float32)
    values = spectra[labels]
    return (
        (values + random.standard_normal(values.shape, np.float32) * random.uniform(20, 150))
        .clip(0)
        .astype(np.uint16)
    )


def outlined(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    """Flat art whose last class is repainted as dark lines around all the others."""
    colors = _colors(random, k, 20) * 0.75 + 64
    if k > 1:
        width = random.integers(1, 4)
        lines = (labels != np.roll(labels, width, 0)) | (labels != np.roll(labels, width, 1))
        labels[labels == k - 1] = 0
        labels[lines], colors[-1] = k - 1, 10
    return _jpeg(random, _bytes(colors[labels]), (75, 95))


def vignette(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    y, x = np.indices(labels.shape)
    falloff = (y / labels.shape[0] - 0.5) ** 2 + (x / labels.shape[1] - 0.5) ** 2
    light = 1 - random.uniform(0.3, 0.7) * falloff
    return _jpeg(random, _noisy(random, _colors(random, k, 25)[labels] * light[..., None], 0, 4), (70, 95))


def dappled_light(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    field = _smooth_field(random, labels.shape, random.integers(3, 6))
    light = 1 + random.uniform(0.08, 0.2) * field / np.abs(field).max()
    return _noisy(random, _colors(random, k, 25)[labels] * light[..., None], 0, 8)


def blurred_noisy_jpeg(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    return _jpeg(
        random, _noisy(random, _softened(_colors(random, k, 20)[labels], random.uniform(0.5, 1.5)), 3, 12)
    )


def float_gray(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    return _noisy(random, _softened(_grays(random, k)[labels], 0.7), 1, 8) * np.float32(1e-3) + 5


def honeycomb(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    y, x = np.indices(shape) / min(shape) * random.uniform(4, 8)
    rows = np.floor(y + 0.15 * np.sin(2 * np.pi * x)).astype(int) + 1
    return random.integers(0, k, (40, 40))[rows, (x + rows % 2 / 2).astype(int)]


def wedges(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    y, x = np.indices(shape) / np.reshape(shape, (2, 1, 1)) - random.uniform(0.3, 0.7, (2, 1, 1))
    turn = (np.arctan2(y, x) + random.uniform(0, 3) * np.hypot(y, x)) / (2 * np.pi) % 1
    return (turn * k * random.integers(1, 3)).astype(int) % k


def triangles(random: Random, shape: tuple[int, int], k: int) -> np.ndarray:
    canvas = Image.new("L", shape[::-1])
    for index in range(2 * (k - 1)):
        corners = (random.random(2) + random.uniform(-0.3, 0.3, (3, 2))) * shape[::-1]
        ImageDraw.Draw(canvas).polygon(corners.ravel().tolist(), fill=1 + index % (k - 1))
    return np.array(canvas)


def twice_saved(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    first = Image.fromarray(_jpeg(random, _bytes(_colors(random, k, 20)[labels]), (70, 95)))
    return _jpeg(random, np.array(first.resize((first.width * 4 // 3, first.height * 4 // 3))), (60, 90))


def spotlight(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    y, x = np.indices(labels.shape) / np.reshape(labels.shape, (2, 1, 1)) - random.random((2, 1, 1))
    light = 0.8 + 0.25 * np.exp(-(y * y + x * x) / random.uniform(0.2, 0.6))
    return _noisy(random, _colors(random, k, 25)[labels] * light[..., None], 0, 6)


def photon_noise(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    gain = random.uniform(0.2, 0.8)
    return _bytes(random.poisson(_colors(random, k, 18)[labels] / gain) * gain)


def deep_gray(random: Random, labels: np.ndarray, k: int) -> np.ndarray:
    spread = random.uniform(3, 18)
    values = _grays(random, k)[labels] + random.uniform(-spread, spread, labels.shape)
    return (values * 12 + 900).astype(np.uint16)


#: Layouts and spoilers. The rule's constants were tuned on the first kinds, and never on the second.
TUNED = (
    (voronoi, figures, stripes, blobs, tiles, rings),
    (
        flat_art,
        noise,
        gray_noise,
        side_light,
        own_shading,
        bands,
        outlined,
        vignette,
        dappled_light,
        blurred_noisy_jpeg,
        float_gray,
    ),
)
HELD_OUT = ((honeycomb, wedges, triangles), (twice_saved, spotlight, photon_noise, deep_gray))


def known_image(spoil: Callable, draw: Callable, k: int, seed: int) -> np.ndarray:
    """An image of `k` classes."""
    random = np.random.default_rng([seed, k, *spoil.__name__.encode(), *draw.__name__.encode()])
    return spoil(random, _layout(random, draw, k), k)
