"""From the library's results to what napari shows. A worker makes all of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from napari.utils import DirectLabelColormap

from pixclust.binarizing.result import Binarization
from pixclust.color.names import hex_code
from pixclust.image.rasters import for_user, mapped
from pixclust.napari_plugin.grid import Grid
from pixclust.napari_plugin.inputs import Inputs
from pixclust.results.objects import Objects
from pixclust.results.regions import Regions
from pixclust.results.rendering import color_table
from pixclust.results.rows import Columns, rows_of, texts
from pixclust.results.segmentation import Segmentation
from pixclust.results.tables import write_rows

#: A pyramid of labels ends at the level whose longer side is at most this, which fits a screen.
_COARSEST_SIDE = 1024

#: Levels of up to this many pixels are computed ahead, or zooming out would label the whole image again.
_MOST_KEPT_PIXELS = 1 << 26


@dataclass(frozen=True, eq=False)
class Output:
    """A labels layer and its table.

    Attributes:
        source, noun: the image's name, and what the labels stand for.
        levels: the layer's data, from fine to coarse; just one unless the image is a pyramid.
        columns: the library's table, after a `label` column with each row's value in the layer.
    """

    source: str
    noun: str
    grid: Grid
    levels: list[np.ndarray]
    colormap: DirectLabelColormap
    columns: Columns

    @classmethod
    def of(cls, result: Segmentation | Regions, inputs: Inputs) -> "Output":
        if isinstance(result, Regions):
            noun = "objects" if isinstance(result, Objects) else "regions"
            codes, colors, columns = np.arange(1, result.count + 1), result.colors, result.columns()
            numbers = columns["region"]
        else:
            noun = "binary" if isinstance(result, Binarization) else "classes"
            (codes, colors), columns = legend(result, inputs), _class_columns(result)
            numbers = columns["class"]
            columns["color"] = texts([hex_code(color) for color in colors])[numbers]
        grid = inputs.labels_grid
        labels = inputs.axes.for_labels().restored(_recoded(result, codes), grid.shape)
        color_of = dict(zip([*codes.tolist(), None], color_table(colors) / 255, strict=True))
        return cls(
            inputs.name,
            noun,
            grid,
            _pyramid(labels) if inputs.channels[0].is_pyramid else [labels],
            DirectLabelColormap(color_dict=color_of | {0: color_of[None]}),
            {"label": codes[numbers]} | columns,
        )

    @property
    def data(self) -> np.ndarray | list[np.ndarray]:
        return self.levels if len(self.levels) > 1 else self.levels[0]

    @property
    def features(self) -> Columns:
        """What napari shows of the label under the pointer. Classes in frames have no one row."""
        is_by_frame = {"class", "frame"} <= self.columns.keys()
        columns = {"index" if name == "label" else name: cells for name, cells in self.columns.items()}
        return {} if is_by_frame else columns

    def save_table(self, path: str) -> None:
        columns = {"input": texts([self.source]).repeat(len(self.columns["label"]))} | self.columns
        write_rows(path, rows_of(columns, None), columns)


def legend(result: Segmentation, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
    """Each class's value in the layer, where 0 is the background, and its color."""
    if inputs.examples and result.names:
        codes = np.array(list(map(int, result.names)))
        # With "show selected" on, the layer's own colormap would leave all but one label clear.
        paints = inputs.examples.colormap.model_copy(update={"use_selection": False}).map(codes)[:, :3]
        return codes, np.rint(255 * paints).astype(np.uint8)
    return np.arange(result.k) + (not isinstance(result, Binarization)), result.label_colors


def _class_columns(result: Segmentation) -> Columns:
    rows: list[Mapping[str, object]] = list(result.table())
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def _recoded(result: Segmentation | Regions, codes: np.ndarray) -> np.ndarray:
    """The labels as `codes`, with 0 for pixels that were left out. Lazy labels stay lazy."""
    # Clipping takes nodata to the table's last entry.
    table = np.append(codes, 0).astype(np.min_scalar_type(codes.max(initial=0)))
    n_axes = len(result.image.shape)
    labels = mapped(result.raster, n_axes, partial(np.take, table, mode="clip"))
    return cast(np.ndarray, for_user(labels, n_axes))


def _pyramid(labels: np.ndarray) -> list[np.ndarray]:
    levels = [labels]
    while max(levels[-1].shape[-2:]) > _COARSEST_SIDE:
        level = levels[-1][..., ::2, ::2]
        levels.append(np.asarray(level) if level.size <= _MOST_KEPT_PIXELS else level)
    return levels
