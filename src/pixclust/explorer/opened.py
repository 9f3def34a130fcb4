"""The image that is being explored, and its latest results."""

import functools
import io
import math
import secrets
from collections.abc import Callable
from pathlib import PurePath

import numpy as np

from pixclust.controls.code import Origin
from pixclust.controls.recipe import Recipe, Result
from pixclust.errors import FileError
from pixclust.explorer.messages import Json
from pixclust.explorer.patch import Patch
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Scene
from pixclust.io.reading import read
from pixclust.plot.cloud import draw_sample
from pixclust.plot.tones import Tones
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import png_original

#: Results are kept for what is on the screen and for what is about to replace it.
_KEPT_RESULTS = 2

#: GDAL treats a file with this text near its start as a list of other files to open.
_VIRTUAL_MARK = b"<VRTDataset"

#: How far into an upload that text is searched for.
_HEAD_BYTES = 1 << 15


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
        # Read now, since the file may be changed or moved while it is explored.
        png = png_original(upload or origin.file, image)
        fitted = keep(functools.partial(_fit, image, png))
        #: The library's result for a recipe, at full size.
        self.result: Callable[[Recipe], Result] = keep(lambda recipe: recipe.finished(fitted(recipe.start)))

    @classmethod
    def from_upload(cls, name: str, content: bytes) -> "Opened":
        """A file that the browser sent. Its name is never opened, and neither is any that it holds."""
        name = PurePath(name).name or "image"
        if _VIRTUAL_MARK in content[:_HEAD_BYTES]:
            raise FileError(f"{name} only points to other files. Give its path when you start the explorer.")
        stream = io.BytesIO(content)
        stream.name = f"./{name}" if name.startswith("<") else name  # Or it would pass for "<stdin>".
        return cls(read(stream), Origin((name,)), content)

    def rgba(self, patch: Patch) -> np.ndarray:
        image = self.image
        valid = None if image.valid is None else patch.cut(image.valid)
        return self._tones.rgba(image, Piece(patch.window, patch.cut(image.data), valid))

    def describe(self) -> dict[str, Json]:
        image = self.image
        *leading, height, width = image.shape
        middle = [0 if image.frames and axis == 0 else length // 2 for axis, length in enumerate(leading)]
        bands = f"{image.n_bands} band{'s' * (image.n_bands > 1)}{' and alpha' * image.alpha}"
        return {
            "key": self.key,
            "name": PurePath(image.name).name if self.origin.paths else "Image",
            "width": width,
            "height": height,
            "planes": math.prod(leading),
            "plane": int(np.ravel_multi_index(middle, leading)) if leading else 0,
            "planeLabel": "Frame" if image.frames else "Slice",
            "detail": f"{bands}, {image.dtype.name}",
        }


def _fit(image: Image, png: bytes | None, recipe: Recipe) -> Result:
    result = recipe.fit(image)
    return result.no_larger_than(png) if isinstance(result, Quantized) else result
