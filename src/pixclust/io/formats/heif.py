"""Reading HEIF, as phones write it."""

import numpy as np

from pixclust.errors import require
from pixclust.image.image import Image
from pixclust.image.selection import one_of_many
from pixclust.io.color import profiles
from pixclust.io.color.icc import from_icc
from pixclust.io.formats.orientation import exif_orientation
from pixclust.io.formats.resolution import exif_dpi, upright_dpi
from pixclust.io.source import Source


def read_heif(source: Source) -> Image:
    """Read the primary image, or `source.page`. libheif turns it upright."""
    pillow_heif = require("pillow_heif", "heic", f"Reading {source.name}")
    file = pillow_heif.open_heif(source.content(), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    stored = file[source.choose_page(len(file), "images", file.primary_index)]
    source.check_size(*stored.size)
    pixels = np.atleast_3d(np.array(stored))[:, : stored.size[0]]
    pixels = profiles.widen(pixels, stored.info["bit_depth"])
    alpha = pixels.shape[-1] in (2, 4)
    if stored.premultiplied_alpha:
        pixels = profiles.straighten(pixels)
    codes = stored.info.get("nclx_profile")
    if codes and not stored.info.get("icc_profile"):
        conversion = profiles.from_cicp(codes["color_primaries"], codes["transfer_characteristics"])
    else:
        conversion = from_icc(
            stored.info.get("icc_profile"), pixels.shape[-1] - alpha, pixels.dtype, source.name
        )
    exif = stored.info.get("exif")
    dpi = upright_dpi(exif_dpi(exif), exif_orientation(exif))
    image = Image(pixels, picture=True, alpha=alpha, name=source.name, dpi=dpi)
    return one_of_many(profiles.to_srgb(image, conversion), len(file), "images")
