"""The image that is being explored, and the patches of it that a screen shows."""

import functools
import io
import math
import secrets
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import FileError, OptionError
from pixclust.explorer.recipe import Origin, Recipe
from pixclust.image.image import Image, Window
from pixclust.image.rasters import WINDOW_PIXELS, is_dask, load
from pixclust.image.reading import read
from pixclust.image.scene import Piece, Scene
from pixclust.plot.cloud import draw_sample
from pixclust.plot.tones import Tones
from pixclust.segmenting.result import Segmentation

#: The most pixels in a patch: more than a 4K screen has.
_MOST_PATCH_PIXELS = 12_000_000

#: A lazy raster is fetched in strips of about this many pixels, so that a patch of it holds little memory.
_STRIP_PIXELS = 16 * WINDOW_PIXELS

#: Results are kept for what is on the screen and for what is about to replace it.
_KEPT_RESULTS = 2

#: GDAL takes a file with this mark near its start for a list of other files to open.
_VIRTUAL_MARK, _HEAD_BYTES = b"<VRTDataset", 1 << 15


class Patch(NamedTuple):
    """Every `step`-th row and column of a window of one plane."""

    window: Window
    step: int

    @classmethod
    def of(cls, shape: tuple[int, ...], asked: Mapping[str, Any]) -> "Patch":
        """From a plane's number, a corner, a size and a step."""
        *leading, height, width = shape
        plane = whole_number("plane", asked.get("plane"), 0, math.prod(leading) - 1)
        window = [slice(int(index), int(index) + 1) for index in np.unravel_index(plane, leading or [1])]
        for corner, size, length in (("y", "height", height), ("x", "width", width)):
            start = whole_number(corner, asked.get(corner), 0, length - 1)
            window.append(slice(start, start + whole_number(size, asked.get(size, 1), 1, length - start)))
        step = whole_number("step", asked.get("step", 1), 1)
        if math.prod(-((part.start - part.stop) // step) for part in window) > _MOST_PATCH_PIXELS:
            raise OptionError(f"The explorer shows at most {_MOST_PATCH_PIXELS:,} pixels at once.")
        return cls(tuple(window[-len(shape) :]), step)

    def cut(self, raster: Any) -> np.ndarray:
        """The patch of a raster, as (rows, columns, ...)."""
        *planes, rows, columns = self.window
        pick: Any = (*[0] * len(planes), slice(None, None, self.step), slice(None, None, self.step))
        if isinstance(raster, np.ndarray) or is_dask(raster):
            return np.ascontiguousarray(raster[self.window][pick])
        height = self.step * max(1, _STRIP_PIXELS // (self.step * (columns.stop - columns.start)))
        strips = (slice(top, min(top + height, rows.stop)) for top in range(rows.start, rows.stop, height))
        n_axes = len(self.window)
        return np.concatenate(
            [load(raster, n_axes, (*planes, strip, columns))[pick].copy() for strip in strips]
        )


class Opened:
    """An image that is known to have pixels to cluster, and its latest results.

    Args:
        upload: the file's bytes, if `origin` has only its name.
    """

    def __init__(self, image: Image, origin: Origin, upload: bytes | None = None) -> None:
        self.image, self.origin = image, origin
        #: Tells this image from the one before it, which another tab may still be showing.
        self.key = secrets.token_hex(8)
        self._tones = Tones.of(image, draw_sample(Scene.of(image)).pixels)
        keep = functools.lru_cache(_KEPT_RESULTS)
        fitted = keep(functools.partial(_fit, image, upload or origin.file))
        #: The library's result for a recipe, at full size.
        self.result: Callable[[Recipe], Any] = keep(functools.partial(_at_iteration, fitted))

    @classmethod
    def from_upload(cls, name: str, content: bytes) -> "Opened":
        """A file that the browser sent. Its name is never opened, and neither is any that it holds."""
        stream = io.BytesIO(content)
        name = PurePath(name).name or "image"
        stream.name = f"./{name}" if name.startswith("<") else name  # Or it would pass for "<stdin>".
        if _VIRTUAL_MARK in content[:_HEAD_BYTES]:
            raise FileError(f"{name} only points to other files. Give its path when you start the explorer.")
        return cls(read(stream), Origin((name,)), content)

    def piece(self, patch: Patch) -> Piece:
        valid = self.image.valid
        return Piece(patch.window, patch.cut(self.image.data), None if valid is None else patch.cut(valid))

    def rgba(self, patch: Patch) -> np.ndarray:
        return self._tones.rgba(self.image, self.piece(patch))

    def describe(self) -> dict[str, Any]:
        image = self.image
        *leading, height, width = image.shape
        middle = [0 if image.frames and axis == 0 else length // 2 for axis, length in enumerate(leading)]
        return {
            "key": self.key,
            "name": PurePath(image.name).name if self.origin.paths else "Image",
            "width": width,
            "height": height,
            "planes": math.prod(leading),
            "plane": int(np.ravel_multi_index(middle, leading)) if leading else 0,
            "planeLabel": "Frame" if image.frames else "Slice",
            "detail": f"{image.n_bands} band{'s' * (image.n_bands > 1)}, {image.dtype.name}",
        }


def _fit(image: Image, file: str | bytes | None, recipe: Recipe) -> Any:
    result = recipe.fit(image)
    # A picture that already fits its palette is saved no larger than its file, if quantize is given that.
    return recipe.fit(file) if recipe.view == "quantize" and file and result.quality == 100 else result


def _at_iteration(fitted: Callable[[Recipe], Any], recipe: Recipe) -> Any:
    result = fitted(recipe._replace(iteration=None))
    if recipe.iteration is None:
        return result
    if not isinstance(result, Segmentation):
        raise OptionError(f"{recipe.view} has no iterations to show.")
    return result.at(whole_number("iteration", recipe.iteration))
