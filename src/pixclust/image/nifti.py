"""Reading and writing NIfTI. The axes stay in the file's order, as nibabel gives them."""

import gzip
import io
import math
from contextlib import nullcontext
from typing import BinaryIO

import numpy as np

from pixclust.errors import DataError, require
from pixclust.image.image import Image, Raster
from pixclust.image.places import Scanner
from pixclust.image.rasters import load, n_bytes, require_memory
from pixclust.image.source import Source

_UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}

#: The longest axis that NIfTI-1 can describe.
_NIFTI1_LONGEST = 32_767


def read_nifti(source: Source) -> Image:
    """Read a volume. A fourth axis, of echoes, contrasts or times, holds its bands."""
    nibabel = require("nibabel", "nifti", f"Reading {source.name}")
    content = source.content()
    stream = gzip.GzipFile(fileobj=io.BytesIO(content)) if content[:2] == b"\x1f\x8b" else io.BytesIO(content)
    kind = nibabel.Nifti2Image if stream.read(8).endswith(b"n+2\0") else nibabel.Nifti1Image
    stream.seek(0)
    file = kind.from_stream(stream)
    stored = file.dataobj
    if stored.dtype.kind == "c" or len(file.shape) < 2:
        raise DataError(f"{source.name} holds {file.shape} {stored.dtype} values, which are not an image.")
    source.check_size(*file.shape[:3])
    is_scaled = (stored.slope, stored.inter) != (1, 0)
    voxel_bytes = max(stored.dtype.itemsize, 4 * is_scaled)
    require_memory(2 * math.prod(file.shape) * voxel_bytes, f"Reading {source.name}")
    voxels = np.ascontiguousarray(stored, np.float32 if is_scaled else None)
    is_color = bool(voxels.dtype.names)
    voxels = (voxels.view(np.uint8) if is_color else voxels).reshape(*file.shape[:3], -1)
    return Image(
        voxels,
        picture=is_color,
        alpha=is_color and voxels.shape[-1] == 4,
        spacing=tuple(abs(float(size)) or 1.0 for size in file.header.get_zooms()[:3]),
        unit=_UNITS.get(file.header.get_xyzt_units()[0], "mm"),
        place=Scanner(file.header, file.affine),
        name=source.name,
    )


def write_nifti(stream: BinaryIO, raster: Raster, like: Image, *, compress: bool) -> None:
    """Write (*shape) labels or (*shape, bands) values. Frames and bands follow the three axes of space."""
    nibabel = require("nibabel", "nifti", "Saving as NIfTI")
    n_spatial = len(like.shape) - like.frames
    if n_spatial > 3:
        raise DataError(f"{like.name} has {n_spatial} axes in space, but NIfTI holds three. Save as .npy.")
    require_memory(3 * n_bytes(raster), "Saving as NIfTI", "Save as .tif.")
    voxels = load(raster, len(like.shape))
    is_labels = voxels.ndim == len(like.shape)
    voxels = voxels[..., 0] if not is_labels and voxels.shape[-1] == 1 else voxels
    voxels = np.moveaxis(voxels, 0, n_spatial) if like.frames else voxels
    voxels = np.expand_dims(voxels, 2) if n_spatial == 2 and voxels.ndim > 2 else voxels

    place = like.place if isinstance(like.place, Scanner) else None
    is_wide = max(voxels.shape) > _NIFTI1_LONGEST or (
        place and isinstance(place.header, nibabel.Nifti2Header)
    )
    kind = nibabel.Nifti2Image if is_wide else nibabel.Nifti1Image
    affine = place.affine if place else np.diag([*(like.spacing or ()), 1, 1, 1, 1][:4])
    file = kind(voxels, affine, place and place.header, dtype=voxels.dtype)
    header = file.header
    # The rest of a reused header still describes the scan's intensities.
    header["cal_min"] = header["cal_max"] = 0
    header.set_intent("label" if is_labels else "none")
    header.extensions.clear()
    if not place:
        header.set_xyzt_units({short: name for name, short in _UNITS.items()}.get(like.unit or ""))
    with gzip.GzipFile("", "wb", 1, stream, mtime=0) if compress else nullcontext(stream) as destination:
        file.to_stream(destination)
