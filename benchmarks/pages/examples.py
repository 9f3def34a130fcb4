"""The pages that the network is fitted to."""

from typing import NamedTuple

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

#: The shapes of pages. These widths leave few of the kernels' lanes unused.
_SHAPES = (240, 496), (496, 496), (304, 1008), (880, 1008)

#: The kinds whose type may be made large.
_LARGE_KINDS = "poster", "banner", "form", "table", "negative", "old print"

#: The kinds whose writing may differ from its ground in color alone.
_COLORED_KINDS = "banner", "form", "table", "grid", "sign"


class Mix(NamedTuple):
    """How pages are drawn.

    Attributes:
        first_seed: where their seeds start, clear of those that tests and benchmarks use.
        kinds: how often each kind is drawn, if not once.
        shapes: the share of each of `_SHAPES`.
        blank: the share that is blank.
        hard: the share of blanks whose back shows through, of `_LARGE_KINDS` in large type, and of posters
            on old paper.
        faintest_old: the least share of its contrast that an old page keeps when it is faded.
        small: the share of banners and forms whose type is small and soft.
        ruled: the share of pages that have nothing but straight lines.
        office: the share of `office.KINDS`.
        smallest_old: the least size of an old page's writing.
    """

    first_seed: int
    kinds: dict[str, float]
    shapes: tuple[float, ...]
    blank: float
    hard: float
    faintest_old: float
    small: float = 0
    ruled: float = 0
    office: float = 0
    smallest_old: float = 20


_KINDS = {"manuscript": 13, "old print": 7, "banner": 3, "inks": 3, "pencil": 1.5}
_KINDS |= dict.fromkeys(["poster", "photo", "form", "figures", "table"], 2)
USUAL = Mix(1_000_000, _KINDS, (0.62, 0.24, 0.11, 0.03), 0.08, 0, 0.15)
HARD = Mix(
    2_000_000, _KINDS | {"poster": 3, "banner": 4, "form": 4}, (0.48, 0.35, 0.1, 0.07), 0.14, 0.5, 0.35
)
SMALL = HARD._replace(first_seed=3_000_000, shapes=(0.6, 0.28, 0.08, 0.04), small=0.6)
SMALL = SMALL._replace(kinds=HARD.kinds | {"banner": 6, "form": 6, "figures": 4, "photo": 3})
RULED = SMALL._replace(first_seed=4_000_000, ruled=0.1)
OFFICE = RULED._replace(first_seed=5_000_000, shapes=(0.72, 0.2, 0.06, 0.02), hard=0.35, small=0.4)
OFFICE = OFFICE._replace(ruled=0.02, office=0.2, smallest_old=15, blank=0.12)
OFFICE = OFFICE._replace(kinds=_KINDS | {"manuscript": 18, "old print": 10, "photo": 3, "pencil": 2.5})


class Example(NamedTuple):
    """A page, and for each pixel of ink the number of its line. An old page is all one line."""

    kind: str
    pixels: np.ndarray
    lines: np.ndarray


def example(mix: Mix, number: int) -> Example:
    rng, kinds = np.random.default_rng(seed := mix.first_seed + number), layout.OLD + layout.MODERN
    if mix.ruled and rng.random() < mix.ruled:
        return _ruled(rng)
    if mix.office and rng.random() < mix.office:
        kind, shape = rng.choice(office.KINDS, p=(0.38, 0.38, 0.24)), rng.choice(_SHAPES, p=mix.shapes)
        return Example(str(kind), *office.office_page(rng, kind, tuple(shape)))
    odds = np.array([mix.kinds.get(kind, 1) for kind in kinds])
    kind = kinds[rng.choice(len(kinds), p=odds / odds.sum())]
    shape, is_old = rng.choice(_SHAPES, p=mix.shapes), kind in layout.OLD
    # Some pages are enlarged, as a scan finer than its lens is.
    zoom = between(rng, 1.1, 1.8 * (shape[0] / 240) ** 0.6) if rng.random() < 0.15 + 0.2 * is_old else 1
    height, width = (shape / zoom).astype(int)
    em = between(rng, mix.smallest_old, 80) / zoom**0.5 if is_old else between(rng, 10, 48)
    em = min(em * max(1, height / 240) ** rng.uniform(0, 0.5 if is_old else 1.3), height / 3)
    is_hard, is_small = np.random.default_rng([seed, 99]).random(2) < (mix.hard, mix.small)
    if is_hard and kind in _LARGE_KINDS and rng.random() < (0.3 if is_old else 0.8):
        em = height * (between(rng, 0.15, 0.4) if is_old else between(rng, 0.06, 0.16))
    if is_small := is_small and kind in ("banner", "form"):
        em = between(rng, 10, 24)
    # The page is cut from a larger one, so that writing and shading also run off its edges.
    top, left, bottom, right = rng.integers(height // 6, size=4) * (rng.random(4) < 0.35)
    whole, faces = (top + height + bottom, left + width + right), _FACES.get(kind, (None, *layout.FACES))
    tight = is_small and rng.random() < 0.7
    is_blank, stained = rng.random() <= mix.blank, rng.random() < 0.12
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
    shape = (240, 496) if rng.random() < 0.7 else tuple(rng.integers(40, 140, 2))
    ink, thickness = np.zeros(shape, bool), int(between(rng, 1, 6))
    for view in [[ink], [ink.T], [ink.T], [ink, ink.T]][rng.integers(4)]:
        step, (start, end) = int(between(rng, 3 * thickness + 4, 300)), rng.integers(1, shape[0] // 5, 2)
        for row in range(rng.integers(4, min(step, len(view) - 8)), len(view) - thickness, step):
            view[row : row + thickness, start:-end] = True
    colors = np.where(ink, rng.uniform(0.05, 0.7), 1)[..., None] * np.full(3, rng.uniform(0.8, 1))
    pixels = wear.scanned(rng, colors, rng.uniform(0, 0.8), between(rng, 0.5, 9), False)
    return Example("ruled", pixels, ink.astype(np.uint8))


def varied(rng: np.random.Generator, mix: Mix, page: Example) -> Example:
    """The example turned or mirrored, with another tone curve, and perhaps faded or in gray."""
    kind, is_old = page.kind, page.kind in layout.OLD
    picture, lines = Image.fromarray(page.pixels), Image.fromarray(page.lines)
    # Few are mirrored, since writing that leans backward is a hint that it shows through.
    turns = Image.Transpose.ROTATE_180, Image.Transpose.ROTATE_90, Image.Transpose.FLIP_LEFT_RIGHT
    for turn, chance in zip(turns, (0.35, 0.08, 0.03 if is_old else 0.25), strict=True):
        if rng.random() < chance:
            picture, lines = picture.transpose(turn), lines.transpose(turn)
    if rng.random() < 0.01:  # A page that is black and white already.
        picture = lines.point([255] + [0] * 255)
    elif rng.random() < 0.3 and kind not in _COLORED_KINDS:
        picture = picture.convert("L")
    tints = np.exp(rng.normal(0, 0.03, (len(picture.getbands()), 1)))
    curves = (np.arange(256) / 255) ** between(rng, 0.75, 1.35) * rng.uniform(0.75, 1.1) * tints
    if rng.random() < 0.12:
        floors = {"plain": 0.03, "negative": 0.03, "figures": 0.03, "inks": 0.3, "pencil": 0.3}
        floors |= dict.fromkeys(office.KINDS, 0.4)
        least = mix.faintest_old if is_old else floors.get(kind, 0.15)
        contrast = between(rng, least, max(0.6, 2 * least) if least > 0.1 else 0.2)
        curves = contrast * curves + (1 - contrast) * rng.uniform(0.6, 1)
    picture = picture.point((255 * curves).clip(0, 255).round().astype(int).ravel().tolist())
    return Example(kind, np.atleast_3d(np.asarray(picture)), np.asarray(lines))
