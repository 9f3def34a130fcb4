"""The files that GDAL, and so QGIS, keeps beside a raster: its notes, overviews and mask."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from pixclust.errors import FileError
from pixclust.image.atomic import replacing
from pixclust.image.places import Ground

NOTES = ".aux.xml"

#: What is added to a raster's name. GDAL trusts these files over the raster, however old they are.
_SIDECARS = (NOTES, ".ovr", ".ovr.aux.xml", ".msk", ".msk.ovr", ".vat.dbf", ".vat.cpg")


@contextmanager
def replacing_raster(
    path: str | os.PathLike[str], ground: Ground | None, class_names: Sequence[str] | None
) -> Iterator[BinaryIO]:
    """Like `replacing`. The old raster's sidecars go with it, and the new one gets notes if there are any."""
    with ExitStack() as stack:
        if ground or class_names:
            notes = stack.enter_context(replacing(f"{os.fspath(path)}{NOTES}"))
            notes.write(_notes(ground, class_names))
            notes.flush()  # A full disk must show before the old raster goes.
        with replacing(path) as stream:
            yield stream
        for name in {os.fspath(path), os.path.realpath(path)}:
            for suffix in _SIDECARS:
                _remove(f"{name}{suffix}")


def _remove(name: str) -> None:
    if os.path.isfile(name):  # noqa: PTH113  Path.is_file raises if the name is too long.
        try:
            Path(name).unlink(missing_ok=True)
        except OSError as error:
            raise FileError(f"Cannot remove {name}, which is now out of date: {error.strerror}.") from error


def _notes(ground: Ground | None, class_names: Sequence[str] | None) -> bytes:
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
    if class_names:
        categories = SubElement(SubElement(root, "PAMRasterBand", band="1"), "CategoryNames")
        for name in class_names:
            SubElement(categories, "Category").text = name
    return tostring(root, encoding="unicode").encode() + b"\n"
