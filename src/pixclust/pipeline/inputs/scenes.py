"""From what users pass as images, masks and spaces to scenes that share one kind of pixel."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TypeVar, cast

import numpy as np

from pixclust.checks import one_of
from pixclust.color.band_map import BandMap
from pixclust.color.spaces import COLOR_SPACES, SPACES
from pixclust.errors import DataError, OptionError
from pixclust.image.conforming import PixelKind, alike, conformed
from pixclust.image.ignore import BORDER, Ignore
from pixclust.image.image import Image
from pixclust.image.matching import by_meaning, by_name, is_tagged, kind_of, without_unshared
from pixclust.image.places import ground_of
from pixclust.image.scene import Scene, counted_pixels
from pixclust.io.arrays import ChannelAxis
from pixclust.io.reading import as_image
from pixclust.io.rereading import read_all
from pixclust.io.types import ImageLike, MaskLike
from pixclust.pipeline.inputs.restating import restated, shared_dtype
from pixclust.pipeline.inputs.units import check_unit_range
from pixclust.pipeline.model import BaseModel
from pixclust.pipeline.options import Masks
from pixclust.summary.sample import sample

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

#: Images whose levels differ by more than this factor are in different units. Between 8 bits, 16 bits and
#: floats the factor is far larger, and between two scenes of one kind far smaller.
_OTHER_UNITS = 12

#: The number of pixels that are sampled to judge an image's level.
_PROBE_PIXELS = 4096

#: One image, or a list of them.
Images = ImageLike | Sequence[ImageLike]


def is_several(image: object) -> bool:
    return isinstance(image, (list, tuple))


def sources_of(image: Images) -> Sequence[ImageLike]:
    """The list of images, or a list of the one."""
    return cast("Sequence[ImageLike]", image if is_several(image) else [image])


def one_or_all(results: Sequence[T], image: Images) -> T | Sequence[T]:
    """The results for a list of images, or the only result for a single one."""
    return results if is_several(image) else results[0]


def _open_images(image: Images, channel_axis: ChannelAxis) -> list[Image]:
    if not (sources := sources_of(image)):
        raise OptionError("The list of images is empty.")
    return read_all(sources, partial(as_image, channel_axis=channel_axis))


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
    image: Images, space: str, mask: Masks, ignore: Ignore | None, channel_axis: ChannelAxis
) -> tuple[str, list[Scene]]:
    """The name of the working space, and the images to fit one model to, with the pixels that count.

    The name stays "auto" for bands that are no picture, since `settled_space` needs a sample of them.
    """
    images = _open_images(image, channel_axis)
    if space in COLOR_SPACES:
        images = [space_for(space, each)[1] for each in images]
    masks = _masks(mask, len(images))
    images, reference, band_maps = _matched_list(images)
    if band_maps:
        reference = replace(reference, picture=all(each.picture for each in images))
        dtype = shared_dtype(images, band_maps)
        scenes = [
            _restated(each, own, ignore, band_map, reference, dtype)
            for each, own, band_map in zip(images, masks, band_maps, strict=True)
        ]
    else:
        if len({each.dtype for each in images}) > 1:
            _check_mixed_types(images, ignore)
        scenes = [_scene(each, own, ignore) for each, own in zip(alike(images), masks, strict=True)]
    first = scenes[0].image
    is_open = space == "auto" and not first.picture and first.n_bands > 1
    return space if is_open else space_for(space, first)[0], scenes


def _matched_list(images: list[Image]) -> tuple[list[Image], Image, list[BandMap] | None]:
    """The images, the one whose bands they are fitted in, and the maps to those if any image needs one."""
    is_plain = not any(each.band_names or is_tagged(each.calibration) for each in images)
    depths_differ = len({(each.dtype, each.n_bands) for each in images}) > 1
    if len(images) == 1 or is_plain or (depths_differ and all(each.picture for each in images)):
        return images, images[0], None
    images = without_unshared(images)
    reference = min(images, key=lambda each: each.n_bands)
    kind, other = kind_of(reference), f"{reference.name} has"
    named = [by_name(each, kind, other) for each in images]
    if not any(named) and len({each.calibration for each in images}) == 1:
        return images, reference, None
    found = [
        pair or (conformed(each, kind, other), tuple(range(kind.n_bands)))
        for each, pair in zip(images, named, strict=True)
    ]
    usual = cache(partial(_usual_sizes, reference))
    band_maps = [by_meaning(each, kind, order, partial(_levels, each, usual)) for each, order in found]
    for (each, _), band_map in zip(found, band_maps, strict=True):
        if each.dtype != kind.dtype and not (is_tagged(each.calibration) and is_tagged(kind.calibration)):
            _check_scale(each, _level(reference), f"the {kind.dtype} values of {reference.name}", band_map)
    return [each for each, _ in found], reference, band_maps


def _restated(
    image: Image,
    mask: MaskLike | None,
    ignore: Ignore | None,
    band_map: BandMap,
    reference: Image,
    dtype: np.dtype,
) -> Scene:
    own = ignore and ignore.before(band_map, image.dtype, reference.dtype)
    scene = _scene(image, mask, own, _fill_value(ignore, band_map, image, reference.dtype))
    return restated(scene, band_map, own, reference, dtype)


def scenes_for(
    model: M, image: Images, mask: Masks, ignore: Ignore | None, channel_axis: ChannelAxis
) -> list[tuple[M, Scene]]:
    """Each image to label, with the pixels that count; and the model, in that image's bands and units.

    An `ignore` is in the images' own units, and replaces the model's.
    """
    images, pairs = _open_images(image, channel_axis), []
    for given, own_mask in zip(images, _masks(mask, len(images)), strict=True):
        each, band_map = _matched(given, model)
        own = model.restated(each, band_map) if band_map else model
        if each.dtype != model.dtype and not (is_tagged(each.calibration) and model.calibration):
            _check_scale(each, float(abs(model.values).max()), f"the model's {model.dtype} centers", band_map)
        if ignore:
            kept = own.ignore or Ignore()
            chosen = kept if ignore.value is None else ignore
            own = replace(own, ignore=replace(chosen, collar=ignore.collar and kept.collar))
        is_replaced = ignore and ignore.value is not None
        fill = None if is_replaced else _fill_value(model.ignore, band_map, each, model.dtype)
        left_out = replace(own.ignore or Ignore(), collar=False) if model.version == 1 else own.ignore
        pairs.append((own, _scene(each, own_mask, left_out, fill)))
    return pairs


def _matched(image: Image, model: BaseModel) -> tuple[Image, BandMap | None]:
    """The bands of `image` that the model reads, and the map to the model's if they are stored otherwise."""
    n_bands, other = model.n_bands, "the model was fitted on"
    kind = PixelKind(
        n_bands, model.dtype, model.picture, model.band_numbers, model.band_names, model.calibration
    )
    grayed = model.preparation.by_gray and image.picture and image.n_bands == 3
    named = None if grayed else by_name(image, kind, other)
    image, order = named or (image, tuple(range(n_bands)))
    if named:
        kind = kind._replace(band_numbers=image.band_numbers)
    if model.space_name in COLOR_SPACES and image.n_bands in (1, 3):
        image = space_for("lab", image)[1]
        if image.dtype.kind == "f":
            check_unit_range(_probe(image), model.space_name, image)
    if is_tagged(image.calibration) and model.calibration and image.n_bands == n_bands:
        kind = kind._replace(picture=False)  # The tags say how the depths relate.
    image = conformed(image, kind._replace(n_bands=3) if grayed else kind, other)
    if grayed or model.version == 1:
        return image, None
    weights = (model.sizes + 1.0) / (model.sizes.max() + 1.0)
    usual = partial(np.dot, weights / weights.sum(), abs(model.values))
    band_map = by_meaning(image, kind, order, partial(_levels, image, usual))
    return image, band_map if named or band_map.rescales else None


def _levels(image: Image, usual: Callable[[], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    return _nonzero_probe(image), usual()


def _usual_sizes(image: Image) -> np.ndarray:
    pixels = _nonzero_probe(image).astype(float)
    return abs(pixels).sum(axis=0) / max(1, len(pixels))


def _nonzero_probe(image: Image) -> np.ndarray:
    pixels = _probe(image)
    return pixels[pixels.any(axis=1)]


def _fill_value(
    ignore: Ignore | None, band_map: BandMap | None, image: Image, dtype: np.dtype
) -> Ignore | None:
    """`ignore`, if its number also marks the gaps of an image that is stored under another scale."""
    is_fill = ignore and band_map and band_map.rescales and image.dtype == dtype and ignore.marks_gaps(dtype)
    return ignore if is_fill else None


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


def _check_scale(image: Image, level: float, other: str, band_map: BandMap | None = None) -> None:
    """Values of another type that are also of another size are in other units, and cannot be compared."""
    own = _level(image, band_map)
    if own and level and not 1 / _OTHER_UNITS < own / level < _OTHER_UNITS:
        raise DataError(
            f"The {image.dtype} values of {image.name} reach about {own:.3g}, but {other} about {level:.3g}. "
            "Convert them to one type and scale."
        )


def _level(image: Image, band_map: BandMap | None = None) -> float:
    pixels = band_map.forward(_probe(image)) if band_map else _probe(image)
    return float(np.quantile(abs(pixels.astype(float)), 0.99)) if len(pixels) else 0.0


def _probe(image: Image) -> np.ndarray:
    """Some of an image's valid pixels, if it has any."""
    return sample([Scene.of(image)], _PROBE_PIXELS, 0, required=False).pixels


def _masks(mask: Masks, count: int) -> Sequence[MaskLike | None]:
    """A mask for each image, from one for all, or a list with one (or None) for each."""
    masks = cast("Sequence[MaskLike | None]", mask if is_several(mask) else [mask] * count)
    if len(masks) != count:
        raise OptionError(
            f"A list of masks needs an array or file for each image: {count}, not {len(masks)}."
        )
    return masks


def _scene(image: Image, mask: MaskLike | None, ignore: Ignore | None, fill: Ignore | None = None) -> Scene:
    """The image without what its mask, `ignore`, the second value `fill` and its collar leave out."""
    kept = None
    if mask is not None:
        from pixclust.io.masks import read_mask

        kept = read_mask(mask, image)
    ignore = ignore or Ignore()
    filled = counted_pixels(Scene.of(image, ignored=fill.box(image))) if fill else None
    if ignore.value == BORDER:
        from pixclust.pipeline.inputs.border import border_mask

        scene = Scene.of(image, kept, border_mask(Scene.of(image, kept), ignore.tolerance))
    else:
        scene = Scene.of(image, kept, filled, ignored=None if ignore.value is None else ignore.box(image))
    if not ignore.collar or not ground_of(image) or ignore.value == 0:
        return scene
    from pixclust.pipeline.inputs.collar import collar_mask

    collar = collar_mask(scene)
    return scene if collar is None else replace(scene, masks=(*scene.masks, collar))
