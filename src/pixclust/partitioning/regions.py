"""`regions`: connected regions that follow the things in an image."""

# The overloads overlap by design, and the first that matches is right: a str is a Sequence too.
# mypy: disable-error-code="overload-overlap"

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import SupportsIndex, Unpack, overload

import numpy as np

from pixclust.checks import checked_seed, number
from pixclust.choose.rule import Rule
from pixclust.cluster.method import Method
from pixclust.cluster.registry import as_method
from pixclust.color.spaces import Space
from pixclust.errors import DataError, OptionError
from pixclust.image.blocks import to_working
from pixclust.image.ignore import IgnoreLike, as_ignore
from pixclust.image.rasters import require_memory
from pixclust.image.scene import Piece, Scene
from pixclust.io.arrays import ChannelAxis
from pixclust.io.types import ImageLike
from pixclust.partitioning.finding import Finder
from pixclust.pipeline.inputs.frames import frames_of
from pixclust.pipeline.inputs.restating import Restated, converted
from pixclust.pipeline.inputs.scenes import Images, one_or_all, open_scenes
from pixclust.pipeline.inputs.units import settled_space, unless_lengths, with_working_lengths
from pixclust.pipeline.options import (
    FitOptions,
    Masks,
    MethodName,
    RuleName,
    SpaceName,
    initial_centers,
    with_initial_centers,
)
from pixclust.pipeline.tidying import Tidying
from pixclust.results.label_image import OwnDataArray
from pixclust.results.regions import Regions
from pixclust.runtime.threads import parallel_map, using_threads
from pixclust.summary.sample import sample

#: Memory for the last steps, which work on the image at full size.
_BYTES_PER_PIXEL = 20

#: The number of pixels from which the units of the bands are judged.
_SAMPLE = 20_000


class _Options(FitOptions, total=False):
    detail: float
    k: SupportsIndex | Rule | RuleName | None


@overload
def regions(image: OwnDataArray, **options: Unpack[_Options]) -> Regions[OwnDataArray]: ...
@overload
def regions(image: ImageLike, **options: Unpack[_Options]) -> Regions: ...
@overload
def regions(image: Sequence[OwnDataArray], **options: Unpack[_Options]) -> list[Regions[OwnDataArray]]: ...
@overload
def regions(image: Sequence[ImageLike], **options: Unpack[_Options]) -> list[Regions]: ...
def regions(
    image: Images,
    *,
    method: Method | MethodName | None = None,
    detail: float = 1.0,
    k: SupportsIndex | Rule | RuleName | None = None,
    space: SpaceName = "auto",
    mask: Masks = None,
    ignore: IgnoreLike | None = None,
    channel_axis: ChannelAxis = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Regions[object] | Sequence[Regions[object]]:
    """Cut an image into connected regions, by clustering its pixels and merging neighbors that are alike.

    Args:
        image: as for `segment`. Each image of a list, and each frame, has its own regions.
        method: the clustering that precedes merging; or "meanshift", for mean shift on position and value.
        detail: above 1 gives more regions, roughly in proportion, and below 1 fewer.
        k: the number of classes before merging, or a rule that chooses it. By default 16; 64 for flat art.
        smooth: the length in pixels over which the borders are rounded.
        min_region: regions of fewer pixels than this join a neighbor.

    The other options are those of `segment`.

    Returns:
        `Regions`, or a list of them for a list of images.
    """
    Tidying(smooth, min_region)
    chosen = None if method is None else as_method(method)
    detail, seed = number("detail", detail, above=True), checked_seed(seed)
    init = initial_centers(chosen)
    classes = len(init) if k is None and init is not None else k
    finder = Finder(space, chosen, detail, classes, smooth, min_region, exact, seed)
    if finder.shifts and (k is not None or exact):
        option = "exact" if k is None else f"k={k!r}"
        raise OptionError(
            f"{option} cannot apply: the method meanshift moves each pixel, and fits no classes."
        )
    if getattr(chosen, "bandwidth", None) and min_region and detail != 1:
        raise OptionError(
            f"detail={detail:g} cannot apply: with meanshift it sets min_region or else bandwidth, "
            "and both are given."
        )
    with using_threads(threads):
        name, scenes = open_scenes(image, space, mask, as_ignore(ignore), channel_axis)
        finder = replace(finder, space=unless_lengths(name, chosen, finder.k))
        results = [_regions_of(each.given if isinstance(each, Restated) else each, finder) for each in scenes]
    return one_or_all(results, image)


def _in_working_units(scene: Scene, finder: Finder) -> tuple[Scene, Finder]:
    """Borders are placed by stored values, so bands in other units and extreme values are converted first."""
    image = scene.image
    if image.picture or (finder.space != "auto" and image.dtype.itemsize < 8):
        return scene, finder
    pixels = sample([scene], _SAMPLE, finder.seed, required=False).pixels
    if not len(pixels):
        return scene, finder
    name = settled_space(finder.space, pixels, [scene])
    space = Space.for_pixels(name, pixels)
    if not (space.band_map or (name, finder.space) == ("standard", "auto")):
        return scene, replace(finder, space=name)
    method, k = with_working_lengths(finder.method, space), with_working_lengths(finder.k, space)
    if method and (init := initial_centers(method)) is not None and len(init[0]) == image.n_bands:
        method = with_initial_centers(method, to_working(init, space))
    working = converted(scene, partial(_working, space), np.dtype(np.float32))
    return working, replace(finder, space="raw", method=method, k=k)


def _working(space: Space, piece: Piece) -> np.ndarray:
    rows = to_working(piece.pixels.reshape(-1, piece.pixels.shape[-1]), space)
    return rows.astype(np.float32).reshape(*piece.pixels.shape[:-1], -1)


def _regions_of(scene: Scene, finder: Finder) -> Regions:
    image = scene.image
    require_memory(image.size * _BYTES_PER_PIXEL, "regions", "Use segment with smooth instead.")
    working, finder = _in_working_units(scene, finder)
    found = parallel_map(finder.find, frames_of(working))
    if not any(count for _, count in found):
        raise DataError(
            f"{image.name} has no pixels to work on: all are masked, ignored, transparent or nodata."
        )
    return Regions.of(scene, found)
