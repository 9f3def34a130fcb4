"""The library's results as the front end draws them: indices, a color table, and a few words."""

from typing import NamedTuple

import numpy as np

from pixclust.color.names import hex_code
from pixclust.controls.code import Script
from pixclust.controls.recipe import Recipe, Result
from pixclust.controls.reports import headline, remark
from pixclust.explorer.messages import Json
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.image.image import Raster
from pixclust.io.writing import default_suffix
from pixclust.plot.projection import axis_names
from pixclust.quantizing.result import Quantized
from pixclust.quantizing.saving import rgba
from pixclust.results.regions import Regions
from pixclust.results.segmentation import Segmentation

#: The most classes in the legend; a longer list is slow to lay out.
_MOST_LISTED = 256

#: The most bands whose values fit in a pixel's tooltip.
_MOST_BANDS = 12

#: A pixel's tooltip shows only its largest memberships.
_MOST_MEMBERSHIPS = 4


class Indexed(NamedTuple):
    """A raster of indices and their (n, 4) uint8 colors. An index past the last is a pixel left out."""

    raster: Raster
    colors: np.ndarray

    @classmethod
    def of(cls, result: Result) -> "Indexed":
        if isinstance(result, Quantized):
            return cls(result.indices, rgba(result.palette))
        return cls(result.raster, rgba(result.colors))


def script_of(recipe: Recipe, opened: Opened) -> Script:
    return Script(recipe, opened.image, opened.origin, _suffix_of(recipe, opened))


def _suffix_of(recipe: Recipe, opened: Opened) -> str:
    """Of the file that the recipe's result is saved as."""
    if format := recipe.get("format"):
        return f".{format}"
    suffix = default_suffix(opened.image, "labels")
    # PNG holds 16 bits, and there may be more regions than that.
    return (
        ".tif" if suffix == ".png" and Indexed.of(opened.result(recipe)).raster.dtype.itemsize > 2 else suffix
    )


def caption(recipe: Recipe, result: Result) -> dict[str, Json]:
    """A headline, a remark, and the rows of the legend."""
    words: dict[str, Json] = {
        "headline": headline(result),
        "remark": "" if recipe.iteration is not None else remark(result),
    }
    if isinstance(result, Regions):
        return words | {"legend": []}
    if isinstance(result, Quantized):
        return words | {"legend": [{"color": hex_code(color)} for color in result.palette]}
    rows = zip(result.colors[:_MOST_LISTED], result.shares.tolist(), strict=False)
    return words | {
        "legend": [{"color": hex_code(color), "share": share} for color, share in rows],
        "k": result.k,
    }


def probe(result: Result, opened: Opened, patch: Patch) -> dict[str, Json]:
    """One pixel's values, its class and its largest memberships."""
    image, indexed = opened.image, Indexed.of(result)
    index = int(patch.cut(indexed.raster)[0, 0])
    values = patch.cut(image.data)[0, 0, : image.n_bands]
    names = axis_names(image, "raw")
    found: dict[str, Json] = {
        "values": [
            [name, f"{value:.6g}" if values.dtype.kind == "f" else str(int(value))]
            for name, value in zip(names[:_MOST_BANDS], values, strict=False)
        ],
        "moreBands": max(0, len(names) - _MOST_BANDS),
        "index": index if index < len(indexed.colors) else None,
        "memberships": [],
    }
    if found["index"] is not None and isinstance(result, Segmentation) and result.model.is_soft:
        shares = result.model.memberships_of(patch.cut(result.image.data))[0, 0]
        largest = np.argsort(-shares, kind="stable")[:_MOST_MEMBERSHIPS].tolist()
        found["memberships"] = [[number, float(shares[number])] for number in largest]
    return found
