"""Whole pages of each kind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from benchmarks.pages import marks, wear
from benchmarks.pages.marks import between
from benchmarks.pages.old import old_page

OLD = "manuscript", "old print"
MODERN = "plain", "table", "highlighter", "inks", "poster", "banner", "negative", "photo", "figures", "form"
MODERN += ("pencil",)

#: The fonts of Debian's fonts-dejavu and fonts-liberation.
FACES = (
    *(
        f"DejaVu{name}.ttf"
        for name in ("Sans", "Sans-Bold", "Serif", "Serif-Bold", "Serif-Italic", "SansMono")
    ),
    *(f"LiberationSerif-{name}.ttf" for name in ("Regular", "Bold", "Italic")),
    *(f"LiberationSans-{name}.ttf" for name in ("Regular", "Bold")),
)

#: The weights of red, green and blue in gray.
LUMA = np.array([0.299, 0.587, 0.114])

#: How strongly ink that shows through absorbs red, green and blue.
_BROWN = np.array([0.8, 1, 1.15])

#: What yellow, green, pink, orange and blue highlighters let through.
_HIGHLIGHTERS = (1, 0.95, 0.2), (0.45, 0.95, 0.35), (1, 0.5, 0.75), (1, 0.68, 0.25), (0.4, 0.8, 1)


class Page(NamedTuple):
    """A generated page.

    Attributes:
        pixels: uint8 RGB.
        lines: for each pixel of ink the number of its line, from 1; elsewhere 0.
        shaded: true on shading, highlights and banners, under the ink too.
        text: what was typeset.
        scrawled: the numbers of the lines that are handwritten, and so not in `text`.
    """

    pixels: np.ndarray
    lines: np.ndarray
    shaded: np.ndarray
    text: str
    scrawled: Sequence[int] = ()


def page(
    kind: str,
    seed: int,
    shape: tuple,
    em: float,
    faces: Sequence[str | None] = (None,),
    stained: bool = False,
    backed: bool = False,
    tight: bool = False,
) -> Page:
    """A page of a kind in `OLD` or `MODERN`, whose body type is `em` pixels. If that is 0, it is blank.

    Every old page has stains, and so does one modern page in ten, or each that is `stained`. The other side
    of some shows through, and of each modern one that is `backed`. A `tight` page's banners are like the
    heads of tables: one line of body type, with no padding.
    """
    rng = np.random.default_rng([seed, (OLD + MODERN).index(kind)])
    if kind in OLD:
        pixels, ink = old_page(rng, shape, em, kind == "manuscript", faces)
        return Page(pixels, ink.astype(np.int16), np.zeros(shape, bool), "")
    size = em or between(rng, 15, 60)
    framed = rng.random() < (0.5 if kind == "photo" else 0.2 if kind == "plain" else 0)
    margins = framed * (rng.random(4) < 0.5) * rng.uniform(0.02, 0.25, 4) * np.repeat(shape, 2)
    sheet = _Sheet(rng, kind, shape, size, faces)
    if em:
        sheet.fill(margins, tight)
    colors = sheet.colors
    if rng.random() < 0.15 or backed:
        colors *= sheet.shown_through()
    if rng.random() < 0.1 or stained:
        colors *= wear.aged(rng, shape, size) ** 0.4
    if margins.any():
        beyond, color = wear.surround(rng, shape, margins)
        colors += beyond * (color - colors)
    if kind == "photo" or rng.random() < 0.15:
        colors *= wear.lit(rng, shape, size)
    lines, shaded = sheet.lines, sheet.shaded
    if kind == "photo" or rng.random() < 0.2:
        colors, lines, shaded = wear.tilted(rng.normal(0, 0.025), colors, lines, shaded)
    noise = between(rng, 1, 7) if kind == "photo" else between(rng, 0.5, 6) * (rng.random() < 0.85)
    pixels = wear.scanned(rng, colors, sheet.blur, noise, kind == "photo" or rng.random() < 0.4)
    return Page(pixels, lines, shaded, "\n".join(sheet.text), sheet.scrawled)


def color_of(rng: np.random.Generator, luma: float, colored: float = 0.7) -> np.ndarray:
    """A color of that luma: gray, or with the chance `colored` of any hue."""
    hue = rng.standard_normal(3)
    hue -= hue @ LUMA
    room = np.min(np.where(hue > 0, 1 - luma, -luma) / hue)
    return luma + hue * room * (rng.uniform(0.4, 1) if rng.random() < colored else 0.05)


class _Sheet:
    """A page while it is written, from the top down."""

    def __init__(self, rng: np.random.Generator, kind: str, shape: tuple, em: float, faces: Sequence) -> None:
        self.rng, self.kind, self.shape, self.em, self.faces = rng, kind, shape, em, faces
        self.face = faces[rng.integers(len(faces))]
        blur = rng.uniform(0.3, 1.6) if kind == "photo" else rng.uniform(0, 1.1)
        self.blur = min(blur, em / 24) * max(1, em / 60) ** rng.random()
        self.paper = color_of(rng, min(1, rng.uniform(0.85, 1.04)) - 1e-3, 0.2)
        self.ink = color_of(rng, rng.uniform(0.01, 0.25), 0.2)
        radius = max(0.6, em * between(rng, 0.025, 0.085))
        self.pen = radius, rng.uniform(0.3, 1), rng.uniform(-0.3, 1), rng.uniform(0, 0.6)
        if kind == "pencil":
            self.pen = max(0.6, radius * 0.7), *self.pen[1:3], self.pen[3] / 2
        if kind == "negative":
            self.paper, self.ink = (
                color_of(rng, rng.uniform(0.01, 0.35), 0.5),
                color_of(rng, rng.uniform(0.75, 0.99), 0.3),
            )
        self.colors = np.full((*shape, 3), self.paper, np.float32)
        self.lines, self.shaded = np.zeros(shape, np.int16), np.zeros(shape, bool)
        self.text: list[str] = []
        self.scrawled: list[int] = []
        self.n_lines = 0

    def fill(self, margins: np.ndarray, tight: bool = False) -> None:
        """Write blocks of a few lines, each in one style, inside the margins."""
        rng, (height, width) = self.rng, self.shape
        inset = margins + (margins > 0) * 12 + rng.uniform(0, 0.2, 4) ** 1.5 * np.repeat(self.shape, 2)
        y, bottom, left, right = (np.array([0, height, 0, width]) + inset * [1, -1, 1, -1]).astype(int)
        leading = rng.uniform(1.3, 1.8)
        while y + 1.3 * self.em <= bottom:
            y = self._block(y, bottom, left, right, leading, tight)
            if rng.random() < 0.12:
                y += int(between(rng, self.em, max(self.em, height / 2)))

    def _block(self, y: int, bottom: int, left: int, right: int, leading: float, tight: bool) -> int:
        rng, kind, em, face, ink = self.rng, self.kind, self.em, self.face, self.ink
        is_form = kind == "form"  # Its rows and banners are mostly empty.
        if is_form:
            kind = "table" if rng.random() < 0.65 else "banner"
        n_lines, ground, bold, by_hand = rng.integers(1, 4), None, 0.0, False
        special = self.n_lines == 0 if kind == "poster" and rng.random() < 0.6 else rng.random() < 0.55
        if special and (kind == "poster" or rng.random() < (0.3 if kind == "negative" else 0.12)):
            em = min(
                between(rng, 2, 16) * em if kind == "poster" else between(rng, 1.5, 6) * em,
                (bottom - y) / 1.35,
            )
            face, n_lines = self.faces[rng.integers(len(self.faces))], 1
            bold = rng.choice([0, 0.02, 0.035]) if kind == "poster" else 0
            if kind != "negative" and rng.random() < 0.7:
                ink = color_of(rng, rng.uniform(0.1, 0.7)) * self.paper
        elif rng.random() < 0.15 and em > 20:
            em *= 0.7
        if special and kind in ("inks", "photo"):
            ink, by_hand = color_of(rng, rng.uniform(0.25, 0.76), 0.6) * self.paper, rng.random() < 0.25
            n_lines = rng.integers(1, 7)
        elif kind == "pencil" and (special or self.pen[1] > 0.8):  # Some pages have nothing else.
            ink, by_hand = color_of(rng, rng.uniform(0.5, 0.84), 0.15) * self.paper, rng.random() < 0.6
        elif special and kind == "negative":
            ink = color_of(rng, rng.uniform(0.6, 0.9))
        elif special and kind == "table":
            ground = color_of(rng, 0.96 - 0.52 * rng.random() ** 1.4, 0.5) * self.paper
        elif special and kind == "banner":
            ground, ink = color_of(rng, rng.uniform(0.02, 0.55)), color_of(rng, rng.uniform(0.85, 0.99), 0.3)
            if rng.random() < 0.15:  # The color differs more than the gray does.
                ground, ink = rng.permutation([[0.85, 0.15, 0.15], [0.2, 0.65, 0.3], [0.25, 0.4, 0.95]])[:2]
            n_lines *= rng.choice([1, 1, 1, 3])
            em = max(em, min(em * between(rng, 0.6, 5), (bottom - y) / 2.2))
            if tight:
                n_lines, em = 1, self.em
        elif special and kind == "figures":
            cover = marks.figure(rng, min(em, (bottom - y) / 5), right - left)[: bottom - y]
            self._print(cover, y, left, ink)
            return y + len(cover) + int(em / 2)
        pitch, pad = round(leading * em), int(rng.uniform(0.2, 0.8) * em) * (kind == "banner")
        pad *= not (tight and ground is not None)
        n_lines = min(n_lines, int((bottom - y - 2 * pad - 1.3 * em) // pitch) + 1)
        if n_lines < 1:
            return bottom
        if ground is not None:
            n_lines = 1 if is_form and rng.random() < 0.6 else n_lines
            if kind == "banner" and rng.random() < 0.4:
                left, right = (
                    left + int(rng.uniform(0, 0.4) * (right - left)),
                    right - int(rng.uniform(0, 0.2) * (right - left)),
                )
            span = slice(None) if kind == "banner" and rng.random() < 0.25 else slice(left, right)
            area = slice(y, y + n_lines * pitch + 2 * pad), span
            self.colors[area], self.shaded[area] = ground, True
            if rng.random() < 0.2:  # What a scanner leaves of a halftone screen.
                rows, columns = np.indices(self.shaded[area].shape) * rng.uniform(1.2, 2.6)
                self.colors[area] += (rng.uniform(0.02, 0.1) * np.sin(rows) * np.sin(columns))[..., None]
        for line in range(n_lines):
            top = y + pad + line * pitch
            inner = min(int(em / 2), (right - left) // 4) * (kind in ("table", "banner"))
            width = max(8, int((right - left - 2 * inner) * min(1, rng.uniform(0.35, 1.8))))
            if is_form:
                width = max(8, int(width * rng.uniform(0.1, 0.6)))
                if ground is not None and ground @ LUMA > 0.62 and rng.random() < 0.3:
                    continue
            if kind == "highlighter" and special:
                self._highlight(top, left, width, em)
            if by_hand:
                cover, density = marks.handwriting(rng, em, width, self.pen)
                self._print(cover[: bottom - top], top, left, ink, density[: bottom - top], grainy=True)
                self.scrawled.append(self.n_lines)
            else:
                text = marks.sentence(rng, int(width / em / 0.62), 0.7 if kind == "table" else 0.1)
                self.text.append(text := text.upper() if bold and rng.random() < 0.5 else text)
                text = text.replace(" ", "    ") if kind == "table" and width < 12 * em else text
                cover = marks.typeset(text, face, em, right - left - inner, bold)
                self._print(cover, top + (pitch - len(cover)) // 2 * (ground is not None), left + inner, ink)
        if kind == "table" and rng.random() < 0.35:
            rule = np.ones((n_lines * pitch, max(1, round(self.em * between(rng, 0.03, 0.1)))), np.float32)
            for x in (left, right - rule.shape[1]):
                self._print(rule, y, x, self.ink)
        y += n_lines * pitch + 2 * pad
        if rng.random() < (0.4 if kind == "table" else 0.06) and y + em / 4 < bottom:
            rule = np.ones((max(1, round(self.em * between(rng, 0.03, 0.12))), right - left), np.float32)
            self._print(rule, y, left, self.ink)
            y += len(rule)
        return y + pad

    def _highlight(self, top: int, left: int, width: int, em: float) -> None:
        rng = self.rng
        start = left + int(rng.uniform(0, 0.5) * width * (rng.random() < 0.6))
        area = (
            slice(top + int(em / 9), top + int(1.3 * em)),
            slice(start, start + int(rng.uniform(0.3, 1) * width)),
        )
        streaks = 1 + rng.uniform(0, 0.1) * wear.waves(rng, self.shaded[area].shape, 4 * em, 0.05)
        self.colors[area] *= np.array(_HIGHLIGHTERS[rng.integers(5)]) ** (
            rng.uniform(0.5, 1.1) * streaks[..., None]
        )
        self.shaded[area] = True

    def _print(
        self,
        cover: np.ndarray,
        y: int,
        x: int,
        ink: np.ndarray,
        density: np.ndarray | float = 1,
        grainy: bool = False,
    ) -> None:
        rng = self.rng
        cover = cover[: self.shape[0] - y, : self.shape[1] - x]
        area = slice(y, y + cover.shape[0]), slice(x, x + cover.shape[1])
        if grainy:
            density = density * (1 - between(rng, 0.02, 0.16) * np.abs(wear.clouds(rng, cover.shape, 5, 0.8)))
        self.colors[area] += (cover * density).clip(0, 1)[..., None] * (ink - self.colors[area])
        self.n_lines += 1
        # A stroke thinner than a pixel covers under half of any, and is ink all the same.
        least = np.clip(ndimage.maximum_filter(cover, 3) * 0.65, 0.2, 0.45)
        self.lines[area][cover >= least] = self.n_lines

    def shown_through(self) -> np.ndarray:
        """The share of light that is left by the writing on the other side: fainter and more blurred."""
        rng = self.rng
        back = _Sheet(rng, "plain", self.shape, self.em, self.faces)
        back.pen, back.face, back.blur = self.pen, self.face, 0
        back.fill(np.zeros(4))
        spread = max(0.7, self.em * between(rng, 0.012, 0.07)) * 2
        cover = ndimage.gaussian_filter((back.lines[:, ::-1] > 0).astype(np.float32), spread)
        patches = wear.clouds(rng, self.shape, self.em * between(rng, 0.3, 3), 0.6)
        cover *= 1 + rng.uniform(0, 0.2) * wear.waves(rng, self.shape, rng.uniform(1.5, 5))
        cover *= np.exp(rng.uniform(0.1, 0.5) * np.minimum(patches - 0.5, 0.7)) / np.clip(cover.max(), 0.5, 1)
        depth = np.clip(1 - self.ink / self.paper, 0, 1) * _BROWN ** rng.uniform(0, 1)
        strength = rng.uniform(0.03, 0.16)
        return 1 - cover[..., None] * (strength * depth).astype(np.float32)
