"""The figure of a score: `confusion`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pixclust.errors import OptionError, require
from pixclust.plot import style
from pixclust.results.accuracy.score import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def confusion(score: Score) -> Figure:
    """The confusion matrix of what `Segmentation.score` returns, shaded by each true class's share."""
    if not isinstance(score, Score):
        raise OptionError(f"confusion takes what seg.score(truth) returns, not a {type(score).__name__}.")
    require("matplotlib", "plot", "pixclust.plot")
    counts = score.confusion
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    rows, columns = np.minimum(counts.shape, style.MOST_NAMED)
    figure = style.new_figure(3.6 + 0.55 * columns, 2 + 0.45 * rows)
    ax = figure.subplots()
    style.tidy(ax, "labeled as", "truth")
    ax.grid(False)
    shading = ax.imshow(100 * shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="nearest")
    figure.colorbar(shading, label="% of the true class")
    if max(counts.shape) <= style.MOST_NAMED:
        ax.set_xticks(range(columns), map(style.as_text, score.columns), rotation=40, ha="right")
        ax.set_yticks(range(rows), map(style.as_text, score.names))
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", size=8, color=color)
    style.title(ax, f"Accuracy {score.accuracy:.1%}, kappa {score.kappa:.3f}")
    return figure
