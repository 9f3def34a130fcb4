"""The strokes of the brush, as the raster of codes that `segment` takes for `examples`."""

import hashlib
import itertools
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from pixclust.checks import number, whole_number
from pixclust.color.display import distinct_colors
from pixclust.controls.reports import noting
from pixclust.explorer.messages import Request
from pixclust.explorer.patch import chosen
from pixclust.explorer.slicing import Slicing
from pixclust.image.image import Image, Window, extent
from pixclust.image.rasters import Lazy
from pixclust.io.files.atomic import Target
from pixclust.io.writing import write_labels

#: A stroke this narrow still covers the pixel that it lies on: half of that pixel's diagonal, rounded up.
_LEAST_RADIUS = 0.71

#: Codes are held in a byte.
_MOST_CODE = 255


class Stroke(NamedTuple):
    """A line of the brush. Its `points` and `radii` have a number for each of the image's axes.

    Attributes:
        code: of its class, or 0 for the eraser.
    """

    code: int
    points: tuple[tuple[float, ...], ...]
    radii: tuple[float, ...]

    @classmethod
    def of(cls, slicings: Sequence[Slicing], asked: Request, code: int) -> "Stroke":
        """From a slicing and a plane, and a radius and points on the screen, in pixels."""
        slicing, radius = chosen(slicings, asked), number("radius", asked.get("radius"))
        radii = [_LEAST_RADIUS] * len(slicing.image.shape)
        for axis, stretch in zip((slicing.across, slicing.down), slicing.stretch, strict=True):
            radii[axis.number] = max(radius / stretch, _LEAST_RADIUS)
        # On the screen, a pixel's center is half a pixel past its index.
        points = [
            tuple(slicing.position(asked.get("plane"), x - 0.5, y - 0.5))
            for x, y in cast(Sequence[Sequence[float]], asked["points"])
        ]
        return cls(
            whole_number("The number of painted classes", code, 0, _MOST_CODE), tuple(points), tuple(radii)
        )


class Examples(NamedTuple):
    """Strokes, of which a later one covers an earlier. Naming their classes is left to `merge`."""

    strokes: tuple[Stroke, ...]

    def codes(self, like: Image) -> Image:
        """On the image's grid. 0 is unmarked."""
        data = Lazy((*like.shape, 1), np.dtype(np.uint8), None, lambda window: self._drawn(window)[..., None])
        return Image(data, frames=like.frames, name="the brush")

    def file_name(self, stem: str) -> str:
        """Other strokes get another name, so code that was copied earlier still gives what it gave."""
        return f"{stem}.examples-{hashlib.sha256(repr(self).encode()).hexdigest()[:8]}.tif"

    def save(self, target: Target, like: Image) -> None:
        codes, colors = (
            Lazy(like.shape, np.dtype(np.uint8), None, self._drawn),
            distinct_colors(_MOST_CODE + 1),
        )
        with noting():  # Drop the warning that a TIFF loses a scan's affine, which examples do not need.
            write_labels(target, codes, like=like, colors=colors, nodata=0, format="tif")

    def _drawn(self, window: Window) -> np.ndarray:
        codes, corner = np.zeros(extent(window), np.uint8), [part.start for part in window]
        for code, points, radii in self.strokes:
            _draw(codes, code, np.array([points[0], *points]) - corner, radii)
        return codes


def _draw(codes: np.ndarray, code: int, path: np.ndarray, radii: tuple[float, ...]) -> None:
    lows = np.ceil(np.minimum(path[:-1], path[1:]) - radii).clip(0, codes.shape).astype(int)
    highs = np.floor(np.maximum(path[:-1], path[1:]) + radii + 1).clip(0, codes.shape).astype(int)
    segments = zip(path, path[1:], lows, highs, strict=False)
    for start, end, low, high in itertools.compress(segments, (lows < highs).all(axis=1)):
        box = tuple(map(slice, low, high))
        # In units of the radii, the brush covers what is within 1 of the segment.
        offsets = (np.moveaxis(np.mgrid[box], 0, -1) - start) / radii
        along = (end - start) / radii
        nearest = (offsets @ along / (along @ along or 1)).clip(0, 1)[..., None] * along
        codes[box][np.square(offsets - nearest).sum(axis=-1) <= 1] = code
