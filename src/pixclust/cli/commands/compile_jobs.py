"""The calls that `pixclust compile` makes. A feature with kernels of its own gets a line in `JOBS`."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import pixclust
from pixclust.cli import messages
from pixclust.runtime.progress import COMPILING, listening

#: Large enough to be sampled and labeled in several blocks, as a photo is. Smaller images skip kernels.
_SHAPE = (600, 800)

_PICTURES = ("rgb.jpg", "rgba.png", "gray.png", "flat.png")
_MEASUREMENTS = ("gray16.tif", "float.tif", "bands16.tif", "floats.tif")
_ALL = _PICTURES + _MEASUREMENTS


_INDEX = pixclust.NormalizedDifference(3, 1)


def _dimmed(path: Path) -> np.ndarray:
    """The image under light that falls from left to right."""
    pixels = np.asarray(pixclust.read(path))
    return (pixels.swapaxes(1, -1) * np.linspace(0.8, 0.3, _SHAPE[1])).swapaxes(1, -1).astype(pixels.dtype)


def _cube(path: Path) -> None:
    """Segment a corner with its bands repeated, since many bands are searched in principal components."""
    pixclust.segment(np.tile(np.asarray(pixclust.read(path))[:90, :90], 10), 5, channel_axis=-1)


def _examples(path: Path) -> None:
    marks = np.zeros(_SHAPE, np.uint8)
    marks[:50, :50], marks[-50:, -50:] = 1, 2
    for features in ("values", "context"):
        classes = pixclust.segment(path, examples=marks, features=features)
        classes.memberships()
        classes.score(marks[::-1])
        classes.changes(classes)


def _clip(path: Path) -> None:
    frames = pixclust.read([path, _dimmed(path)], stack="frames")
    pixclust.quantize(frames).save(path.with_name("out.gif"))


def _photo(path: Path) -> None:
    """Segment a mottled copy. Its colors have no peaks, so `Auto` treats it as a photo."""
    picture = Image.open(path)
    light = Image.fromarray(np.random.default_rng(0).integers(0, 256, (60, 80), np.uint8))
    light = light.resize(picture.size, Image.Resampling.BICUBIC)
    Image.blend(picture, light.convert(picture.mode), 0.5).save(mottled := path.with_stem("mottled"))
    pixclust.segment(mottled).save(path.with_name("out.png"))


def _objects(path: Path) -> None:
    classes = pixclust.binarize(path)
    classes.table()
    classes.objects(1, split=True).table()


def _search(path: Path) -> None:
    with pixclust.ColorIndex(path.with_name("colors.db")) as index:
        index.add(path)
        index.search(path)
        index.search(colors="teal")


#: For each job, calls on an input file, each with the names of the inputs that it is made for.
JOBS: dict[str, list[tuple[Callable[[Path], object], Sequence[str]]]] = {
    "segment": [
        (_photo, ["rgb.jpg", "rgba.png", "gray.png"]),
        (lambda path: pixclust.segment(path).save(path.with_name("out.tif")), _ALL),
        (lambda path: pixclust.segment(path, 5).save(path.with_name("out.png")), _ALL),
        (_cube, ["bands16.tif", "floats.tif"]),
        (lambda path: pixclust.segment(path, 5, smooth=1, min_region=9).labels, ["rgb.jpg", "bands16.tif"]),
        (lambda path: pixclust.segment(path, 5, method="gmm").labels, ["rgb.jpg", "bands16.tif"]),
        (lambda path: pixclust.segment(path, 5, method="fcm").labels, ["rgb.jpg", "bands16.tif"]),
        (lambda path: pixclust.segment(path, method="meanshift").labels, ["rgb.jpg"]),
        (
            lambda path: pixclust.segment(path, 5, features=["values", _INDEX]).labels,
            ["rgb.jpg", "bands16.tif"],
        ),
        (lambda path: pixclust.segment(path, features="context").labels, ["rgb.jpg", "bands16.tif"]),
        (lambda path: pixclust.segment(path, 5, features="context").labels, ["rgb.jpg", "bands16.tif"]),
        (lambda path: pixclust.segment(path, features="texture").labels, ["rgb.jpg", "gray.png"]),
        (_examples, ["rgb.jpg", "gray16.tif", "bands16.tif", "floats.tif"]),
        (lambda path: pixclust.segment([path, _dimmed(path)], 3, flatten=True), ["rgb.jpg", "gray16.tif"]),
    ],
    "binarize": [
        (lambda path: pixclust.binarize(_dimmed(path), flatten=True).field, ["rgb.jpg", "gray16.tif"]),
        (lambda path: pixclust.binarize(path).save(path.with_name("out.png")), [*_PICTURES, "gray16.tif"]),
        (pixclust.binarize, ["float.tif"]),
        (lambda path: pixclust.binarize(path, document=True).labels, ["rgb.jpg", "gray.png"]),
    ],
    "objects": [(_objects, [*_PICTURES, "gray16.tif"])],
    "regions": [
        (lambda path: pixclust.regions(path).save(path.with_name("out.tif")), _PICTURES),
        (lambda path: pixclust.regions(path).save(path.with_name("out.svg")), ["flat.png"]),
    ],
    "quantize": [
        (lambda path: pixclust.quantize(path).save(path.with_name("out.png")), _PICTURES),
        (lambda path: pixclust.quantize(path, 16).save(path.with_name("out.gif")), _PICTURES),
        (lambda path: pixclust.quantize(path, 16, dither="none").indices, ["rgb.jpg", "rgba.png"]),
        (lambda path: pixclust.quantize(path, 16, dither="ordered").indices, ["rgb.jpg"]),
        (_clip, ["rgb.jpg"]),
    ],
    "palette": [(pixclust.palette, _PICTURES)],
    "search": [(_search, _PICTURES)],
}


def run_jobs(jobs: Sequence[str]) -> int:
    """Make the calls of `jobs`, and return the number of kernels that had to be compiled."""
    calls = [(call, name) for job in jobs for call, names in JOBS[job] for name in names]
    finished: list[bool] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore", category=pixclust.PixclustWarning),
        listening(lambda stage, done, total: finished.append(stage == COMPILING and done == total)),
    ):
        write_inputs(Path(folder))
        for done, (call, name) in enumerate(calls, 1):
            call(Path(folder, name))
            messages.progress("Compiling ahead", done, len(calls))
    return sum(finished)


def write_inputs(folder: Path) -> None:
    """Write an image for each name in `_ALL`: patches of color, with shading and noise unless it is flat."""
    import tifffile

    rng = np.random.default_rng(0)
    patches = rng.uniform(0.1, 0.7, (3, 4, 6)).repeat(_SHAPE[0] // 3, axis=0).repeat(_SHAPE[1] // 4, axis=1)
    scene = patches + np.linspace(0, 0.15, _SHAPE[1])[:, None] + rng.uniform(0, 0.1, patches.shape)
    picture, counts = (scene[..., :4] * 255).astype(np.uint8), (scene * 65535).astype(np.uint16)
    picture[..., 3] = np.linspace(-255, 1000, _SHAPE[1]).clip(0, 255)
    flat = (patches[..., :3] * 255).astype(np.uint8)
    for name, pixels in zip(_PICTURES, (picture[..., :3], picture, picture[..., 0], flat), strict=True):
        Image.fromarray(pixels).save(folder / name)
    floats = scene.astype(np.float32) * 100
    measurements: list[np.ndarray] = [counts[..., 0], floats[..., 0], counts, floats]
    for name, pixels in zip(_MEASUREMENTS, measurements, strict=True):
        tifffile.imwrite(
            folder / name, pixels, photometric="minisblack", planarconfig="contig", metadata=None
        )
