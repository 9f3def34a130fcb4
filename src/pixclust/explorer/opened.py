"""The image that is being explored, and its latest results."""

import functools
import secrets
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import cast

import numpy as np

from pixclust.checks import one_of
from pixclust.controls.code import Origin
from pixclust.controls.form import Form
from pixclust.controls.recipe import Recipe, Result
from pixclust.controls.table import VIEWS
from pixclust.errors import DataError
from pixclust.explorer.examples import Examples
from pixclust.explorer.messages import File, Json, Request
from pixclust.explorer.patch import Patch
from pixclust.explorer.playback import Playback
from pixclust.explorer.slicing import slicings
from pixclust.explorer.source import Source
from pixclust.image.image import Image
from pixclust.image.scene import Piece, Scene
from pixclust.image.selection import band_numbers
from pixclust.plot.cloud import draw_sample
from pixclust.plot.tones import Tones
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import png_original

#: Results are kept for what is on the screen and for what is about to replace it.
_KEPT_RESULTS = 2


class Opened:
    """An image that is known to have pixels to cluster, and its latest results.

    Args:
        source: what it was read from; by default, the image itself.

    Attributes:
        key: tells this image from the one before it, which another tab may still be showing.
        fitted, classes, result: the three steps of a recipe, given that and any examples. `fitted` takes
            the recipe's `start`.
        file, playback: for a recipe of Quantize, its file; and that read back, if it is an animated GIF.
    """

    def __init__(self, image: Image, origin: Origin, source: Source | None = None) -> None:
        self.image, self.origin, self.source = image, origin, source or Source(image)
        self.key, self.slicings = secrets.token_hex(8), slicings(image)
        self._sample = draw_sample(Scene.of(image)).pixels
        self._tones, self._layouts = Tones.of(image, self._sample), self.source.layouts()
        # Read now, since the file may be changed or moved while it is explored.
        png = png_original(self.source.content if self.source.upload else origin.file, image)
        keep = functools.lru_cache(_KEPT_RESULTS)
        self.fitted = fitted = keep(functools.partial(_fit, image, png, self._tones))
        self.classes = classes = keep(lambda recipe, examples: recipe.classes(fitted(recipe.start, examples)))
        self.result = result = keep(lambda recipe, examples=None: recipe.last_step(classes(recipe, examples)))
        self.file = file = keep(
            lambda recipe: File.of(functools.partial(result(recipe, None).save, format=recipe.get("format")))
        )
        self.playback = keep(lambda recipe: Playback(result(recipe, None), file(recipe).content))

    @classmethod
    def of(cls, source: Source, origin: Origin) -> "Opened":
        image, reading = source.read_any_way(origin.reading)
        return cls(image, replace(origin, reading=reading), source)

    def again(self, asked: Request) -> "Opened":
        """The same source in another `layout`, with all its bands; or else with other `bands`."""
        reading = {name: value for name, value in self.origin.reading.items() if name != "bands"}
        if "layout" in asked:
            reading.pop("alpha", None)
            reading |= self._layouts[one_of("layout", asked["layout"], self._layouts)]
        elif bands := asked.get("bands"):
            reading["bands"] = tuple(cast(list[Json], bands))
        return Opened(self.source.read(reading), replace(self.origin, reading=reading), self.source)

    def rgba(self, patch: Patch) -> np.ndarray:
        image = self.image
        valid = None if image.valid is None else patch.cut(image.valid)
        return self._tones.rgba(image, Piece(patch.window, patch.cut(image.data), valid))

    def describe(self) -> dict[str, Json]:
        image, first = self.image, self.slicings[0]
        lengths = [
            *first.size,
            *(length for axis, length in enumerate(image.shape) if axis not in first.numbers),
        ]
        bands = f"{image.n_bands} band{'s' * (image.n_bands > 1)}{' and alpha' * image.alpha}"
        chosen = cast(Json, self.origin.reading.get("bands", ()))
        return {
            "key": self.key,
            "name": PurePath(image.name).name if self.origin.paths else "Image",
            "detail": f"{' × '.join(map(str, lengths))}, {bands}, {image.dtype.name}",  # noqa: RUF001
            "slicings": [slicing.describe() for slicing in self.slicings],
            "forms": {view: self._form(view) for view in VIEWS},
            "bands": chosen if chosen or (image.n_bands > 1 and not image.picture) else None,
            "layouts": list(self._layouts),
            "layout": self._layout(),
        }

    def _form(self, view: str) -> Json:
        form = Form.of(view, self.image, self._sample)
        controls = [asdict(control) for control in form.controls]
        for control in controls:
            # JSON would turn the keys of the choices into text.
            control["choices"] = control["choices"] and list(control["choices"].items())
            control["barred"] = form.barred[control["name"]]
        return controls

    def _layout(self) -> str | None:
        """The label of the layout that the image was read in."""
        n_axes, axis = len(self.image.shape) + 1, self.origin.reading.get("channel_axis", -1)
        wanted = None if axis is None else cast(int, axis) % n_axes
        for label, reading in self._layouts.items():
            if (reading["channel_axis"], reading.get("alpha", self.image.alpha)) == (
                wanted,
                self.image.alpha,
            ):
                return label
        return None


def _fit(image: Image, png: bytes | None, tones: Tones, recipe: Recipe, examples: Examples | None) -> Result:
    if recipe.view == "quantize":
        _check_picture(image, tones)
        return cast(Quantized, recipe.fit(image)).no_larger_than(png)
    return recipe.fit(image, examples=examples.codes(image)) if examples else recipe.fit(image)


def _check_picture(image: Image, tones: Tones) -> None:
    """Refuse what `quantize` would, but with a remedy on the page."""
    if len(image.shape) > 2 + image.frames:
        raise DataError(f"Quantize is for pictures and animations, but {image.name} is a volume.")
    if image.n_bands not in (1, 3):
        shown = ",".join(
            str(band_numbers(image)[channel]) for channel in tones.bands[: 1 if image.n_bands < 3 else 3]
        )
        raise DataError(
            f"Quantize needs 1 or 3 bands, but {image.name} has {image.n_bands}. "
            f"Choose them under Bands, such as {shown}."
        )
