"""Figures of the image plane: `summary` and `memberships`."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from pixclust.image.blocks import to_working
from pixclust.image.image import whole
from pixclust.image.paint import paint
from pixclust.plot import style
from pixclust.plot.cloud import draw_sample
from pixclust.plot.tones import Tones, opacity
from pixclust.results.rendering import color_table
from pixclust.results.segmentation import Segmentation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

#: The longest side of the maps of `summary`, in pixels: about what the figure can show.
_LARGE_SIDE = 800

#: The longest side of the smaller maps of `memberships`, in pixels.
_SMALL_SIDE = 400

#: `memberships` shows only the largest classes, so that with the map of doubt they fill a 4 x 4 grid.
_MOST_MAPS = 15

#: The most maps in a row, so that the figure fits a page.
_MOST_COLUMNS = 4

#: The limit on a map's pixels times K, which bounds the memory of its memberships.
_MOST_MEMBERSHIPS = 1 << 24


def summary(seg: Segmentation) -> Figure:
    """The image, its classes and their shares. Of a volume, the middle slice; of frames, the first."""
    small = style.checked(seg).preview(_LARGE_SIDE)
    width, height = _map_size(small, 4.4)
    figure = style.new_figure(2 * width + 2.7, max(height, min(seg.k, style.MOST_NAMED) * 0.17) + 0.5)
    original, classes, shares = figure.subplots(1, 3, width_ratios=(width, width, 2.2))
    _show(original, _original(seg, small), style.as_text(_short_name(seg)))
    _show(classes, _classes(small), style.describe(seg))
    _draw_shares(shares, seg)
    return figure


def memberships(seg: Segmentation) -> Figure:
    """How much each pixel belongs to each class, and where the model is unsure.

    A hard method's memberships are 0 or 1. It is unsure where a second center is nearly as close.
    """
    small = style.checked(seg).preview(min(_SMALL_SIDE, math.isqrt(_MOST_MEMBERSHIPS // seg.k)))
    shown = style.largest(seg, _MOST_MAPS)
    n_rows = math.ceil((len(shown) + 1) / _MOST_COLUMNS)
    n_columns = math.ceil((len(shown) + 1) / n_rows)
    width, height = _map_size(small, 2.9)
    figure = style.new_figure(n_columns * (width + 0.1) + 0.8, n_rows * (height + 0.35) + 0.4)
    figure.suptitle(style.describe(seg) + f"; the {len(shown)} largest" * (len(shown) < seg.k), fontsize=11)
    values, names = small.memberships(), style.class_names(seg)
    panels = [figure.add_subplot(n_rows, n_columns, place + 1) for place in range(len(shown) + 1)]
    for ax, number in zip(panels, shown, strict=False):
        heading = f"     {'Class ' * (not seg.names)}{names[number]}, {seg.shares[number]:.1%}"
        _show(ax, values[..., number], heading, is_share=True)
        swatch = {
            "facecolor": seg.label_colors[number] / 255,
            "edgecolor": style.ink(),
            "linewidth": 0.5,
            "pad": 1,
        }
        ax.annotate("   ", (0, 1), (2, 7), "axes fraction", "offset points", size=8, bbox=swatch)
    doubt, meaning = _doubt(small, values)
    image = _show(panels[-1], doubt, f"Unsure: {meaning}", is_share=True)
    figure.colorbar(image, ax=panels, fraction=0.03, pad=0.015, aspect=12 * n_rows).outline.set_visible(False)
    return figure


def _doubt(small: Segmentation, values: np.ndarray) -> tuple[np.ndarray, str]:
    """From 0 to 1, where the two best classes tie; and what that number is."""
    is_valid = ~np.isnan(values[..., 0])
    doubt = np.where(is_valid, 0.0, np.nan)
    model = small.model
    meaning = "second / best" if model.is_soft else "nearest / next center"
    if small.k == 1 or not is_valid.any():
        return doubt, meaning
    if model.is_soft:
        second, first = np.partition(values[is_valid], -2, axis=1)[:, -2:].T
        doubt[is_valid] = second / first
        return doubt, meaning
    scaling = model.space.scaling
    bands = scaling.local(to_working(np.asarray(small.prepared.image.data)[is_valid], model.space)).T.copy()
    centers, classes = scaling.local(model.fit.centers), np.array(model.classes or range(small.k))
    first, second = np.full((2, bands.shape[1]), np.inf, np.float32)
    for number in range(small.k):
        offsets = (bands - center[:, None] for center in centers[classes == number])
        squares = functools.reduce(np.minimum, (np.einsum("dn,dn->n", each, each) for each in offsets))
        first, second = np.minimum(first, squares), np.minimum(second, np.maximum(first, squares))
    doubt[is_valid] = np.sqrt(np.divide(first, second, out=np.ones_like(first), where=second > 0))
    return doubt, meaning


def _short_name(seg: Segmentation) -> str:
    name = seg.image.name.replace("\\", "/").rpartition("/")[2]
    return "Image" if name == "the image" else name if len(name) <= 36 else f"{name[:20]}…{name[-15:]}"


def _map_size(small: Segmentation, longest: float) -> tuple[float, float]:
    """The inches for one map, with room for its title however thin it is."""
    rows, columns = small.image.shape
    scale = longest / max(rows, columns)
    return max(columns * scale, 0.72 * longest), max(rows * scale, 0.35 * longest)


def _original(seg: Segmentation, small: Segmentation) -> np.ndarray:
    tones = Tones.of(seg.image, draw_sample(seg.scene, 4096).pixels)
    return tones.rgba(small.image, small.scene.piece(whole(small.image.shape))._replace(mask=None))


def _classes(small: Segmentation) -> np.ndarray:
    picture = paint(np.asarray(small.raster), color_table(small.label_colors))
    picture[..., 3] = np.minimum(picture[..., 3], opacity(small.image, np.asarray(small.image.data)))
    return picture


def _show(ax: Axes, picture: np.ndarray, heading: str, is_share: bool = False) -> AxesImage:
    ax.set_axis_off()
    ax.set_anchor("NW")
    ax.set(xticks=[], yticks=[])
    style.title(ax, heading, y=1)  # Left to place it, Matplotlib measures the hidden axes again and again.
    return ax.imshow(picture, cmap="magma", vmin=0, vmax=1) if is_share else ax.imshow(picture)


def _draw_shares(ax: Axes, seg: Segmentation) -> None:
    shown = style.largest(seg)
    shares, rows = seg.shares[shown], np.arange(len(shown))
    bars = ax.barh(
        rows, shares, 0.78, color=seg.label_colors[shown] / 255, edgecolor=style.ink(), linewidth=0.5
    )
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3, fontsize=8.5)
    ax.set_yticks(rows, np.array(style.class_names(seg))[shown])
    ax.set(xticks=[], xlim=(0, 1.35 * shares.max() or 1), ylim=(max(len(shown), 5) - 0.5, -0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=9)
    style.title(ax, "Shares" if len(shown) == seg.k else f"The {len(shown)} largest")
