"""Fitting a palette: k-means on a survey, then iterations that allow for dithering.

Dithering can mix only what lies between entries, and k-means puts every entry inside its cluster. So each
point is dithered as if it filled a flat area, and an entry moves to the mean of what it was asked to stand
for. That draws the outer entries outward, until the palette spans the picture's colors.
"""

import itertools
from dataclasses import replace

import numpy as np

from pixclust.cluster.arranging import nearest_of
from pixclust.cluster.kmeans import KMeans
from pixclust.pipeline.pictures import OPAQUE, among, distinct, packed, unpacked
from pixclust.quantizing.dithering.step import AIM, WORK_ROWS, Entries, choose
from pixclust.quantizing.mapping import matches
from pixclust.quantizing.options import MANY_COLORS, Options
from pixclust.quantizing.space import ALPHA_WEIGHT, PaletteSpace
from pixclust.quantizing.survey import MOSTLY_GRAPHIC, Survey
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, load, scratch, store, where
from pixclust.summary.points import Points

#: A cell's weight is its count to this power, so that small details get more than their share of entries.
_WEIGHT_POWER = 0.62
#: In graphics that would starve text and edges, whose colors crowd into few cells. There the power is 1.
_GRAPHIC_POWER = 1.0

#: A cell counts as at least this fraction of the pixels, or a lamp in a large photo would lose its color.
_LEAST_SHARE = 2e-5
#: A large palette can spare more, and its entries compress better for being spaced more evenly.
_LEAST_SHARE_OF_MANY = 2.4e-5
#: A colorful photo has wide cells, and so many rare ones that they would take the entries that its sky needs.
#: So past this width that fraction falls as this power of the width.
_WIDE_CELL, _WIDENING_POWER = 0.009, 4

#: The extra weight of the color of a flat area, where an error shows most.
_SOLID_BOOST = 4

#: An entry snaps to a solid color that has over half its pixels, which with the boost is this fraction of its
#: weight. With less, one step of a gradient could capture the entry, and the other steps would speckle.
_SOLID_MAJORITY = _SOLID_BOOST / (_SOLID_BOOST + 1)

#: Among many entries, a poor place for one hardly shows, and k-means may stop early. It does show in
#: the wide gradients of a graphic that is larger than an icon.
_THOROUGH = KMeans(max_iter=100, algorithm="lloyd")
_QUICK = KMeans(max_iter=2, refine=False)

#: The iterations with dithering, for a photo; for a graphic, much of which is not dithered; and for an icon.
_PHOTO_ITERATIONS, _GRAPHIC_ITERATIONS, _ICON_ITERATIONS = 6, 3, 1

#: The fraction of the dithering's shifts that an entry follows. At 1 it would move outward without end.
_PULL = 0.65

#: Fitting for stronger dithering than this spreads the entries so far that the grain outweighs the gain.
_MOST_STRENGTH = 0.78


def fit_colors(
    points: Points,
    solids: np.ndarray,
    k: int,
    pinned: np.ndarray,
    extremes: np.ndarray,
    space: PaletteSpace,
    options: Options,
    survey: Survey,
) -> np.ndarray:
    """Up to `k` distinct packed colors, the `pinned` ones and the `extremes` among them.

    The last of the points stand for the packed `solids`, one each.
    """
    if k == len(pinned) + len(extremes):
        return distinct(pinned, extremes)
    pixels = space.colors(points.values)
    is_solid = np.arange(len(points)) >= len(points) - len(solids)
    pixels[is_solid] = solids
    graphic = survey.graphic
    if space.name != "raw":
        power = _WEIGHT_POWER + graphic * (_GRAPHIC_POWER - _WEIGHT_POWER)
        least = _LEAST_SHARE
        if k > MANY_COLORS:
            least = _LEAST_SHARE_OF_MANY / max(1, points.cell / _WIDE_CELL) ** _WIDENING_POWER
        counts = np.maximum(points.weights, least * points.weights.sum())
        points = replace(points, weights=counts**power * np.where(is_solid, _SOLID_BOOST, 1))
    kmeans = _QUICK if is_quick_to_fit(k, space, survey) else _THOROUGH
    centers = kmeans.fit(points, k - len(pinned), 0).fit.centers.astype(np.float32)
    # Black and white each take the place of the nearest center, which would otherwise crowd them.
    for extreme in space.values(extremes) if len(extremes) and len(centers) > len(extremes) else ():
        centers = np.delete(centers, np.square(centers - extreme).sum(axis=1).argmin(), axis=0)
    pinned = np.concatenate([pinned, extremes])
    if len(pinned):
        centers = np.concatenate([space.values(pinned), centers])
    fewest = _GRAPHIC_ITERATIONS if kmeans is _THOROUGH else _ICON_ITERATIONS
    n_iterations = round(_PHOTO_ITERATIONS + graphic * (fewest - _PHOTO_ITERATIONS))
    colors = _refined_for_dithering(points, pixels, is_solid, centers, pinned, n_iterations, space, options)
    return _filled(points, pixels, colors, k, space, options)


def is_quick_to_fit(k: int, space: PaletteSpace, survey: Survey) -> bool:
    """Whether k-means may stop early."""
    return k > MANY_COLORS and space.name != "raw" and (survey.graphic <= MOSTLY_GRAPHIC or survey.is_icon)


def assigned(points: Points, colors: np.ndarray, space: PaletteSpace) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest of the packed colors, and its squared distance."""
    return nearest_of(points, space.values(colors))


def _refined_for_dithering(
    points: Points,
    pixels: np.ndarray,
    is_solid: np.ndarray,
    centers: np.ndarray,
    pinned: np.ndarray,
    n_iterations: int,
    space: PaletteSpace,
    options: Options,
) -> np.ndarray:
    """Lloyd's iteration under the real conditions: dithered, rounded, and with some entries held."""
    k = len(centers)
    colors = np.concatenate([pinned, space.colors(centers[len(pinned) :], options.levels)])
    # In this order the search has few groups of entries to try.
    order = np.lexsort((centers[:, 0], colors >> 24))
    colors, centers, is_pinned = colors[order], centers[order], order < len(pinned)
    is_opaque = colors >= OPAQUE
    if space.alpha or k <= LANES:
        labels = matches(pixels, Entries.of(colors, space, 0))[0]
        is_opaque = _opaque_entries(labels, points.weights, pixels, colors, is_pinned)
        if k <= LANES:  # These are searched for 64 points at once, which is quicker if the points are alike.
            order = labels.astype(np.uint8).argsort(kind="stable")
            pixels, points, is_solid = pixels[order], points.take(order), is_solid[order]
    errors = np.zeros((-(-len(pixels) // LANES), 4, LANES), np.float32)
    labels, pull = np.empty(len(pixels), np.int32), np.float32(_PULL)

    def realized() -> np.ndarray:
        if space.alpha:
            centers[is_opaque, 3] = ALPHA_WEIGHT
        return np.where(is_pinned, colors, space.colors(centers, options.levels))

    for _ in range(n_iterations):
        sums = np.zeros((k, 5))
        entries = Entries.of(realized(), space, min(options.strength, _MOST_STRENGTH))
        _dither_points(
            pixels,
            points.values,
            points.weights,
            is_solid.view(np.uint8),
            entries,
            pull,
            errors,
            labels,
            sums,
        )
        used = sums[:, 4] > 0
        np.divide(sums[:, : space.n_dims], sums[:, 4:], out=centers, where=used[:, None])
    colors = realized()
    for point in is_solid.nonzero()[0]:
        entry = labels[point]
        if not is_pinned[entry] and points.weights[point] > _SOLID_MAJORITY * sums[entry, 4]:
            channels = options.rounded(unpacked(pixels[point : point + 1]) / 255)
            colors[entry] = packed(channels)[0] | OPAQUE * is_opaque[entry]
    return distinct(colors[used | is_pinned])


def _opaque_entries(
    labels: np.ndarray, weights: np.ndarray, pixels: np.ndarray, colors: np.ndarray, is_pinned: np.ndarray
) -> np.ndarray:
    """Which entries must be opaque: those whose pixels mostly are, and one at least if any pixel is."""
    opaque = np.bincount(labels, weights * (pixels >= OPAQUE), len(colors))
    is_opaque = np.where(is_pinned, colors >= OPAQUE, opaque > np.bincount(labels, weights, len(colors)) / 4)
    if not is_opaque.any() and opaque.any():
        is_opaque[np.where(is_pinned, -1, opaque).argmax()] = True
    return is_opaque


def _filled(
    points: Points, pixels: np.ndarray, colors: np.ndarray, k: int, space: PaletteSpace, options: Options
) -> np.ndarray:
    """Give the entries that rounding merged to the points with most error, then to what dithers with them."""
    if len(colors) == k:
        return colors
    channels = unpacked(pixels) / 255
    corners = itertools.product(*[(-0.5, 0.5)] * 3, [0]) if options.strength else ()
    for offset in [(0, 0, 0, 0), *corners]:
        candidates = packed(options.rounded((channels + offset / options.levels).clip(0, 1)))
        while len(colors) < k and (is_new := ~among(candidates, colors)).any():
            errors = points.weights * assigned(points, colors, space)[1]
            new, inverse = np.unique(candidates[is_new], return_inverse=True)
            worst = np.argsort(-np.bincount(inverse, errors[is_new]), kind="stable")
            colors = np.concatenate([colors, new[worst[: 1 + (k - len(colors)) // 4]]])
        if len(colors) == k:
            break
    return colors


@kernel
def _dither_points(
    pixels: np.ndarray,
    values: np.ndarray,
    weights: np.ndarray,
    is_solid: np.ndarray,
    entries: Entries,
    pull: np.float32,
    errors: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Dither each point once, feeding its error back into itself. Sum each entry's points and weights."""
    work = scratch((WORK_ROWS, LANES), np.float32)
    for index in range(len(errors)):
        start = index * LANES
        choose(pixels[start:], -1, errors[index], entries, work, labels[start:])
        for band in range(4):
            store(errors[index], band, where(load(is_solid, start) != 0, 0, load(errors[index], band)))
        for lane in range(min(LANES, len(pixels) - start)):
            entry, weight = np.uint32(labels[start + lane]), weights[start + lane]
            for dim in range(entries.codebook.n_dims):
                own = values[np.uint64(start + lane), dim]
                sums[entry, dim] += weight * (own + pull * (work[AIM + dim, lane] - own))
            sums[entry, 4] += weight
