"""Adobe Swatch Exchange: a count of big-endian blocks, each a color or the start or end of a group."""

import struct
import warnings

import numpy as np

from pixclust.color.css import from_lab
from pixclust.errors import FileError, PixclustWarning
from pixclust.limits import MAX_PALETTE_COLORS
from pixclust.palettes.colors import ColorList, Swatch

ASE_SIGNATURE = b"ASEF"

_HEADER, _BLOCK = struct.Struct(">4sHHI"), struct.Struct(">HI")
_COLOR_BLOCK = 1
_PROCESS_COLOR = 2
_N_VALUES = {b"RGB ": 3, b"CMYK": 4, b"LAB ": 3, b"GRAY": 1}

#: A name's length is stored in 16 bits, and one character may take two units.
_LONGEST_NAME = 0x7FFF


def read_ase(content: bytes, name: str) -> list[Swatch]:
    """The colors of every group, in order."""
    swatches: list[Swatch] = []
    has_inks = False
    try:
        position = _HEADER.size
        for _ in range(_HEADER.unpack_from(content)[3]):
            kind, length = _BLOCK.unpack_from(content, position)
            position += _BLOCK.size + length
            if kind == _COLOR_BLOCK:
                model, swatch = _read_color(content[position - length : position])
                swatches.append(swatch)
                has_inks |= model == b"CMYK"
            if len(swatches) > MAX_PALETTE_COLORS:
                return swatches
    except (struct.error, ValueError) as error:
        raise FileError(f"{name} is cut off or damaged at swatch {len(swatches) + 1}.") from error
    if has_inks:
        message = f"{name} has CMYK swatches but no profile, so they look brighter than in print."
        warnings.warn(message, PixclustWarning, stacklevel=3)
    return swatches


def ase_bytes(palette: ColorList) -> bytes:
    """The palette as RGB process colors."""
    parts = [_HEADER.pack(ASE_SIGNATURE, 1, 0, len(palette))]
    for color, name in zip(palette.colors, palette.names, strict=True):
        label = f"{name[:_LONGEST_NAME]}\0".encode("utf-16-be", "replace")
        values = struct.pack(">4s3fH", b"RGB ", *color[:3] / 255, _PROCESS_COLOR)
        body = struct.pack(">H", len(label) // 2) + label + values
        parts += [_BLOCK.pack(_COLOR_BLOCK, len(body)), body]
    return b"".join(parts)


def _read_color(block: bytes) -> tuple[bytes, Swatch]:
    end = 2 + 2 * struct.unpack_from(">H", block)[0]
    model = block[end : end + 4].upper()
    if model not in _N_VALUES:
        raise ValueError(model)
    values = np.array(struct.unpack_from(f">{_N_VALUES[model]}f", block, end + 4))
    # Some writers overshoot by a rounding error; anything further out is not a color.
    low, high = ((0, -128, -128), (1, 128, 128)) if model == b"LAB " else (0, 1)
    if not ((values > np.subtract(low, 0.01)) & (values < np.add(high, 0.01))).all():
        raise ValueError(values)
    if model == b"CMYK":
        values = (1 - values[:3]) * (1 - values[3])
    elif model == b"LAB ":
        values = from_lab(100 * values[0], values[1], values[2])
    color = np.rint(255 * np.broadcast_to(values, 3).clip(0, 1)).astype(int)
    return model, Swatch(tuple(color.tolist()), block[2:end].decode("utf-16-be", "replace").rstrip("\0"))
