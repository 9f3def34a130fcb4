"""Matplotlib figures of a `Segmentation`. Matplotlib is imported when the first one is drawn.

`tones`, `projection`, `cloud` and `borders` work out what there is to show. The rest draw it.
"""

from pixclust.plot.accuracy import confusion
from pixclust.plot.evidence import choice, trajectory
from pixclust.plot.maps import memberships, summary
from pixclust.plot.saving import check_target, save
from pixclust.plot.values import histogram, scatter

__all__ = [
    "check_target",
    "choice",
    "confusion",
    "histogram",
    "memberships",
    "save",
    "scatter",
    "summary",
    "trajectory",
]
