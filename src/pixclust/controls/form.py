"""The controls of a view, narrowed to what can apply to one image."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pixclust.color.spaces import COLOR_SPACES, SPACES
from pixclust.controls.table import VIEWS, Control, Setting
from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.image.selection import band_numbers
from pixclust.pipeline.inputs.scenes import space_for
from pixclust.pipeline.inputs.units import check_unit_range
from pixclust.pipeline.pictures import open_picture
from pixclust.quantizing.measurements import refuse_measurements
from pixclust.summary.sample import sample

#: The pixels on which the range of an image of floats is judged.
_SAMPLE_SIZE = 20_000


class Form(NamedTuple):
    """A view's controls for one image.

    Attributes:
        controls: those of `VIEWS`, with the image's own bands as choices.
        barred: the values of each control that cannot apply. A checkbox's are True or False.
    """

    controls: tuple[Control, ...]
    barred: Mapping[str, tuple[Setting, ...]]

    @classmethod
    def of(cls, view: str, image: Image, pixels: np.ndarray | None = None) -> "Form":
        """`pixels` is an (n, bands) sample of the image. Without it, one is read if the image has floats."""
        if pixels is None and image.dtype.kind == "f":
            pixels = sample([Scene.of(image)], _SAMPLE_SIZE, 0).pixels
        n_axes = len(image.shape) - image.frames
        barred: dict[str, tuple[Setting, ...]] = {
            "space": tuple(name for name in SPACES if not _suits(name, image, pixels)),
            "features": ("nd",) * (image.n_bands < 2),
            "document": (True,) * (image.n_bands not in (1, 3) or n_axes > 2),
            "objects": (True,) * (n_axes not in (2, 3)),
            "stretch": (False,) * (view == "quantize" and _needs_stretch(image, pixels)),
        }
        controls = tuple(_with_bands(control, image) for control in VIEWS[view])
        return cls(controls, {control.name: barred.get(control.name, ()) for control in controls})

    def suited(self, settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """A value for every control: that of `settings` if it can apply, or else the default."""
        return {control.name: self._suited(control, settings) for control in self.controls}

    def _suited(self, control: Control, settings: Mapping[str, Setting]) -> Setting:
        value, barred = settings.get(control.name, control.default), self.barred[control.name]
        if isinstance(value, bool):
            return not value if value in barred else value
        is_offered = not control.choices or value in control.choices
        return value if is_offered and value not in barred else control.default


def _with_bands(control: Control, image: Image) -> Control:
    if control.name not in ("band_a", "band_b"):
        return control
    numbers = band_numbers(image)
    names = image.band_names or (("Red", "Green", "Blue") if image.picture and numbers == (1, 2, 3) else ())
    labels = dict(zip(numbers, names, strict=False))
    choices: dict[Setting, str] = {number: labels.get(number) or f"Band {number}" for number in numbers}
    return replace(control, choices=choices, default=numbers[min(int(control.default), len(numbers)) - 1])


def _suits(space: str, image: Image, pixels: np.ndarray | None) -> bool:
    try:
        if space_for(space, image)[0] in COLOR_SPACES and space != "auto":
            _check_floats(image, pixels)
    except DataError:
        return False
    return True


def _needs_stretch(image: Image, pixels: np.ndarray | None) -> bool:
    try:
        refuse_measurements(open_picture(image))
        _check_floats(image, pixels)
    except DataError:
        return image.dtype != np.uint8
    return False


def _check_floats(image: Image, pixels: np.ndarray | None) -> None:
    if pixels is not None and image.dtype.kind == "f" and not image.picture:
        check_unit_range(pixels, "lab", image)
