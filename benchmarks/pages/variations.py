"""Quick changes to an example, so that the fit never sees the same page twice."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from scipy import ndimage

from benchmarks.pages import layout, office, wear
from benchmarks.pages.examples import Example
from benchmarks.pages.marks import between

#: The kinds whose writing may differ from its ground in color alone.
_COLORED_KINDS = "banner", "form", "table", "grid", "sign"

#: The kinds whose palest writing would be lost out of focus.
_PALE_KINDS = "inks", "pencil", "fine print"

#: The kinds that often have light writing on a dark ground.
_LIGHT_TYPE_KINDS = "banner", "negative", "sign"


def shadowed(rng: np.random.Generator, page: Example) -> Example:
    """The example under a shadow with a wide, soft edge."""
    picture, zoom = Image.fromarray(page.pixels), between(rng, 4, 10)
    light = wear.lit(rng, (int(picture.height / zoom), int(picture.width / zoom)), 1)[..., 1]
    shadow = Image.fromarray((255 * light).clip(0, 255).astype(np.uint8))
    shadow = shadow.resize(picture.size, Image.Resampling.BILINEAR).convert("RGB")
    return page._replace(pixels=np.asarray(ImageChops.multiply(picture, shadow)))


def redacted(rng: np.random.Generator, page: Example) -> Example:
    """The example with black boxes over parts of it. They are ink, and lie on light paper."""
    pixels, lines, shape = page.pixels.copy(), page.lines.copy(), np.array(page.lines.shape)
    for _ in range(rng.integers(1, 4)):
        size = np.array([between(rng, 0.06, 0.4), between(rng, 0.06, 0.6)]) * shape
        starts = rng.uniform(0.04 * shape, 0.96 * shape - size)
        box = tuple(slice(int(start), int(start + side)) for start, side in zip(starts, size, strict=True))
        if (paper := np.percentile(pixels[box][..., 1], 35)) > 70:
            grain = rng.choice([0, 1.5, 4]) * rng.standard_normal(pixels[box].shape, np.float32)
            pixels[box] = (rng.uniform(0, 0.3) * paper + grain).clip(0, 255)
            lines[box] = 1 if page.kind in layout.OLD else 255
    return Example(page.kind, pixels, lines)


def surrounded(rng: np.random.Generator, page: Example) -> Example:
    """The middle of the example on a dark, noisy ground, which may be clipped at black."""
    shape = np.array(page.lines.shape)
    top, left, bottom, right = (rng.uniform(0, 0.3, 4) * np.tile(shape, 2) * (rng.random(4) < 0.8)).astype(
        int
    )
    sheet = np.s_[top : shape[0] - bottom, left : shape[1] - right]
    grain = between(rng, 1, 6) * rng.standard_normal((*shape, rng.choice([1, 3])), np.float32)
    pixels = (
        (rng.uniform(-3, 45) * rng.random() + grain * np.ones(3, np.float32)).clip(0, 255).astype(np.uint8)
    )
    lines = np.zeros_like(page.lines)
    pixels[sheet], lines[sheet] = page.pixels[sheet], page.lines[sheet]
    return Example(page.kind, pixels, lines)


def with_drop_shadows(rng: np.random.Generator, page: Example) -> Example:
    """The example with a dark copy behind each light letter, a little aside, as on a book cover."""
    if not (ink := page.lines > 0).any():
        return page
    gray, stroke = page.pixels[..., 1].astype(np.float32), _stroke_width(ink)
    is_light = ink & (gray > ndimage.uniform_filter(gray, int(6 * stroke) + 3))
    light_lines = np.bincount(page.lines[is_light], minlength=256) > 0.8 * np.bincount(
        page.lines[ink], None, 256
    )
    offset = np.ceil(stroke * rng.uniform(0.1, 0.5, 2)).astype(int) * (1, rng.choice([-1, 1]))
    shadow = np.roll(light_lines[page.lines], offset, (0, 1)).astype(np.float32)
    shadow = ndimage.gaussian_filter(shadow, min(3, stroke * between(rng, 0.04, 0.3))) * ~ink
    return page._replace(
        pixels=(page.pixels * (1 - rng.uniform(0.4, 0.95) * shadow[..., None])).astype(np.uint8)
    )


def _stroke_width(ink: np.ndarray) -> float:
    edges = sum(np.count_nonzero(np.diff(ink, axis=axis)) for axis in (0, 1))
    return float(2.5 * ink.sum() / max(edges, 1))


def rearranged(rng: np.random.Generator, page: Example) -> Example:
    """The example, now and then with drop shadows, black boxes or a dark ground around it."""
    if page.kind in _LIGHT_TYPE_KINDS and rng.random() < 0.3:
        page = with_drop_shadows(rng, page)
    if page.lines.any() and page.kind not in _LIGHT_TYPE_KINDS and rng.random() < 0.06:
        page = redacted(rng, page)
        page = shadowed(rng, page) if rng.random() < 0.4 else page
    return surrounded(rng, page) if page.kind != "sign" and rng.random() < 0.08 else page


def defocused(rng: np.random.Generator, page: Example) -> Example:
    """The example, `varied` and out of focus, wholly or in part. Some are overexposed, as microfilm is.

    Its dots and hairlines cannot be seen, so it counts as an old page.
    """
    ink = page.lines > 0
    if not ink.any() or page.kind in _PALE_KINDS:
        return varied(rng, page)
    stroke = _stroke_width(ink)
    blur, size = min(stroke * rng.uniform(0.25, 0.8), 3.5), max(ink.shape)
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
