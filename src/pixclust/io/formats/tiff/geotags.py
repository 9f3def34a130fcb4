"""The TIFF tags that put a raster on a map, as GDAL writes them."""

import io
import warnings

import tifffile

from pixclust.errors import PixclustWarning
from pixclust.image.places import Ground
from pixclust.io.formats.gdal.maps import import_rasterio, quietly
from pixclust.io.formats.tiff.reader import GEO_TAGS

#: The numbers and the text that GeoTIFF keys point to.
_COMPANION_TAGS = (34736, 34737)


def geo_tags(ground: Ground, name: str) -> list[tuple]:
    """Have GDAL write a one-pixel GeoTIFF, and return its tags as tifffile's `extratags`."""
    rasterio = import_rasterio(name)
    layout = {"driver": "GTiff", "width": 1, "height": 1, "count": 1, "dtype": "uint8"}
    with quietly(rasterio), rasterio.Env(GDAL_PAM_ENABLED="NO"), rasterio.MemoryFile() as memory:
        memory.open(**layout, **vars(ground), photometric="minisblack").close()
        with memory.open() as file:
            is_lost = ground.crs and not (file.crs or file.gcps[1])
        content = memory.read()
    if is_lost:
        message = f"GeoTIFF cannot express the CRS of {name}, so only its grid is saved."
        warnings.warn(message, PixclustWarning, stacklevel=2)
    with tifffile.TiffFile(io.BytesIO(content)) as template:
        tags = [tag for tag in template.pages.first.tags if tag.code in GEO_TAGS + _COMPANION_TAGS]
        return [tag.astuple() for tag in tags]
