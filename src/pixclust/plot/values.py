"""Figures of the pixels' values: `histogram` and `scatter`."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

import numpy as np

from pixclust.checks import whole_number
from pixclust.errors import OptionError
from pixclust.plot import style
from pixclust.plot.borders import border_lines
from pixclust.plot.cloud import Cloud
from pixclust.plot.projection import Along
from pixclust.plot.tones import Tones
from pixclust.results.segmentation import Segmentation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from mpl_toolkits.mplot3d import Axes3D

#: More dots than this only hide each other.
_MOST_DOTS = 12_000

#: The most classes whose borders are drawn, as each is traced on a grid of its own.
_MOST_BORDERS = 64

#: A Gaussian is drawn only above this fraction of its peak, so that tails do not pile up along the axis.
_FAINT_TAIL = 1 / 300

#: The most thresholds that get a label; more would overlap.
_MOST_THRESHOLDS = 11


def histogram(
    seg: Segmentation,
    space: str | None = None,
    along: Along = None,
    *,
    bins: int = 128,
    ax: Axes | None = None,
) -> Figure:
    """The pixels' values stacked by class, with the thresholds of one band and the Gaussians of a mixture.

    Args:
        space, along: as in `scatter`, for one axis.
        bins: the most bins. For integers, each holds the same whole number of levels.
        ax: Matplotlib axes to draw on, instead of a new figure.
    """
    cloud = Cloud.of(style.checked(seg), space, along, (1,))
    edges, shares = found = cloud.histogram(whole_number("bins", bins, 1, 4096))
    ax = ax or style.new_figure(7.5, 3.8).subplots()
    totals = 100 * shares.sum(axis=0)
    _draw_stacks(ax, edges, 100 * shares, seg.label_colors / 255)
    ax.plot(edges.repeat(2), [0, *totals.repeat(2), 0], color=style.ink(), linewidth=0.5, alpha=0.6)
    _draw_gaussians(ax, cloud, edges)
    height = 122 * found.ceiling
    if (peak := totals.max()) > height:
        top = edges[totals.argmax() + 1], 0.85 * height
        ax.annotate(
            f"reaches {peak:.0f}%", top, (4, 0), textcoords="offset points", rotation=90, size=8.5, va="top"
        )
    ax.set(xlim=_padded(edges[0], edges[-1]), ylim=(0, height))
    _draw_thresholds(ax, cloud)
    style.mark_centers(ax, seg, cloud.lifted(cloud.centers(), 0.93 * height))
    style.tidy(ax, cloud.projection.labels[0], "% of pixels")
    style.title(ax, style.describe(seg))
    return cast("Figure", ax.figure)


def scatter(
    seg: Segmentation,
    space: str | None = None,
    along: Along = None,
    *,
    by_class: bool | None = None,
    borders: bool | None = None,
    ellipses: bool | None = None,
    ax: Axes | None = None,
) -> Figure:
    """A sample of the pixels as dots, with the centers. One band is drawn against its place in the image.

    Args:
        space: any space of `segment`, or "rgb". By default the model's; for one band, the image's values.
        along: two or three axes: names such as ("Cb", "Cr") or ("PC1", "PC2", "PC3"), or band numbers.
            By default the two widest, or for more than three bands the first principal components.
        by_class: color the dots by class. By default only a picture's pixels keep their own colors.
        borders: draw where the classes meet. By default, in two dimensions for up to 64 classes.
        ellipses: draw two deviations around each class. By default, for a mixture.
        ax: Matplotlib axes to draw on, instead of a new figure.
    """
    cloud = Cloud.of(style.checked(seg), space, along, (2, 3))
    n_axes = len(cloud.projection.names)
    has_borders = n_axes < 3 and seg.k <= _MOST_BORDERS
    if borders and not has_borders:
        raise OptionError(f"borders cannot apply to three axes, or to more than {_MOST_BORDERS} classes.")
    if ellipses and n_axes == 1:
        raise OptionError("ellipses cannot apply to one band. histogram draws its Gaussians.")
    if ax is None:
        ax = style.new_figure(6.6, 5.4).add_subplot(projection="3d" if n_axes == 3 else None)
    elif (ax.name == "3d") != (n_axes == 3):
        raise OptionError('ax must have projection="3d" if along names three axes, and only then.')
    bounds = draw_dots(ax, cloud, by_class)
    if has_borders and borders is not False:
        if n_axes == 1:
            _draw_thresholds(ax, cloud)
        else:
            lines = border_lines(cloud, bounds)
            style.draw_lines(ax, lines, colors=style.paper(), linewidths=1.3, zorder=2)
            style.draw_lines(ax, lines, colors=style.ink(), alpha=0.6, linewidths=0.6, zorder=3)
    if ellipses is None:
        ellipses = n_axes > 1 and cloud.gaussians() is not None
    if ellipses:
        rings = cloud.ellipses()
        # A gap after each ring lets one line draw them all, in two dimensions or three.
        corners = np.pad(rings, ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, n_axes).T
        ax.plot(*corners, color=style.paper(), linewidth=2.4, alpha=0.7, zorder=4)
        ax.plot(*corners, color=style.ink(), linewidth=0.9, zorder=5)
    style.mark_centers(ax, seg, cloud.lifted(cloud.centers()))
    style.title(ax, style.describe(seg))
    return cast("Figure", ax.figure)


def draw_dots(ax: Axes, cloud: Cloud, by_class: bool | None = None, alpha: float = 0.7) -> np.ndarray:
    """Draw the pixels on labeled axes, and return the axes' bounds."""
    seg, (names, bounds) = cloud.seg, cloud.labels_and_bounds()
    spots, pixels = cloud.dots(_MOST_DOTS), cloud.sample.pixels[:_MOST_DOTS]
    if by_class is None:
        by_class = not seg.image.picture
    colors = (
        seg.label_colors[cloud.labels[:_MOST_DOTS]] if by_class else Tones.of(seg.image, pixels).rgb(pixels)
    )
    options = {"s": 5, "c": colors / 255, "alpha": alpha, "linewidths": 0, "rasterized": True}
    ax.set(**{f"{axis}lim": tuple(span) for axis, span in zip("xyz", bounds, strict=False)})
    if len(names) == 3:
        space = cast("Axes3D", ax)
        space.computed_zorder = False
        ax.scatter(*spots.T, depthshade=False, **options)
        ax.set(xlabel=names[0], ylabel=names[1], zlabel=names[2])
        space.set_box_aspect(None, zoom=0.9)
        ax.tick_params(labelsize=8)
    else:
        ax.scatter(*spots.T, **options)
        style.tidy(ax, *names)
    return bounds


def _draw_stacks(ax: Axes, edges: np.ndarray, heights: np.ndarray, colors: np.ndarray) -> None:
    """Stack the (K, bins) heights. Each class is one outline, from its first bin to its last."""
    from matplotlib.collections import PolyCollection

    tops, outlines = heights.cumsum(axis=0), []
    shown = np.flatnonzero(heights.any(axis=1))
    for top, own in zip(tops[shown], heights[shown], strict=True):
        first, last = np.flatnonzero(own)[[0, -1]]
        x = edges[first : last + 2].repeat(2)[1:-1]
        upper, lower = (level[first : last + 1].repeat(2) for level in (top, top - own))
        outlines.append(np.column_stack([np.append(x, x[::-1]), np.append(upper, lower[::-1])]))
    ax.add_collection(PolyCollection(outlines, facecolors=colors[shown], linewidths=0))


def _draw_gaussians(ax: Axes, cloud: Cloud, edges: np.ndarray) -> None:
    values = np.linspace(edges[0], edges[-1], 512)
    if (curves := cloud.curves(values, edges[1] - edges[0])) is None:
        return
    lines = [np.column_stack([values, 100 * curve])[curve >= curve.max() * _FAINT_TAIL] for curve in curves]
    colors = style.cluster_colors(cloud.seg)
    style.draw_lines(ax, lines, colors=colors, linewidths=1.4, path_effects=style.outlined(1.4))
    ax.plot(values, 100 * curves.sum(axis=0), "--", color=style.ink(), linewidth=1)


def _draw_thresholds(ax: Axes, cloud: Cloud) -> None:
    thresholds = cloud.thresholds()
    ax.vlines(thresholds, 0, 1, style.ink(), ":", linewidth=1, transform=ax.get_xaxis_transform())
    if 0 < len(thresholds) <= _MOST_THRESHOLDS:
        decimals = max(0, 3 - int(np.floor(np.log10(np.ptp(ax.get_xlim())))))
        top = ax.secondary_xaxis("top")
        top.set_ticks(thresholds, [f"{round(value, decimals):.10g}" for value in thresholds])
        top.tick_params(length=0, labelsize=8.5)
        top.spines[:].set_visible(False)


def _padded(low: float, high: float) -> tuple[float, float]:
    return low - (high - low) / 40, high + (high - low) / 40
