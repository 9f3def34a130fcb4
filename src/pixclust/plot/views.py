"""Results with flattening or features, restated as plain ones so that their pixels can be drawn."""

from dataclasses import dataclass, replace

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.color.spaces import Space
from pixclust.image.blocks import to_working
from pixclust.image.scene import Scene
from pixclust.pipeline.preparation import Preparation, Prepared
from pixclust.results.segmentation import Model, Segmentation
from pixclust.summary.sample import sample

#: Enough pixels to settle a working space for an axis.
_SAMPLE = 4096


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class View(Segmentation):
    """The classes of `original`, on other pixels.

    Attributes:
        are_features: the pixels are the features that were clustered.
        features: if they are not, but there are any, the scene of those. The model then only stands in for
            the classes' means, and does not tell where classes meet.
    """

    original: Segmentation
    are_features: bool = False
    features: Scene | None = None

    @property
    def label_colors(self) -> np.ndarray:
        return self.original.label_colors


def viewed(seg: Segmentation, in_bands: bool) -> Segmentation:
    """`seg` on the pixels that were clustered; with `in_bands`, on the evened image and not its features."""
    model, prepared = seg.model, seg.prepared
    if not model.preparation.is_learned:
        return seg
    seg.check_unchanged()
    units, features = model.preparation.units, model.preparation.features
    values = units.band_map.forward(model.values) if units else model.values
    plain = replace(model, values=values, preparation=Preparation())
    if features and not (in_bands and isinstance(prepared, Prepared)):
        return _view(
            seg, prepared, replace(plain, values=model.fit.centers, picture=False), are_features=True
        )
    if not (features and isinstance(prepared, Prepared)):
        return _view(seg, prepared, plain)
    scene = prepared.evened
    space = Space.for_pixels(features.space, sample([scene], _SAMPLE, 0).pixels, None, scene.image.dtype)
    means = replace(plain, space=space, fit=Fit(to_working(values, space)))
    return replace(_view(seg, scene, means), features=prepared, run=None)


def _view(seg: Segmentation, scene: Scene, model: Model, are_features: bool = False) -> View:
    parts = seg.counts, seg.inertia, seg.tidying, seg.run, seg.choice
    return View(scene, seg.raster, model, scene, *parts, original=seg, are_features=are_features)
