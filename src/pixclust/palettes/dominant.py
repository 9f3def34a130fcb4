"""`palette`: the dominant colors of one image or many."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pixclust.checks import checked_seed, whole_number
from pixclust.cluster.method import Fit, Method, Run
from pixclust.cluster.registry import as_method
from pixclust.color.display import picture_colors
from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.blocks import to_working
from pixclust.image.ignore import IgnoreLike, as_ignore
from pixclust.image.image import Image
from pixclust.image.rasters import mapped
from pixclust.image.scene import Scene
from pixclust.io.arrays import ChannelAxis
from pixclust.io.rereading import read_all
from pixclust.limits import MAX_PALETTE_COLORS
from pixclust.palettes.inks import Unblended, unblended
from pixclust.palettes.palette import Palette
from pixclust.palettes.prominent import fit_prominent
from pixclust.pipeline.fitting import (
    Clustering,
    fit_and_label,
    fit_summary,
    label_checked,
    label_with,
    summary_of,
)
from pixclust.pipeline.inputs.scenes import Images, open_scenes, sources_of
from pixclust.pipeline.inputs.units import FLOAT_OVERSHOOT
from pixclust.pipeline.labeling import Labeler
from pixclust.pipeline.options import Masks, MethodName, SpaceName, class_count
from pixclust.pipeline.pictures import open_picture, packed, unpacked
from pixclust.runtime.threads import using_threads
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, summarize
from pixclust.summary.sample import sample as draw_sample

#: Artwork is looked for only if this many colors, at 5 bits a channel, hold half of the pixels.
_FLAT_COLORS = 6

#: About how many pixels are sampled to look for those colors.
_PROBED = 1000


def palette(
    image_or_images: Images,
    colors: int = 6,
    *,
    method: Method | MethodName | None = None,
    space: SpaceName = "auto",
    mask: Masks = None,
    ignore: IgnoreLike | None = None,
    channel_axis: ChannelAxis = "auto",
    exact: bool = False,
    seed: int = 0,
    threads: int | None = None,
) -> Palette:
    """Find the dominant colors of a picture, or of a list of pictures taken together, largest share first.

    There are exactly `colors` of them, unless the pixels have fewer. They are colors that pixels have, and a
    small area of a hue of its own comes before another shade of a large one. A `method`, or a `space` other
    than Lab, gives plain cluster centers instead. Pixels that are more than half transparent do not count.
    The other options are those of `segment`.
    """
    k = whole_number("colors", colors, 1, MAX_PALETTE_COLORS)
    wants_centers = method is not None or space not in ("auto", "lab")
    method, left_out, seed = as_method(method), as_ignore(ignore), checked_seed(seed)
    class_count(k, method, "colors")
    with using_threads(threads):
        sources = sources_of(image_or_images)
        pictures = read_all(sources, lambda source: replace(open_picture(source, channel_axis), picture=True))
        name, scenes = open_scenes(pictures, space, mask, left_out, "auto")
        scenes = [without_faint_pixels(scene) for scene in scenes]
        if wants_centers:
            fit = partial(fit_summary, method=method, k=k, exact=True, seed=seed)
            clustering = fit_and_label(scenes, name, method, k, exact=exact, seed=seed)
        else:
            fit = partial(fit_prominent, k=k, exact=exact, seed=seed)
            sample = summarize(scenes, None if exact else method.sample_size(k, 3), seed)
            clustering = label_checked(scenes, summary_of(sample, name, scenes[0].image), fit, k)
        found, counts = _distinct(_class_colors(clustering, scenes[0].image), clustering.counts)
        drawn = clustering.summary.sample if left_out is None and mask is None and not exact else None
        artwork = unblended(scenes, seed) if _has_flat_colors(scenes, drawn, seed) else None
        if artwork and (inks := _inks(artwork, k, name, fit, scenes[0].image)):
            found, counts = inks
        elif len(found) < k:
            found, counts = _filled_up(found, counts, k, clustering, scenes)
    order = np.argsort(-counts, kind="stable")
    return Palette(found[order], counts[order] / counts.sum())


def without_faint_pixels(scene: Scene) -> Scene:
    """Leave out pixels under half the highest opacity, such as shadows: no one sees their colors."""
    image = scene.image
    if not image.alpha:
        return scene
    top = 0.0
    for window in scene.windows():
        top = max(top, float(np.nanmax(np.asarray(image.data[window])[..., -1], initial=0)))
        if top == white_level(image.dtype):
            break
    half = np.ceil(top / 2).astype(image.dtype) if image.dtype.kind == "u" else top / 2
    solid = mapped(image.data, len(image.shape), lambda pixels: pixels[..., -1] >= half)
    return replace(scene, masks=(*scene.masks, solid))


def _class_colors(clustering: Clustering, image: Image) -> np.ndarray:
    """Each class's center; but a color that makes up most of a class is not blended with its soft edges."""
    sample, white = clustering.summary.sample, white_level(image.dtype)
    if image.dtype.kind == "f" and clustering.values.max() > 1 + FLOAT_OVERSHOOT:
        raise DataError(f"The colors of floats run from 0 to 1, but {image.name} goes far beyond. Scale it.")
    colors = picture_colors(clustering.values, white)
    keys = clustering.sample_labels.astype(np.int64) << 32 | packed(picture_colors(sample.pixels, white))
    keys, inverse = np.unique(keys, return_inverse=True)
    most = keys[2 * np.bincount(inverse, sample.weights) > clustering.sample_counts[keys >> 32]]
    colors[most >> 32] = unpacked(most.astype(np.uint32))[:, :3]
    return colors


def _has_flat_colors(scenes: list[Scene], drawn: Sample | None, seed: int) -> bool:
    """Whether a few colors fill half of the pictures. `drawn` is a sample, if one of all their pixels exists.

    Pixels that the options leave out count too: they may be the flat background of artwork.
    """
    some = drawn or draw_sample([Scene.of(scene.image) for scene in scenes], _PROBED, seed)
    step = 1 + len(some.pixels) // _PROBED
    colors = picture_colors(some.pixels[::step], white_level(scenes[0].image.dtype))
    areas = _distinct(colors >> 3, some.weights[::step])[1]
    return bool(2 * np.sort(areas)[-_FLAT_COLORS:].sum() > areas.sum())


def _inks(
    artwork: Unblended, k: int, space: str, fit: Callable[[Summary], Run], image: Image
) -> tuple[np.ndarray, np.ndarray] | None:
    """Exactly `k` colors of artwork and their areas, or None if the examined pixels have too few colors."""
    inks, areas = _distinct(artwork.inks, artwork.weights)
    if len(inks) > k:
        pixels = (inks[:, : image.n_bands] * (white_level(image.dtype) / 255)).astype(image.dtype)
        summary = summary_of(Sample(pixels, areas, np.arange(len(inks))), space, image)
        scene = Scene.of(
            replace(image, data=pixels[None], alpha=False, nodata=None, valid=None, frames=False)
        )
        clustering = label_with([scene], summary, fit(summary))
        inks, areas = _distinct(_class_colors(clustering, image), clustering.sample_counts)
    elif len(inks) < k:
        # The most common other colors make up the number. Each holds only the pixels that have it exactly.
        others, sizes = _distinct(artwork.colors, artwork.weights)
        others = packed(others[np.argsort(-sizes, kind="stable")])
        is_added = np.isin(packed(artwork.colors), others[~np.isin(others, packed(inks))][: k - len(inks)])
        inks, areas = _distinct(np.where(is_added[:, None], artwork.colors, artwork.inks), artwork.weights)
    return (inks, areas) if len(inks) == k else None


def _distinct(colors: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Join the classes that are one color at 8 bits, and drop those that hold nothing."""
    keys, inverse = np.unique(packed(colors[counts > 0]), return_inverse=True)
    return unpacked(keys)[:, :3], np.bincount(inverse, counts[counts > 0])


def _filled_up(
    colors: np.ndarray, counts: np.ndarray, k: int, clustering: Clustering, scenes: list[Scene]
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the classes that `_distinct` dropped by the most common other colors, and count again."""
    sample, image = clustering.summary.sample, scenes[0].image
    white = white_level(image.dtype)
    others, weights = _distinct(picture_colors(sample.pixels, white), sample.weights)
    others = others[np.argsort(-weights, kind="stable")]
    if set(packed(others)) == set(packed(colors)):
        return colors, counts
    if len(others) <= k:  # A center may have rounded to a color that no pixel has.
        colors = colors[:0]
    others = others[~np.isin(packed(others), packed(colors))][: k - len(colors)]
    colors, space = np.concatenate([colors, others]), clustering.summary.space
    fit = Fit(to_working(colors[:, : image.n_bands] * (white / 255), space))
    counts = np.add.reduce([each.counts for each in Labeler.of(space, fit).label_scenes(scenes)])
    # A deep pixel may be nearer to another of these than to the one that it rounds to.
    return _distinct(colors, np.maximum(counts, 1))
