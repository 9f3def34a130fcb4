"""What `regions` returns."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self, Unpack, cast

import numpy as np

from pixclust.checks import one_of
from pixclust.color.display import distinct_colors, picture_colors
from pixclust.color.names import hex_code
from pixclust.color.spaces import white_level
from pixclust.image.image import Image, Raster, whole
from pixclust.image.pages import has_gaps
from pixclust.image.rasters import load
from pixclust.image.scene import Piece, Scene
from pixclust.io.files.atomic import Target
from pixclust.io.writing import write_picture
from pixclust.pipeline.labeling import label_dtype
from pixclust.results import rendering
from pixclust.results.label_image import Array, LabelImage
from pixclust.results.rows import Columns, mean_columns, rows_of
from pixclust.results.saving.labels import picture_format, save_labels
from pixclust.results.saving.legend import Legend, SaveOptions
from pixclust.spatial.cells import region_means
from pixclust.summary.sample import summarize

if TYPE_CHECKING:
    from pixclust.results.region_table import RegionRow

Style = Literal["mean", "outline"]
STYLES = ("mean", "outline")

#: The color of outlines: yellow.
_OUTLINE = (255, 230, 0)

#: Outlines grow one pixel wider for every so many pixels of the image's longer side.
_PIXELS_PER_WIDTH = 1000

#: The number of distinct colors for the regions of data that is not a picture. Further regions reuse them.
_DISTINCT = 1021

#: Such data is shown under outlines as the mean of its bands, from black to white between these quantiles.
_STRETCH = (0.01, 0.99)


@dataclass(frozen=True, eq=False, repr=False)
class Regions(LabelImage[Array]):
    """An image's pixels, sorted into connected regions, which are numbered in reading order.

    Attributes:
        sizes: (count,), the pixels in each region.
        means: (count, bands), in the image's units.
    """

    raster: np.ndarray
    sizes: np.ndarray
    means: np.ndarray
    _noun: ClassVar[str] = "region"

    @classmethod
    def of(cls, scene: Scene, found: Sequence[tuple[np.ndarray, int]]) -> Self:
        """From each frame's regions, numbered from 0 with -1 for pixels left out, and their count."""
        numbers, count = found[0]
        if scene.image.frames:
            numbers, count = np.full(scene.image.shape, -1, numbers.dtype), 0
            for padded, (frame, n) in zip(numbers, found, strict=True):
                np.add(frame, count, out=padded[whole(frame.shape)], where=frame >= 0)
                count += n
        # Narrowing turns -1 into the largest value, which is nodata.
        return cls(scene, numbers.astype(label_dtype(count)), *region_means(scene, numbers, count))

    @property
    def count(self) -> int:
        """The number of regions."""
        return len(self.sizes)

    @property
    def colors(self) -> np.ndarray:
        """(count, 3) uint8: the means of a picture, and for other data colors that are easy to tell apart."""
        if self.image.picture:
            return picture_colors(self.means, white_level(self.image.dtype))
        return distinct_region_colors(self.count)

    def render(self, style: Style = "mean") -> np.ndarray:
        """Each pixel at its region's mean, as `Segmentation.render` has it; or "outline"s on 8-bit RGB."""
        if one_of("style", style, STYLES) == "outline":
            return load(self._outlined(), self.raster.ndim)
        pixels = rendering.rendered(self.means, self.image, self.raster, self.image.alpha)
        pixels = load(pixels, self.raster.ndim)
        return pixels[..., 0] if pixels.shape[-1] == 1 else pixels

    def table(self) -> "list[RegionRow]":
        """A row for each region: its size, place, shape and the mean of each band. See `columns`."""
        return cast("list[RegionRow]", rows_of(self.columns(), self.image.band_numbers))

    def columns(self) -> Columns:
        """The table as an array for each column. Figures of shape have scikit-image's names and values."""
        from pixclust.results.region_table import measured

        return measured(self.raster, self.sizes, self.colors, self.image) | mean_columns(
            self.means, self.image
        )

    def save(self, target: Target, *, render: bool | Style = False, **options: Unpack[SaveOptions]) -> None:
        """Write the labels exactly, replacing any file whole. More than 65,535 need TIFF, NIfTI or .npy.

        The formats and options are those of `Segmentation.save`; polygons carry the columns of `table()`.
        With `render`, which is "mean" (or True) or "outline", write that picture instead.
        """
        n_labeled = int(self.sizes.sum())
        if not render:
            save_labels(
                target, self.raster, self.image, Legend(self.colors), n_labeled, self.columns, **options
            )
            return
        format = picture_format(target, self.image, options)
        gaps = has_gaps(self.image, n_labeled, format)
        if one_of("render", "mean" if render is True else render, STYLES) == "mean":
            pixels, like = rendering.for_saving(
                self.means, self.colors, self.image, self.raster, gaps, format
            )
        else:
            pixels = self._outlined()
            like = replace(
                self.image, data=pixels, picture=True, nodata=None, band_names=None, calibration=None
            )
        write_picture(target, pixels, like=like, format=format)

    def __repr__(self) -> str:
        return f"<{self._title}: {self.count:,} {self._noun}{'s' * (self.count != 1)}>"

    def _repr_html_(self) -> str:
        colors, total = self.colors, self.sizes.sum()
        largest = np.argsort(-self.sizes, kind="stable")[:8]
        rows = [(hex_code(colors[number]), number, f"{self.sizes[number] / total:.1%}") for number in largest]
        return self._html(colors, rows)

    def _outlined(self) -> Raster:
        image = self.image
        span = [0, white_level(image.dtype)]
        if not image.picture:
            sample = summarize([self.scene], 20_000, 0)
            gray = sample.pixels.mean(axis=1, dtype=float)
            span = np.quantile(gray, _STRETCH, weights=sample.weights, method="inverted_cdf").tolist()
        width = 1 + max(image.shape[-2:]) // _PIXELS_PER_WIDTH
        work = functools.partial(_outline, labels=self.raster, image=image, span=span, width=width)
        halo = (0,) * (self.raster.ndim - 2) + (width, width)
        return self.scene.map(work, np.uint8, (3 + image.alpha,), halo)


def distinct_region_colors(count: int) -> np.ndarray:
    """(count, 3) uint8 colors that are easy to tell apart."""
    return np.resize(distinct_colors(min(max(count, 1), _DISTINCT)), (count, 3))


def _outline(piece: Piece, labels: np.ndarray, image: Image, span: list[float], width: int) -> np.ndarray:
    bands = piece.pixels[..., : image.n_bands]
    out = np.empty((*bands.shape[:-1], 3 + image.alpha), np.uint8)
    with np.errstate(all="ignore"):  # Pixels that were left out may hold anything.
        out[..., :3] = _as_bytes(
            bands if image.picture else bands.mean(axis=-1, keepdims=True, dtype=float), *span
        )
    if image.alpha:
        out[..., 3] = _as_bytes(piece.pixels[..., -1], 0, white_level(image.dtype))
    labels = labels[piece.window]
    lines = np.zeros(labels.shape, bool)
    for axis in (-2, -1):
        along, marks = labels.swapaxes(0, axis), lines.swapaxes(0, axis)
        for step in range(1, width + 1):
            # Odd steps widen a line to one side and even ones to the other.
            gap = (step + 1) // 2
            marks[slice(None, -gap) if step % 2 else slice(gap, None)] |= along[gap:] != along[:-gap]
    out[lines] = (*_OUTLINE, 255)[: out.shape[-1]]
    return out


def _as_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    return np.nan_to_num((values - float(black)) * (255 / ((white - black) or 1))).round().clip(0, 255)
