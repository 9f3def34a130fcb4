"""From napari's layers to the library's images. Lazy layers stay lazy."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import dask.array as da
import numpy as np
from napari.layers import Layer
from napari.utils import Colormap

from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.image.rasters import resampled
from pixclust.io.reading import open_image
from pixclust.io.stacking import stacked
from pixclust.napari_plugin.axes import Axes
from pixclust.napari_plugin.grid import Grid


class Snapshot(NamedTuple):
    """What a worker needs of a layer, which only the main thread may touch. The pixels are not copied."""

    name: str
    data: np.ndarray
    dtype: np.dtype
    grid: Grid
    is_pyramid: bool
    colormap: Colormap

    @classmethod
    def of(cls, layer: Layer, shape: tuple[int, ...]) -> "Snapshot":
        """At the level of its pyramid whose width is nearest to that of `shape`."""
        level = int(abs(np.array(layer.level_shapes)[:, layer.ndim - 1] - shape[-1]).argmin())
        data = layer.data[level] if layer.multiscale else layer.data
        return cls(
            layer.name, data, np.dtype(layer.dtype), Grid.of(layer, level), layer.multiscale, layer.colormap
        )

    def array(self) -> np.ndarray:
        """A NumPy array, or else a Dask array, which leaves a Zarr array or the like on disk."""
        data = self.data.data if hasattr(self.data, "dims") else self.data  # A DataArray wraps either.
        if isinstance(data, np.ndarray | da.Array):
            return data
        return da.from_array(data, getattr(data, "chunks", None) or "auto", name=False)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The layers that the user chose, and the meaning of their axes."""

    channels: list[Snapshot]
    axes: Axes
    mask: Snapshot | None = None
    examples: Snapshot | None = None

    @property
    def grid(self) -> Grid:
        return self.channels[0].grid

    @property
    def labels_grid(self) -> Grid:
        return self.grid.last(len(self.axes.for_labels().roles))

    @property
    def name(self) -> str:
        return " + ".join(channel.name for channel in self.channels)

    def image(self) -> Image:
        """The channels as the bands of one image. No pixel is read or copied."""
        for channel in self.channels:
            if channel.grid.shape != self.grid.shape:
                raise DataError(
                    f"{channel.name} has shape {channel.grid.shape}, but {self.channels[0].name} has "
                    f"{self.grid.shape}. Tick only the channels of one image."
                )
            self._check_aligned(channel)
        parts = list(map(self._bands, self.channels))
        image = parts[0] if len(parts) == 1 else stacked(parts, "bands", open_image)
        spacing, unit = self.grid.pixel_size(self.axes.having(("depth", "rows", "columns")))
        frames = "time" in self.axes.roles
        return replace(image, name=self.name, frames=frames, spacing=spacing, unit=unit, x_last=True)

    def blank_image(self) -> Image:
        """`image` with zeros for pixels. It is made at once, even for a Dask array of a million chunks."""
        blanks = [
            channel._replace(data=np.broadcast_to(np.zeros((), channel.dtype), channel.data.shape))
            for channel in self.channels
        ]
        return replace(self, channels=blanks).image()

    def marks(self, image: Image) -> dict[str, Image]:
        """`mask` and `examples` for the image, if they were chosen."""
        chosen = {"mask": self.mask, "examples": self.examples}
        return {role: self._on_image(layer, image) for role, layer in chosen.items() if layer}

    def _bands(self, channel: Snapshot) -> Image:
        array = channel.array()
        is_rgb = array.ndim > len(self.axes.roles)
        if is_rgb and "channels" in self.axes.roles:
            raise DataError(f"{channel.name} is RGB, so no other axis can be channels. Choose depth or time.")
        axes = Axes((*self.axes.roles, "channels")) if is_rgb else self.axes
        bands = axes.arranged(array)
        image = open_image(bands, -1, alpha=is_rgb and bands.shape[-1] == 4)
        if is_rgb:
            return image
        if bands.shape[-1] == 1:
            return replace(image, band_names=(channel.name,))
        return replace(image, picture=False)

    def _on_image(self, layer: Snapshot, image: Image) -> Image:
        """A mask or examples. Those painted over any one channel count for all."""
        array, shape = layer.array(), self.grid.shape
        if array.ndim > len(shape):
            raise DataError(f"{layer.name} has shape {array.shape}, but {self.name} has only {shape}.")
        self._check_aligned(layer)
        roles = self.axes.roles[-array.ndim :]
        if "depth" in set(self.axes.roles) - set(roles) and "time" in roles:
            raise DataError(f"{layer.name} has time but no depth. Give it all the axes of {self.name}.")
        codes = Axes(roles).arranged(array)
        if codes.shape[-1] > 1:
            codes = codes.max(axis=-1, keepdims=True)
        wanted = image.shape[1 - codes.ndim :]
        return Image(codes if codes.shape[:-1] == wanted else resampled(codes, wanted), name=layer.name)

    def _check_aligned(self, layer: Snapshot) -> None:
        if not self.grid.is_aligned(layer.grid):
            raise DataError(
                f"{layer.name} does not cover the same extent as {self.channels[0].name}. If it should, "
                'use "Copy scale and transforms" in the menu of the layer list.'
            )
