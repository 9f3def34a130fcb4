"""The pages that the network is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.pages import layout, office, wear
from benchmarks.pages.marks import between

#: Script, Gothic and old faces, from Debian's fonts-dancingscript, fonts-kristi, fonts-joscelyn,
#: fonts-dkg-handwriting, fonts-ecolier-court, fonts-blankenburg and fonts-ebgaramond.
_SCRIPTS = "DancingScript-Regular.otf", "Kristi.ttf", "Joscelyn-Regular.otf", "dkg.ttf", "Ecolier-court.ttf"
_OLD_TYPE = "Blankenburg_UNZ1A.ttf", "EBGaramond08-Regular.otf", "EBGaramond12-Italic.otf"
_FACES = {"manuscript": (None,) * 7 + _SCRIPTS, "old print": _OLD_TYPE * 3 + layout.FACES[2:9]}

#: The seeds start here, clear of those that tests and benchmarks use.
_FIRST_SEED = 1_000_000

#: The kinds whose type may be made large.
_LARGE_KINDS = "poster", "banner", "form", "table", "negative", "old print"


class Mix(NamedTuple):
    """How often each kind and each shape of page is drawn. The widths leave few of the kernels' lanes unused.

    Attributes:
        enlarged: the share of modern pages that are enlarged, as a scan finer than its lens is.
        zoom_growth: the most that they are enlarged grows with this power of their height.
    """

    kinds: dict[str, float]
    shapes: dict[tuple[int, int], float]
    enlarged: float
    zoom_growth: float


#: Pages that every level learns from.
SMALL = Mix(
    {
        "manuscript": 23,
        "old print": 12,
        "plain": 1.5,
        "table": 2.5,
        "highlighter": 1.5,
        "inks": 4,
        "poster": 2.5,
    }
    | {"banner": 3.5, "negative": 1.5, "photo": 3.5, "figures": 2, "form": 2.5, "pencil": 2.5}
    | {"grid": 4, "sign": 4.5, "fine print": 2.5, "ruled": 1},
    {(240, 496): 72, (496, 496): 20, (304, 1008): 5, (880, 1008): 3},
    0.15,
    0.6,
)

#: Whole sheets, for the shared levels alone. No small page has room for the letters of a poster.
LARGE = Mix(
    {
        "manuscript": 1,
        "old print": 1,
        "table": 1.5,
        "highlighter": 0.5,
        "poster": 6,
        "banner": 3,
        "negative": 1,
    }
    | {"photo": 2, "figures": 2.5, "form": 2, "grid": 1, "sign": 10},
    {(704, 1008): 2.5, (1408, 1008): 4, (1504, 2032): 2, (2032, 1504): 1, (2544, 3056): 0.4},
    0.35,
    0.2,
)

#: The shares of pages that are blank; that are in large type, or have a back that shows through if they are
#: blank; and, of banners and forms, that are in small and soft type.
_BLANK, _HARD, _SMALL_TYPE = 0.12, 0.4, 0.4


class Example(NamedTuple):
    """A page, and for each pixel of ink the number of its line. An old page is all one line."""

    kind: str
    pixels: np.ndarray
    lines: np.ndarray


def _drawn(rng: np.random.Generator, odds: dict) -> Any:
    return list(odds)[rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]


def example(mix: Mix, number: int) -> Example:
    rng = np.random.default_rng(seed := _FIRST_SEED * (1 + (mix is LARGE)) + number)
    kind, shape = _drawn(rng, mix.kinds), np.array(_drawn(rng, mix.shapes))
    if kind == "ruled":
        return _ruled(rng)
    if kind in office.KINDS:
        return Example(kind, *office.office_page(rng, kind, tuple(shape)))
    is_old = kind in layout.OLD
    is_enlarged = rng.random() < mix.enlarged + 0.2 * is_old
    zoom = between(rng, 1.1, 1.8 * (shape[0] / 240) ** mix.zoom_growth) if is_enlarged else 1
    height, width = (shape / zoom).astype(int)
    em = between(rng, 16, 80) / zoom**0.5 if is_old else between(rng, 10, 48)
    em = min(em * max(1, height / 240) ** rng.uniform(0, 0.5 if is_old else 1.2), height / 3)
    is_hard, is_small = rng.random(2) < (_HARD, _SMALL_TYPE)
    if is_hard and kind in _LARGE_KINDS and rng.random() < (0.3 if is_old else 0.8):
        em = height * (between(rng, 0.15, 0.4) if is_old else between(rng, 0.06, 0.16))
    if is_small := is_small and kind in ("banner", "form"):
        em = between(rng, 10, 24)
    # The page is cut from a larger one, so that writing and shading also run off its edges.
    top, left, bottom, right = rng.integers(height // 6, size=4) * (rng.random(4) < 0.35)
    whole, faces = (top + height + bottom, left + width + right), _FACES.get(kind, (None, *layout.FACES))
    tight = is_small and rng.random() < 0.7
    is_blank, stained = rng.random() <= _BLANK, rng.random() < 0.12
    page = layout.page(kind, seed, whole, em * (not is_blank), faces, stained, is_blank and is_hard, tight)
    pixels, lines = (part[top : top + height, left : left + width] for part in (page.pixels, page.lines))
    if is_small:
        blur = rng.uniform(0.2, 0.7)
        pixels = ndimage.gaussian_filter(pixels, (blur, blur, 0))
    if is_hard and kind == "poster":
        paper = wear.aged(rng, lines.shape, em) ** 0.6 * wear.handled(rng, lines.shape, 0.5)
        pixels = (pixels * paper * rng.uniform(0.7, 1) ** np.array([0.7, 1, 2])).clip(0, 255).astype(np.uint8)
    lines, size = lines.astype(np.uint8), tuple(shape[::-1])
    if zoom > 1:
        ink = np.array(Image.fromarray((lines > 0) * np.uint8(255)).resize(size)) > 127
        wider = Image.fromarray(ndimage.maximum_filter(lines, 3)).resize(size, Image.Resampling.NEAREST)
        pixels, lines = np.array(Image.fromarray(pixels).resize(size)), ink * np.array(wider)
    return Example(kind, pixels.copy(), lines)


def _ruled(rng: np.random.Generator) -> Example:
    """Sharp, even lines, which the folds and the edges of an old book are not. Some pages are tiny."""
    shape = (240, 496) if rng.random() < 0.7 else tuple(2 * rng.integers(20, 70, 2))
    ink, thickness = np.zeros(shape, bool), int(between(rng, 1, 6))
    for view in [[ink], [ink.T], [ink.T], [ink, ink.T]][rng.integers(4)]:
        step, (start, end) = int(between(rng, 3 * thickness + 4, 300)), rng.integers(1, shape[0] // 5, 2)
        for row in range(rng.integers(4, min(step, len(view) - 8)), len(view) - thickness, step):
            view[row : row + thickness, start:-end] = True
    colors = np.where(ink, rng.uniform(0.05, 0.7), 1)[..., None] * np.full(3, rng.uniform(0.8, 1))
    pixels = wear.scanned(rng, colors, rng.uniform(0, 0.8), between(rng, 0.5, 9), False)
    return Example("ruled", pixels, ink.astype(np.uint8))
