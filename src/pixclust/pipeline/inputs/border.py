"""`ignore="border"`: a plain background that is connected to the edge."""

import warnings
from functools import partial
from typing import NamedTuple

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

#: The default tolerance, in median differences between neighbors on the edge: 4 deviations of noise.
_NOISE_STEPS = 4.2

#: The least default tolerance in a picture, as a share of white, which covers the ripples of JPEG.
_LEAST_TOLERANCE = 8 / 255

#: The largest default tolerance, as a share of the image's range. With more, texture would pass for noise.
_MOST_TOLERANCE = 0.12

#: The number of consecutive edge pixels that are averaged to tell noise from texture.
_RUN = 16

#: A pixel differs only faintly from the background if it is within this multiple of the tolerance.
_FAINT = 4

#: A faint island in the background is noise if it has fewer pixels than this, which is one JPEG block.
_SPECK_PIXELS = 64

#: How far, in pixels, JPEG spreads ripples and color from a strong edge.
_FRINGE_REACH = 8

#: A faint area that survives an erosion by this many pixels is part of the subject, and no JPEG fringe.
_FRINGE_THICKNESS = 2

#: A background pixel is rippled if it is off by this share of the tolerance. The background is taken for
#: JPEG's if the same share of its pixels beside the subject are rippled.
_RIPPLED = 0.2

#: Codes for how a pixel differs from the background. 0 is not at all, and 2 is faintly.
_CLOSE, _STRONGLY = 1, 3

#: Memory for the differences, the connected components and the masks.
_BYTES_PER_PIXEL = 16

#: The number of pixels that are sampled to find the image's range.
_RANGE_SAMPLE = 20_000


class _Background(NamedTuple):
    """Rules that leave out the background's color, what is close to it, and what differs faintly."""

    same: Validity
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

    numbers, count = components((differences > _CLOSE).view(np.uint8), image.frames)
    kept = np.ones(count, bool)
    for side in _sides(everything):
        kept[numbers[side][differences[side] <= _CLOSE]] = False
    mask = look_up(numbers, kept, np.empty(image.shape, bool))
    if tolerance is not None:
        return mask
    mask = _without_specks(mask, differences, image.frames)
    return _without_fringe(mask, differences) if image.picture else mask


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
    boxes = (
        ((color - wide).tolist(), (color + wide).tolist())
        for wide in (_RIPPLED * margin, margin, _FAINT * margin)
    )
    return _Background(*(Validity.of(image, box) for box in boxes))


def _share_within(pixels: np.ndarray, color: np.ndarray, margin: float | np.ndarray) -> float:
    return float((abs(pixels - color) <= margin).all(axis=1).mean())


def _differences(piece: Piece, backgrounds: list[_Background | None], frames: bool) -> np.ndarray:
    """How each pixel differs from the background, from 0 to `_STRONGLY`. It is 0 if left out anyway."""
    out = np.full(piece.pixels.shape[:-1], _STRONGLY, np.uint8)
    for index in range(len(out) if frames else 1):
        part = index if frames else slice(None)
        if background := backgrounds[piece.window[0].start + index if frames else 0]:
            mask = None if piece.mask is None else piece.mask[part]
            same, close, faint = (
                (rule.block(piece.pixels[part], mask)[1] != 0).view(np.uint8) for rule in background
            )
            out[part] = (same + close + faint).reshape(out[part].shape)
    return out


def _without_fringe(mask: np.ndarray, differences: np.ndarray) -> np.ndarray:
    """Grow the background through the thin, faint fringe that JPEG leaves around the subject."""
    faint = mask & (differences < _STRONGLY)
    if not faint.any():
        return mask
    strong, background = differences == _STRONGLY, ~mask
    beside = differences[_dilated(strong, _FRINGE_REACH // 2) & background]
    if np.count_nonzero(beside) <= _RIPPLED * len(beside):
        return mask
    thick = _dilated(~_dilated(~faint, _FRINGE_THICKNESS), _FRINGE_THICKNESS)
    fringe = faint & ~thick & _dilated(strong, _FRINGE_REACH)
    for _ in range(_FRINGE_REACH):
        background |= _dilated(background, 1) & fringe
    return ~background


def _dilated(flags: np.ndarray, reach: int) -> np.ndarray:
    """True within `reach` rows and columns of a true flag."""
    flags = flags.copy()
    for view in flags, flags.swapaxes(-1, -2):
        done = 0
        while done < reach:
            step = min(done + 1, reach - done)
            view[..., step:] |= view[..., :-step].copy("K")
            view[..., :-step] |= view[..., step:].copy("K")
            done += step
    return flags


def _without_specks(mask: np.ndarray, differences: np.ndarray, frames: bool) -> np.ndarray:
    faint = mask & (differences < _STRONGLY)
    if not faint.any():
        return mask
    # Subtracting 1 wraps the background to 255, which `components` skips as nodata.
    numbers, count = components(mask.view(np.uint8) - np.uint8(1), frames)
    kept = np.bincount(numbers[faint], minlength=count) >= _SPECK_PIXELS
    kept[numbers[mask & ~faint]] = True
    return mask & look_up(numbers, kept, np.empty_like(mask))
