"""The library's results as the front end draws them: indices, a color table, and a few words."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from pixclust.checks import one_of
from pixclust.color.display import picture_colors
from pixclust.color.spaces import white_level
from pixclust.controls.code import Script
from pixclust.controls.recipe import Recipe, Result
from pixclust.controls.reports import headline, remark
from pixclust.errors import DataError
from pixclust.explorer.charts import charts
from pixclust.explorer.examples import Examples, Stroke
from pixclust.explorer.messages import File, Json, Request
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.explorer.playback import Frame
from pixclust.io.writing import default_suffix
from pixclust.plot.projection import axis_names
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import rgba
from pixclust.results.regions import STYLES, Regions
from pixclust.results.segmentation import Segmentation

#: The most bands whose values fit in a pixel's tooltip.
_MOST_BANDS = 12

#: A pixel's tooltip shows only its largest memberships.
_MOST_MEMBERSHIPS = 4

#: What one index stands for, in the views that have no classes.
_NOUNS = {"regions": "Region", "quantize": "Color"}


class Shown(NamedTuple):
    """One result of an image, and how it is saved.

    Attributes:
        style: of the picture to save, as `Regions.render` takes it; None to save the labels.
    """

    opened: Opened
    recipe: Recipe
    examples: Examples | None = None
    style: str | None = None

    @classmethod
    def of(cls, opened: Opened, request: Request) -> "Shown":
        """The values are checked where they are used, and `Session.answer` reports any of a wrong type."""
        strokes = cast(Sequence[Request], request.get("strokes", ()))
        recipe = Recipe.of(
            cast(str, request["view"]),
            cast(Request, request["settings"]),
            cast(int | None, request.get("iteration")),
            has_examples=bool(strokes),
        )
        if strokes:
            shown = cls._painted(opened, recipe, strokes)
        else:
            names = cast(Sequence[str | None], request.get("names", ()))
            shown = cls(opened, recipe._replace(groups=_groups(names)))
        if recipe.get("objects"):  # The class may be gone, after a smaller K or a merge.
            number = min(cast(int, recipe.get("object_class")), cast(Segmentation, shown.classes).k - 1)
            shown = shown._replace(recipe=shown.recipe.changed(object_class=number))
        style = request.get("style") and one_of("style", request["style"], STYLES)
        return shown._replace(style=str(style)) if style in shown.styles else shown

    @classmethod
    def _painted(cls, opened: Opened, recipe: Recipe, strokes: Sequence[Request]) -> "Shown":
        """The library knows a class by its code, which is the place of its name here. The eraser's is 0."""
        names = list(dict.fromkeys(["", *(str(stroke["name"]) for stroke in strokes)]))
        examples = Examples(
            tuple(Stroke.of(opened.slicings, each, names.index(str(each["name"]))) for each in strokes)
        )
        try:
            codes = cast(Segmentation, opened.fitted(recipe.start, examples)).names or ()
        except DataError as error:
            named = re.sub(r"(?<=the class )\d+", lambda code: f'"{names[int(code[0])]}"', str(error))
            raise DataError(named) from error
        # A class that was wholly erased is not among the codes.
        return cls(
            opened, recipe._replace(groups=tuple((names[int(code)], (code,)) for code in codes)), examples
        )

    @property
    def result(self) -> Result:
        return self.opened.result(self.recipe, self.examples)

    @property
    def classes(self) -> Result:
        """The result before any objects were found in it."""
        return self.opened.classes(self.recipe, self.examples)

    @property
    def styles(self) -> tuple[str, ...]:
        """Those in which the result can be saved as a picture. Two classes, or a palette, are one already."""
        image = self.opened.image
        if len(image.shape) > 2 + image.frames:
            return ()
        if self.recipe.view == "regions" or self.recipe.get("objects"):
            return STYLES
        return ("mean",) if self.recipe.view == "segment" else ()

    def indices(self, patch: Patch) -> np.ndarray:
        """Into `colors`. An index past the last is a pixel that was left out."""
        if frame := self._gif_frame(patch):
            return patch.cut(np.broadcast_to(frame.indices, self.opened.image.shape))
        result = self.result
        return patch.cut(result.indices if isinstance(result, Quantized) else result.raster)

    def colors(self, patch: Patch) -> np.ndarray:
        """(n, 4) uint8, as the saved file has them."""
        result, image = self.result, self.opened.image
        if isinstance(result, Quantized):
            return rgba((self._gif_frame(patch) or result).palette)
        if isinstance(result, Segmentation):
            return rgba(result.colors if self.style else result.label_colors)
        is_mean = self.style and image.picture
        return rgba(picture_colors(result.means, white_level(image.dtype)) if is_mean else result.colors)

    @property
    def script(self) -> Script:
        opened, classes = self.opened, self.classes
        render = self.style == "mean" or self.style or False
        names = classes.names if isinstance(classes, Segmentation) else None
        return Script(
            self.recipe, opened.image, opened.origin, self._suffix(), render, self._examples_path(), names
        )

    def describe(self) -> dict[str, Json]:
        """The words, the legend, the charts and the code."""
        result, classes, script = self.result, self.classes, self.script
        is_finished = self.recipe.iteration is None
        return {
            "headline": headline(result),
            "remark": remark(result if isinstance(result, Quantized) else classes) if is_finished else "",
            "classes": self._class_rows(classes) if isinstance(classes, Segmentation) else [],
            "legend": "colors" if isinstance(result, Quantized) else "classes" if result is classes else None,
            "noun": "Object" if self.recipe.get("objects") else _NOUNS.get(self.recipe.view, "Class"),
            "charts": charts(result, self.recipe.iteration) if isinstance(result, Segmentation) else None,
            "styles": self.styles,
            "examples": script.examples,
            "python": script.python(),
            "command": script.command(),
        }

    def file(self) -> File:
        """What the script saves."""
        result, script = self.result, self.script
        if isinstance(result, Quantized):
            return self.opened.file(self.recipe)
        render = cast(bool, script.render)
        return File.of(lambda stream: result.save(stream, render=render, format=script.suffix[1:]))

    def save_examples(self) -> None:
        """Write the file that the script reads them from, if there are any. No file is replaced."""
        if self.examples and (path := self._examples_path()) and not Path(path).exists():
            self.examples.save(path, self.opened.image)

    def probe(self, patch: Patch) -> dict[str, Json]:
        """One pixel's place, values, class and largest memberships."""
        image, result = self.opened.image, self.result
        index = int(self.indices(patch)[0, 0])
        values = patch.cut(image.data)[0, 0, : image.n_bands]
        names = image.band_names if image.band_names and all(image.band_names) else axis_names(image, "raw")
        is_left_out = not isinstance(result, Quantized) and index >= result.nodata
        found: dict[str, Json] = {
            "place": [
                [axis.name, patch.window[axis.number].start]
                for axis in (patch.slicing.across, patch.slicing.down)
            ],
            "values": [
                [name, f"{value:.6g}" if values.dtype.kind == "f" else str(int(value))]
                for name, value in zip(names[:_MOST_BANDS], values, strict=False)
            ],
            "moreBands": max(0, len(names) - _MOST_BANDS),
            "index": None if is_left_out else index,
            "memberships": [],
        }
        if not is_left_out and isinstance(result, Segmentation) and result.model.is_soft:
            shares = result.model.memberships_of(patch.cut(result.prepared.image.data))[0, 0]
            largest = np.argsort(-shares, kind="stable")[:_MOST_MEMBERSHIPS].tolist()
            found["memberships"] = [[number, float(shares[number])] for number in largest]
        return found

    def _gif_frame(self, patch: Patch) -> Frame | None:
        is_played = self.recipe.get("format") == "gif" and self.opened.image.frames
        return self.opened.playback(self.recipe).frame(patch.window[0].start) if is_played else None

    def _class_rows(self, seg: Segmentation) -> list[Json]:
        """`members` are the classes that were merged into one, by their numbers before that."""
        members: list[list[int]] = [[] for _ in range(seg.k)]
        for member, number in enumerate(seg.model.classes or range(seg.k)):
            members[number].append(member)
        rows = zip(seg.names or [None] * seg.k, seg.shares.tolist(), members, strict=True)
        return [{"name": name, "share": share, "members": own} for name, share, own in rows]

    def _examples_path(self) -> str | None:
        """In full for a dropped file, whose code is run in a folder that the browser does not tell."""
        name = self.examples and self.examples.file_name(self.opened.origin.stem)
        return str(Path(name).absolute()) if name and self.opened.source.upload else name or None

    def _suffix(self) -> str:
        if format := self.recipe.get("format"):
            return f".{format}"
        if self.style:
            return ".png"
        suffix = default_suffix(self.opened.image, "labels")
        # A PNG has a color table only for 8 bits, and looks black without one. A download cannot be a folder.
        is_black = suffix == ".png" and cast(Segmentation | Regions, self.result).raster.dtype.itemsize > 1
        return ".tif" if is_black else suffix.replace(".zarr", ".tif")


def _groups(names: Sequence[str | None]) -> tuple[tuple[str, tuple[int, ...]], ...]:
    """From a name or None for each class. Those of one name are merged, and the classes keep their order."""
    n_listed = max((number + 1 for number, name in enumerate(names) if name), default=0)
    groups: dict[str, tuple[int, ...]] = {}
    for number, given in enumerate(names[:n_listed]):
        name = (given or "").strip() or f"class {number}"
        groups[name] = (*groups.get(name, ()), number)
    return tuple(groups.items())
