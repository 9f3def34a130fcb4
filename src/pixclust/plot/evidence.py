"""Figures of how a model came about: `trajectory` and `choice`."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

import numpy as np

from pixclust.choose.rule import Choice
from pixclust.errors import DataError
from pixclust.image.selection import band_numbers
from pixclust.plot import style
from pixclust.plot.cloud import Cloud
from pixclust.plot.projection import Along, axis_names
from pixclust.plot.values import draw_dots
from pixclust.results.segmentation import Segmentation

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OBJECTIVES = {"gmm": "log-likelihood", "fcm": "fuzzy sum of squares"}

_ACCENT = "#2a7de1"

#: The most bands for which a spectrum has a dot and a tick for each; more would overlap.
_MOST_MARKED_BANDS = 16


def objective_name(seg: Segmentation) -> str:
    """What the method's `history` measures."""
    return _OBJECTIVES.get(seg.model.method, "sum of squares")


def trajectory(seg: Segmentation, space: str | None = None, along: Along = None) -> Figure:
    """The centers' paths from the start, and the objective at each iteration. Axes are as in `scatter`."""
    if not style.checked(seg).history:
        raise DataError("There are no iterations to draw: these labels did not come straight from a fit.")
    cloud = Cloud.of(seg, space, along, (2,))
    if (paths := cloud.paths()) is None:
        if not cloud.follows_values:
            raise DataError("Centers of features have no path in the image's bands. Omit space and along.")
        raise DataError(f"Centers that were fitted without brightness have no path in {space}. Omit space.")
    figure = style.new_figure(10.5, 4.6)
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    iterations, centers = np.arange(len(paths)), cloud.centers()
    if paths.shape[2] == 1:
        paths = np.stack(np.broadcast_arrays(iterations[:, None], paths[..., 0]), axis=-1)
        centers = np.column_stack([np.full(seg.k, iterations[-1]), centers])
        style.tidy(left, "iteration", cloud.projection.labels[0])
        _whole_ticks(left)
    else:
        draw_dots(left, cloud, alpha=0.25)
    _draw_paths(left, paths, style.cluster_colors(seg))
    left.scatter(
        *paths[0].T, s=32, c=style.paper(), edgecolors=style.ink(), marker="s", zorder=5, label="start"
    )
    style.mark_centers(left, seg, centers)
    left.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0, frameon=False, fontsize=8.5)
    style.title(left, style.describe(seg))

    right.plot(iterations, [step.objective for step in seg.history], "o-", color=_ACCENT, markersize=3.5)
    style.tidy(right, "iteration", objective_name(seg))
    _whole_ticks(right)
    right.yaxis.set_major_formatter("{x:.5g}")  # The default puts a power of ten where the title is.
    ending = "Converged" if seg.converged else "Stopped"
    style.title(right, f"{ending} after {iterations[-1]} iteration{'s' * (len(iterations) != 2)}")
    return figure


def choice(seg: Segmentation) -> Figure:
    """The evidence for K, if a rule chose it, and each class's values band by band."""
    cloud = Cloud.of(style.checked(seg), "raw", band_numbers(seg.image)[0], (1,))
    if seg.choice and seg.choice.scores:
        figure = style.new_figure(10.5, 4.4)
        evidence, spectra = figure.subplots(1, 2)
        _draw_evidence(evidence, seg.choice)
    else:
        figure = style.new_figure(7.5, 4.4)
        spectra = figure.subplots()
    _draw_spectra(spectra, cloud)
    heading = f"{style.describe(seg)}: {seg.choice.grounds if seg.choice else 'no rule chose K'}"
    figure.suptitle(textwrap.fill(heading, int(11.5 * figure.get_figwidth())), fontsize=10.5)
    return figure


def _draw_paths(ax: Axes, paths: np.ndarray, colors: np.ndarray) -> None:
    """A line through each cluster's (iterations, clusters, 2) places; for a few, with a dot at each."""
    effects = style.outlined(1.4)
    style.draw_lines(ax, paths.transpose(1, 0, 2), colors=colors, linewidths=1.4, path_effects=effects)
    if len(colors) <= style.MOST_NAMED:
        fills = np.tile(colors, (len(paths), 1))
        x, y = paths.reshape(-1, 2).T
        ax.scatter(x, y, s=14, c=fills, edgecolors=style.ink(), linewidths=0.5, zorder=3)


def _draw_evidence(ax: Axes, found: Choice) -> None:
    ax.plot(*zip(*sorted(found.scores.items()), strict=True), "o-", color=_ACCENT, markersize=4)
    ax.axvline(found.k, color=style.ink(), linewidth=1, label=f"K = {found.k}")
    if found.threshold is not None:
        ax.axhline(found.threshold, color=style.ink(), linestyle=":", linewidth=1, label="threshold")
    ax.legend(loc="best", frameon=False, fontsize=8.5)
    style.tidy(ax, "K", textwrap.fill(found.measure, 50))
    _whole_ticks(ax)
    style.title(ax, f'The evidence for k="{found.rule}"')


def _draw_spectra(ax: Axes, cloud: Cloud) -> None:
    """Each class's center, within the range of the middle half of its pixels."""
    seg = cloud.seg
    bands, colors, names = np.array(band_numbers(seg.image)), seg.label_colors / 255, style.class_names(seg)
    is_few = len(bands) <= _MOST_MARKED_BANDS
    places = np.arange(len(bands)) if is_few else bands
    for number in style.largest(seg):
        members, color = cloud.sample.pixels[cloud.labels == number].astype(float), colors[number]
        center = seg.centers[number]
        low, high = np.percentile(members, (25, 75), axis=0) if len(members) else (center, center)
        if len(bands) == 1:
            ax.bar(number, high - low, 0.6, low, color=color, edgecolor=style.ink(), linewidth=0.5)
            continue
        ax.fill_between(places, low, high, color=color, alpha=0.22, linewidth=0)
        line = {"color": color, "linewidth": 1.6, "markersize": 4, "label": names[number]}
        effects = style.outlined(1.6) if seg.image.picture else None
        ax.plot(places, center, "o-" if is_few else "-", path_effects=effects, **line)
    axes = axis_names(seg.image, "raw")
    if len(bands) == 1:
        style.mark_centers(ax, seg, np.column_stack([np.arange(seg.k), seg.centers]))
        style.tidy(ax, "class", axes[0])
        _whole_ticks(ax)
    else:
        if is_few:
            ax.set_xticks(places, [name.removeprefix("band ") for name in axes])
        ax.legend(
            loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=8.5, ncols=1 + (seg.k > 12)
        )
        style.tidy(ax, "band", "value")
    style.title(ax, "Each class's center, and the middle half of its pixels")


def _whole_ticks(ax: Axes) -> None:
    ax.locator_params("x", integer=True, min_n_ticks=1)
