"""What `Segmentation` and `Regions` share: a label for each pixel of a scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar, cast

import numpy as np

from pixclust.image import places
from pixclust.image.backends.storage import Spill
from pixclust.image.image import Image, Raster
from pixclust.image.rasters import for_user
from pixclust.image.scene import Scene
from pixclust.runtime.properties import cached_property


class _DaskOrDataArray(Protocol):
    """Matches both without importing either, since they are optional."""

    def __array__(self) -> np.ndarray: ...
    def __dask_graph__(self) -> object: ...


class _DataArray(_DaskOrDataArray, Protocol):
    @property
    def coords(self) -> object: ...


#: An input whose results are arrays of its own type.
OwnArray = TypeVar("OwnArray", bound=_DaskOrDataArray)

#: The same for `regions`, whose labels are always in memory.
OwnDataArray = TypeVar("OwnDataArray", bound=_DataArray)

# The type of a result's arrays. `TypeVar` takes a default only from Python 3.13 on.
if TYPE_CHECKING:
    import typing_extensions

    Array = typing_extensions.TypeVar("Array", covariant=True, default=np.ndarray)
else:
    Array = TypeVar("Array", covariant=True)


@dataclass(frozen=True, eq=False, repr=False)
class LabelImage(Generic[Array]):
    """A scene, and its labels as they are stored: in memory, in a temporary file, or not yet computed."""

    scene: Scene
    raster: Raster

    @cached_property
    def labels(self) -> Array:
        """The image's shape without bands: numbers from 0, or `nodata`.

        A DataArray gives a DataArray. The classes of a Dask array stay lazy, and those of a very large file
        are a memory map.
        """
        labels = (
            np.asarray(self.raster)
            if isinstance(self.raster, Spill)
            else for_user(self.raster, len(self.image.shape))
        )
        return self._placed(labels, self.nodata)

    @property
    def image(self) -> Image:
        return self.scene.image

    @property
    def nodata(self) -> int:
        """The label of pixels that were left out."""
        return int(np.iinfo(self.raster.dtype).max)

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} of {self.image.name} ({'x'.join(map(str, self.image.shape))})"

    def _html(self, colors: np.ndarray, rows: Sequence[Sequence[object]], note: str = "") -> str:
        from pixclust.image.paint import paint
        from pixclust.image.reducing import reduced
        from pixclust.io.notebook import PREVIEW_SIDE, html_card
        from pixclust.results.rendering import color_table

        picture = paint(reduced(self.raster, *self._view(PREVIEW_SIDE)), color_table(colors))
        return html_card(picture, repr(self)[1:-1] + note, rows)

    def _view(self, max_side: int) -> tuple[tuple[int, ...], int]:
        """The plane to show, and the step between the rows and columns that are shown."""
        shape, frames = self.image.shape, self.image.frames
        planes = tuple(0 if frames and axis == 0 else length // 2 for axis, length in enumerate(shape[:-2]))
        return planes, -(-max(shape[-2:]) // max_side)

    def _placed(self, array: Raster, nodata: int | None, last_dim: str = "class") -> Array:
        """The array; for a DataArray, with its coordinates."""
        if isinstance(self.image.place, places.Coordinates):
            from pixclust.io.dataarrays import labels_like

            array = labels_like(array, self.image, nodata, last_dim)
        return cast("Array", array)
