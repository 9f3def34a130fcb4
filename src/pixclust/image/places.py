"""Where an image's pixels lie: the kinds of `Image.place`, and what follows from them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pixclust.errors import DataError

if TYPE_CHECKING:
    from collections.abc import Hashable, Mapping

    from affine import Affine
    from rasterio.control import GroundControlPoint
    from rasterio.crs import CRS
    from rasterio.rpc import RPC
    from xarray import Variable


#: Grids whose corners are closer than this fraction of a pixel are the same, but for rounding.
GRID_TOLERANCE = 0.01

#: The length of each unit that files name, in micrometers.
MICROMETERS = {"pm": 1e-6, "Å": 1e-4, "nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "km": 1e9}
MICROMETERS |= {"inch": 25_400.0, "foot": 304_800.0}


@dataclass(frozen=True, eq=False)
class Ground:
    """A place on a map, in rasterio's terms. A scene that is not rectified has `gcps` or `rpcs` instead."""

    crs: CRS | None
    transform: Affine | None
    gcps: list[GroundControlPoint] | None = None
    rpcs: RPC | None = None


@dataclass(frozen=True, eq=False)
class Scanner:
    """A place in a scanner or an atlas: a NIfTI header and the affine that it stands for."""

    header: Any
    affine: np.ndarray


@dataclass(frozen=True)
class Stack:
    """A microscope's stack, which is written back in its own `dialect` of TIFF: "ome" or "imagej"."""

    dialect: str


@dataclass(frozen=True, eq=False)
class Coordinates:
    """The dimensions and coordinates of a DataArray, without its bands, and its place on a map."""

    dims: tuple[Hashable, ...]
    coords: Mapping[Hashable, Variable]
    grid_mapping: Hashable | None
    ground: Ground | None

    def without_first(self) -> Coordinates:
        """The place of one entry of the first dimension."""
        coords = {key: coord for key, coord in self.coords.items() if self.dims[0] not in coord.dims}
        return replace(self, dims=self.dims[1:], coords=coords)


Place = Ground | Scanner | Stack | Coordinates


class Placed(Protocol):
    """What this module needs of `Image`, which imports it."""

    @property
    def name(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def place(self) -> Place | None: ...
    @property
    def spacing(self) -> tuple[float, ...] | None: ...
    @property
    def unit(self) -> str | None: ...


def ground_of(image: Placed) -> Ground | None:
    place = image.place.ground if isinstance(image.place, Coordinates) else image.place
    return place if isinstance(place, Ground) else None


def pixel_area(image: Placed) -> tuple[float, str] | None:
    """A pixel's area, or a voxel's volume, and its unit, such as (900.0, "m^2"); None if it is not known."""
    if not image.spacing:
        return None
    ground = ground_of(image)
    grid = ground.transform if ground and len(image.spacing) == 2 else None
    area = abs(grid.determinant) if grid else math.prod(image.spacing)
    return area, f"{image.unit or 'unit'}^{len(image.spacing)}"


def check_same_ground(image: Placed, other: Placed) -> None:
    """Refuse two images that both say where they lie, and disagree. Their pixels may differ in size."""
    if isinstance(image.place, Scanner) and isinstance(other.place, Scanner):
        tolerance = GRID_TOLERANCE * min(image.spacing or (1,))
        if not np.allclose(image.place.affine, other.place.affine, rtol=0, atol=tolerance):
            raise DataError(
                f"{other.name} and {image.name} have different affines. Resample one to the other."
            )
    first, second = ground_of(image), ground_of(other)
    if not (first and second and first.transform and second.transform):
        if isinstance(image.place, Coordinates) and isinstance(other.place, Coordinates):
            _check_same_coordinates(image.place, other.place, f"{other.name} and {image.name}")
        return
    problem = f"{other.name} and {image.name} cover different ground"
    if first.crs and second.crs and first.crs != second.crs:
        names = [crs.to_string()[:60] for crs in (second.crs, first.crs)]
        raise DataError(f"{problem}: their CRS are {names[0]} and {names[1]}. Reproject one with gdalwarp.")
    to_pixels = np.linalg.solve(
        np.reshape(first.transform[:], (3, 3)), np.reshape(second.transform[:], (3, 3))
    )
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])
    size, other_size = np.array(image.shape[:-3:-1]), np.array(other.shape[:-3:-1])
    offsets = (corners * other_size) @ to_pixels[:2, :2].T + to_pixels[:2, 2] - corners * size
    # Landsat lines up the centers of its corner pixels, so the edges differ by half the change in size.
    slack = np.abs(to_pixels.diagonal()[:2] - 1) / 2 + GRID_TOLERANCE
    if (np.abs(offsets) > slack).any():
        raise DataError(
            f"{problem}: their corners are up to {round(np.abs(offsets).max(), 2):,g} pixels apart. "
            "Clip them to one extent with gdalwarp."
        )


def _check_same_coordinates(place: Coordinates, other: Coordinates, names: str) -> None:
    for dim in (dim for dim in place.dims if dim in other.dims):
        if place.dims[::-1].index(dim) != other.dims[::-1].index(dim):
            raise DataError(f"{names} have the dimensions {other.dims} and {place.dims}. Transpose one.")
        if dim not in place.coords or dim not in other.coords:
            continue
        ours, theirs = place.coords[dim].values, other.coords[dim].values
        if ours.shape == theirs.shape and ours.dtype.kind == "f" and len(ours) > 1:
            same = np.allclose(ours, theirs, rtol=0, atol=GRID_TOLERANCE * np.abs(np.diff(ours)).min())
        else:
            same = np.array_equal(ours, theirs)
        if not same:
            raise DataError(f"{names} have different {dim} coordinates. Align them with reindex_like.")
