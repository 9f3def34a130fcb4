"""The one, two or three axes along which pixels are drawn, and where a model's parts lie on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pixclust.checks import one_of
from pixclust.color.spaces import SPACES, Space
from pixclust.errors import OptionError
from pixclust.image.blocks import to_working
from pixclust.image.image import Image
from pixclust.image.selection import band_numbers
from pixclust.pipeline.inputs.scenes import space_for
from pixclust.plot.views import View
from pixclust.results.segmentation import Segmentation

#: Axes by name, bands by number, or how many axes to choose.
Along = str | int | Sequence[str | int] | None

_NAMES = {"lab": "L a b", "oklab": "L a b", "ycbcr": "Y Cb Cr", "chroma": "a b"}
_COMPONENTS = ("PC1", "PC2", "PC3")


@dataclass(frozen=True, eq=False)
class Projection:
    """Values in `space`, less `origin`, times the (dimensions, axes) `basis`.

    Attributes:
        fitted: the model's own space.
        names: what each axis is called.
    """

    space: Space
    fitted: Space
    origin: np.ndarray
    basis: np.ndarray
    names: tuple[str, ...]

    @classmethod
    def of(
        cls, seg: Segmentation, pixels: np.ndarray, space: str | None, along: Along, n_axes: tuple[int, ...]
    ) -> "Projection":
        """The axes that `along` names; by default, `n_axes[0]` on which the (n, bands) `pixels` spread."""
        if space is None and along is None and seg.image.n_bands == 3 and is_gray(seg.image, pixels):
            return cls(_space(seg, pixels, "raw"), seg.model.space, np.zeros(3), np.eye(3, 1), ("gray",))
        shown = _space(seg, pixels, space)
        values = to_working(pixels, shown)
        names = axis_names(seg.image, shown.name)
        if isinstance(seg, View) and seg.are_features:
            names = [f"feature {number}" for number in range(1, len(names) + 1)]
        mean, spread = values.mean(axis=0), values.std(axis=0)
        if along is not None:
            given = [along] if isinstance(along, str | int | np.integer) else list(along)
            chosen = [name if isinstance(name, str) else _band_name(seg, names, name) for name in given]
        elif len(names) > 3:
            chosen = list(_COMPONENTS[: n_axes[0]])
        else:
            chosen = [names[dim] for dim in sorted(np.argsort(-spread, kind="stable")[: n_axes[0]])]
        if len(chosen) not in (*n_axes, min(n_axes[0], len(names))):
            raise OptionError(
                f"along must name {' or '.join(map(str, n_axes))} of the axes, not {len(chosen)}."
            )
        known = dict(zip(names, np.eye(len(names)), strict=True))
        is_centered = any(name in _COMPONENTS for name in chosen)
        if is_centered:
            known = dict(zip(_COMPONENTS, _components((values - mean) / (spread.max() or 1)), strict=False))
        offered = list(known if is_centered else [*known, *_COMPONENTS[: len(names)]])
        basis = np.array([known[one_of("Each axis of along", name, offered)] for name in chosen]).T
        if len(set(chosen)) < len(chosen):
            raise OptionError(f"along names an axis twice: {', '.join(chosen)}.")
        return cls(shown, seg.model.space, mean * is_centered, basis, tuple(chosen))

    def of_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """(n, axes) for (n, bands) values in the image's units."""
        return (to_working(pixels, self.space) - self.origin) @ self.basis

    def of_working(self, values: np.ndarray) -> np.ndarray | None:
        """(n, axes) for (n, dimensions) values of the model; None if its space forgets what these need."""
        if self.space == self.fitted:
            return (values - self.origin) @ self.basis
        pixels = self.fitted.to_image(values)
        return None if pixels is None else self.of_pixels(pixels)

    def to_working(self, spots: np.ndarray) -> np.ndarray | None:
        """The reverse of `of_working`, if the axes span the model's whole space."""
        if self.space != self.fitted or len(self.names) < self.space.n_dims:
            return None
        return spots @ self.basis.T + self.origin

    @property
    def labels(self) -> tuple[str, ...]:
        """The names, with the space where they do not tell it."""
        note = {"oklab": " (Oklab)", "standard": " (deviations)", "direction": " (unit length)"}
        return tuple(name + note.get(self.space.name, "") for name in self.names)


def is_gray(image: Image, pixels: np.ndarray) -> bool:
    """Whether (n, bands) pixels have one value each, as those of a gray scan that was saved as RGB do."""
    return image.n_bands == 1 or bool(image.picture and (pixels == pixels[:, :1]).all())


def axis_names(image: Image, space: str) -> list[str]:
    """What the dimensions of the space of that name are called for this image."""
    if space in _NAMES:
        return _NAMES[space].split()[: image.n_bands]
    if image.picture:
        return ["R", "G", "B"] if image.n_bands == 3 else ["gray"]
    if image.n_bands == 1 and not image.band_numbers:
        return ["value"]
    return [f"band {number}" for number in band_numbers(image)]


def _band_name(seg: Segmentation, names: list[str], number: int) -> str:
    numbers = band_numbers(seg.image)[: len(names)]
    if number not in numbers:
        raise OptionError(f"along has no band {number!r} to take: they are {', '.join(map(str, numbers))}.")
    return names[numbers.index(number)]


def _space(seg: Segmentation, pixels: np.ndarray, name: str | None) -> Space:
    fitted = seg.model.space
    if name is None:
        # Thresholds are of most use in the image's own units, and its levels fill bins evenly.
        name = "raw" if seg.image.n_bands == 1 else None
    else:
        name = "raw" if one_of("space", name, (*SPACES, "rgb")) == "rgb" else space_for(name, seg.image)[0]
    if fitted.band_map and name in (None, fitted.name):  # Axes are named in the image's own band order.
        return Space.for_pixels(fitted.name, pixels, None, seg.image.dtype)
    return fitted if name in (None, fitted.name) else Space.for_pixels(name, pixels, None, seg.image.dtype)


def _components(centered: np.ndarray) -> np.ndarray:
    """The principal axes as rows, widest first, each pointing the way that its dimensions mostly do."""
    axes = np.linalg.eigh(centered.T @ centered)[1].T[::-1]
    return axes * np.where(axes.sum(axis=1, keepdims=True) < 0, -1, 1)
