"""Where a layer's pixels lie in napari's world."""

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from napari.layers import Layer
from napari.utils.transforms import Affine

if TYPE_CHECKING:
    from pint import Unit

#: Layers are aligned if their corners are within this many pixels, so each pixel is nearest to its own.
_TOLERANCE = 0.5


class Grid(NamedTuple):
    """A layer's shape, without RGB, and its attributes of the same names. The last three are matrices."""

    shape: tuple[int, ...]
    axis_labels: tuple[str, ...]
    units: tuple["Unit", ...]
    scale: np.ndarray
    translate: np.ndarray
    rotate: np.ndarray
    shear: np.ndarray
    affine: np.ndarray

    @classmethod
    def of(cls, layer: Layer, level: int = 0) -> "Grid":
        """At a level of the layer's pyramid, which covers the same extent as the finest."""
        finest, shape = (np.array(layer.level_shapes[each][: layer.ndim]) for each in (0, level))
        factors, shear = finest / shape, Affine(shear=layer.shear, ndim=layer.ndim).linear_matrix
        # Coordinates are those of pixels' centers, so a larger first pixel has a later one.
        shift = layer.rotate @ shear @ (layer.scale * (factors - 1) / 2)
        return cls(
            tuple(shape.tolist()),
            layer.axis_labels,
            layer.units,
            layer.scale * factors,
            layer.translate + shift,
            np.array(layer.rotate),
            shear,
            layer.affine.affine_matrix,
        )

    def last(self, n_axes: int) -> "Grid":
        """Without the axes before the last `n_axes`. napari lines up layers by their last axes."""
        kept = slice(len(self.shape) - n_axes, None)
        return Grid(
            self.shape[kept],
            self.axis_labels[kept],
            self.units[kept],
            self.scale[kept],
            self.translate[kept],
            *(matrix[kept, kept] for matrix in (self.rotate, self.shear, self.affine)),
        )

    def placement(self) -> dict[str, object]:
        """The keywords that put a new layer here."""
        return {name: value for name, value in self._asdict().items() if name != "shape"}

    def equals(self, other: "Grid") -> bool:
        return all(np.array_equal(getattr(self, name), getattr(other, name)) for name in self._fields)

    def is_aligned(self, other: "Grid") -> bool:
        """Whether the two cover the same extent along the axes that both have, with pixels of any size."""
        n_axes = min(len(self.shape), len(other.shape))
        ours, theirs = self.last(n_axes), other.last(n_axes)
        corners = np.array(list(itertools.product((0, 1), repeat=n_axes)))
        found = ours._to_world().inverse(theirs._to_world()(corners * theirs.shape - 0.5))
        return bool((abs(found - (corners * ours.shape - 0.5)) < _TOLERANCE).all())

    def pixel_size(self, axes: Sequence[int]) -> tuple[tuple[float, ...] | None, str | None]:
        """`Image.spacing` and `Image.unit`, for these axes of space."""
        # In a sheared stack this is the distance between the planes, so that volumes are right.
        steps = np.linalg.qr(self._to_world().linear_matrix[:, list(axes)[::-1]]).R.diagonal()
        sizes, units = abs(steps[::-1]), [self.units[axis] for axis in axes]
        if all(unit.is_compatible_with("meter") for unit in units):
            sizes = sizes * [(1 * unit).m_as(units[-1]) for unit in units]
            return tuple(sizes.tolist()), f"{units[-1]:~}"
        return (None if np.allclose(sizes, 1) else tuple(sizes.tolist())), None

    def _to_world(self) -> Affine:
        physical = Affine(self.scale, self.translate, rotate=self.rotate, shear=self.shear)
        return Affine(affine_matrix=self.affine @ physical.affine_matrix)
