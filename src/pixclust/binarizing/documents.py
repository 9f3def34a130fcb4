"""`binarize(document=True)`: each page is read whole, and its ink is found by `pixclust.documents`."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NoReturn

import numpy as np

from pixclust.binarizing.result import Binarization
from pixclust.cluster.method import Fit, Method
from pixclust.color.spaces import Space, white_level
from pixclust.documents.ink import find_ink
from pixclust.documents.preparing import as_bytes, ground_for, laid_on, telling_bands
from pixclust.errors import DataError, OptionError
from pixclust.image.ignore import Ignore
from pixclust.image.image import Image
from pixclust.image.rasters import load, require_memory
from pixclust.image.scene import Piece, Scene, Validity, counted_pixels
from pixclust.io.arrays import ChannelAxis
from pixclust.pipeline.inputs.frames import frames_of
from pixclust.pipeline.inputs.gray import gray_scene
from pixclust.pipeline.inputs.scenes import Images, open_scenes
from pixclust.pipeline.labeling import Labeling
from pixclust.pipeline.options import Masks
from pixclust.pipeline.tidying import Tidying
from pixclust.results.segmentation import Model
from pixclust.runtime.threads import parallel_map

#: The network's planes and the pyramid take about this much for each pixel of a page.
_BYTES_PER_PIXEL = 28

#: The mean gray of a class is taken from about this many of its pixels on each page.
_SAMPLE_SIZE = 1 << 15

#: The label of pixels that are left out.
_NODATA = 255


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DocumentModel(Model):
    """The mean grays of a document's ink and paper. Those cannot label a page, so `apply` starts afresh."""

    fitter: Method

    @property
    def method(self) -> str:
        return self.fitter.fit_type.kind

    def _label(
        self, image: Images, mask: Masks, ignore: Ignore | None, channel_axis: ChannelAxis, tidying: Tidying
    ) -> list[Binarization]:
        """Binarize other documents."""
        ignore = ignore or self.ignore
        scenes = open_scenes(image, "auto", mask, ignore, channel_axis)[1]
        tidying.check_memory(scenes)
        return [binarized_document(scene, self.fitter, ignore, tidying) for scene in scenes]

    def save(self, *_: object, **__: object) -> NoReturn:
        raise OptionError(
            "A document has no model to save or merge: its threshold varies over each page. "
            "Use binarize(document=True) on every page."
        )

    merge = save


def binarized_document(scene: Scene, method: Method, ignore: Ignore | None, tidying: Tidying) -> Binarization:
    """The ink of each page of a scene."""
    image = scene.image
    if image.n_bands not in (1, 3) or len(image.shape) > 2 + image.frames:
        raise DataError(
            f"document=True (--document) needs gray or color pages, but {image.name} "
            + ("is a volume." if image.n_bands in (1, 3) else f"has {image.n_bands} bands. Choose one.")
        )
    require_memory(image.size + image.shape[-2] * image.shape[-1] * _BYTES_PER_PIXEL, "document=True")
    scene = _opaque(scene) if image.alpha else scene
    labels = np.full(image.shape, _NODATA, np.uint8)
    pages = list(zip(frames_of(scene), labels.reshape(-1, *image.shape[-2:]), strict=True))
    found = parallel_map(lambda page: _label_page(*page), pages, "Pages" if image.frames else None)
    counts, sums, squares = np.sum(found, axis=0).T
    if not counts.any():
        raise DataError(
            f"There is nothing to binarize: every pixel of {image.name} is masked, ignored or nodata."
        )
    centers = (sums / counts.clip(1))[:, None]  # A class without pixels is put at 0.
    inertia, counts = float(np.sum(squares - sums * centers[:, 0]).clip(0)), counts.astype(np.int64)
    scene = gray_scene(scene, is_page=True)
    kind = scene.image.dtype, scene.image.picture, scene.image.band_numbers, ignore
    space = Space.for_pixels("raw", centers.astype(scene.image.dtype))
    model = DocumentModel(space, Fit(centers), centers, counts, inertia / counts.sum(), *kind, fitter=method)
    result = Binarization.of(model, scene, scene, Labeling(labels, counts, inertia), tidying)
    threshold = float(centers.mean()) if image.dtype.kind == "f" else int(centers.mean())
    return replace(result, threshold=threshold, _is_document=True)


def _opaque(scene: Scene) -> Scene:
    """The scene with each page laid on a ground that shows its writing. What was transparent is paper."""
    image, ranges = scene.image, scene.validity.ranges
    white = white_level(image.dtype)
    grounds = np.array([ground_for(load(page.image.data, 2), white) for page in frames_of(scene)], np.float32)
    data = scene.map(partial(_laid, grounds=grounds, white=white), image.dtype, (image.n_bands,))
    validity = Validity(image.n_bands, None if ranges is None else ranges[:, :-1].copy())
    return Scene(replace(image, data=data, alpha=False), validity, scene.masks)


def _laid(piece: Piece, grounds: np.ndarray, white: float) -> np.ndarray:
    ground = grounds[piece.window[0], None, None, None] if len(grounds) > 1 else grounds
    return laid_on(piece.pixels, ground, white)


def _label_page(scene: Scene, frame: np.ndarray) -> np.ndarray:
    """Label the page's part of `frame`. Return the `_moments` of its ink and of its paper."""
    (height, width), counted = scene.image.shape, counted_pixels(scene)
    valid = None if counted is None else load(counted, 2)
    if valid is not None and not valid.any():
        return np.zeros((2, 3))
    valid = None if valid is None or valid.all() else valid
    pixels = load(scene.image.data, 2)
    ink = find_ink(telling_bands(as_bytes(pixels, valid)))
    paper = ~ink
    np.copyto(frame[:height, :width], paper, where=True if valid is None else valid)
    return np.array([_moments(pixels, part if valid is None else part & valid) for part in (ink, paper)])


def _moments(pixels: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The number of chosen pixels, and estimates of the sums of their gray and of its square."""
    count = np.count_nonzero(chosen)
    if not count:
        return np.zeros(3)
    rows = np.flatnonzero(chosen.any(axis=1))[:: 1 + count // _SAMPLE_SIZE]
    sample = pixels[rows].reshape(-1, pixels.shape[-1]).compress(chosen[rows].ravel(), axis=0)
    grays = load(gray_scene(Scene.of(Image(sample[None])), is_page=True).image.data, 2).astype(float)
    return count * np.array([1, grays.mean(), np.mean(grays**2)])
