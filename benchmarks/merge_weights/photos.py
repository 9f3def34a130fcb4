"""Photos, micrographs and collages of textures whose regions are known. A truth of -1 is unlabeled."""

import csv
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageFilter
from skimage.measure import label

from benchmarks.harness import files, rgb

Labeled = tuple[np.ndarray, np.ndarray]

#: The pixels of a view. `regions` shrinks larger images to about this size.
_PIXELS = 154_000


def coco(data: Path) -> list[Labeled]:
    """The COCO photos with their panoptic segments, except those whose license forbids derived works."""
    with (data / "coco/LICENSES.tsv").open() as table:
        names = sorted(
            row["file"] for row in csv.DictReader(table, delimiter="\t") if "-nd" not in row["license"]
        )
    return [_labeled(data / "coco" / name, background=-1) for name in names]


def nuclei(data: Path) -> list[Labeled]:
    """Fluorescence images in which each nucleus is a region, and so is the background."""
    paths = [path for path in files(data, "nuclei/*.png") if not path.stem.endswith("_labels")]
    return [_labeled(path, background=0) for path in paths]


def _labeled(path: Path, background: int) -> Labeled:
    truth = np.array(Image.open(path.with_name(f"{path.stem}_labels.png")), np.int32)
    return rgb(path), truth + background


def view(pixels: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> Labeled:
    """A random crop, resized and perhaps transposed, so that one photo gives many different examples."""
    size = np.array(truth.shape[::-1])
    kept = size * rng.uniform(0.6, 1, 2)
    corner = (size - kept) * rng.random(2)
    box = (*corner, *(corner + kept))
    shape = tuple((kept * min(1, np.sqrt(_PIXELS / kept.prod()))).astype(int))
    pixels = np.array(Image.fromarray(pixels).resize(shape, Image.Resampling.LANCZOS, box))
    truth = np.array(Image.fromarray(truth).resize(shape, Image.Resampling.NEAREST, box))
    return (pixels.swapaxes(0, 1), truth.T) if rng.random() < 0.3 else (pixels, truth)


def collages(data: Path, layouts: list[Labeled], count: int) -> Iterator[Labeled]:
    """The segments of photos, each filled with a texture that has its own scale and uneven light."""
    textures = [Image.fromarray(rgb(path)) for path in files(data, "texture/ambientcg/*")]
    for seed in range(count):
        rng = np.random.default_rng([seed, 2])
        photo, shapes = view(*layouts[seed % len(layouts)], rng)
        pixels = np.zeros(photo.shape)
        for shape in np.unique(shapes):
            rows, columns = np.nonzero(shapes == shape)
            side = int(rng.integers(120, 500))
            tile = np.array(textures[rng.integers(len(textures))].resize((side, side)), float)
            tile = (tile - tile.mean(axis=(0, 1))) * rng.uniform(0.5, 2) + photo[rows, columns].mean(axis=0)
            light = np.array(
                Image.fromarray(rng.normal(1, rng.uniform(0, 0.25), (4, 4))).resize(shapes.shape[::-1])
            )
            pixels[rows, columns] = tile[rows % side, columns % side] * light[rows, columns, None]
        picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
        yield np.array(picture.filter(ImageFilter.GaussianBlur(0.6))), label(shapes, background=-2) - 1
