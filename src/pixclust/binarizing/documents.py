"""`binarize(document=True)`: each page is read whole, and its ink is found by `spatial.ink`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from pixclust.binarizing.result import Binarization
from pixclust.cluster.method import Fit, Method
from pixclust.color.spaces import Space, white_level
from pixclust.errors import DataError, OptionError
from pixclust.image.ignore import Ignore
from pixclust.image.image import whole
from pixclust.image.rasters import load, require_memory
from pixclust.image.scene import Scene
from pixclust.io.arrays import ChannelAxis
from pixclust.pipeline.fitting import fit_summary
from pixclust.pipeline.inputs.frames import frames_of
from pixclust.pipeline.inputs.gray import counted_pixels, gray_scene
from pixclust.pipeline.inputs.scenes import Images, open_scenes
from pixclust.pipeline.labeling import Labeling
from pixclust.pipeline.options import Masks
from pixclust.pipeline.tidying import Tidying
from pixclust.results.segmentation import Model
from pixclust.runtime.kernel import kernel
from pixclust.runtime.threads import parallel_map
from pixclust.spatial.filters import row_bands
from pixclust.spatial.ink import PAPER, find_ink
from pixclust.summary.points import Summary
from pixclust.summary.sample import Sample, summarize

_BYTES_PER_PIXEL = 20

#: A page that is not 8-bit is scaled so that this share of it is at most white.
_WHITE_SHARE = 0.999

_NODATA = 255


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DocumentModel(Model):
    """The usual levels of a document's ink and paper. Those cannot label a page, so `apply` starts afresh."""

    fitter: Method
    seed: int

    @property
    def method(self) -> str:
        return self.fitter.fit_type.kind

    def _label(
        self, image: Images, mask: Masks, ignore: Ignore | None, channel_axis: ChannelAxis, tidying: Tidying
    ) -> list[Binarization]:
        """Binarize other documents with the same method."""
        ignore = ignore or self.ignore
        scenes = open_scenes(image, "auto", mask, ignore, channel_axis)[1]
        tidying.check_memory(scenes)
        return [binarized_document(scene, self.fitter, ignore, tidying, self.seed) for scene in scenes]

    def save(self, *_: object, **__: object) -> NoReturn:
        raise OptionError(
            "A document has no model to save or merge: its threshold varies over each page. "
            "Use binarize(document=True) on every page."
        )

    merge = save


def binarized_document(
    scene: Scene, method: Method, ignore: Ignore | None, tidying: Tidying, seed: int
) -> Binarization:
    """The ink of each page of a scene."""
    scene = gray_scene(scene, is_page=True)
    image = scene.image
    if image.n_bands > 1 or len(image.shape) > 2 + image.frames:
        raise DataError(
            f"document=True (--document) needs gray or color pages, but {image.name} "
            + (f"has {image.n_bands} bands. Choose one." if image.n_bands > 1 else "is a volume.")
        )
    require_memory(image.size + image.shape[-2] * image.shape[-1] * _BYTES_PER_PIXEL, "document=True")
    sample = summarize([scene], 1 << 16, seed)
    black, white = _span(sample, image.dtype)
    labels = np.empty(image.shape, np.uint8)
    pages = list(zip(frames_of(scene), labels.reshape(-1, *image.shape[-2:]), strict=True))
    split = partial(_split, method=method, seed=seed)
    found = parallel_map(lambda page: _label_page(*page, black, white, split), pages)

    written = [page for page in found if page[1][0]] or [page for page in found if page[1][1]]
    ink, paper, threshold = black + np.median([page[0] for page in written], axis=0) * (white - black) / 255
    counts = np.add.reduce([page[1] for page in found])
    inertia = sum(page[2] for page in found) * ((white - black) / 255) ** 2
    centers = np.array([[ink], [paper]])
    kind = image.dtype, image.picture, image.band_numbers, ignore
    space = Space.for_pixels("raw", sample.pixels)
    model = DocumentModel(
        space, Fit(centers), centers, counts, inertia / counts.sum(), *kind, fitter=method, seed=seed
    )
    result = Binarization.of(model, scene, scene, Labeling(labels, counts, inertia), tidying)
    return replace(result, threshold=float(threshold) if image.dtype.kind == "f" else int(threshold))


def _span(sample: Sample, dtype: np.dtype) -> tuple[float, float]:
    """The values that become 0 and 255."""
    if dtype == np.uint8:
        return 0, 255
    values = sample.pixels[:, 0].astype(float)
    black = min(0, values.min())
    white = np.quantile(values, _WHITE_SHARE, weights=sample.weights, method="inverted_cdf")
    return black, white if white > black else black + white_level(dtype)


def _label_page(
    scene: Scene,
    frame: np.ndarray,
    black: float,
    white: float,
    split: Callable[[np.ndarray], tuple[float, float]],
) -> tuple:
    """Label `frame`. Return the levels of ink, paper and threshold, the counts, and the sum of squares."""
    if frame.shape != scene.image.shape:
        frame.fill(_NODATA)
    labels = frame[whole(scene.image.shape)]
    page, counted = load(scene.image.data, 2)[..., 0], counted_pixels(scene)
    valid = None if counted is None else load(counted, 2)
    valid = None if valid is None or valid.all() else valid
    if page.dtype != np.uint8:
        scaled = (page if valid is None else np.where(valid, page, 0)).astype(
            np.promote_types(page.dtype, "f4")
        )
        page = ((scaled - float(black)) * float(255 / (white - black))).round().clip(0, 255).astype(np.uint8)
    elif valid is not None:
        page = page * valid
    found = find_ink(np.ascontiguousarray(page), valid, split)
    np.logical_not(found.marks, out=labels.view(bool))
    if valid is not None:
        np.putmask(labels, ~valid, _NODATA)
    n_ink = np.count_nonzero(found.marks)
    counts = np.array([n_ink, (page.size if valid is None else np.count_nonzero(valid)) - n_ink])
    levels = np.array([found.ink, found.paper, found.threshold]) * found.light / PAPER
    return levels, counts, _squares(page, labels, levels[:2])


def _squares(page: np.ndarray, labels: np.ndarray, levels: np.ndarray) -> float:
    """The sum of squared distances of the pixels from their class's level."""
    sums = np.zeros((256, 256), np.int64)
    for top, bottom in row_bands(page):
        _count_pairs(labels[top:bottom].reshape(-1), np.ascontiguousarray(page[top:bottom]).reshape(-1), sums)
    return float((sums[:2] * (np.arange(256) - levels[:, None]) ** 2).sum())


@kernel
def _count_pairs(labels: np.ndarray, levels: np.ndarray, sums: np.ndarray) -> None:
    for pixel in range(len(labels)):
        sums[labels[pixel], levels[pixel]] += 1


def _split(weights: np.ndarray, method: Method, seed: int) -> tuple[float, float]:
    """The centers of two classes of an 8-bit histogram."""
    levels = np.flatnonzero(weights)
    pixels = levels.astype(np.uint8)[:, None]
    sample = Sample(pixels, weights[levels] * (1e6 / weights.sum()), levels)
    summary = Summary(sample, Space.for_pixels("raw", pixels))
    centers = fit_summary(summary, method, 2, exact=True, seed=seed).fit.centers
    return float(centers.min()), float(centers.max())
