"""Saving a palette in the format that a name asks for."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from pixclust.errors import DataError
from pixclust.image.image import Image
from pixclust.io.files.atomic import Target, is_stream, replacing, target_name
from pixclust.io.files.suffixes import output_format
from pixclust.palettes.ase import ase_bytes
from pixclust.palettes.colors import ColorList
from pixclust.palettes.swatches import draw_swatches
from pixclust.palettes.text import JSON_FORMAT, JSON_VERSION
from pixclust.palettes.theme import ROLES

_FORMATS = ("gpl", "ase", "json", "css", "hex", "txt", "png")


def palette_format(target: Target, format: str | None = None) -> str:
    """The format to write: `format`, or the suffix of a path, or for a stream a hex list."""
    return output_format(target, format, "a palette", _FORMATS, "hex")


def save_palette(palette: ColorList, target: Target, format: str | None) -> None:
    """See `Palette.save`."""
    format = palette_format(target, format)
    if format == "png":
        from pixclust.io.writing import write_picture

        pixels = draw_swatches(palette)
        like = Image(pixels, picture=True, alpha=pixels.shape[-1] == 4)
        write_picture(target, pixels, like=like, format=format)
        return
    if format == "ase":
        if _has_opacity(palette):
            raise DataError(".ase has no opacity, which this palette needs. Save as .gpl, .json or .png.")
        content = ase_bytes(palette)
    else:
        title = palette.title or ("Palette" if is_stream(target) else Path(target_name(target)).stem)
        content = "".join(f"{line}\n" for line in _LINES[format](palette, title)).encode(errors="replace")
    with replacing(target) as stream:
        stream.write(content)


def _has_opacity(palette: ColorList) -> bool:
    return bool((palette.colors[:, 3:] < 255).any())


def _one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _gpl(palette: ColorList, title: str) -> list[str]:
    n_channels = 3 + _has_opacity(palette)
    # GIMP has no opacity; this is how Aseprite extends its format.
    header = ["GIMP Palette", *["Channels: RGBA"] * (n_channels == 4), f"Name: {_one_line(title)}"]
    rows = [
        " ".join(f"{channel:3d}" for channel in color[:n_channels]) + f"\t{_one_line(name)}"
        for color, name in zip(palette.colors.tolist(), palette.names, strict=True)
    ]
    return [*header, f"Columns: {min(len(palette), 16)}", "#", *rows]


def _json(palette: ColorList, title: str) -> list[str]:
    header = json.dumps({"format": JSON_FORMAT, "version": JSON_VERSION, "name": title})
    return [
        f'{header[:-1]}, "colors": [',
        ",\n".join(f"  {json.dumps(row)}" for row in palette.table()),
        "]}",
    ]


def _css(palette: ColorList, title: str) -> list[str]:
    if tuple(palette.names) == ROLES:
        return [":root {", *(f"  --{row['name']}: {row['hex']};" for row in palette.table()), "}"]
    lines = []
    for number, row in enumerate(palette.table(), 1):
        # Without these marks a name can end neither its comment nor a <style> element.
        note = re.sub(r"[*<>\\]", "_", _one_line(row["name"]))
        share = f", {row['share']:.1%}" if "share" in row else ""
        lines.append(f"  --color-{number}: {row['hex']}; /* {note}{share} */")
    return [":root {", *lines, "}"]


def _hex(palette: ColorList, title: str) -> list[str]:
    return palette.hex


_LINES: dict[str, Callable[[ColorList, str], list[str]]] = {
    "gpl": _gpl,
    "json": _json,
    "css": _css,
    "hex": _hex,
    "txt": _hex,
}
