"""The arithmetic of the color spaces: kernels that convert a group in place, and their inverses in NumPy."""

import functools
from typing import NamedTuple

import numpy as np

from pixclust.runtime.kernel import Const, in_strips, inline
from pixclust.runtime.lanes import Lanes, cast, fma, load, reinterpret, splat, sqrt, store, where

#: sRGB is linear up to here, and a power of 2.4 above.
_SRGB_KNEE = 0.04045

#: t ** 0.8 from t = 0.3 to 1, highest power first, within 2e-6. With u = t * t, u ** 2.4 is u * u times this.
_POWER_SERIES = (-0.11954958, 0.55842265, -1.12206172, 1.29566330, -1.02990452, 1.38603094, 0.03139894)

#: Subtracting a third of a float's bits from this gives its inverse cube root within 4%.
_INVERSE_CBRT_BITS = 0x54A2_1D2A


class Opponent(NamedTuple):
    """A space like Lab: three mixtures of linear light are compressed by a cube root, then mixed again.

    Both matrices are rewritten by `about_middle`, so that a gray has a chroma of exactly 0.
    """

    cones: np.ndarray  # (3, 4): the mixtures, and a constant to add
    toe: np.float32  # below this a straight line replaces the cube root
    slope: np.float32
    intercept: np.float32
    axes: np.ndarray  # (dimensions, 4): the second mixtures, and a constant to add
    n_bands: Const
    n_dims: Const


def about_middle(matrix: np.ndarray | list[list[float]], constants: list[float] | float = 0) -> np.ndarray:
    """Rewrite rows that multiply (x, y, z) as rows that multiply (x - y, y, z - y, 1)."""
    rows = np.column_stack([matrix, np.broadcast_to(constants, len(matrix))])
    rows[:, 1] = rows[:, :3].sum(axis=1).round(4)
    return rows.astype(np.float32)


def unmix(rows: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """The (n, 3) values that `about_middle` rows turn into `mixed`. A single row stands for grays."""
    rows = rows.astype(float)
    if len(rows) == 1:
        return np.repeat((mixed - rows[0, 3]) / rows[0, 1], 3, axis=1)
    values = (mixed - rows[:, 3]) @ _inverse(rows[:, :3].tobytes())
    values[:, ::2] += values[:, 1:2]
    return values


@functools.cache
def _inverse(matrix: bytes) -> np.ndarray:
    return np.linalg.inv(np.frombuffer(matrix).reshape(3, 3)).T


@inline
def mix(rows: np.ndarray, row: int, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Apply one `about_middle` row to lanes."""
    return fma(x - y, rows[row, 0], fma(z - y, rows[row, 2], fma(y, rows[row, 1], rows[row, 3])))


@inline
def linear_light(encoded: Lanes) -> Lanes:
    """Undo sRGB's curve on lanes from 0 to 1. A polynomial is faster than a table, and serves every depth."""
    encoded = min(max(encoded, 0), 1)
    u = fma(encoded, 1 / 1.055, 0.055 / 1.055)
    t = sqrt(u)
    c = _POWER_SERIES
    series = fma(fma(fma(fma(fma(fma(t, c[0], c[1]), t, c[2]), t, c[3]), t, c[4]), t, c[5]), t, c[6])
    return where(encoded > _SRGB_KNEE, u * u * series, encoded * (1 / 12.92))


@inline
def encoded_light(light: Lanes) -> Lanes:
    """The reverse of `linear_light`. The power 1 / 2.4 is 1 / 3 + 1 / 12."""
    light = min(max(light, 0), 1)
    root = cube_root(max(light, _SRGB_KNEE / 12.92))
    return where(light > _SRGB_KNEE / 12.92, fma(root * sqrt(sqrt(root)), 1.055, -0.055), light * 12.92)


@inline
def cube_root(x: Lanes) -> Lanes:
    """The cube roots of lanes that are not negative, to the precision of float32 and without dividing."""
    third = cast(cast(reinterpret(x, np.int32), np.float32) * (1 / 3), np.int32)
    r = reinterpret(_INVERSE_CBRT_BITS - third, np.float32)
    for _ in range(2):
        error = 1 - (x * r) * (r * r)
        r = fma(r * error, fma(error, 2 / 9, 1 / 3), r)
    return x * r * r


@inline
def _compressed(space: Opponent, row: int, red: Lanes, green: Lanes, blue: Lanes) -> Lanes:
    light = mix(space.cones, row, red, green, blue)
    return where(light > space.toe, cube_root(light), fma(light, space.slope, space.intercept))


@in_strips
def to_opponent(group: np.ndarray, space: Opponent) -> None:
    """From gray or sRGB, 0 to 1."""
    red = linear_light(load(group, 0))
    green = linear_light(load(group, 1)) if space.n_bands == 3 else red
    blue = linear_light(load(group, 2)) if space.n_bands == 3 else red
    y = _compressed(space, 1, red, green, blue)
    x = _compressed(space, 0, red, green, blue) if space.n_bands == 3 else y
    z = _compressed(space, 2, red, green, blue) if space.n_bands == 3 else y
    for axis in range(space.n_dims):
        store(group, axis, mix(space.axes, axis, x, y, z))


def from_opponent(values: np.ndarray, space: Opponent) -> np.ndarray:
    """Back to (n, 3) sRGB, clipped to its gamut."""
    roots = unmix(space.axes, values)
    cubes = roots * roots * roots
    light = np.where(cubes > space.toe, cubes, (roots - space.intercept) / space.slope)
    return encode_srgb(unmix(space.cones, light))


def encode_srgb(light: np.ndarray) -> np.ndarray:
    """From linear light to sRGB, both from 0 to 1."""
    light = light.clip(0, 1)
    return np.where(light > _SRGB_KNEE / 12.92, 1.055 * light ** (1 / 2.4) - 0.055, light * 12.92)


def decode_srgb(encoded: np.ndarray) -> np.ndarray:
    """From sRGB to linear light, both from 0 to 1."""
    encoded = encoded.clip(0, 1)
    return np.where(encoded > _SRGB_KNEE, ((encoded + 0.055) / 1.055) ** 2.4, encoded / 12.92)


@inline
def to_mixture(group: np.ndarray, rows: np.ndarray) -> None:
    """Multiply three bands by `about_middle` rows. A single row stands for grays."""
    last = len(rows) - 1
    red, green, blue = load(group, 0), load(group, last // 2), load(group, last)
    for axis in range(len(rows)):
        store(group, axis, mix(rows, axis, red, green, blue))


@inline
def to_unit_length(group: np.ndarray, n_bands: int) -> None:
    """Scale each spectrum to length 1. One of all zeros stays so."""
    squares = splat(np.float32(0))
    for band in range(n_bands):
        squares = fma(load(group, band), load(group, band), squares)
    length = where(squares > 0, sqrt(squares), 1)
    for band in range(n_bands):
        store(group, band, load(group, band) / length)


@inline
def unchanged(group: np.ndarray, parameters: object) -> None:
    """Leave the bands as they are."""
