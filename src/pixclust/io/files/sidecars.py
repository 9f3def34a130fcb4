"""The files that GDAL, and so QGIS, keeps beside a raster: its notes, overviews, mask and place.

GDAL trusts them over the raster, however old they are, so those that are untrue of a new raster must go.
"""

# Path's tests raise if a name is too long, as a sidecar's may be, and take longer than saving an icon should.
# ruff: noqa: PTH113, PTH122

import math
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from pixclust.errors import FileError
from pixclust.image.places import Ground
from pixclust.io.files.atomic import is_too_long, replacing
from pixclust.io.files.neighbors import NOTES, PLACE_NOTES, SENSOR_ENDINGS, existing, world_endings

#: What is added to a raster's whole name.
_ENDINGS = (NOTES, ".ovr", ".ovr.aux.xml", ".msk", ".msk.aux.xml", ".msk.ovr", ".vat.dbf", ".vat.cpg")

#: The rasters for which GDAL looks for a file of RPCs.
_WITH_SENSOR_FILE = (".tif", ".tiff", ".jpg", ".jpeg", ".jp2", ".ntf")

#: The rasters for which GDAL looks for a world file.
_WITH_WORLD_FILE = (*_WITH_SENSOR_FILE, ".png", ".gif", ".webp", ".bmp")

#: Numbers that agree this closely differ only in how many digits were written.
_ROUNDING = 1e-9


#: The columns of the table of classes: a name, and GDAL's numbers for its type and for what it is used as.
_CLASS_COLUMNS = (("Value", 0, 5), ("Class", 2, 2), ("Red", 0, 6), ("Green", 0, 7), ("Blue", 0, 8))


class NamedClass(NamedTuple):
    """A row of a raster's legend."""

    value: int
    name: str
    red: int
    green: int
    blue: int


@contextmanager
def replacing_raster(
    path: str | os.PathLike[str],
    ground: Ground | None,
    classes: Sequence[NamedClass] | None,
    *,
    is_geotiff: bool = False,
) -> Iterator[BinaryIO]:
    """Like `replacing`, for a raster that lies on `ground`. Sidecars that would be untrue of it are removed.

    It gets notes of its class names and, unless it is a GeoTIFF, of its place.
    """
    name = os.fspath(path)
    outdated, notes = outdated_sidecars(name, ground), name + NOTES
    noted = None if is_geotiff else ground
    if noted and is_too_long(notes):
        raise FileError(
            f"Cannot write {name}: its name is too long to add {NOTES}, the file that keeps its place. "
            "Choose a shorter name, or save as .tif."
        )
    with ExitStack() as stack:
        lacks_place = noted and (notes in outdated or not _has_whole_place(notes, noted))
        # A GeoTIFF also holds its class names itself, so it can do without notes.
        if lacks_place or (classes and not is_too_long(notes)):
            stream = stack.enter_context(replacing(notes))
            stream.write(_notes(noted, classes))
            stream.flush()  # A full disk must show before the old raster goes.
        with replacing(path) as stream:
            yield stream
        for sidecar in outdated:
            _remove(sidecar)


def sidecars_of(path: str) -> list[str]:
    """The sidecars that GDAL would apply to a raster at `path`, or at the end of that link."""
    names = [path, os.path.realpath(path)] if os.path.islink(path) else [path]  # noqa: PTH114
    return [sidecar for name in names for sidecar in existing(name, _ENDINGS) + _placing_files(name)]


def outdated_sidecars(path: str, ground: Ground | None) -> list[str]:
    """Those that would be untrue of a new raster on `ground`. Raise if another raster needs one of them."""
    outdated = [sidecar for sidecar in sidecars_of(path) if not (ground and _agrees(sidecar, ground))]
    for other in existing(os.path.splitext(path)[0], _WITH_WORLD_FILE) if outdated else ():
        shared = set(outdated) & set(_placing_files(other))
        if shared and not (os.path.isfile(path) and Path(path).samefile(other)):
            raise FileError(
                f"Cannot write {path}: {min(shared)}, which belongs to {other}, would put it in the wrong "
                "place on a map. Choose another name."
            )
    return outdated


def tells_place(sidecar: str) -> bool:
    """Whether this sidecar puts its raster on a map."""
    if sidecar.lower().endswith(NOTES):
        return bool(PLACE_NOTES.search(Path(sidecar).read_bytes()))
    return not sidecar.lower().endswith(_ENDINGS)


def _placing_files(path: str) -> list[str]:
    """World files and sensor files. Rasters whose names differ only in their suffix may share them."""
    stem, suffix = os.path.splitext(path)
    suffix = suffix.lower()
    world = world_endings(suffix) if suffix in _WITH_WORLD_FILE else ()
    return existing(stem, (*world, *(SENSOR_ENDINGS if suffix in _WITH_SENSOR_FILE else ())))


def _agrees(sidecar: str, ground: Ground) -> bool:
    """Whether the sidecar says nothing but that its raster lies on `ground`."""
    name = sidecar.lower()
    if name.endswith(NOTES):
        return _notes_agree(sidecar, ground)
    if name.endswith(_ENDINGS):
        return False
    numbers = _numbers(Path(sidecar).read_text("latin-1"))
    if name.endswith(SENSOR_ENDINGS):
        rpcs = ground.rpcs
        return rpcs is not None and {rpcs.lat_off, rpcs.long_off, rpcs.line_off, rpcs.samp_off} <= set(
            numbers
        )
    grid = ground.transform
    # A world file ends with the center of the first pixel, where a transform has its corner.
    return grid is not None and _are_close(numbers, (grid.a, grid.d, grid.b, grid.e, *(grid * (0.5, 0.5))))


def _notes_agree(notes: str, ground: Ground) -> bool:
    from xml.etree.ElementTree import Element, ParseError, parse

    def is_true(entry: Element) -> bool:
        if entry.tag == "GeoTransform" and ground.transform:
            return _are_close(_numbers(entry.text or ""), ground.transform.to_gdal())
        if entry.tag == "SRS" and ground.crs:
            return bool(ground.crs == entry.text)
        # GDAL adds these two to the notes of any raster that it converts.
        return entry.tag == "Metadata" and all(
            item.get("key") in ("AREA_OR_POINT", "INTERLEAVE") for item in entry
        )

    try:
        return Path(notes).read_bytes() == _notes(ground, None) or all(map(is_true, parse(notes).getroot()))
    except ParseError:
        return False


def _has_whole_place(notes: str, ground: Ground) -> bool:
    """Whether there are notes, and they have an entry for each part of `ground`."""
    parts = {
        b"<GeoTransform": ground.transform,
        b"<GCPList": ground.gcps,
        b"<SRS": ground.crs and not ground.gcps,
        b'domain="RPC"': ground.rpcs,
    }
    content = Path(notes).read_bytes() if os.path.isfile(notes) else b""
    return all(mark in content for mark, part in parts.items() if part)


def _numbers(text: str) -> list[float]:
    return [float(number) for number in re.findall(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", text)]


def _are_close(found: Sequence[float], wanted: Sequence[float]) -> bool:
    return len(found) == len(wanted) and all(
        math.isclose(one, other, rel_tol=_ROUNDING) for one, other in zip(found, wanted, strict=True)
    )


def _remove(name: str) -> None:
    try:
        Path(name).unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot remove {name}, which is now out of date: {error.strerror}.") from error


def _notes(ground: Ground | None, classes: Sequence[NamedClass] | None) -> bytes:
    from xml.etree.ElementTree import Element, SubElement, tostring

    root = Element("PAMDataset")
    if ground:
        crs = ground.crs.to_wkt() if ground.crs else ""
        if ground.gcps:
            points = SubElement(root, "GCPList", Projection=crs)
            for point in ground.gcps:
                numbers = {"Pixel": point.col, "Line": point.row, "X": point.x, "Y": point.y, "Z": point.z}
                SubElement(points, "GCP", {key: str(value or 0) for key, value in numbers.items()})
        elif crs:
            SubElement(root, "SRS").text = crs
        if ground.transform:
            SubElement(root, "GeoTransform").text = ", ".join(map(str, ground.transform.to_gdal()))
        if ground.rpcs:
            coefficients = SubElement(root, "Metadata", domain="RPC")
            for key, value in ground.rpcs.to_gdal().items():
                SubElement(coefficients, "MDI", key=key).text = value
    if classes:
        band, names = SubElement(root, "PAMRasterBand", band="1"), {row.value: row.name for row in classes}
        categories = SubElement(band, "CategoryNames")
        for value in range(max(names) + 1):
            SubElement(categories, "Category").text = names.get(value, "")
        # Without this table, QGIS lists every entry of the color table in its legend, used or not.
        table = SubElement(band, "GDALRasterAttributeTable", tableType="thematic")
        for index, column in enumerate(_CLASS_COLUMNS):
            definition = SubElement(table, "FieldDefn", index=str(index))
            for tag, entry in zip(("Name", "Type", "Usage"), column, strict=True):
                SubElement(definition, tag).text = str(entry)
        for index, row in enumerate(classes):
            cells = SubElement(table, "Row", index=str(index))
            for cell in row:
                SubElement(cells, "F").text = str(cell)
    return tostring(root, encoding="unicode").encode() + b"\n"
