"""Reading and writing NIfTI. A volume that is read keeps the file's order of axes: x, y, z."""

import gzip
import math
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

import numpy as np

from pixclust.errors import DataError, require
from pixclust.image.image import Image
from pixclust.image.places import MICROMETERS, Scanner
from pixclust.image.rasters import load, n_bytes, require_memory
from pixclust.io.axis_order import xyz_axes
from pixclust.io.files.neighbors import nifti_pair
from pixclust.io.files.suffixes import split_suffix
from pixclust.io.formats.table import Data
from pixclust.io.source import Source

_UNITS = {"meter": "m", "mm": "mm", "micron": "µm"}

#: How much is read at a time, to reach the end of a file.
_DRAINED_BYTES = 1 << 20

#: The longest axis that NIfTI-1 can describe.
_NIFTI1_LONGEST = 32_767


def read_nifti(source: Source) -> Image:
    """Read a volume. A fourth axis, of echoes, contrasts or times, holds its bands."""
    nibabel = require("nibabel", "nifti", f"Reading {source.name}")
    with ExitStack() as stack:
        pair = nifti_pair(source.file, source.name) if isinstance(source.file, Path) else None
        parts = [replace(source, file=path) for path in pair] if pair else [source]
        streams = [_unpacked(part, stack, is_raw=index > 0) for index, part in enumerate(parts)]
        image = _volume(source, _load(nibabel, streams, pair and pair[0]))
        for stream in streams:
            while stream.read(_DRAINED_BYTES):  # gzip compares its checksum only at the end.
                pass
    return image


def _unpacked(source: Source, stack: ExitStack, is_raw: bool) -> BinaryIO | gzip.GzipFile:
    """The voxels of a pair may start with any bytes, so their suffix says whether they are compressed."""
    stream = stack.enter_context(source.open())
    is_packed = str(source.file).lower().endswith(".gz") if is_raw else stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    return stack.enter_context(gzip.GzipFile(fileobj=stream)) if is_packed else stream


def _load(nibabel: ModuleType, streams: list[Any], header_path: Path | None) -> Any:
    head = streams[0].read(348)
    streams[0].seek(0)
    files = {"header": streams[0], "image": streams[-1]}
    if not header_path:
        kind = nibabel.Nifti2Image if head.startswith(b"n+2\0", 4) else nibabel.Nifti1Image
    elif head.startswith((b"ni2\0", b"n+2\0"), 4):
        kind = nibabel.Nifti2Pair
    elif head.endswith((b"ni1\0", b"n+1\0")):
        kind = nibabel.Nifti1Pair
    else:  # SPM keeps the affine of an Analyze volume in a third file.
        kind, files["mat"] = nibabel.Spm2AnalyzeImage, f"{split_suffix(str(header_path))[0]}.mat"
    return kind.from_file_map(kind.make_file_map(files), mmap=False)


def _volume(source: Source, file: Any) -> Image:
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
    # Analyze has no unit, and NIfTI often leaves it out. Both then mean millimeters.
    unit = file.header.get_xyzt_units()[0] if "xyzt_units" in file.header else "mm"
    return Image(
        voxels,
        picture=is_color,
        alpha=is_color and voxels.shape[-1] == 4,
        spacing=tuple(abs(float(size)) or 1.0 for size in file.header.get_zooms()[:3]),
        unit=_UNITS.get(unit, "mm"),
        place=Scanner(file.header, file.affine),
        name=source.name,
    )


def write_nifti(stream: BinaryIO, data: Data, *, compress: bool = False) -> None:
    """Write (*shape) labels or (*shape, bands) values. Frames and bands follow the three axes of space."""
    nibabel = require("nibabel", "nifti", "Saving as NIfTI")
    raster, like = data.raster, data.like
    n_spatial = len(like.shape) - like.frames
    if n_spatial > 3:
        raise DataError(f"{like.name} has {n_spatial} axes in space, but NIfTI holds three. Save as .npy.")
    require_memory(3 * n_bytes(raster), "Saving as NIfTI", "Save as .tif.")
    voxels = load(raster, len(like.shape))
    is_labels = voxels.ndim == len(like.shape)
    voxels = voxels[..., 0] if not is_labels and voxels.shape[-1] == 1 else voxels
    voxels = np.moveaxis(voxels, 0, n_spatial) if like.frames else voxels
    axes = xyz_axes(like)
    voxels = voxels.transpose(*axes, *range(n_spatial, voxels.ndim))
    voxels = np.expand_dims(voxels, 2) if n_spatial == 2 and voxels.ndim > 2 else voxels

    place = like.place if isinstance(like.place, Scanner) else None
    is_wide = max(voxels.shape) > _NIFTI1_LONGEST or (
        place and isinstance(place.header, nibabel.Nifti2Header)
    )
    kind = nibabel.Nifti2Image if is_wide else nibabel.Nifti1Image
    unit, factor = _nifti_unit(like.unit)
    sizes = [like.spacing[axis] * factor for axis in axes] if like.spacing else []
    affine = place.affine if place else np.diag([*sizes, 1, 1, 1, 1][:4])
    file = kind(voxels, affine, place and place.header, dtype=voxels.dtype)
    header = file.header
    # The rest of a reused header still describes the scan's intensities.
    header["cal_min"] = header["cal_max"] = 0
    header.set_intent("label" if is_labels else "none")
    header.extensions.clear()
    if not place:
        interval = like.frame_interval if like.frames else None
        header.set_xyzt_units(unit, "sec" if interval else None)
        header["pixdim"][4] = interval or 1
    with gzip.GzipFile("", "wb", 1, stream, mtime=0) if compress else nullcontext(stream) as destination:
        file.to_stream(destination)


def _nifti_unit(unit: str | None) -> tuple[str | None, float]:
    """The largest of NIfTI's three units that is no longer than `unit`, or else microns, and the factor."""
    if not (length := MICROMETERS.get(unit or "")):
        return None, 1.0
    name = next((name for name, short in _UNITS.items() if MICROMETERS[short] <= length), "micron")
    return name, length / MICROMETERS[_UNITS[name]]
