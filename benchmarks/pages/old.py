"""Manuscripts and old print: uneven ink on worn paper, through which the other side may show."""

from collections.abc import Sequence

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.pages import marks, wear
from benchmarks.pages.marks import between

#: How strongly old ink absorbs red, green and blue.
_BROWN = np.array([0.8, 1, 1.15], np.float32)

#: Ink ends where it has this share of a stroke's darkness. People who draw true masks include the edge.
_EDGE = 0.42


def old_page(
    rng: np.random.Generator, shape: tuple, em: float, by_hand: bool, faces: Sequence[str | None]
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels, and where the ink is. With an `em` of 0, the page is blank."""
    size = em or between(rng, 15, 60)
    hand = _Hand(rng, shape, size, by_hand, faces[rng.integers(len(faces))])
    blur = min(between(rng, 0.4, 2), size / 24)
    yellow = np.array([0, 0.12, 0.4]) * rng.uniform(-0.1, 1) + rng.normal(0, 0.02, 3)
    colors = np.full((*shape, 3), rng.uniform(0.5, 1.02) * (1 - yellow), np.float32)
    left = rng.uniform(0.03, 0.45) if rng.random() < 0.68 else rng.uniform(0.45, 0.82)
    depth = 1 - left**_BROWN ** rng.uniform(-0.5, 2)
    margins = (rng.random() < 0.3) * (rng.random(4) < 0.45) * rng.uniform(0.02, 0.25, 4) * np.repeat(shape, 2)
    unwritten = margins + (margins > 0) * 12 + rng.uniform(0, 0.2, 4) ** 1.5 * np.repeat(shape, 2)
    if rng.random() < 0.4:
        side = rng.integers(4)
        unwritten[side] = max(unwritten[side], rng.uniform(0.15, 0.7) * shape[side // 2])
    ink = np.zeros(shape, bool)
    inks = [(unwritten, depth)] if em else []
    if em and rng.random() < 0.14:  # A rubric or a later note, in another ink.
        side, other = rng.integers(2), unwritten.copy()
        unwritten[side] += (share := rng.uniform(0.25, 0.6)) * (room := shape[0] - unwritten[:2].sum())
        other[1 - side] += (1 - share) * room
        hue = np.exp(rng.normal(0, rng.choice([0.05, 0.5]), 3)) if by_hand else np.array([0.35, 1.3, 1.3])
        inks.append((other, 1 - rng.uniform(0.3, 0.68) ** hue))
    for box, shade in inks:
        cover, darkness = hand.write(box)
        colors *= 1 - darkness[..., None] * shade.astype(np.float32)
        seen = ndimage.gaussian_filter(cover, np.hypot(blur, 0.4))
        peak = ndimage.maximum_filter(seen, 5 + 2 * int(blur))
        ink |= (seen >= np.maximum(_EDGE * peak, 0.13)) | (cover > 0.6)
    if rng.random() < 0.66:
        # With no writing to compare it with, what shows through strongly or sharply is a faded page.
        strength, sharpest = (rng.triangular(0.1, 0.55, 0.72), 0.7) if em else (rng.uniform(0.05, 0.35), 1.3)
        shade = depth.mean() * _BROWN ** rng.uniform(-0.3, 1.5) * strength
        colors *= 1 - hand.shown_through(margins, sharpest)[..., None] * shade.astype(np.float32)
    colors *= wear.aged(rng, shape, size) ** np.float32(min(rng.uniform(0.3, 1.5), 2.5 * depth.mean()))
    colors *= wear.handled(rng, shape, depth.mean())
    if margins[2:].any() and rng.random() < 0.6:
        side = 2 + margins[2:].argmax()
        colors *= wear.leaves(rng, shape, margins[side])[:, :: 1 if side == 2 else -1]
        margins[side] *= rng.uniform(0.1, 0.7) * (rng.random() < 0.6)
    if margins.any():
        beyond, color = wear.surround(rng, shape, margins)
        colors += beyond * (color - colors)
    if rng.random() < 0.15:
        colors *= wear.lit(rng, shape, size)
    noise = min(between(rng, 0.5, 9), 20 * depth.mean())
    return wear.scanned(rng, colors, blur, noise, rng.random() < 0.45), ink


class _Hand:
    """A writer or a press, for both sides of a leaf. A writer with no `face` scrawls."""

    def __init__(self, rng: np.random.Generator, shape: tuple, em: float, by_hand: bool, face: str | None):
        self.rng, self.shape, self.em, self.by_hand, self.face = rng, shape, em, by_hand, face
        self.radius = max(0.6, em * between(rng, 0.022, 0.1))
        self.slant, self.fading = rng.triangular(-0.3, 0.6, 1.1), rng.uniform(0, 0.75 if by_hand else 0.5)
        self.pen = self.radius, rng.uniform(0.2, 1), self.slant, self.fading
        self.leading = rng.uniform(0.95, 1.9) if by_hand else rng.uniform(1, 1.5)
        self.bold = rng.choice([0, 0, 0.008, 0.016])

    def _line(self, em: float, width: int) -> tuple[np.ndarray, np.ndarray]:
        """The cover of a line, and the density of its ink."""
        rng = self.rng
        if self.by_hand and not self.face:
            return marks.handwriting(rng, em, width, self.pen)
        text = marks.sentence(rng, int(width / em / 0.4))
        cover = marks.typeset(text, self.face, em, width, self.bold)
        if self.by_hand:
            shear = 1, 0.6 * self.slant, -0.6 * self.slant * em, 0, 1, 0
            cover = _transformed(cover, shear)
        thickness = ndimage.gaussian_filter(cover, em / 25)
        return cover, 1 - self.fading * (1 - thickness / max(thickness.max(), 0.1)) * (0.5 + self.by_hand / 2)

    def _lines(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cover of all lines within the margins, and its darkness."""
        rng, (height, width) = self.rng, self.shape
        y, bottom, left, right = (np.array([0, height, 0, width]) + margins * [1, -1, 1, -1]).astype(int)
        cover, darkness = np.zeros((2, *self.shape), np.float32)
        while y + 1.3 * self.em <= bottom and right - left > 16:
            em = min(self.em * (between(rng, 1.3, 4) if rng.random() < 0.07 else 1), (bottom - y) / 1.3)
            length = max(8, int((right - left) * min(1, rng.uniform(0.3, 2.5))))
            x = left + int(rng.integers(right - left - length + 1) * (rng.random() < 0.4))
            line, density = (part[: height - y] for part in self._line(em, length))
            if rng.random() < 0.08:  # An underline.
                row, start = min(int(1.15 * em), len(line) - 1), rng.integers(length)
                rule = slice(row, row + round(self.radius * rng.uniform(1, 2))), slice(start, None)
                line[rule], density[rule] = 1, rng.uniform(0.6, 1)
            area = slice(y, y + len(line)), slice(x, x + length)
            cover[area] = np.maximum(cover[area], line)
            darkness[area] = np.maximum(darkness[area], line * density * rng.uniform(1 - self.fading / 3, 1))
            y += int(self.leading * em + (rng.random() < 0.1) * between(rng, em, max(em, height / 2)))
        slope = rng.normal(0, 0.012)
        tilt = 1, 0, 0, slope, 1, -slope * width / 2
        return _transformed(cover, tilt), _transformed(darkness, tilt)

    def write(self, margins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cover of the writing, and its darkness from 0 to 1, once it has spread and faded."""
        rng, shape = self.rng, self.shape
        cover, darkness = (
            ndimage.gaussian_filter(part, min(0.6, self.em / 60)) for part in self._lines(margins)
        )
        density = darkness / np.maximum(cover, 1e-3)
        rough = wear.waves(rng, shape, rng.uniform(2, 4)) * rng.uniform(0, 0.7) * cover * (1 - cover)
        cover = (1.15 * (cover + rough)).clip(0, 1)
        density *= 1 - between(rng, 0.02, 0.22) * np.abs(wear.clouds(rng, shape, between(rng, 3, 9), 0.8))
        fading = wear.step(wear.waves(rng, shape, self.em * between(rng, 0.4, 5)) * 1.5 - 1)
        density *= 1 - self.fading * rng.uniform(0.3, 0.85) * fading
        if rng.random() < 0.2:  # Ink gathers at the edges of a wide stroke.
            density *= 1 - rng.uniform(0.1, 0.45) * ndimage.gaussian_filter(cover, 1.5) ** 4
        darkness = (cover * density).clip(0, 1)
        if rng.random() < 0.45:
            halo = ndimage.gaussian_filter(darkness, self.radius * between(rng, 1, 3.5))
            darkness += rng.uniform(0.1, 0.85) * halo * (1 - darkness)
        return cover, darkness

    def shown_through(self, margins: np.ndarray, sharpest: float) -> np.ndarray:
        """The darkness of the other side's writing, up to about 1: mirrored, blurred and mottled."""
        rng, shape = self.rng, self.shape
        back = self._lines(margins[[0, 1, 3, 2]] + rng.uniform(0, 0.1, 4) * np.repeat(shape, 2))[1][:, ::-1]
        spread = max(sharpest, self.em * between(rng, 0.011, 0.08))
        near = ndimage.gaussian_filter(back, (spread, spread * rng.uniform(1, 1.4)))
        near /= max(near.max(), 0.3)
        if rng.random() < 0.55:  # Ink that has soaked through, in blots.
            blots = wear.clouds(rng, shape, self.em * between(rng, 0.1, 0.4), 0.6)
            near *= (1 + rng.uniform(0.2, 0.5) * blots).clip(0.1, 1.7)
            near = np.tanh((1.6 * near) ** rng.uniform(1, 2))
        if rng.random() < 0.25:  # Pinholes, where wet ink came off the facing page.
            near *= 1 - 0.8 * wear.step(2 * wear.waves(rng, shape, rng.uniform(2, 4)) - rng.uniform(1, 2.5))
        if rng.random() < 0.4:
            near += rng.uniform(0.2, 0.7) * ndimage.gaussian_filter(back, 3 * spread) * (1 - near)
        # Sharp show-through has come along the paper's fibers, and has their grain.
        near *= 1 + rng.uniform(0.07 / spread, 0.24) * wear.waves(rng, shape, rng.uniform(1.5, 5))
        patches = wear.clouds(rng, shape, self.em * between(rng, 0.4, 4), 0.6)
        return near.clip(0, 1.2) * np.exp(rng.uniform(0.05, 0.4) * np.minimum(patches - 0.4, 0.5))


def _transformed(plane: np.ndarray, matrix: tuple) -> np.ndarray:
    affine, bilinear = Image.Transform.AFFINE, Image.Resampling.BILINEAR
    return np.array(Image.fromarray(plane).transform(plane.shape[::-1], affine, matrix, bilinear))
