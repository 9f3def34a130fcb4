"""From a result's labels to a file of any format."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Unpack

import numpy as np

from pixclust.errors import OptionError, PixclustWarning
from pixclust.image.image import Image, Raster
from pixclust.image.pages import has_gaps
from pixclust.image.rasters import mapped
from pixclust.io.files.atomic import Target, target_name
from pixclust.io.formats.table import FORMATS
from pixclust.io.writing import Kind, check_target, keeps_colors, write_labels, write_polygons
from pixclust.results.rows import Columns
from pixclust.results.saving.legend import Legend, SaveOptions


def save_labels(
    target: Target,
    labels: Raster,
    like: Image,
    legend: Legend,
    n_labeled: int,
    region_columns: Callable[[], Columns] | None = None,
    **options: Unpack[SaveOptions],
) -> None:
    """Save classes, or regions if there are `region_columns`. `n_labeled` pixels were not left out."""
    format = _checked_format(target, "labels", like, options)
    legend = legend.chosen(options.get("codes"), options.get("colors"))
    if FORMATS[format].write_polygons:
        from pixclust.results.saving.polygons import features_of

        table = region_columns() if region_columns else None
        write_polygons(target, features_of(labels, like, legend, table, format), format)
        return
    gaps = has_gaps(like, n_labeled, format)
    used, nodata = None, int(np.iinfo(labels.dtype).max) if gaps else None
    if legend.codes is not None:
        lookup = np.append(legend.codes, 0).astype(np.min_scalar_type(legend.codes.max(initial=0)))
        labels = mapped(labels, len(like.shape), partial(np.take, lookup, mode="clip"))
        # With nothing left out, a class that has the code 0 stays opaque, as the black of a mask should.
        nodata = 0 if gaps or legend.codes.all() else None
        used, legend = np.unique(legend.codes).tolist(), legend.by_code()
    if options.get("colors") is not None and not keeps_colors(format, labels.dtype, like):
        message = (
            f"{target_name(target)} has no color table for {labels.dtype} labels, so colors has no effect."
        )
        warnings.warn(message, PixclustWarning, stacklevel=3)
    write_labels(
        target,
        labels,
        like=like,
        colors=legend.colors,
        nodata=nodata,
        names=legend.names,
        format=format,
        used=used,
    )


def picture_format(target: Target, like: Image, options: SaveOptions) -> str:
    """The format in which to save a result that is rendered."""
    if options.get("codes") is not None or options.get("colors") is not None:
        raise OptionError("codes and colors are for labels, and cannot apply to a rendered picture.")
    return _checked_format(target, "picture", like, options)


def _checked_format(target: Target, kind: Kind, like: Image, options: SaveOptions) -> str:
    if unknown := set(options) - set(SaveOptions.__annotations__):
        raise TypeError(f"save() got an unexpected keyword argument {min(unknown)!r}")
    return check_target(target, kind, like, options.get("format"))
