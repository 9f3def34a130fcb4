"""What `binarize` returns."""

import warnings
from dataclasses import dataclass, replace
from typing import Self, Unpack

import numpy as np

from pixclust.binarizing.thresholds import threshold_of
from pixclust.errors import PixclustWarning
from pixclust.image.pages import cut_frame
from pixclust.io.files.atomic import Target
from pixclust.io.formats.bilevel import holds_bits, write_bits
from pixclust.io.writing import check_target
from pixclust.pipeline.inputs.frames import frames_of
from pixclust.pipeline.tidying import class_counts
from pixclust.results.label_image import Array
from pixclust.results.saving.legend import SaveOptions
from pixclust.results.segmentation import Model, Segmentation


@dataclass(frozen=True, eq=False, repr=False)
class Binarization(Segmentation[Array]):
    """A segmentation into dark (0) and light (1).

    Attributes:
        threshold: the highest value that is dark, in the image's units; for a color picture, its gray. A
            document has no one threshold, and this is halfway between the mean grays of its ink and its
            paper. None if several bands were clustered.
    """

    threshold: float | None = None
    _is_document: bool = False

    @property
    def colors(self) -> np.ndarray:
        """Black and white."""
        return np.array([[0] * 3, [255] * 3], np.uint8) if self.names is None else self.model.colors

    def save(self, target: Target, *, render: bool = False, **options: Unpack[SaveOptions]) -> None:
        """Write black and white at one bit a pixel (PNG, TIFF), replacing any file whole.

        Maps, volumes, other formats and images with pixels left out are saved as a `Segmentation` is.
        """
        is_plain = all(value is None for name, value in options.items() if name != "format")
        if is_plain and not render and self.names is None:
            found = check_target(target, "labels", self.image, options.get("format"))
            if holds_bits(found, self.image, int(self.counts.sum())):
                write_bits(target, self.raster, self.image, found)
                if found == "png":
                    self._warn_of_animation()
                return
        super().save(target, render=render, **options)

    def _warn_of_animation(self) -> None:
        if self._is_document and self.image.frames and self.image.shape[0] > 1 and not self.image.timing:
            warnings.warn(
                f"The {self.image.shape[0]} pages are in one PNG, where they play as an animation and most "
                "programs read only the first. Save a .tif, or a PNG for each of result.pages() "
                "(-o FOLDER/ --format png).",
                PixclustWarning,
                stacklevel=3,
            )

    def pages(self) -> list[Self]:
        """A result for each page or frame, with its own size and resolution. All share one `threshold`."""
        if not self.image.frames:
            return [replace(self)]
        rasters = [cut_frame(self.raster, self.image, index) for index in range(self.image.shape[0])]
        parts = zip(frames_of(self.scene), frames_of(self.prepared), rasters, strict=True)
        return [
            replace(
                self,
                scene=scene,
                prepared=own,
                raster=raster,
                counts=class_counts(raster, self.k),
                _checksum=None,
            )
            for scene, own, raster in parts
        ]

    def _under(self, model: Model) -> Self:
        return replace(super()._under(model), threshold=None if model.names else threshold_of(model))

    def __repr__(self) -> str:
        threshold = "" if self.threshold is None else f", up to {self.threshold:g}"
        return f"<{self._title}: {self.shares[0]:.1%} dark{threshold}>"
