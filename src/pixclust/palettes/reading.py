"""`load_palette`: which reader a palette file goes to. Its content decides, not its name."""

import os
from pathlib import Path

import numpy as np

from pixclust.errors import DataError, FileError, OptionError
from pixclust.io.formats.table import SUFFIXES
from pixclust.io.source import decoding
from pixclust.limits import MAX_PALETTE_BYTES, MAX_PALETTE_COLORS
from pixclust.palettes.ase import ASE_SIGNATURE, read_ase
from pixclust.palettes.palette import Palette
from pixclust.palettes.swatches import read_swatches
from pixclust.palettes.text import read_text

#: The sprite editor Aseprite also calls its files .ase, and marks them so at byte 4.
_ASEPRITE = b"\xe0\xa5"

#: A picture that has lost its suffix, or comes through a pipe, is known by these.
_PICTURE_SIGNATURES = (b"\x89PNG", b"GIF8", b"\xff\xd8\xff")


def load_palette(path: str | os.PathLike[str]) -> Palette:
    """Read a GIMP `.gpl`, Adobe `.ase`, JSON or CSS palette, a list of colors, or a picture of swatches.

    The colors keep their order. They have a fourth channel only if one of them is not opaque.
    """
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"load_palette takes the path of a file, not {type(path).__name__}.")
    name = os.fspath(path)
    if Path(path).is_dir():
        raise FileError(f"{name} is a folder, not a palette file.")
    with decoding(name), Path(path).open("rb") as stream:
        content = stream.read(MAX_PALETTE_BYTES + 1)
        is_picture = content.startswith(_PICTURE_SIGNATURES) or name.lower().endswith(SUFFIXES)
        content += stream.read() if is_picture and not Path(path).is_file() else b""
    if is_picture:
        swatches, title = read_swatches(content, name), ""
    elif len(content) > MAX_PALETTE_BYTES:
        raise DataError(f"{name} is too large for a palette: the limit is {MAX_PALETTE_BYTES >> 20} MB.")
    elif content.startswith(ASE_SIGNATURE):
        swatches, title = read_ase(content, name), ""
    elif content.startswith(_ASEPRITE, 4):
        raise FileError(
            f"{name} is an Aseprite sprite, not Adobe swatches. Save its palette as .gpl or .png."
        )
    elif b"\0" in content:
        raise FileError(f"{name} is not UTF-8 text, .ase swatches or a picture. Save it as one of these.")
    else:
        swatches, title = read_text(content.decode("utf-8-sig", "replace"), name)
    if not swatches:
        raise DataError(f"{name} holds no colors.")
    if len(swatches) > MAX_PALETTE_COLORS:
        raise DataError(f"{name} has more colors than the limit of {MAX_PALETTE_COLORS:,}.")
    colors = np.array([(*swatch.color, 255)[:4] for swatch in swatches], np.uint8)
    shares = [swatch.share for swatch in swatches]
    return Palette(
        colors[:, :3] if (colors[:, 3] == 255).all() else colors,
        None if None in shares else np.array(shares, float),
        tuple(swatch.name for swatch in swatches),
        title,
    )
