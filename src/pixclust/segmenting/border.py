"""`ignore="border"`: a plain background that is connected to the edge."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import PixclustWarning
from pixclust.image.image import Window, whole
from pixclust.image.rasters import load, require_memory
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.spatial.components import components, look_up
from pixclust.summary.sample import summarize

#: An edge is plain if this share of it has one color. A portrait's shoulders leave more, and a sky less.
_PLAIN_SHARE = 0.6

#: The tolerance is this many median steps between neighbors on the edge, which is 4 deviations of noise,
_NOISE_STEPS = 4.2
#: but in a picture at least this share of white, for the ripples of JPEG, and never more than this share of
#: the image's range, or texture would pass for noise.
_LEAST_TOLERANCE = 8 / 255
_MOST_TOLERANCE = 0.12

#: The pixels of the edge that are averaged to tell noise from texture.
_RUN = 16

#: An island in the background is noise if it is within this many tolerances, and smaller than a JPEG block.
_FAINT = 4
_SPECK_PIXELS = 64

_BYTES_PER_PIXEL = 16
_RANGE_SAMPLE = 20_000


class _Background(NamedTuple):
    """Rules that leave out the background's color, and what is faintly different from it."""

    close: Validity
    faint: Validity


def border_mask(scene: Scene, tolerance: float | None) -> np.ndarray:
    """True where pixels are not background. Each frame has its own, and one with a varied edge has none."""
    image = scene.image
    require_memory(image.size * _BYTES_PER_PIXEL, 'ignore="border"', "Name the background's value instead.")
    everything = whole(image.shape)
    frames = [everything]
    if image.frames:
        shapes = [page.shape for page in image.pages] if image.pages else [image.shape[1:]] * image.shape[0]
        frames = [(slice(index, index + 1), *whole(shape)) for index, shape in enumerate(shapes)]
    edges = [_edge(scene, frame) for frame in frames]
    if not any(map(len, edges)):
        return np.ones(image.shape, bool)
    extent = np.ptp(summarize([scene], _RANGE_SAMPLE, 0).pixels.astype(float), axis=0)
    backgrounds = [_background(scene, edge, tolerance, extent) if len(edge) else None for edge in edges]
    if varied := sum(len(edge) and not found for edge, found in zip(edges, backgrounds, strict=True)):
        where = f" in {varied} of its {len(frames)} frames" if varied < len(frames) else ""
        warnings.warn(
            f"The edge of {image.name} is not one plain color{where}, so no background was left out there.",
            PixclustWarning,
            stacklevel=2,
        )
    if not any(backgrounds):
        return np.ones(image.shape, bool)
    work = partial(_differences, backgrounds=backgrounds, frames=image.frames)
    differences = load(scene.map(work, np.uint8), len(image.shape))

    numbers, count = components((differences > 0).view(np.uint8), image.frames)
    kept = np.ones(count, bool)
    for side in _sides(everything):
        kept[numbers[side][differences[side] == 0]] = False
    mask = look_up(numbers, kept, np.empty(image.shape, bool))
    return mask if tolerance is not None else _without_specks(mask, differences, image.frames)


def _sides(window: Window) -> list[Window]:
    """The first and last rows and columns. A volume's first and last slices often cut through its subject."""
    *outer, rows, columns = window
    return [
        (*outer, slice(0, 1), columns),
        (*outer, slice(rows.stop - 1, rows.stop), columns),
        (*outer, rows, slice(0, 1)),
        (*outer, rows, slice(columns.stop - 1, columns.stop)),
    ]


def _edge(scene: Scene, frame: Window) -> np.ndarray:
    """The (n, bands) valid pixels along the edge, with neighbors next to each other."""
    parts = []
    for piece in map(scene.piece, _sides(frame)):
        valid = scene.validity.block(piece.pixels, piece.mask)[1]
        pixels = piece.pixels[..., : scene.image.n_bands].reshape(-1, scene.image.n_bands)
        parts.append(pixels[valid != 0] if len(valid) else pixels)
    return np.concatenate(parts).astype(float)


def _background(
    scene: Scene, edge: np.ndarray, tolerance: float | None, extent: np.ndarray
) -> _Background | None:
    image = scene.image
    color = np.quantile(edge, 0.5, axis=0, method="lower")
    margin = tolerance
    if margin is None:
        noise = _NOISE_STEPS * np.median(abs(edge - np.roll(edge, 1, axis=0)), axis=0)
        least = _LEAST_TOLERANCE * white_level(image.dtype) * image.picture
        margin = np.minimum(np.maximum(noise, least), _MOST_TOLERANCE * extent.max())
        # Noise averages out along the edge, and texture does not.
        runs = edge[: len(edge) // _RUN * _RUN].reshape(-1, _RUN, edge.shape[1]).mean(axis=1)
        if len(runs) >= _RUN and _share_within(runs, color, np.maximum(least, margin / 4)) < _PLAIN_SHARE:
            return None
    if _share_within(edge, color, margin) < _PLAIN_SHARE:
        return None
    boxes = (((color - wide).tolist(), (color + wide).tolist()) for wide in (margin, _FAINT * margin))
    return _Background(*(Validity.of(image, box) for box in boxes))


def _share_within(pixels: np.ndarray, color: np.ndarray, margin: Any) -> float:
    return float((abs(pixels - color) <= margin).all(axis=1).mean())


def _differences(piece: Piece, backgrounds: list[_Background | None], frames: bool) -> np.ndarray:
    """0 for pixels of the background's color or left out anyway, 1 for faint differences, 2 for the rest."""
    out = np.full(piece.pixels.shape[:-1], 2, np.uint8)
    for index in range(len(out) if frames else 1):
        part = index if frames else slice(None)
        if background := backgrounds[piece.window[0].start + index if frames else 0]:
            mask = None if piece.mask is None else piece.mask[part]
            close, faint = (rule.block(piece.pixels[part], mask)[1] != 0 for rule in background)
            np.add(close, faint, out=out[part].reshape(-1), dtype=np.uint8)
    return out


def _without_specks(mask: np.ndarray, differences: np.ndarray, frames: bool) -> np.ndarray:
    faint = mask & (differences < 2)
    if not faint.any():
        return mask
    # Less one, the background is nodata.
    numbers, count = components(mask.view(np.uint8) - np.uint8(1), frames)
    kept = np.bincount(numbers[faint], minlength=count) >= _SPECK_PIXELS
    kept[numbers[mask & ~faint]] = True
    return mask & look_up(numbers, kept, np.empty_like(mask))
