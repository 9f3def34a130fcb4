"""The pages that the network is fitted to."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageFilter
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

#: The kinds whose writing may differ from its ground in color alone.
_COLORED_KINDS = "banner", "form", "table", "grid", "sign"

#: The kinds whose palest writing would be lost out of focus.
_PALE_KINDS = "inks", "pencil", "fine print"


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


def shadowed(rng: np.random.Generator, page: Example) -> Example:
    """The example under a shadow with a wide, soft edge."""
    picture, zoom = Image.fromarray(page.pixels), between(rng, 4, 10)
    light = wear.lit(rng, (int(picture.height / zoom), int(picture.width / zoom)), 1)[..., 1]
    shadow = Image.fromarray((255 * light).clip(0, 255).astype(np.uint8))
    shadow = shadow.resize(picture.size, Image.Resampling.BILINEAR).convert("RGB")
    return page._replace(pixels=np.asarray(ImageChops.multiply(picture, shadow)))


def defocused(rng: np.random.Generator, page: Example) -> Example:
    """The example, `varied` and out of focus, wholly or in part. Some are overexposed, as microfilm is.

    Its dots and hairlines cannot be seen, so it counts as an old page.
    """
    ink = page.lines > 0
    if not ink.any() or page.kind in _PALE_KINDS:
        return varied(rng, page)
    stroke = 2.5 * ink.sum() / sum(np.count_nonzero(np.diff(ink, axis=axis)) for axis in (0, 1))
    blur, size = min(float(stroke) * rng.uniform(0.25, 0.8), 3.5), max(ink.shape)
    is_part = rng.random() < 0.45  # As where water has washed the ink out.
    left = rng.uniform(0.35, 1) if is_part else 1
    worn = _worn(rng, page.pixels, ink, stroke, left) if rng.random() < 0.65 else page.pixels
    soft = np.asarray(Image.fromarray(worn).filter(ImageFilter.GaussianBlur(blur)), np.float32)
    seen = ndimage.gaussian_filter(ink.astype(np.float32), blur)
    halo = seen >= np.maximum(0.7 * ndimage.maximum_filter(seen, 5 + 2 * int(blur)), 0.2)
    if is_part:
        focus = wear.step(between(rng, 2, 12) * wear.waves(rng, ink.shape, size))
        soft += focus[..., None] * (page.pixels - soft)
        halo &= focus < 0.5
    if page.kind not in layout.OLD and not is_part and rng.random() < 0.7:
        patches = wear.waves(rng, ink.shape, size / 2)
        soft = 255 - (255 - soft) * (rng.uniform(0.35, 0.9) * np.exp(0.2 * patches))[..., None]
    pixels = wear.scanned(rng, soft / 255, 0, between(rng, 0.5, 3.5), rng.random() < 0.5)
    page = Example(page.kind, pixels, (ink | halo).astype(np.uint8))
    return varied(rng, page, faded=0)._replace(kind="old print")


def _worn(
    rng: np.random.Generator, pixels: np.ndarray, ink: np.ndarray, stroke: float, left: float
) -> np.ndarray:
    """The pixels with patchy ink, as from worn type. At most the share `left` of it remains."""
    nearest = ndimage.distance_transform_edt(ndimage.maximum_filter(ink, 3), None, False, True)
    ground = pixels[tuple(nearest)].astype(np.float32)
    patches = wear.waves(rng, ink.shape, stroke * between(rng, 1.5, 6))
    density = left * np.exp(rng.uniform(0.1, 0.45) * np.minimum(patches - 1.2, 0))
    return (ground + density[..., None] * (pixels - ground)).astype(np.uint8)


def varied(rng: np.random.Generator, page: Example, faded: float = 0.12) -> Example:
    """The example turned or mirrored, with another tone curve. Some are gray, and a share are `faded`."""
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
    if rng.random() < faded:
        floors = {"plain": 0.03, "negative": 0.03, "figures": 0.03, "inks": 0.3, "pencil": 0.3}
        floors |= dict.fromkeys(office.KINDS, 0.4)
        least = 0.35 if is_old else floors.get(kind, 0.15)
        contrast = between(rng, least, max(0.6, 2 * least) if least > 0.1 else 0.2)
        curves = contrast * curves + (1 - contrast) * rng.uniform(0.6, 1)
    picture = picture.point((255 * curves).clip(0, 255).round().astype(int).ravel().tolist())
    return Example(kind, np.atleast_3d(np.asarray(picture)), np.asarray(lines))
