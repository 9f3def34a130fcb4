"""Tables with grids, signs, and fine print with patterns. They are for fitting, and are not measured on."""

import itertools

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from benchmarks.pages import layout, marks, wear
from benchmarks.pages.layout import LUMA, color_of
from benchmarks.pages.marks import between

KINDS = "grid", "sign", "fine print"

#: Faces with hairlines, besides the usual ones.
_FACES = None, *layout.FACES, "LiberationMono-Regular.ttf", "DejaVuSans-ExtraLight.ttf"


def office_page(rng: np.random.Generator, kind: str, shape: tuple) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, and for each pixel of ink the number of its line."""
    sheet = _Sheet(rng, shape)
    {"grid": sheet.grid, "sign": sheet.sign, "fine print": sheet.fine_print}[kind]()
    colors, cover, numbers = sheet.colors, sheet.cover, ndimage.maximum_filter(sheet.numbers, 3)
    if rng.random() < 0.35:  # Rules slope, and move from one row of pixels to the next by degrees.
        slope = rng.normal(0, 0.015)
        share = ((slope * (np.arange(shape[1]) - shape[1] / 2) + 0.5) % 1).astype(np.float32)
        colors, cover, numbers = wear.tilted(slope, colors, cover, numbers)
        colors[:-1] += share[:, None] * np.diff(colors, axis=0)
        cover[:-1] += share * np.diff(cover, axis=0)
    if rng.random() < (0.35 if kind == "sign" else 0.1):
        colors *= wear.aged(rng, shape, between(rng, 8, 40)) ** 0.4
    if rng.random() < 0.35:
        colors *= wear.lit(rng, shape, sheet.em / 2)
    is_scan = rng.random() < 0.8
    blur, noise = is_scan * rng.uniform(0, min(1.2, sheet.em / 18)), is_scan * between(rng, 0.5, 5)
    ink = cover >= np.clip(ndimage.maximum_filter(cover, 3) * 0.65, 0.2, 0.45)
    return wear.scanned(rng, colors, blur, noise, rng.random() < 0.35), numbers * ink


class _Sheet:
    def __init__(self, rng: np.random.Generator, shape: tuple) -> None:
        self.rng, self.shape, self.em = rng, shape, between(rng, 9, 24 * (shape[0] / 240) ** 1.1)
        self.paper = color_of(rng, min(0.999, rng.uniform(0.85, 1.1)), 0.15)
        self.ink = color_of(rng, rng.uniform(0.01, 0.25), 0.2)
        self.colors = np.full((*shape, 3), self.paper, np.float32)
        self.cover, self.numbers = np.zeros(shape, np.float32), np.zeros(shape, np.uint8)
        self.face, self.n_lines = _FACES[rng.integers(len(_FACES))], 0

    def grid(self) -> None:
        """Cells with rules around them. Some are shaded, some are dark, and some are empty."""
        rng, em, (height, width) = self.rng, self.em, self.shape
        top, left = (int(rng.uniform(0, 0.15) * side) for side in self.shape)
        ys = top + np.cumsum([0, *(em * rng.uniform(1.35, 2.2) * rng.choice([1, 1, 1, 2], 30))]).astype(int)
        xs = left + np.cumsum([0, *(em * rng.uniform(3, 14, 20))]).astype(int)
        ys, xs = ys[ys < height - 4], np.r_[xs[xs < width - 4 * em], width - rng.integers(5, 12)]
        shade = color_of(rng, rng.uniform(0.5, 0.95), 0.5) * self.paper
        rule = color_of(rng, rng.uniform(0.3, 0.65), 0.2) if rng.random() < 0.35 else self.ink
        grounds = []
        for y, bottom in itertools.pairwise(ys):
            ground, ink = (shade if rng.random() < 0.55 else self.paper), self.ink
            if is_head := rng.random() < 0.2:
                ground = color_of(rng, rng.uniform(0.05, 0.62))
                ink = color_of(rng, rng.uniform(0.9, 0.99), 0.2)
            elif rng.random() < 0.2:
                ink = self._unlike(ground)
            self.colors[y:bottom, xs[0] : xs[-1]] = ground
            grounds.append(ground @ LUMA)
            for x, right in itertools.pairwise(xs):
                if is_head or rng.random() < 0.75:
                    inset = int(em * rng.uniform(0.25, 0.6))
                    self._write(y, x + inset, int((right - x - 2 * inset) * rng.uniform(0.4, 1)), em, ink)
        thickness = max(0.7, em * between(rng, 0.025, 0.12))
        profile = np.clip(thickness - np.arange(int(np.ceil(thickness))), 0, 1).astype(np.float32)
        back, (has_rows, has_columns) = rng.integers(len(profile) + 1), rng.random(2) < (0.8, 0.7)
        # A rule is left out where it could not be seen.
        shows = [True, *(ground > rule @ LUMA + 0.15 for ground in grounds), True]
        for row, y in enumerate(ys):
            if has_rows and shows[row] and shows[row + 1]:
                self._print(np.tile(profile[:, None], xs[-1] - xs[0]), max(y - back, 0), xs[0], rule)
            for x in xs if has_columns and row < len(grounds) and shows[row + 1] else ():
                self._print(np.tile(profile, (ys[row + 1] - y, 1)), y, max(x - back, 0), rule)

    def sign(self) -> None:
        """Large type of any color on a ground of any other. Some lines are on panels of their own."""
        rng, (height, width) = self.rng, self.shape
        border, ground = int(between(rng, 0.01, 0.08) * height) * (rng.random() < 0.4), self.paper
        if rng.random() < 0.65:
            ground = color_of(rng, rng.uniform(0.04, 0.95), 0.8)
            self._panel(border, border, height - 2 * border, width - 2 * border, ground)
        y, ink = border + int(rng.uniform(0.01, 0.1) * height), self._unlike(ground)
        while (room := height - border - y) > 2 * self.em:
            is_large = self.n_lines == 0 or rng.random() < 0.6
            em = min(between(rng, max(25, height / 14), 1.2 * height) if is_large else self.em, 0.9 * room)
            x, self.face = border + int(rng.uniform(0.02, 0.2) * width), _FACES[rng.integers(len(_FACES))]
            length = width - border - x
            text = marks.sentence(rng, int(length / em / 0.6), 0.3)[: max(1, int(length / em / 0.7))]
            bold = rng.choice([0, 0, 0.02, 0.035]) * (em > 30)
            cover = marks.typeset(text.upper() if rng.random() < 0.4 else text, self.face, em, length, bold)
            cover = cover[cover.any(axis=1).argmax() :][: room - 2]
            tall, wide = (1 + np.flatnonzero(cover.any(axis=axis)).max(initial=0) for axis in (1, 0))
            ink = own = self._unlike(ground) if rng.random() < 0.5 else ink
            pad = int(em * between(rng, 0.12, 0.6))
            if rng.random() < 0.3 and tall + 2 * pad < room:
                left, panel = max(border, x - pad), self._unlike(ground)
                right = min(x + wide + pad, width - border) if rng.random() < 0.5 else width - left
                self._panel(y, left, tall + 2 * pad, max(right, x + wide) - left, panel)
                own, y, tall = self._unlike(panel), y + pad, tall + pad
            self._print(cover, y, x, own)
            y += tall + int(pad + (rng.random() < 0.15) * height / 2)

    def _panel(self, y: int, x: int, height: int, width: int, color: np.ndarray) -> None:
        """A ground for writing. Its corners may be round, and its color may drift."""
        rng, area = self.rng, self.colors[y : y + height, x : x + width]
        shape, radius = Image.new("1", area.shape[1::-1]), rng.uniform(0, 0.3) * min(height, width)
        ImageDraw.Draw(shape).rounded_rectangle((0, 0, *shape.size), int(radius) * (rng.random() < 0.3), 1)
        if rng.random() < 0.25:
            drift = wear.waves(rng, area.shape, max(height, width))[..., None]
            color = (color + drift * rng.normal(0, 0.04, 3).astype(np.float32)).clip(0, 1)
        np.copyto(area, color, where=np.asarray(shape)[..., None])

    def fine_print(self) -> None:
        """Thin gray type, dotted lines, staves and hatching, beside black."""
        rng, em, (height, width) = self.rng, self.em, self.shape
        y, gray = int(rng.uniform(0, 0.1) * height), color_of(rng, rng.uniform(0.3, 0.62), 0.3) * self.paper
        while height - y > 1.3 * em:
            x, ink, choice = int(rng.uniform(0.01, 0.2) * width), self.ink, rng.random()
            length, tall = int((width - x) * rng.uniform(0.4, 1)), int(1.3 * em)
            if choice < 0.62:
                self._write(y, x, length, em, gray if rng.random() < 0.75 else ink)
            elif choice < 0.75:
                leader = rng.choice([".", ". ", "-", "_", "=", "*", ":"]) * 200
                self._print(marks.typeset(leader, self.face, em, length), y, x, gray if choice < 0.7 else ink)
            elif choice < 0.85:
                tall = len(cover := marks.figure(rng, em, length))
                self._print(cover, y, x, ink)
            else:
                tall, period = int(between(rng, em, height)), between(rng, 3, 16)
                period = round(period) if rng.random() < 0.5 else period
                angle = rng.choice([0, 0, np.pi / 2, rng.uniform(0, np.pi)])
                rows, columns = np.indices((tall, length), np.float32)
                away = abs((columns * np.cos(angle) + rows * np.sin(angle) + 0.5) % period - period / 2)
                half = max(0.5, period * min(0.25, rng.uniform(0.05, 0.4)))
                self._print((half + 0.5 - away).clip(0, 1), y, x, gray if rng.random() < 0.3 else ink)
            y += tall + int(rng.uniform(0.05, 0.5) * em)

    def _unlike(self, ground: np.ndarray) -> np.ndarray:
        """A color that can be read on that ground, though it may have the same gray."""
        while True:
            step = (ink := color_of(self.rng, self.rng.uniform(0.02, 0.98), 0.8)) - ground
            if abs(step @ LUMA) + np.ptp(step) / 2 > 0.25:
                return ink

    def _write(self, y: int, x: int, width: int, em: float, ink: np.ndarray) -> None:
        text = marks.sentence(self.rng, int(width / em / 0.6), 0.35)
        text = text.upper() if self.rng.random() < 0.25 else text
        self._print(marks.typeset(text, self.face, em, max(width, 8)), y, x, ink)

    def _print(self, cover: np.ndarray, y: int, x: int, ink: np.ndarray) -> None:
        cover = cover[: self.shape[0] - y, : self.shape[1] - x]
        area = slice(y, y + cover.shape[0]), slice(x, x + cover.shape[1])
        self.colors[area] += cover[..., None] * (ink - self.colors[area])
        self.cover[area] = np.maximum(self.cover[area], cover)
        self.numbers[area][cover > 0] = self.n_lines % 255 + 1
        self.n_lines += 1
