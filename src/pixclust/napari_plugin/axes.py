"""What a layer's axes mean. napari does not know, so the user says, starting from a guess."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixclust.errors import OptionError
from pixclust.napari_plugin.grid import Grid

#: What an axis before the rows and columns can be, with the axis labels that say so.
ROLES = {
    "depth": ("z", "depth", "slice", "plane"),
    "time": ("t", "time", "frame"),
    "channels": ("c", "ch", "channel", "channels", "band"),
}

#: The order of an `Image`'s axes.
_ORDER = ("time", "depth", "rows", "columns", "channels")

#: An axis without a label or a scale is first taken for channels if it is no longer than this.
_MOST_CHANNELS = 4


def guessed_roles(grid: Grid, is_rgb: bool) -> dict[int, str]:
    """A role for each axis before the rows and columns that is longer than 1."""
    axes = [axis for axis, length in enumerate(grid.shape[:-2]) if length > 1]
    labels, units, scale = grid.axis_labels, grid.units, grid.scale
    roles = {axis: role for axis in axes for role, names in ROLES.items() if labels[axis].lower() in names}
    roles |= {axis: "time" for axis in axes if units[axis].is_compatible_with("second")}
    for axis in reversed(axes):
        is_short = grid.shape[axis] <= _MOST_CHANNELS and scale[axis] == 1
        likely = ("channels", *ROLES) if is_short and not is_rgb else ROLES
        roles.setdefault(axis, next((role for role in likely if role not in roles.values()), "time"))
    return dict(sorted(roles.items()))


@dataclass(frozen=True)
class Axes:
    """The role of each axis of a layer, or None for one of length 1. The arrays may be NumPy's or Dask's."""

    roles: tuple[str | None, ...]

    @classmethod
    def of(cls, n_axes: int, chosen: dict[int, str]) -> "Axes":
        roles = list(chosen.values())
        if repeated := next((role for role in roles if roles.count(role) > 1), None):
            raise OptionError(f"Only one axis can be {repeated}. Choose another meaning for the others.")
        return cls((*map(chosen.get, range(n_axes - 2)), "rows", "columns"))

    def having(self, roles: Sequence[str]) -> list[int]:
        """The axes that have these roles, in that order."""
        return [self.roles.index(role) for role in roles if role in self.roles]

    def for_labels(self) -> "Axes":
        """Without a first axis of channels: napari shows a layer that lacks it over each channel."""
        return Axes(self.roles[1:]) if self.roles[0] == "channels" else self

    def arranged(self, array: np.ndarray) -> np.ndarray:
        """A view of a layer's array in the order of an `Image`, with a last axis of channels."""
        single = [axis for axis, role in enumerate(self.roles) if role is None]
        view = array.transpose(*single, *self.having(_ORDER))[(0,) * len(single)]
        return view if "channels" in self.roles else view[..., None]

    def restored(self, labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """A view of an image's labels in a layer's `shape`, repeated along its channels."""
        axes = self.having(_ORDER[:-1])
        index = tuple(slice(None) if axis in axes else None for axis in range(len(shape)))
        view = labels.transpose(np.argsort(axes).tolist())[index]
        return view if view.shape == shape else np.broadcast_to(view, shape)
