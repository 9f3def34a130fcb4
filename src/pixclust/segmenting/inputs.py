"""From what users pass as images, masks and spaces to scenes that share one kind of pixel."""

from dataclasses import replace
from functools import partial
from typing import Any

from pixclust.checks import one_of
from pixclust.color.spaces import COLOR_SPACES, SPACES
from pixclust.errors import DataError, OptionError
from pixclust.image.conforming import alike
from pixclust.image.ignore import BORDER, Ignore
from pixclust.image.image import Image
from pixclust.image.reading import as_image
from pixclust.image.rereading import read_all
from pixclust.image.scene import Scene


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
    images = alike(images)
    return space_for(space, images[0])[0], make_scenes(images, mask, ignore)


def make_scenes(images: list[Image], mask: Any, ignore: Ignore | None) -> list[Scene]:
    """Each image with its mask: one for all, or a list with one (or None) for each."""
    masks = mask if isinstance(mask, (list, tuple)) else [mask] * len(images)
    if len(masks) != len(images):
        raise OptionError(f"There are {len(images)} images, but {len(masks)} masks.")
    return [_scene(image, own, ignore) for image, own in zip(images, masks, strict=True)]


def _scene(image: Image, mask: Any, ignore: Ignore | None) -> Scene:
    if mask is not None:
        from pixclust.image.masks import read_mask

        mask = read_mask(mask, image)
    if not (ignore and ignore.value == BORDER):
        return Scene.of(image, mask, ignored=ignore.box(image) if ignore else None)
    from pixclust.segmenting.border import border_mask

    return Scene.of(image, mask, border_mask(Scene.of(image, mask), ignore.tolerance))
