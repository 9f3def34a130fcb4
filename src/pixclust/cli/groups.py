"""The values of the command's flags, in typed groups. Nothing here imports NumPy.

A command receives a group by annotating a parameter with it. Each field is filled from the flag of its name,
and keeps its default if the command has no such flag. To add a flag, declare it in `options.py` or in its
command, and add a field here or a parameter there.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from pixclust.io.arrays import ChannelAxis
    from pixclust.pipeline.options import SpaceName
    from pixclust.quantizing.options import Dither
    from pixclust.quantizing.options import SpaceName as PaletteSpaceName


class Reading(NamedTuple):
    """The keywords of `pixclust.read`."""

    bands: tuple[int | str, ...] | None = None
    alpha: bool | None = None
    page: int | None = None
    stack: Literal["bands", "z", "frames"] | None = None
    spacing: tuple[float, ...] | None = None
    channel_axis: "ChannelAxis" = "auto"
    max_pixels: int | None = None
    fps: float | None = None
    start: float | None = None
    end: float | None = None
    width: int | None = None


class Files(NamedTuple):
    """What a `Batch` reads and where it writes."""

    inputs: tuple[str, ...]
    reading: Reading = Reading()
    output: str | None = None
    format: str | None = None
    overwrite: bool = False
    in_place: bool = False
    mask: str | None = None
    mask_values: tuple[int, ...] | None = None
    label_codes: str | None = None
    label_colors: str | None = None


class Fitting(NamedTuple):
    """How to fit a model. None is a flag that was not given, and `settings` are those of `settings.FLAGS`."""

    k: str | None = None
    method: str | None = None
    space: "SpaceName | None" = None
    exact: bool | None = None
    seed: int | None = None
    flatten: bool | None = None
    flatten_length: float | None = None
    settings: Mapping[str, str] = {}


class Labeling(NamedTuple):
    """Which pixels to leave out and how to clean the labels, with a fitted model or a saved one."""

    ignore: str | None = None
    ignore_tolerance: float | None = None
    keep_collar: bool = False
    smooth: float = 0
    min_region: int = 0


class Models(NamedTuple):
    """Where the model of `segment` comes from, its features, and the groups to merge its classes into."""

    shared_model: bool
    model: str | None
    merge: tuple[tuple[str, str], ...]
    features: tuple[str, ...] = ()


class Tabling(NamedTuple):
    """The table that every job can save, and whether to save it without the images."""

    csv: str | None = None
    table_only: bool = False


class Counting(NamedTuple):
    """The classes whose objects are wanted, as typed, and how to find and show them."""

    objects: tuple[str, ...] = ()
    split: bool = False
    min_size: int | None = None
    keep_holes: bool = False
    outline: bool = False


class Marking(NamedTuple):
    """The known pixels to learn from and to score on, and where to save the score."""

    examples: str | None = None
    truth: str | None = None
    score: str | None = None
    field: str | None = None
    layer: str | None = None


class Saving(NamedTuple):
    """What `segment` saves."""

    render: bool
    memberships: str | None
    plot: str | None
    plot_kind: str | None
    save_model: str | None
    changes: str | None
    tabling: Tabling
    counting: Counting


class Quantizing(NamedTuple):
    """The palette and the dithering of `quantize`. `quality` is any minimum to accept, and the aim."""

    colors: int | Literal["auto"] | None
    quality: tuple[float | None, float] | None
    palette: str | None
    shared_palette: bool
    keep: tuple[str, ...]
    bits: tuple[int, ...]
    space: "PaletteSpaceName"
    stretch: bool
    fit_tones: bool
    hard_alpha: bool
    dither: "Dither"
    strength: float | None


class Writing(NamedTuple):
    """How `quantize` writes its files."""

    size: int | None
    skip_if_larger: bool
    level: int | None
    matte: str | None
    duration: tuple[float, ...] | None
    plays: int | None
