"""What `segment` returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pixclust.checks import whole_number
from pixclust.choose.rule import Choice
from pixclust.cluster.method import Run, Step
from pixclust.color.names import hex_code
from pixclust.errors import DataError, OptionError
from pixclust.image import places
from pixclust.image.areas import pixel_areas
from pixclust.image.backends.storage import Spill
from pixclust.image.checksum import checksum
from pixclust.image.image import Image, Raster
from pixclust.image.pages import has_gaps
from pixclust.image.rasters import is_dask, load, n_bytes, require_memory
from pixclust.image.reducing import reduced
from pixclust.image.scene import Scene
from pixclust.io.files.atomic import Target
from pixclust.io.writing import check_target, write_bands, write_labels, write_picture
from pixclust.pipeline.fitting import label_scenes
from pixclust.pipeline.model import Model
from pixclust.pipeline.tidying import Tidying, class_counts, regrouped
from pixclust.results import rendering, sizes
from pixclust.runtime.properties import cached_property


@dataclass(frozen=True, eq=False, repr=False)
class Segmentation:
    """An image's pixels, sorted into classes.

    Attributes:
        model: labels other images the same way.
        counts: (K,), the pixels in each class.
        inertia: the sum of squared distances of all valid pixels from their centers, in the working space
            and before any smoothing.
        choice: why K was chosen, if a rule chose it.
    """

    model: Model
    scene: Scene
    raster: Raster
    counts: np.ndarray
    inertia: float
    outcome: Run | None = None
    choice: Choice | None = None
    tidying: Tidying = field(default_factory=Tidying)
    _checksum: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self._checksum is None:
            object.__setattr__(self, "_checksum", self._current_checksum())

    @cached_property
    def labels(self) -> Any:
        """The image's shape without bands: 0 to `k - 1`, darkest class first, or `nodata`.

        A Dask array gives a lazy Dask array, a DataArray a DataArray, and a very large file a memory map.
        """
        labels = np.asarray(self.raster) if isinstance(self.raster, Spill) else self._computed(self.raster)
        return self._placed(labels, self.nodata)

    @property
    def image(self) -> Image:
        return self.scene.image

    @property
    def k(self) -> int:
        """The number of classes."""
        return self.model.k

    @property
    def nodata(self) -> int:
        """The label of pixels that were left out."""
        return int(np.iinfo(self.raster.dtype).max)

    @property
    def centers(self) -> np.ndarray:
        """(K, bands), in the image's units."""
        return self.model.image_centers

    @property
    def colors(self) -> np.ndarray:
        """(K, 3) uint8, the color table."""
        return self.model.colors

    @property
    def names(self) -> tuple[str, ...] | None:
        """The names that `merge` gave the classes."""
        return self.model.names

    @property
    def shares(self) -> np.ndarray:
        """(K,), each class's share of the valid pixels."""
        return self.counts / max(1, self.counts.sum())

    @property
    def history(self) -> tuple[Step, ...]:
        """`.centers` and `.objective` at the start and after each iteration; empty after `Model.apply`."""
        return self.outcome.history if self.outcome else ()

    @property
    def converged(self) -> bool:
        """False if the fit was stopped by `max_iter`."""
        return self.outcome.converged if self.outcome else True

    def render(self) -> Any:
        """The image with each pixel at its class's center, bands last and with any alpha that it had.

        Pixels that were left out are NaN in floats, and otherwise the image's nodata value or 0.
        """
        if self.image.alpha:
            self.check_unchanged()
        pixels = self._computed(rendering.rendered(self.centers, self.image, self.raster, self.image.alpha))
        return self._placed(pixels[..., 0] if pixels.shape[-1] == 1 else pixels, None, "band")

    def memberships(self) -> Any:
        """(*shape, K) float32: how much each pixel belongs to each class; NaN where it was left out."""
        return self._placed(self._computed(self._memberships()), None)

    def table(self) -> list[dict[str, Any]]:
        """Rows: `class`, `pixels`, `share`, `color`, `center`; if known, `name`, `area`, `unit`, `bands`.

        An image with frames has these rows for each, with its `frame` counting from 1.
        """
        image, bands = self.image, self.model.band_numbers
        counts = sizes.counts_of(self.raster, self.k, by_frame=True) if image.frames else self.counts[None]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        size = pixel_areas(image)
        areas = sizes.areas_of(self.raster, counts, size) if size else counts
        colors, centers = list(map(hex_code, self.colors)), self.centers.tolist()
        return [
            ({"frame": frame + 1} if image.frames else {})
            | {"class": number}
            | ({"name": self.names[number]} if self.names else {})
            | {"pixels": int(counts[frame, number]), "share": float(shares[frame, number])}
            | ({"area": float(areas[frame, number]), "unit": size.unit} if size else {})
            | {"color": colors[number], "center": centers[number]}
            | ({"bands": bands} if bands else {})
            for frame, number in np.ndindex(counts.shape)
        ]

    def save(self, target: Target, *, render: bool = False, format: str | None = None) -> None:
        """Write the labels with their color table (PNG, TIFF, GIF, NIfTI, .npy), replacing any file whole.

        With `render`, write the picture of the classes instead, which may also be a JPEG or WebP.
        """
        format = check_target(target, "picture" if render else "labels", self.image, format)
        gaps = has_gaps(self.image, int(self.counts.sum()), format)
        if not render:
            nodata = self.nodata if gaps else None
            write_labels(
                target,
                self.raster,
                like=self.image,
                colors=self.colors,
                nodata=nodata,
                names=self.names,
                format=format,
            )
            return
        if self.image.alpha:
            self.check_unchanged()
        pixels, like = rendering.for_saving(self.centers, self.colors, self.image, self.raster, gaps, format)
        write_picture(target, pixels, like=like, format=format)

    def save_memberships(self, target: Target, *, format: str | None = None) -> None:
        """Write `memberships()` as a float TIFF, NIfTI or .npy file, a window at a time."""
        write_bands(target, self._memberships(), like=self.image, names=self.names, format=format)

    def merge(self, groups: Mapping[str, Iterable[int] | int]) -> "Segmentation":
        """These labels, grouped and named as by `model.merge(groups)`. No pixel moves between groups."""
        return self._under(self.model.merge(groups))

    def at(self, iteration: int) -> "Segmentation":
        """This image under the fit of `history[iteration]`."""
        if not self.history:
            raise OptionError("This result has no history: it comes from applying a model.")
        n_steps = len(self.history)
        fit = self.history[whole_number("iteration", iteration, -n_steps, n_steps - 1)].fit
        if fit is self.model.fit:
            return self
        values = self.model.space.to_image(fit.centers)
        return self._under(
            replace(self.model, fit=fit, values=self.model.values if values is None else values)
        )

    def preview(self, max_side: int = 1024) -> "Segmentation":
        """Every n-th row and column of the first frame or the middle slice, for display."""
        self.check_unchanged()
        image = self.image
        planes, step = self._view(whole_number("max_side", max_side, 1))
        labels = reduced(self.raster, planes, step)
        small = Image(
            reduced(image.data, planes, step),
            image.picture,
            image.alpha,
            nodata=image.nodata,
            name=image.name,
        )
        scene = Scene.of(small, labels != self.nodata)
        tidying = Tidying(self.tidying.smooth / step, self.tidying.min_region // step**2)
        counts = class_counts(labels, self.k)
        return replace(self, scene=scene, raster=labels, counts=counts, tidying=tidying, _checksum=None)

    def check_unchanged(self) -> None:
        """Refuse to go back to the pixels if the array that holds them has been written to since."""
        if self._current_checksum() != self._checksum:
            raise DataError(
                f"The pixels or mask of {self.image.name} have changed since they were segmented. "
                "Pass a copy of an array that you will write to."
            )

    def __repr__(self) -> str:
        shape = "x".join(map(str, self.image.shape))
        classes = f"{self.k} class{'es' * (self.k > 1)} by {self.model.method} in {self.model.space.name}"
        return f"<Segmentation of {self.image.name} ({shape}): {classes}>"

    def _repr_html_(self) -> str:
        from pixclust.image.paint import paint
        from pixclust.io.notebook import PREVIEW_SIDE, html_card

        picture = paint(reduced(self.raster, *self._view(PREVIEW_SIDE)), rendering.color_table(self.colors))
        shares = (f"{share:.1%}" for share in self.shares)
        rows = list(zip(map(hex_code, self.colors), self.names or range(self.k), shares, strict=True))
        return html_card(picture, repr(self)[1:-1] + (f". {self.choice.reason}" if self.choice else ""), rows)

    def _view(self, max_side: int) -> tuple[tuple[int, ...], int]:
        """The plane to show, and the step between the rows and columns that are shown."""
        shape, frames = self.image.shape, self.image.frames
        planes = tuple(0 if frames and axis == 0 else length // 2 for axis, length in enumerate(shape[:-2]))
        return planes, -(-max(shape[-2:]) // max_side)

    def _current_checksum(self) -> int:
        # Soft memberships are computed from every pixel. Other results keep their labels, and a pass over
        # all the pixels would slow every call for the few that go back to them.
        return checksum(self.scene, complete=self.model.is_soft)

    def _memberships(self) -> Raster:
        if self.model.is_soft:
            self.check_unchanged()
        return rendering.memberships(self.model, self.scene, self.raster)

    def _under(self, model: Model) -> "Segmentation":
        """This image under another iteration's fit, or under another grouping of the same clusters."""
        self.check_unchanged()
        labeled = label_scenes([self.scene], model.labeler)[0][0]
        if model.fit is self.model.fit:
            labeled = regrouped(labeled._replace(labels=self.raster, counts=self.counts), self.model, model)
        else:
            # The clusters were smoothed before any were merged.
            clusters = replace(model, classes=None, names=None)
            apart = label_scenes([self.scene], clusters.labeler)[0][0] if model.classes else labeled
            tidied = self.tidying.tidied(clusters, self.scene, apart)
            labeled = regrouped(tidied._replace(inertia=labeled.inertia), clusters, model)
        return replace(
            self, model=model, raster=labeled.labels, counts=labeled.counts, inertia=labeled.inertia
        )

    def _placed(self, array: Any, nodata: int | None, last_dim: str = "class") -> Any:
        """The array; for a DataArray, with its coordinates."""
        if not isinstance(self.image.place, places.Coordinates):
            return array
        from pixclust.io.dataarrays import labels_like

        return labels_like(array, self.image, nodata, last_dim)

    def _computed(self, raster: Raster) -> Any:
        if isinstance(raster, np.ndarray) or is_dask(raster):
            return raster
        require_memory(n_bytes(raster), "An array of the result", "Save it to a .tif file instead.")
        return load(raster, len(self.image.shape))
