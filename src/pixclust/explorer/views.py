"""The library's results as the front end draws them: indices, a color table, and a few words."""

from typing import Any, NamedTuple

import numpy as np

from pixclust.binarizing.documents import DocumentModel
from pixclust.color.names import hex_code
from pixclust.explorer.opened import Opened
from pixclust.explorer.patch import Patch
from pixclust.explorer.recipe import Recipe
from pixclust.io.writing import default_suffix
from pixclust.plot import style
from pixclust.plot.projection import axis_names
from pixclust.quantizing.saving import rgba
from pixclust.results.segmentation import Segmentation

#: The most rows in the list of classes, and the most bands and memberships that are given for a pixel.
_MOST_LISTED, _MOST_BANDS, _MOST_MEMBERSHIPS = 256, 12, 4


class Indexed(NamedTuple):
    """A raster of indices and their (n, 4) uint8 colors. An index past the last is a pixel left out."""

    raster: Any
    colors: np.ndarray

    @classmethod
    def of(cls, view: str, result: Any) -> "Indexed":
        if view == "quantize":
            return cls(result.indices, rgba(result.palette))
        return cls(result.raster, rgba(result.colors))


def suffix_of(recipe: Recipe, opened: Opened) -> str:
    """Of the file that the recipe's result is saved as."""
    if recipe.format:
        return f".{recipe.format}"
    suffix = default_suffix(opened.image, "labels")
    # PNG holds 16 bits, and there may be more regions than that.
    return ".tif" if suffix == ".png" and opened.result(recipe).raster.dtype.itemsize > 2 else suffix


def caption(recipe: Recipe, result: Any) -> dict[str, Any]:
    """A headline, a remark, and the rows of the legend."""
    view = recipe.view
    if view == "regions":
        return {"headline": f"{result.count:,} region{'s' * (result.count != 1)}", "remark": "", "legend": []}
    if view == "quantize":
        legend = [{"color": hex_code(color)} for color in result.palette]
        headline = f"{len(legend)} color{'s' * (len(legend) > 1)}"
        return {"headline": headline, "remark": f"Quality {int(result.quality)} of 100", "legend": legend}
    rows = zip(result.colors[:_MOST_LISTED], result.shares.tolist(), strict=False)
    remark = f"Why {result.k}: {result.choice.grounds}" if result.choice else ""
    if view == "binarize" and recipe.iteration is None and result.threshold is not None:
        is_local = isinstance(result.model, DocumentModel)
        remark = f"Dark up to {result.threshold:g}{' where the paper has its usual brightness' * is_local}"
    return {
        "headline": style.describe(result),
        "remark": remark,
        "legend": [{"color": hex_code(color), "share": share} for color, share in rows],
        "k": result.k,
    }


def probe(view: str, result: Any, opened: Opened, patch: Patch) -> dict[str, Any]:
    """One pixel's values, its class and its largest memberships."""
    image, indexed = opened.image, Indexed.of(view, result)
    index = int(patch.cut(indexed.raster)[0, 0])
    values = patch.cut(image.data)[0, 0, : image.n_bands]
    names = axis_names(image, "raw")
    found: dict[str, Any] = {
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
