"""`regions`: connected regions that follow the things in an image."""

from dataclasses import replace
from typing import Any

import numpy as np

from pixclust.checks import checked_seed, number
from pixclust.cluster.method import Method
from pixclust.cluster.registry import as_method
from pixclust.errors import DataError, OptionError
from pixclust.image.ignore import as_ignore
from pixclust.image.rasters import require_memory
from pixclust.image.scene import Scene
from pixclust.runtime.threads import parallel_map, using_threads
from pixclust.segmenting.frames import frames_of
from pixclust.segmenting.inputs import is_several, open_scenes
from pixclust.segmenting.labeling import label_dtype
from pixclust.segmenting.region_finding import Finder
from pixclust.segmenting.region_result import Regions
from pixclust.segmenting.tidying import Tidying
from pixclust.spatial.cells import region_means

#: What the last steps, which work on every pixel, hold for each.
_BYTES_PER_PIXEL = 20


def regions(
    image: Any,
    *,
    method: Method | str | None = None,
    detail: float = 1.0,
    k: Any = None,
    space: str = "auto",
    mask: Any = None,
    ignore: Any = None,
    channel_axis: Any = "auto",
    smooth: float = 0,
    min_region: int = 0,
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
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
    finder = Finder(space, chosen, detail, _classes(k, chosen), smooth, min_region, exact, seed)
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
        results = [_regions_of(scene, replace(finder, space=name)) for scene in scenes]
    return results if is_several(image) else results[0]


def _classes(k: Any, method: Method | None) -> Any:
    init = getattr(method, "init", None)
    return len(init) if k is None and isinstance(init, tuple) else k


def _regions_of(scene: Scene, finder: Finder) -> Regions:
    image = scene.image
    require_memory(image.size * _BYTES_PER_PIXEL, "regions", "Use segment with smooth instead.")
    found = parallel_map(finder.find, frames_of(scene))
    count = sum(n for _, n in found)
    if not count:
        raise DataError(
            f"{image.name} has no pixels to work on: all are masked, ignored, transparent or nodata."
        )
    numbers, first = found[0][0], 0
    if image.frames:
        for frame, n in found:
            np.add(frame, first, out=frame, where=frame >= 0)
            first += n
        numbers = np.stack([frame for frame, _ in found])
    # Narrowing turns -1 into the largest value, which is nodata.
    return Regions(scene, numbers.astype(label_dtype(count)), *region_means(scene, numbers, count))
