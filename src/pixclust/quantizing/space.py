"""Where a picture's colors are compared, opacity included, and where their errors add up.

A pixel is taken as it looks over middle gray, and its opacity is a fourth dimension. A squared distance is
then the mean of those over black and over white.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import NO_TOE, OKLAB_AXES, OKLAB_CONES, Scaling, Space
from pixclust.color.transforms import (
    Opponent,
    about_middle,
    cube_root,
    encoded_light,
    linear_light,
    mix,
    unmix,
)
from pixclust.runtime.kernel import Const, Kernel, inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    cast,
    floor,
    fma,
    lane_numbers,
    load,
    scratch,
    splat,
    store,
    take,
    where,
)
from pixclust.runtime.properties import cached_property

#: The space "auto" is Oklab after adding this much stray light. Without it, dark tones take too many colors.
_GLARE = 0.0035
#: Its weights for L, a and b: a wrong hue over a wide area shows more than Oklab's distance says.
_AXIS_WEIGHTS = (1.0, 1.2, 1.4)

#: The length of the opacity axis. Over black or over white, a change of opacity shows half as much on average
#: as the step from black to white.
ALPHA_WEIGHT = 0.5

#: A rotation of RGB, so that in every space the first axis is brightness.
_RAW_AXES = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]]) / np.sqrt(3)
_NO_CURVE = np.float32(np.inf), np.float32(1), np.float32(0)

#: The largest code of each channel in 8 bits.
_ALL_LEVELS = np.full(4, 255)


class Optics(NamedTuple):
    """An `Opponent`, whose cones see linear light or, if not `linear`, the sRGB values themselves."""

    opponent: Opponent
    linear: bool


@dataclass(frozen=True)
class PaletteSpace(Space):
    """A space for RGBA bytes in which black and white are 1 apart. `alpha` adds the fourth dimension."""

    alpha: bool = False

    @classmethod
    def named(cls, name: str, alpha: bool) -> "PaletteSpace":
        return cls(name, (0.0,) * 4, (1 / 255,) * 4, alpha)

    @property
    def n_dims(self) -> int:
        return 3 + self.alpha

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling()

    @property
    def optics(self) -> Optics:
        return _optics(self.name)

    @cached_property
    def transform(self) -> tuple[Kernel, object]:
        return _to_working, self.optics

    def level_step(self, pixels: np.ndarray) -> float:
        return 1 / 255

    def values(self, colors: np.ndarray) -> np.ndarray:
        """The (n, dimensions) float32 values of packed colors."""
        values = np.empty((len(colors), self.n_dims), np.float32)
        _to_values(np.ascontiguousarray(colors, np.uint32), self.optics, values)
        return values

    def colors(self, values: np.ndarray, levels: np.ndarray = _ALL_LEVELS) -> np.ndarray:
        """The nearest packed colors to float32 values, with `levels` as the largest code of each channel."""
        colors = np.empty(len(values), np.uint32)
        _to_colors(values, self.optics, *_inverses(self.name), levels, colors)
        return colors


@functools.cache
def _inverses(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The matrix that undoes the axes but for their constants, and `about_middle` rows that undo the cones.

    They are rounded, so that a gray stays exactly gray.
    """
    opponent = _optics(name).opponent
    axes = unmix(opponent.axes, np.eye(3) + opponent.axes[:, 3]).T.round(9)
    cones = unmix(opponent.cones, np.eye(4, 3)).T.round(9)
    rows = about_middle(cones[:, :3] - cones[:, 3:], cones[:, 3].tolist())
    return np.ascontiguousarray(axes, np.float32), np.ascontiguousarray(rows)


@functools.cache
def _optics(name: str) -> Optics:
    sizes = Const(3), Const(3)
    if name == "auto":
        axes = OKLAB_AXES * np.array(_AXIS_WEIGHTS)[:, None] / (np.cbrt(1 + _GLARE) - np.cbrt(_GLARE))
        return Optics(Opponent(about_middle(OKLAB_CONES, _GLARE), *NO_TOE, about_middle(axes), *sizes), True)
    if name in ("lab", "oklab"):
        opponent = Space.for_pictures(name, 3, np.uint8).transform[1]
        return Optics(opponent._replace(axes=opponent.axes / (100 if name == "lab" else 1)), True)
    axes = (
        about_middle(_RAW_AXES) if name == "raw" else Space.for_pictures(name, 3, np.uint8).transform[1] / 255
    )
    return Optics(Opponent(about_middle(np.eye(3)), *_NO_CURVE, axes, *sizes), False)


@inline
def to_light(group: np.ndarray, optics: Optics) -> None:
    """From RGBA, 0 to 1, to what adds up when neighboring pixels blur together."""
    opacity = load(group, 3)
    for band in range(3):
        shown = fma(load(group, band) - 0.5, opacity, 0.5)
        store(group, band, linear_light(shown) if optics.linear else shown)
    red, green, blue = load(group, 0), load(group, 1), load(group, 2)
    for band in range(3):
        store(group, band, mix(optics.opponent.cones, band, red, green, blue))
    store(group, 3, opacity * ALPHA_WEIGHT)


@inline
def light_of(color: Lanes, optics: Optics, group: np.ndarray) -> None:
    """Write what `to_light` makes of packed colors."""
    for band in range(4):
        store(group, band, cast(cast(color >> 8 * band & 255, np.int32), np.float32) * (1 / 255))
    to_light(group, optics)


@inline
def from_light(group: np.ndarray, optics: Optics) -> None:
    """The rest of the way to working values. Light far below black counts as a little below."""
    space = optics.opponent
    for band in range(3):
        light = max(load(group, band), space.cones[band, 3] * np.float32(0.5))
        store(
            group, band, where(light > space.toe, cube_root(light), fma(light, space.slope, space.intercept))
        )
    x, y, z = load(group, 0), load(group, 1), load(group, 2)
    for axis in range(3):
        store(group, axis, mix(space.axes, axis, x, y, z))


@inline
def _to_working(group: np.ndarray, optics: Optics) -> None:
    to_light(group, optics)
    from_light(group, optics)


@kernel
def _to_values(colors: np.ndarray, optics: Optics, values: np.ndarray) -> None:
    group = scratch((4, LANES), np.float32)
    for start in range(0, len(colors), LANES):
        light_of(load(colors, start), optics, group)
        from_light(group, optics)
        for lane in range(min(LANES, len(colors) - start)):
            for dim in range(values.shape[1]):
                values[start + lane, dim] = group[dim, lane]


@kernel
def _to_colors(
    values: np.ndarray,
    optics: Optics,
    axes: np.ndarray,
    cones: np.ndarray,
    levels: np.ndarray,
    colors: np.ndarray,
) -> None:
    """`axes` and `cones` are what `_inverses` gives."""
    n_dims, space = values.shape[1], optics.opponent
    light = scratch((3, LANES), np.float32)
    for start in range(0, len(colors), LANES):
        first = min(lane_numbers() + start, len(colors) - 1) * n_dims
        x, y, z = take(values, first), take(values, first + 1), take(values, first + 2)
        x, y, z = x - space.axes[0, 3], y - space.axes[1, 3], z - space.axes[2, 3]
        for band in range(3):
            mixed = fma(y, axes[band, 1], fma(z, axes[band, 2], x * axes[band, 0]))
            store(light, band, _expanded(mixed, space) if optics.linear else mixed)
        opacity = splat(np.float32(1))
        if n_dims == 4:
            opacity = min(max(take(values, first + 3) * (1 / ALPHA_WEIGHT), 1e-6), 1)
        color = _byte(opacity, levels[3]) << 24
        for band in range(3):
            channel = mix(cones, band, load(light, 0), load(light, 1), load(light, 2))
            channel = encoded_light(channel) if optics.linear else channel
            color |= _byte(min(max((channel - 0.5) / opacity + 0.5, 0), 1), levels[band]) << 8 * band
        store(colors, start, where(color >> 24 != 0, color, 0))


@inline
def _expanded(root: Lanes, space: Opponent) -> Lanes:
    cube = root * root * root
    return where(cube > space.toe, cube, (root - space.intercept) / space.slope)


@inline
def _byte(channel: Lanes, most: int) -> Lanes:
    """From 0 to 1, to the nearest byte that stands for one of the codes up to `most`."""
    code = floor(fma(channel, np.float32(most), 0.5))
    return cast(cast(fma(code, np.float32(255 / most), 0.5), np.int32), np.uint32)
