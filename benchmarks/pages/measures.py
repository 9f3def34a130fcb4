"""How much of a generated page survives."""

import numpy as np
from scipy import ndimage

from benchmarks.pages.layout import Page

#: Pixels that touch at a corner belong to one mark.
_TOUCHING = np.ones((3, 3), bool)


def f_measure(found: np.ndarray, ink: np.ndarray) -> float:
    """The harmonic mean of precision and recall, in percent."""
    return float(200 * (found & ink).sum() / (found.sum() + ink.sum()))


def marks_kept(found: np.ndarray, page: Page) -> np.ndarray:
    """For each connected mark, down to a dot, whether any of it is black."""
    numbers, count = ndimage.label(page.lines, _TOUCHING)
    return np.bincount(numbers[found], minlength=count + 1)[1:] > 0


def lines_kept(found: np.ndarray, page: Page) -> np.ndarray:
    """For each line, the share of its ink that is black."""
    ink = np.bincount(page.lines.ravel())[1:]
    return np.bincount(page.lines[found], minlength=len(ink) + 1)[1:][ink > 0] / ink[ink > 0]


def near_scrawl(page: Page) -> np.ndarray:
    """True on handwriting and just around it, but on no type."""
    scrawl = np.isin(page.lines, page.scrawled)
    return ndimage.binary_dilation(scrawl, _TOUCHING, 3) & (scrawl | (page.lines == 0))


def shading_blackened(found: np.ndarray, page: Page) -> np.ndarray:
    """For each pixel of shading, highlight or banner that does not touch ink, whether it is black."""
    return found[page.shaded & ~ndimage.binary_dilation(page.lines, _TOUCHING)]
