"""Finding the files beside an image that belong to it. Nothing here imports GDAL, as every read asks."""

# Unlike Path.is_file, os.path.isfile is false for a name that is too long to exist. It is also faster.
# ruff: noqa: PTH113, PTH122

import os
import re
from collections.abc import Iterable
from pathlib import Path

from pixclust.errors import FileError
from pixclust.io.files.suffixes import split_suffix

#: What the pixels of an ENVI cube may be called, beside their header.
ENVI_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin")

#: The header of a NIfTI or Analyze pair. ENVI's has the first of these.
HEADER_SUFFIXES = (".hdr", ".hdr.gz")

#: The voxels of such a pair.
VOXEL_SUFFIXES = (".img", ".img.gz")

#: What GDAL adds to a raster's name for the file of its notes.
NOTES = ".aux.xml"

#: What takes the place of a raster's suffix in the name of a file of its sensor's coefficients (RPCs).
SENSOR_ENDINGS = (".rpb", "_rpc.txt")

#: The header of NIfTI-1 or Analyze, or of NIfTI-2, starts with its own length in either byte order.
_NIFTI_STARTS = {length.to_bytes(4, order) for length in (348, 540) for order in ("little", "big")}

#: The entries of notes that put a raster on a map. Most notes hold only statistics, which change nothing.
PLACE_NOTES = re.compile(rb'<GeoTransform|<GCPList|domain="RPC"')

#: The entries that say what its bands mean.
_BAND_NOTES = re.compile(rb"<NoDataValue|NODATA_VALUES|<Scale>|<Offset>|<Description>")


def existing(start: str | Path, endings: Iterable[str]) -> list[str]:
    """The files that are named `start` with one of these endings, in lower or upper case."""
    start = os.fspath(start)
    names = [start + case for ending in endings for case in (ending.lower(), ending.upper())]
    # Dozens of names are tried for each file, and `access` is the quickest to say that one does not exist.
    return [name for name in names if os.access(name, os.F_OK) and os.path.isfile(name)]


def world_endings(suffix: str) -> tuple[str, ...]:
    """What may take the place of a raster's `suffix` in the name of its world file."""
    return (f"{suffix[:2]}{suffix[-1]}w", f"{suffix}w", ".wld") if suffix else ()


def is_placed(path: Path, *, tiff: bool = False) -> bool:
    """Whether a file beside this one puts it on a map. GDAL reads a sensor's model beside a TIFF."""
    stem, suffix = os.path.splitext(path)
    endings = world_endings(suffix) + SENSOR_ENDINGS * tiff
    return bool(_first(stem, endings)) or _notes_match(path, PLACE_NOTES)


def is_annotated(path: Path) -> bool:
    """Whether a file beside this one masks its pixels, or says what its bands mean."""
    return bool(_first(path, [".msk"])) or _notes_match(path, _BAND_NOTES)


def has_envi_header(path: Path) -> bool:
    return any(_first(stem, [".hdr"]) for stem in (os.path.splitext(path)[0], path))


def envi_data(path: Path, name: str) -> Path:
    """The file that holds the pixels. Users name an ENVI cube by its header as often as by its data."""
    if path.suffix.lower() != ".hdr":
        return path
    return _first(path.with_suffix(""), ENVI_SUFFIXES) or _refuse_lone_header(name)


def nifti_pair(path: Path, name: str) -> tuple[Path, Path] | None:
    """The header and the voxels, if `path` is either file of a NIfTI or Analyze pair."""
    stem, suffix = split_suffix(str(path))
    is_header = suffix.lower() in HEADER_SUFFIXES
    if not is_header and suffix.lower() not in VOXEL_SUFFIXES:
        return None
    if not (header := path if is_header else _first(stem, HEADER_SUFFIXES)):
        return None
    import gzip

    with gzip.open(header) if header.suffix.lower() == ".gz" else header.open("rb") as stream:
        if stream.read(4) not in _NIFTI_STARTS:
            return None
    return header, (_first(stem, VOXEL_SUFFIXES) or _refuse_lone_header(name)) if is_header else path


def _refuse_lone_header(name: str) -> Path:
    raise FileError(f"{name} is a header with no data file beside it.")


def _first(stem: str | Path, endings: Iterable[str]) -> Path | None:
    return next(map(Path, existing(stem, endings)), None)


def _notes_match(path: Path, pattern: re.Pattern[bytes]) -> bool:
    notes = f"{path}{NOTES}"
    return os.path.isfile(notes) and bool(pattern.search(Path(notes).read_bytes()))
