"""From what users pass as images, masks and spaces to scenes that share one kind of pixel."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pixclust.checks import one_of
from pixclust.color.spaces import COLOR_SPACES, SPACES
from pixclust.errors import DataError, OptionError
from pixclust.image.conforming import PixelKind, alike, conformed
from pixclust.image.ignore import BORDER, Ignore
from pixclust.image.image import Image
from pixclust.image.reading import as_image
from pixclust.image.rereading import read_all
from pixclust.image.scene import Scene
from pixclust.segmenting.gray import gray_scene
from pixclust.segmenting.model import Model
from pixclust.summary.sample import sample

#: Resampling overshoots black and white a little, and is clipped. More than this is not sRGB from 0 to 1.
_OVERSHOOT = 0.5

#: Between 8 bits, 16 bits and floats, units differ by far more than this factor; two scenes by far less.
_OTHER_UNITS = 12
_PROBE_PIXELS = 4096


def open_images(image: Any, channel_axis: Any) -> list[Image]:
    """The one image, or each of a list, as they come."""
    sources = image if is_several(image) else [image]
    if not sources:
        raise OptionError("The list of images is empty.")
    return read_all(sources, partial(as_image, channel_axis=channel_axis))


def is_several(image: Any) -> bool:
    return isinstance(image, (list, tuple))


def space_for(space: str, image: Image) -> tuple[str, Image]:
    """The name of the working space, and the image, which counts as a picture if a color space is asked."""
    if one_of("space", space, SPACES) == "auto":
        return "lab" if image.picture and image.n_bands == 3 else "raw", image
    if space == "chroma":
        if image.n_bands == 1:
            raise DataError(f"The space chroma leaves out brightness, which is all that {image.name} has.")
        return space if image.picture else "direction", image
    if space not in COLOR_SPACES or image.picture:
        return space, image
    if image.n_bands not in (1, 3):
        raise DataError(
            f"The space {space} needs gray or RGB, but {image.name} has {image.n_bands} bands. "
            "Choose three bands, or the space raw, standard or chroma."
        )
    if image.dtype.kind in "iu" and image.dtype.name not in ("uint8", "uint16"):
        raise DataError(
            f"The space {space} cannot tell which {image.dtype} value of {image.name} is white. "
            "Convert it to uint8, uint16 or floats from 0 to 1."
        )
    return space, replace(image, picture=True)


def open_scenes(
    image: Any, space: str, mask: Any, ignore: Ignore | None, channel_axis: Any
) -> tuple[str, list[Scene]]:
    """The name of the working space, and the images to fit one model to, with the pixels that count."""
    images = open_images(image, channel_axis)
    if space in COLOR_SPACES:
        images = [space_for(space, each)[1] for each in images]
    if len({each.dtype for each in images}) > 1:
        _check_mixed_types(images, ignore)
    images = alike(images)
    return space_for(space, images[0])[0], make_scenes(images, mask, ignore)


def scenes_for(model: Model, image: Any, mask: Any, channel_axis: Any) -> list[Scene]:
    """The images to label with a model, in its bands and units, with the pixels that count."""
    kind = PixelKind(model.space.n_bands, model.dtype, model.picture, model.band_numbers)
    in_color = model.space.name in COLOR_SPACES
    images = []
    for given in open_images(image, channel_axis):
        if in_color and given.n_bands in (1, 3):
            given = space_for("lab", given)[1]
            if given.dtype.kind == "f":
                check_unit_range(_probe(given), model.space.name, given)
        grayed = model.by_gray and given.picture and given.n_bands == 3
        own = kind._replace(n_bands=3) if grayed else kind
        images.append(each := conformed(given, own, "the model was fitted on"))
        if each.dtype != model.dtype:
            _check_scale(each, float(abs(model.values).max()), f"the model's {model.dtype} centers")
    scenes = make_scenes(images, mask, model.ignore)
    return [gray_scene(scene) for scene in scenes] if model.by_gray else scenes


def check_unit_range(pixels: np.ndarray, space: str, image: Image) -> None:
    """Refuse float pixels that a color space would clip to black or white."""
    low, high = pixels.min(initial=0), pixels.max(initial=0)
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        raise DataError(
            f"The space {space} takes floats from 0 to 1, but {image.name} reaches "
            f"{high if high > 1 + _OVERSHOOT else low:g}. Scale it, or use the space raw."
        )


def _check_mixed_types(images: list[Image], ignore: Ignore | None) -> None:
    if not all(each.picture for each in images):
        first, level = images[0], _level(images[0])
        for each in images:
            if each.dtype != first.dtype:
                _check_scale(each, level, f"the {first.dtype} values of {first.name}")
    elif ignore and (ignore.tolerance or (not isinstance(ignore.value, str) and np.any(ignore.value))):
        raise DataError(
            "The pictures differ in bit depth, so a number in ignore would mean another color in each. "
            'Give the color as a name or hex code, such as "white", without a tolerance.'
        )


def _check_scale(image: Image, level: float, other: str) -> None:
    """Values of another type that are also of another size are in other units, and cannot be compared."""
    own = _level(image)
    if own and level and not 1 / _OTHER_UNITS < own / level < _OTHER_UNITS:
        raise DataError(
            f"The {image.dtype} values of {image.name} reach about {own:.3g}, but {other} about {level:.3g}. "
            "Convert them to one type and scale."
        )


def _level(image: Image) -> float:
    pixels = _probe(image)
    return float(np.quantile(abs(pixels.astype(float)), 0.99)) if len(pixels) else 0.0


def _probe(image: Image) -> np.ndarray:
    """Some of an image's valid pixels, if it has any."""
    return sample([Scene.of(image)], _PROBE_PIXELS, 0, required=False).pixels


def make_scenes(images: list[Image], mask: Any, ignore: Ignore | None) -> list[Scene]:
    """Each image with its mask: one for all, or a list with one (or None) for each."""
    masks = mask if is_several(mask) else [mask] * len(images)
    if len(masks) != len(images):
        raise OptionError(
            f"A list of masks needs an array or file for each image: {len(images)}, not {len(masks)}."
        )
    return [_scene(image, own, ignore) for image, own in zip(images, masks, strict=True)]


def _scene(image: Image, mask: Any, ignore: Ignore | None) -> Scene:
    if mask is not None:
        from pixclust.image.masks import read_mask

        mask = read_mask(mask, image)
    if not (ignore and ignore.value == BORDER):
        return Scene.of(image, mask, ignored=ignore.box(image) if ignore else None)
    from pixclust.segmenting.border import border_mask

    return Scene.of(image, mask, border_mask(Scene.of(image, mask), ignore.tolerance))
