"""A sample of an image's pixels along some axes, and the geometry of their classes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixclust.binarizing.documents import DocumentModel
from pixclust.image.scene import Piece, Scene, Validity
from pixclust.pipeline.labeling import Labeler
from pixclust.plot.projection import Along, Projection, is_gray
from pixclust.plot.views import View, viewed
from pixclust.results.segmentation import Segmentation
from pixclust.summary.sample import Sample, sample

#: Enough pixels for a smooth histogram.
SAMPLE_SIZE = 40_000

#: The limit on a sample's pixels times bands, which keeps hyperspectral plots quick.
_MOST_VALUES = 1_000_000

#: The percentage of pixels at each end of an axis that may be left off it as outliers.
_STRAY = 0.05

#: Outliers are left off only if they reach beyond the other pixels by this fraction of their range.
_STRAY_RANGES = 0.15

#: A bin is a spike, and is cut off, if it is at least this multiple of the third highest.
_SPIKE = 8

#: With fewer filled bins, as in flat art, uneven heights are normal and no bin is cut off.
_FEW_BINS = 16

#: Steps of the search for thresholds, which is then repeated within each step that has one.
_THRESHOLD_STEPS = 2048

#: The radius of an ellipse in standard deviations, which encloses most of its class.
_DEVIATIONS = 2

#: Enough corners for an ellipse to look smooth.
_CORNERS = 64


def draw_sample(scene: Scene, size: int = SAMPLE_SIZE) -> Sample:
    """About `size` valid pixels in an order that is fixed, but in which any first few are a fair sample."""
    found = sample([scene], min(size, _MOST_VALUES // scene.image.n_bands), 0)
    order = np.random.default_rng(0).permutation(len(found.keys))
    return Sample(found.pixels[order], found.weights[order], found.keys[order], found.stride)


class Bins(NamedTuple):
    """A histogram: its (bins + 1,) edges, and the (K, bins) share of all pixels for each class."""

    edges: np.ndarray
    shares: np.ndarray

    @property
    def ceiling(self) -> float:
        """The share to draw up to. A spike, such as a plain background's, would flatten the rest."""
        heights = np.sort(self.shares.sum(axis=0))
        filled = heights[heights > 0]
        if len(filled) < _FEW_BINS or filled[-1] < _SPIKE * filled[-3]:
            return float(heights[-1]) or 1.0
        return float(2 * filled[-3])


@dataclass(frozen=True, eq=False)
class Cloud:
    """Pixels of `seg`'s image.

    Attributes:
        spots: (n, axes), where they lie.
        labels: (n,), their classes by value, which is to say before any smoothing.
        follows_values: false if the classes were found in features, and these are the image's own values.
    """

    seg: Segmentation
    sample: Sample
    projection: Projection
    spots: np.ndarray
    labels: np.ndarray
    follows_values: bool = True

    @classmethod
    def of(
        cls,
        seg: Segmentation,
        space: str | None,
        along: Along,
        n_axes: tuple[int, ...],
        drawn: Sample | None = None,
    ) -> "Cloud":
        """The pixels along any of `n_axes` axes, by default the first. An image of one band has just one.

        Features are drawn in place of the pixels, unless `space` or `along` asks for the image's own values.
        """
        axes = [along] if isinstance(along, str | int | np.integer) else () if along is None else along
        in_bands = space is not None or not all(str(axis).startswith(("PC", "feature")) for axis in axes)
        if (view := viewed(seg, in_bands)) is not seg:
            seg, drawn = view, None
        features = seg.features if isinstance(seg, View) else None
        size = min(
            SAMPLE_SIZE, _MOST_VALUES // max(seg.image.n_bands, features.image.n_bands if features else 1)
        )
        drawn = drawn or draw_sample(seg.scene, size)
        projection = Projection.of(seg, drawn.pixels, space, along, n_axes)
        spots = projection.of_pixels(drawn.pixels)
        if isinstance(seg.model, DocumentModel):  # Its threshold varies over the page.
            return cls(seg, drawn, projection, spots, np.asarray(seg.raster).reshape(-1)[drawn.keys])
        if isinstance(seg, View) and features:  # A sample of the same size is of the same pixels.
            labels = classes_of(seg.original.model.labeler, draw_sample(features, size).pixels)
            return cls(seg, drawn, projection, spots, labels, follows_values=False)
        return cls(seg, drawn, projection, spots, classes_of(seg.model.labeler, drawn.pixels))

    def centers(self) -> np.ndarray:
        """(K, axes)."""
        spots = self.projection.of_working(self.seg.model.centers)
        return self.projection.of_pixels(self.seg.centers) if spots is None else spots

    def paths(self) -> np.ndarray | None:
        """(iterations, clusters, axes), where the centers were; None if these axes cannot tell."""
        if not self.follows_values:
            return None
        centers = np.array([step.centers for step in self.seg.history or [self.seg.model.fit]])
        spots = self.projection.of_working(centers.reshape(-1, centers.shape[-1]))
        return None if spots is None else spots.reshape(*centers.shape[:2], -1)

    def bounds(self, margin: float = 0.04) -> np.ndarray:
        """(axes, 2), the range to show: every center, and every pixel but far outliers."""
        low, high = np.percentile(self.spots, (_STRAY, 100 - _STRAY), axis=0)
        reach = _STRAY_RANGES * (high - low)
        least, most, centers = self.spots.min(axis=0), self.spots.max(axis=0), self.centers()
        low = np.minimum(np.where(low - least > reach, low, least), centers.min(axis=0))
        high = np.maximum(np.where(most - high > reach, high, most), centers.max(axis=0))
        pad = np.where(high > low, margin * (high - low), np.maximum(abs(low) / 100, 0.5))
        return np.column_stack([low - pad, high + pad])

    def labels_and_bounds(self) -> tuple[tuple[str, ...], np.ndarray]:
        """Of a scatter's axes. One band gets a second axis, on which pixels keep their order in the image."""
        labels, bounds = self.projection.labels, self.bounds()
        if len(labels) > 1:
            return labels, bounds
        return (*labels, "place in the image, %"), np.vstack([bounds, (100, 0)])

    def dots(self, count: int) -> np.ndarray:
        """Where the first `count` pixels lie in a scatter."""
        return self.lifted(self.spots[:count], 100 * self.sample.keys[:count] / self.seg.image.size)

    def lifted(self, spots: np.ndarray, places: np.ndarray | float = 50) -> np.ndarray:
        """(..., axes) spots as a scatter draws them: those of one band at `places` on its second axis."""
        if spots.shape[-1] > 1:
            return spots
        return np.stack(np.broadcast_arrays(spots[..., 0], places), axis=-1)

    def histogram(self, most_bins: int) -> Bins:
        """Along the first axis."""
        low, high = self.bounds(0)[0]
        projection = self.projection
        is_a_band = projection.space.name == "raw" and not projection.names[0].startswith("PC")
        if is_a_band and self.sample.pixels.dtype.kind != "f":
            # Bins that held different numbers of levels would draw a comb.
            low, high = np.floor(low), np.ceil(high)
            width = np.ceil((high - low + 1) / most_bins)
            edges = low - 0.5 + width * np.arange((high - low) // width + 2)
        else:
            edges = np.linspace(low, high, most_bins + 1)
        values, count = self.spots[:, 0], len(edges) - 1
        inside = (edges[0] <= values) & (values <= edges[-1])
        bins = np.minimum(edges.searchsorted(values[inside], "right") - 1, count - 1)
        counts = np.bincount(self.labels[inside].astype(int) * count + bins, minlength=self.seg.k * count)
        return Bins(edges, counts.reshape(-1, count) / len(values))

    def thresholds(self) -> np.ndarray:
        """Where one class gives way to another, if the image is gray."""
        image = self.seg.image
        has_thresholds = self.follows_values and not isinstance(self.seg.model, DocumentModel)
        if not (has_thresholds and is_gray(image, self.sample.pixels)):
            return np.zeros(0)
        spans = np.array([[self.sample.pixels.min(), self.sample.pixels.max()]], float)
        for steps in (_THRESHOLD_STEPS, _THRESHOLD_STEPS // 4):
            values = np.linspace(spans[:, 0], spans[:, 1], steps, axis=1)
            pixels = values.reshape(-1, 1).repeat(image.n_bands, axis=1)
            labels = classes_of(self.seg.model.labeler, pixels).reshape(values.shape)
            rows, columns = np.nonzero(labels[:, 1:] != labels[:, :-1])
            if not len(rows):
                return np.zeros(0)
            spans = np.column_stack([values[rows, columns], values[rows, columns + 1]])
        middles = spans.mean(axis=1, keepdims=True).repeat(image.n_bands, axis=1)
        return self.projection.of_pixels(middles)[:, 0]

    def gaussians(self) -> tuple[np.ndarray, np.ndarray] | None:
        """A mixture's (clusters, axes) means and (clusters, axes, axes) covariances along the axes.

        In another space than the model's, they are those of points a deviation to either side of each mean.
        """
        model = self.seg.model
        covariances = getattr(model.fit, "covariances", None)
        if covariances is None or (means := self.projection.of_working(model.fit.centers)) is None:
            return None
        steps = _roots(covariances).transpose(0, 2, 1)
        ends = model.fit.centers[:, None] + np.array([steps, -steps])
        spots = self.projection.of_working(ends.reshape(-1, ends.shape[-1]))
        assert spots is not None
        halves = np.subtract(*spots.reshape(*ends.shape[:3], -1)) / 2
        return means, halves.transpose(0, 2, 1) @ halves

    def curves(self, values: np.ndarray, bin_width: float) -> np.ndarray | None:
        """(clusters, n), the share of a bin that each of a mixture's Gaussians expects at `values`."""
        if (gaussians := self.gaussians()) is None:
            return None
        means, variances = gaussians[0][:, :1], gaussians[1][:, 0, :1]
        # A Gaussian narrower than a bin is drawn as wide as one, or its peak would dwarf the histogram.
        variances = np.maximum(variances, bin_width**2 / (2 * np.pi))
        density = np.exp(-0.5 * (values - means) ** 2 / variances) / np.sqrt(2 * np.pi * variances)
        return self.seg.model.weights[:, None] * density * bin_width

    def ellipses(self) -> np.ndarray:
        """(rings, corners, axes) around a mixture's Gaussians, or else around each class's pixels.

        In three dimensions each has three rings, one for each pair of its own axes.
        """
        if (gaussians := self.gaussians()) is None:
            members = [self.spots[self.labels == number] for number in np.unique(self.labels)]
            means = np.array([spots.mean(axis=0) for spots in members])
            gaussians = means, np.array([np.cov(spots.T, bias=True) for spots in members])
        means, roots = gaussians[0], _roots(gaussians[1])
        angles = np.linspace(0, 2 * np.pi, _CORNERS)
        circle = _DEVIATIONS * np.column_stack([np.cos(angles), np.sin(angles)])
        pairs = [(0, 1)] if means.shape[1] == 2 else [(0, 1), (0, 2), (1, 2)]
        return np.concatenate(
            [means[:, None] + circle @ roots[..., pair].transpose(0, 2, 1) for pair in pairs]
        )


def classes_of(labeler: Labeler, pixels: np.ndarray) -> np.ndarray:
    """The labels of (n, bands) pixels."""
    return labeler.labels(Piece((), pixels, None), Validity(pixels.shape[1], None))


def _roots(covariances: np.ndarray) -> np.ndarray:
    """For each covariance, its principal axes as columns, each one deviation long."""
    variances, axes = np.linalg.eigh(covariances)
    return axes * np.sqrt(variances.clip(0))[:, None, :]
