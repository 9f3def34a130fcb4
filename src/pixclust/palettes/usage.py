"""How much of each picture, and of each of its frames, the colors of a palette stand for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pixclust.cluster.method import Fit
from pixclust.color.spaces import white_level
from pixclust.image.blocks import to_working
from pixclust.image.ignore import Ignore
from pixclust.image.image import Image
from pixclust.image.scene import Scene
from pixclust.palettes.dominant import without_faint_pixels
from pixclust.palettes.palette import Palette
from pixclust.pipeline.fitting import summary_of
from pixclust.pipeline.inputs.scenes import open_scenes
from pixclust.pipeline.labeling import Labeler
from pixclust.pipeline.options import Masks, SpaceName
from pixclust.results.class_table import own_means
from pixclust.results.rows import Columns, Row, mean_columns, rows_of, texts
from pixclust.results.sizes import counts_of
from pixclust.summary.sample import sample

#: The number of pixels from which the working space is set up.
_SAMPLE = 20_000


def usage_rows(
    palette: Palette, pictures: Sequence[Image], masks: Masks, space: SpaceName, ignore: Ignore | None
) -> list[list[Row]]:
    """For each picture that gave the palette, a row for each frame and color.

    A color's share and mean are those of the pixels nearest to it. A single still picture keeps the
    palette's own shares.
    """
    name, scenes = open_scenes(
        [replace(each, picture=True) for each in pictures], space, masks, ignore, "auto"
    )
    scenes = [without_faint_pixels(scene) for scene in scenes]
    first = scenes[0].image
    working = summary_of(sample(scenes, _SAMPLE, 0), name, first).space
    values = palette.colors[:, : first.n_bands] * (white_level(first.dtype) / 255)
    labeler = Labeler.of(working, Fit(to_working(values, working)))
    tables = [_columns(palette, scene, labeler) for scene in scenes]
    if len(scenes) == 1 and not first.frames and palette.shares is not None:
        tables[0]["share"] = palette.shares
    return [rows_of(table, None) for table in tables]


def _columns(palette: Palette, scene: Scene, labeler: Labeler) -> Columns:
    image, labels = scene.image, labeler.label_scene(scene).labels
    counts = counts_of(labels, len(palette), image.frames)
    frames, colors = np.indices(counts.shape).reshape(2, -1)
    columns: Columns = {"frame": frames + 1} if image.frames else {}
    columns |= {
        "name": texts(palette.names)[colors],
        "share": (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).ravel(),
        "color": texts(palette.hex)[colors],
    }
    columns |= dict(zip(("red", "green", "blue"), palette.colors[colors].T, strict=False))
    return columns | mean_columns(own_means(image, labels, len(palette)), image)
