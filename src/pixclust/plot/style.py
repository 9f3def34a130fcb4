"""What the figures share. Text and background colors follow Matplotlib's style, so dark styles work too."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pixclust.errors import OptionError, require
from pixclust.results.segmentation import Segmentation

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.patheffects import AbstractPathEffect

#: The most classes that a figure numbers and draws lines for; more would be unreadable.
MOST_NAMED = 24

_METHODS = {"kmeans": "k-means", "gmm": "Gaussian mixture", "fcm": "fuzzy c-means", "meanshift": "mean shift"}
_SPACES = {"lab": "Lab", "oklab": "Oklab", "ycbcr": "YCbCr", "raw": "raw values", "direction": "chroma"}


def checked(seg: object) -> Segmentation:
    """`seg`, if there is something to draw of it."""
    if not isinstance(seg, Segmentation):
        hint = " Pass one of them." if isinstance(seg, list) else ""
        raise OptionError(f"A plot takes what segment or binarize returns, not a {type(seg).__name__}.{hint}")
    require("matplotlib", "plot", "pixclust.plot")
    seg.check_unchanged()
    return seg


def new_figure(width: float, height: float) -> Figure:
    """An empty figure of this size in inches."""
    from pixclust.plot.figure import Plot

    return Plot(figsize=(width, height), layout="constrained")


def ink() -> str:
    """The color of text."""
    from matplotlib import rcParams

    return rcParams["text.color"]


def paper() -> str:
    """The color of the background."""
    from matplotlib import rcParams

    return rcParams["figure.facecolor"]


def describe(seg: Segmentation) -> str:
    """Such as "4 classes by k-means in Lab"."""
    method, space = seg.model.method, seg.model.basis
    classes = f"{seg.k} class{'es' * (seg.k > 1)}"
    return f"{classes} by {_METHODS.get(method, method)} in {_SPACES.get(space, space)}"


def class_names(seg: Segmentation) -> list[str]:
    return [as_text(name) for name in seg.names or map(str, range(seg.k))]


def largest(seg: Segmentation, count: int = MOST_NAMED) -> np.ndarray:
    """The numbers of the largest classes, rising."""
    return np.sort(np.argsort(-seg.counts, kind="stable")[:count])


def as_text(text: str) -> str:
    """Users' text, in which Matplotlib will find no formula and no character that a file cannot hold."""
    return "".join(letter if letter.isprintable() else "?" for letter in text).replace("$", r"\$")


def title(ax: Axes, text: str, y: float | None = None) -> None:
    ax.set_title(text, loc="left", fontsize=10.5, y=y)


def tidy(ax: Axes, x: str = "", y: str = "") -> None:
    """Label the axes, remove their frame, and give them a background against which black and white show."""
    from matplotlib.colors import to_rgb

    background = np.array(to_rgb(paper()))
    ax.set_facecolor(tuple(background + (0.5 - background) * (0.12 if background.mean() > 0.5 else 0.45)))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labelsize=8.5)
    ax.set_xlabel(x, fontsize=9.5)
    ax.set_ylabel(y, fontsize=9.5)
    ax.grid(color=paper(), linewidth=0.8)
    ax.set_axisbelow(True)


def outlined(width: float) -> list[AbstractPathEffect]:
    """Path effects that keep a line of any color visible on anything."""
    from matplotlib import patheffects

    return [
        patheffects.Stroke(linewidth=width + 2.2, foreground=paper()),
        patheffects.Stroke(linewidth=width + 0.9, foreground=ink()),
        patheffects.Normal(),
    ]


def draw_lines(ax: Axes, lines: Sequence[np.ndarray] | np.ndarray, **options: Any) -> None:
    """Draw many (corners, 2) lines as one artist. An artist for each would take milliseconds apiece."""
    from matplotlib.collections import LineCollection

    ax.add_collection(LineCollection(list(lines), joinstyle="round", **options))


def cluster_colors(seg: Segmentation) -> np.ndarray:
    """(clusters, 3) from 0 to 1. After `merge`, several clusters share their class's color."""
    return seg.label_colors[list(seg.model.classes or range(seg.k))] / 255


def mark_centers(ax: Axes, seg: Segmentation, spots: np.ndarray) -> None:
    """Draw each class's (K, axes) center as a disc in its color, with its number."""
    is_named = seg.k <= MOST_NAMED
    options: dict[str, Any] = {"depthshade": False} if spots.shape[1] == 3 else {}
    for size, colors, edge in ((290, paper(), "none"), (190, seg.label_colors / 255, ink())):
        size = size if is_named else size // 5
        options |= {"s": size, "facecolors": colors, "edgecolors": edge, "linewidths": 0.9, "zorder": 6}
        ax.scatter(*spots.T, **options)
    if not is_named:
        return
    for number, (spot, color) in enumerate(zip(spots, seg.label_colors, strict=True)):
        contrast = "black" if color @ (0.3, 0.59, 0.11) > 130 else "white"
        arguments: list[Any] = [*spot, str(number)]  # With a z on three-dimensional axes.
        ax.text(*arguments, color=contrast, size=8, ha="center", va="center_baseline", zorder=7)
