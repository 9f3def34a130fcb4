"""Keeps the memory of a fit on a whole folder bounded, by decoding files again instead of holding them."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pixclust.image.image import Image, Window
from pixclust.image.rasters import Lazy

#: Decoded pixels are kept up to this size in all.
_KEPT_BYTES = 256 << 20


def within_budget(images: Iterable[tuple[Any, Image]], read: Callable[[Any], Image]) -> dict[Any, Image]:
    """The image of each job. Those past the budget `read` the job's file whenever pixels are asked for."""
    kept, held = {}, 0
    for job, image in images:
        if isinstance(data := image.data, np.ndarray):
            if held and held + data.nbytes > _KEPT_BYTES and Path(job.name).is_file():
                fetch = partial(_decode, read, job.source)
                image = replace(image, data=Lazy(data.shape, data.dtype, image.shape, fetch))
            else:
                held += data.nbytes
        kept[job] = image
    return kept


def _decode(read: Callable[[Any], Image], source: Any, window: Window) -> np.ndarray:
    return np.asarray(read(source).data[window])
