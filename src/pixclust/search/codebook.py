"""The fixed colors that every picture is reduced to. `tools/make_codebook.py` made them."""

import functools
from pathlib import Path

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.color.families import names_of, typicality
from pixclust.color.names import color_if_any
from pixclust.color.spaces import Space
from pixclust.image.blocks import as_block, to_working
from pixclust.image.scene import Flags
from pixclust.pipeline.labeling import Labeler
from pixclust.runtime.kernel import inline

N_COLORS = 256

#: The table of nearest colors knows this many bits of each channel. Its cells are far finer than the colors.
TABLE_BITS = 6

#: The radius in Lab over which a pixel's count is spread, so that a slight shift of color changes little.
_SPREAD = 5

#: The radius in CIE94 within which colors match one that is asked for.
_TOLERANCE = 7

#: The color that stands for a word's CSS value, in which graphics are drawn, passes for the word at least
#: this well. It may stand for part of another family too: that of orange also stands for golden yellow.
_SHARED = 0.4

#: A picture is shown by up to this many colors, each standing for those within this distance in Lab.
_N_MAIN, _MAIN_RADIUS = 5, 18

_LAB = Space.for_pictures("lab", 3, np.uint8)


@functools.cache
def codebook() -> np.ndarray:
    """(N_COLORS, 3) uint8 sRGB."""
    codes = Path(__file__).with_name("codebook-1.txt").read_text().replace("#", "")
    return np.frombuffer(bytes.fromhex(codes), np.uint8).reshape(N_COLORS, 3)


@functools.cache
def nearest_table() -> np.ndarray:
    """The nearest color in Lab, by the top `TABLE_BITS` of red, green and blue in that order."""
    step, side = 1 << 8 - TABLE_BITS, 1 << TABLE_BITS
    middles = np.indices((side,) * 3, np.uint8).reshape(3, -1).T * step + step // 2
    labeler = Labeler(_LAB, Fit(to_working(codebook(), _LAB)).classifier(_LAB.scaling), N_COLORS)
    labels = np.empty(len(middles), labeler.dtype)
    labeler.label(Flags.known(as_block(middles)), labels)
    return labels.astype(np.uint8)


@inline
def table_place(red: int, green: int, blue: int) -> np.uint64:
    """Where `nearest_table` has an 8-bit color."""
    drop = 8 - TABLE_BITS
    top = (np.int32(red) >> drop << TABLE_BITS | np.int32(green) >> drop) << TABLE_BITS
    return np.uint64(top | np.int32(blue) >> drop)


@functools.cache
def spreading() -> np.ndarray:
    """(N_COLORS, N_COLORS) float32: how each color's pixels are shared out. Rows sum to 1."""
    nearness = np.exp(_squared_distances() / (-2 * _SPREAD**2))
    nearness[nearness < 1e-6] = 0  # Subnormal floats are slow.
    return (nearness / nearness.sum(axis=1, keepdims=True)).astype(np.float32)


def likeness(color: tuple[int, ...]) -> np.ndarray:
    """(N_COLORS,), how well each color of the codebook passes for `color`: 1 for its nearest."""
    lab, wanted = to_working(codebook(), _LAB), to_working(np.array([color], np.uint8), _LAB)[0]
    chromas, chroma = np.hypot(*lab[:, 1:].T), np.hypot(*wanted[1:])
    plain = (lab - wanted) ** 2
    chroma_gaps, middle = (chromas - chroma) ** 2, np.sqrt(chromas * chroma)
    hue_gaps = plain[:, 1:].sum(axis=1) - chroma_gaps
    # CIE94: vivid colors may differ by more and still look alike. Lightness counts half, as shade changes it.
    gaps = plain[:, 0] / 4 + chroma_gaps / (1 + 0.045 * middle) ** 2 + hue_gaps / (1 + 0.015 * middle) ** 2
    own = gaps[plain.sum(axis=1).argmin()]
    return np.exp(np.minimum(own - gaps, 0) / (2 * _TOLERANCE**2))


def membership(name: str) -> np.ndarray:
    """(N_COLORS,), how well each color of the codebook passes for an everyday name: 1 for typical ones."""
    members = typicality(codebook(), name)
    if (fill := graphic_color(name)) is not None:
        members[fill] = max(members[fill], _SHARED)
    return members


def graphic_color(name: str) -> int | None:
    """The color of the codebook that stands for an everyday name's CSS value, if that is of its family."""
    css = color_if_any(name)
    if not css or names_of(np.array([css], np.uint8))[0].split()[-1] != name.split()[-1]:
        return None
    lab = to_working(np.array([css, *codebook()], np.uint8), _LAB)
    return int(((lab[1:] - lab[0]) ** 2).sum(axis=1).argmin())


def main_colors(shares: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """A few colors that stand for the (N_COLORS,) `shares`, each with its own; largest first."""
    near, left = _squared_distances() < _MAIN_RADIUS**2, shares / max(shares.sum(), 1e-9)
    found: list[tuple[np.ndarray, float]] = []
    while len(found) < _N_MAIN and left.any():
        group = left * near[(near * left).sum(axis=1).argmax()]
        found.append(((group @ codebook() / group.sum()).round(), float(group.sum())))
        left = left - group
    return found


@functools.cache
def _squared_distances() -> np.ndarray:
    lab = to_working(codebook(), _LAB)
    return ((lab[:, None] - lab) ** 2).sum(axis=2)
