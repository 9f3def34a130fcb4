"""Context: each pixel with the like area around it, so that noise and fine detail go and borders stay.

The bands are put in units of the noise between neighbors (a minimum noise fraction transform), and each pixel
is averaged with the like ones near it. The units, the scale and what counts as alike are measured on a few
tiles. In a color photo the like area is a whole thing, whose description is added to each of its pixels.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from pixclust.checks import number
from pixclust.choose.probing import spread_indices
from pixclust.choose.rule import Choice, Rule
from pixclust.cluster.arranging import nearest_of
from pixclust.cluster.gmm import GMM
from pixclust.cluster.kmeans import KMeans
from pixclust.cluster.method import Method, Run
from pixclust.color.spaces import COLOR_SPACES, Space
from pixclust.features import things
from pixclust.features.feature import Extractor, Feature
from pixclust.features.neighbors import Canvas, Projection, Tiles, compressed, steps_of, without_outliers
from pixclust.image.blocks import to_groups, ungrouped
from pixclust.image.image import Image, Raster, whole
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.spatial.parts import variance_of
from pixclust.summary.points import Points, Summary
from pixclust.summary.sample import Sample, sample

#: The mean and covariance of the bands are taken from this many pixels.
_SAMPLE = 8192

#: Components are kept until they hold this share of the variance that is not noise, within these limits.
#: Later ones hold little but noise, and each one slows the filter and the fit.
_KEPT_SIGNAL, _FEW_COMPONENTS, _MOST_COMPONENTS = 0.97, 6, 12

#: The logarithms that are tried, by what is first added to a band as a share of its mean. 0 is no logarithm.
_KNEES = (0.0, 0.1, 1.0)

#: The scale that is found is at most this many pixels, which averages some hundreds; or this many grains.
_USUAL_SCALE, _SCALE_IN_GRAINS = 8, 4

#: A given scale is at most this share of the longest side. Longer steps leave the image, and draw streaks.
_LARGEST_SCALE = 1 / 8

#: A neighbor has half the weight at this many times the median squared difference of such neighbors.
_TOLERANCE = 2.5

#: The bins of a thing's histogram.
_PALETTE = 12

#: The deviation of a pixel's own features beside its thing's, which is about 0.7. With automatic K it is too
#: small to split a thing. A given K may ask for classes that are finer than the things.
_OWN_DEVIATION, _OWN_DEVIATION_FOR_K = 0.01, 0.3

#: A class of things must explain this share of the variance. It is low, as things are few and have no noise.
_LEAST_SHARE_OF_THINGS = 0.0015

#: A picture is taken for a photo of things if it has this many pixels, and they explain this share of the
#: averaged pixels' variance. In tissue, gravel or seedlings the classes are finer than any thing.
#: A given K, which says that there are known classes to find, asks for more.
_SMALLEST_PHOTO, _LEAST_EXPLAINED, _LEAST_EXPLAINED_FOR_K = 20_000, 0.15, 0.6

#: Of a list, this many pictures are tried for that.
_TRIED_PHOTOS = 4

#: Far pixels are this share of a picture's side apart, within limits that let a tile hold them.
_FAR_SHARE, _FAR = 0.01, (4, 32)

#: Their squared difference is at least this many times that of neighbors in a photo; in a noisy drawing, 1.
_PHOTO_GROWTH = 1.3


@dataclass(frozen=True)
class ContextMixture(GMM):
    """A Gaussian mixture that starts from k-means alone, and whose classes cannot become very thin.

    Averaged pixels on borders lie between the classes. The most likely mixture spends a class on them.
    """

    #: The share of the variance within the k-means classes that is added to every class.
    least_variance: ClassVar[float] = 0.03

    #: EM stops when it gains less than this many nats for each term of a covariance. The later steps
    #: slowly widen one class over the borders of the others.
    least_gain: ClassVar[float] = 0.004

    def fit_local(self, points: Points, k: int, seed: int) -> Run:
        start = KMeans(self.init).fit_local(points, k, seed)
        variance = max(start.error or 0, 0) / points.weights.sum() / points.n_dims
        # A mixture adds the variance of rounding to `step`, which is a twelfth of its square.
        rounded = replace(points, step=math.sqrt(12 * self.least_variance * variance))
        tol = self.least_gain * math.comb(points.n_dims + 1, 2)
        return GMM(init=start.fit.centers, tol=tol).fit_local(rounded, k, seed)


@dataclass(frozen=True, kw_only=True)
class Ward(Rule):
    """Ward's method: make many classes, and merge the cheapest pair while that costs little variance.

    Attributes:
        least_share: the share of the variance that a class must explain to be kept.
        noise: classes whose centers are nearer than this are merged whatever it costs.
    """

    name: ClassVar[str] = "ward"

    #: The classes to start from, which is several times as many as are usually kept.
    first_k: ClassVar[int] = 32

    least_share: float = 0.02
    noise: float = 0.0

    def choose(self, summary: Summary, images: Sequence[Image], seed: int) -> tuple[Run, Choice]:
        k, method = max(self.first_k, self.k_min), KMeans(refine=False)
        points = summary.points(k, method.cell_tolerance(summary.space.n_dims, False))
        centers = method.fit(points, k, seed).fit.centers.copy()
        labels = nearest_of(points, points.scaling.local(centers))[0]
        shares = np.bincount(labels, points.weights, len(centers)) / points.weights.sum()
        centers, shares = centers[shares > 0], shares[shares > 0]
        variance = variance_of(centers, shares) or 1.0
        scores, wanted = {}, 0
        while len(centers) > 1:
            one, other = np.triu_indices(len(centers), 1)
            squares = np.square(centers[one] - centers[other]).sum(axis=1)
            costs = squares * (squares > self.noise**2) / (1 / shares[one] + 1 / shares[other]) / variance
            pair = np.lexsort((squares, costs))[0]
            scores[len(centers)] = costs[pair]
            wanted = wanted or len(centers) * (costs[pair] >= self.least_share)
            if len(centers) <= max(self.k_min, min(wanted, self.most)):
                break
            both = [one[pair], other[pair]]
            centers[both[0]], shares[both[0]] = np.average(centers[both], 0, shares[both]), shares[both].sum()
            centers, shares = np.delete(centers, both[1], 0), np.delete(shares, both[1])
        why = f"another would explain less than {self.least_share:.1%} of the variance"
        measure = "share of the variance that the last class explains"
        choice = self.choice(len(centers), why, int(wanted) or 1, measure, scores or {1: 0}, self.least_share)
        return KMeans(centers).fit(points, len(centers), seed), choice


@dataclass(frozen=True, eq=False)
class ContextExtractor(Extractor):
    """What `Context` learned.

    Attributes:
        space, origin, gain: the working space; unless it is one of color, of `(pixel - origin) * gain`.
        knee, mean, axes: the `Projection` from there.
        scale: the longest step of the filter, in pixels; 0 if nothing is averaged.
        tolerances: for each round, the squared distance at which a neighbor has half the weight.
        palette: (colors, 3) in Lab, for the histograms of a photo's things. Empty for other images.
        weight: the factor of the averaged pixel, beside its thing's description.
    """

    kind: ClassVar[str] = "context"

    space: str
    origin: np.ndarray
    gain: np.ndarray
    knee: float
    mean: np.ndarray
    axes: np.ndarray
    scale: float = 0.0
    tolerances: tuple[float, ...] = ()
    palette: np.ndarray = field(default_factory=lambda: np.zeros(0))
    weight: float = 1.0

    def extract(self, scene: Scene) -> Raster:
        image = scene.image
        steps = steps_of(_lengths(self.scale), image)
        work = functools.partial(self._averaged, scene.validity, self.space_of(image), steps)
        n_dims = len(self.axes)
        if len(self.palette):
            found = things.find_things(scene, self.palette)
            work = functools.partial(things.described, found, image.shape, work, self.weight)
            n_dims += things.n_features(self.palette)
        return scene.map(work, np.float32, (n_dims,), tuple(steps.sum(axis=0).tolist()))

    def method(self) -> Method | None:
        return ContextMixture() if self.scale and not len(self.palette) else None

    def rule(self) -> Rule | None:
        if len(self.palette):
            return Ward(least_share=_LEAST_SHARE_OF_THINGS)
        return Ward(noise=1.0) if self.scale else None

    def check(self) -> None:
        number("knee", self.knee)
        number("weight", self.weight)
        n_bands, n_rounds = len(self.origin), len(_lengths(number("scale", self.scale)))
        n_dims = n_bands - (self.space == "chroma")
        arrays = self.origin, self.gain, self.mean, self.axes, self.palette
        if not (
            self.space in (*COLOR_SPACES, "raw", "direction")
            and [np.shape(each) for each in arrays[:3]] == [(n_bands,), (n_bands,), (n_dims,)]
            and np.shape(self.axes)[1:] == (n_dims,)
            and (not len(self.palette) or np.shape(self.palette)[1:] == (n_bands,) == (3,))
            and all(np.isfinite(each).all() for each in arrays)
            and len([number("a tolerance", each, above=True) for each in self.tolerances]) == n_rounds
        ):
            raise ValueError("the context's arrays do not fit together")

    def space_of(self, image: Image) -> Space:
        """The working space, for pixels of this image's type."""
        if self.space in COLOR_SPACES:
            return Space.for_pictures(self.space, image.n_bands, image.dtype)
        return Space(self.space, tuple(self.origin.tolist()), tuple(self.gain.tolist()))

    def canvas_of(self, tiles: Tiles, lengths: Sequence[float] = ()) -> Canvas:
        """The tiles' features before any averaging, with room for steps of these lengths."""
        image, valid = tiles.image, tiles.valid.reshape(-1).view(np.uint8)
        return self._canvas(np.asarray(image.data), valid, self.space_of(image), steps_of(lengths, image))

    def _canvas(self, pixels: np.ndarray, valid: np.ndarray, space: Space, steps: np.ndarray) -> Canvas:
        mean, axes = (np.ascontiguousarray(each, np.float32) for each in (self.mean, self.axes))
        projection = Projection(np.float32(self.knee), mean, axes)
        return Canvas(pixels, valid, space, projection, steps.max(0, initial=0))

    def _averaged(self, validity: Validity, space: Space, steps: np.ndarray, piece: Piece) -> np.ndarray:
        block, valid = validity.block(piece.pixels, piece.mask)
        canvas = self._canvas(block.rows().reshape(piece.pixels.shape), valid, space, steps)
        for each, tolerance in zip(steps, self.tolerances, strict=True):
            canvas.average(each, tolerance)
        return canvas.features


@dataclass(frozen=True)
class Context(Feature):
    """Each pixel with the like area around it. For scenes, spectra, noisy volumes and the things in a photo.

    Attributes:
        scale: about how far to average, in pixels (in their shortest side, if they are not square). By
            default it follows the width of the image's areas, and in a color photo it is each whole thing.
    """

    extractor_type: ClassVar[type[Extractor]] = ContextExtractor

    scale: float | None = None

    def __post_init__(self) -> None:
        if self.scale is not None:
            number("scale", self.scale, above=True)

    def learn(self, scenes: Sequence[Scene], space: str, k: int | None, seed: int) -> Extractor:
        drawn, image = sample(scenes, _SAMPLE, seed), scenes[0].image
        plain = _plain(drawn.pixels, space)
        side = max(max(scene.image.shape[image.frames :]) for scene in scenes)
        scale = min(self.scale or 0, side, max(_LARGEST_SCALE * side, _USUAL_SCALE))
        tiles = Tiles.of(scenes, drawn.keys, scale)
        if scale:  # What is much finer than the scale counts as noise.
            grain = max(1, min(scale, max(tiles.image.shape[1:])) / _USUAL_SCALE)
        else:
            grain = tiles.grain(plain.canvas_of(tiles).features)
        found = _whitened(plain, drawn, tiles, grain)
        if found is plain:
            return plain
        features = found.canvas_of(tiles).features
        scale = scale or tiles.longest_step(features, max(_USUAL_SCALE, _SCALE_IN_GRAINS * grain))
        found = _averaging(found, tiles, scale, grain) if _lengths(scale) else plain
        if self.scale or image.n_bands != 3 or space not in ("lab", "oklab", "ycbcr"):
            return found
        far = np.clip(math.sqrt(image.size) * _FAR_SHARE, *_FAR)
        if tiles.typical(features, far) < _PHOTO_GROWTH * tiles.typical(features, 1):
            return found
        return _with_things(found, scenes, drawn, tiles, k)


def _lengths(scale: float) -> list[float]:
    """The step of each round, in pixels: from about 1, doubling up to `scale`."""
    return [scale / 2**halvings for halvings in range(round(math.log2(scale)), -1, -1)] if scale else []


def _plain(pixels: np.ndarray, space: str) -> ContextExtractor:
    """Features that are the working values, in effect. Bands that are not color get a mean size of 1."""
    some = np.sort(pixels[spread_indices(len(pixels), 1024)].astype(float), axis=0)
    low, middle, high = some[[len(some) // 100, len(some) // 2, -1 - len(some) // 100]]
    # Amounts of light keep their zero, which a logarithm needs, unless float32 would then lose their levels.
    are_amounts = (low >= -high / 16).all() and (high / 256 <= high - low).any()
    origin = np.zeros_like(middle) if are_amounts or space == "direction" else middle
    sizes = abs(some.clip(low, high) - origin).mean(axis=0)
    sizes = np.where(sizes > 0, sizes, abs(pixels.astype(float) - origin).max(axis=0))
    sizes = np.where((sizes > 0) & (space != "direction"), sizes, sizes.max() or 1)
    name = space if space in (*COLOR_SPACES, "direction") else "raw"
    axes = np.eye(len(sizes) - (name == "chroma"))
    if space == "standard":
        axes /= np.where((spread := (pixels / sizes).std(axis=0)) > 0, spread, 1)
    elif name == "raw":
        axes *= sizes / sizes.max()
    return ContextExtractor(name, origin, 1 / sizes, 0.0, np.zeros(len(axes)), axes)


def _knee(one: np.ndarray, other: np.ndarray) -> float:
    """The logarithm under which the pairs' differences are most likely as even noise, as in Box and Cox."""
    rows, bands = spread_indices(len(one), 2048), spread_indices(one.shape[1], _MOST_COMPONENTS)
    one, other = one[rows][:, bands], other[rows][:, bands]

    def cost(knee: float) -> float:
        variances = np.square(compressed(one, knee) - compressed(other, knee)).mean(axis=0)
        stretch = -np.log(((one + other).clip(0) / 2 + knee) * math.log(2)).mean(axis=0) if knee else 0
        return float((np.log(variances + 1e-300) / 2 - stretch)[variances > 0].sum())

    return min(_KNEES, key=cost)


def _whitened(plain: ContextExtractor, drawn: Sample, tiles: Tiles, grain: float) -> ContextExtractor:
    """With the axes along which areas differ most, in units of the noise; `plain` if there is no noise."""
    ends, space = tiles.pairs(np.asarray(tiles.image.data), grain), plain.space_of(tiles.image)
    if len(ends[0]) <= space.n_dims or np.array_equal(*ends):
        return plain
    values, one, other = (
        ungrouped(to_groups(pixels, space), len(pixels)).astype(float) for pixels in (drawn.pixels, *ends)
    )
    (values,), (one, other) = without_outliers(values), without_outliers(one, other)
    knee = _knee(one, other) if plain.space == "raw" and not plain.origin.any() else 0.0
    values, gaps = compressed(values, knee), compressed(one, knee) - compressed(other, knee)
    total, noise = np.atleast_2d(np.cov(values.T, bias=True)), gaps.T @ gaps / (2 * len(gaps))
    # The ridge keeps bands that repeat each other, or have no noise, from getting an infinite weight.
    ridge = np.where(noise.diagonal() > 0, 1e-6 * noise.diagonal(), total.diagonal()) + 1e-12
    # A band that was enlarged from coarser pixels seldom changes. It would seem clean, and draw its blocks.
    changes = np.count_nonzero(gaps, axis=0).clip(1)
    ridge += noise.diagonal() * ((changes.max() / changes).round() ** 2 - 1)
    white = np.linalg.inv(np.linalg.cholesky(noise + np.diag(ridge)))
    variances, axes = (each[..., ::-1] for each in np.linalg.eigh(white @ total @ white.T))
    # An axis counts by the share of its variance that is not noise, so that pure noise hides no border.
    signal = 1 - 1 / variances.clip(1.01)
    gathered = np.cumsum(signal * variances)
    count = np.clip(1 + gathered.searchsorted(_KEPT_SIGNAL * gathered[-1]), _FEW_COMPONENTS, _MOST_COMPONENTS)
    axes = (axes * np.sqrt(signal / signal[0])).T[:count] @ white
    return replace(plain, knee=knee, mean=values.mean(axis=0), axes=axes)


def _averaging(found: ContextExtractor, tiles: Tiles, scale: float, grain: float) -> ContextExtractor:
    """With a tolerance for each round. It falls as the noise does, so that faint borders outlast it."""
    steps = steps_of(_lengths(scale), tiles.image)
    canvas, tolerances = found.canvas_of(tiles, _lengths(scale)), []
    first = tiles.typical(canvas.features, grain) or 1.0
    for length, each in zip(_lengths(scale), steps, strict=True):
        typical = tiles.typical(canvas.features, max(length, grain)) or first
        tolerances.append(_TOLERANCE * min(max(typical, 1e-6 * first), first))
        canvas.average(each, tolerances[-1])
    return replace(found, scale=float(scale), tolerances=tuple(tolerances))


def _with_things(
    found: ContextExtractor, scenes: Sequence[Scene], drawn: Sample, tiles: Tiles, k: int | None
) -> ContextExtractor:
    """With a palette to describe things by, if the images are photos of things."""
    images = [scene.image for scene in scenes]
    if any(len(image.shape) != 2 or image.size < _SMALLEST_PHOTO for image in images):
        return found
    palette = things.palette_of(drawn, _PALETTE)
    shares = []
    for index in spread_indices(len(scenes), _TRIED_PHOTOS):
        (tried,) = things.find_things(scenes[index], palette)
        cells = Scene.of(Image(tried.cells), tried.parts >= 0)
        shares.append(tried.explained(found.extract(cells)[whole(tried.parts.shape)]))
    if np.mean(shares) < (_LEAST_EXPLAINED_FOR_K if k else _LEAST_EXPLAINED):
        return found
    own = found.canvas_of(tiles).features[tiles.valid]
    weight = (_OWN_DEVIATION_FOR_K if k else _OWN_DEVIATION) / math.sqrt(own.var(axis=0).sum())
    found = replace(found, palette=palette, weight=weight)
    return (
        found if k else replace(found, scale=0.0, tolerances=())
    )  # At that weight, averaging would not show.
