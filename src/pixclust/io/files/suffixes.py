"""What the end of a file's name says, and so which format an output is written in."""

import os
from collections.abc import Sequence
from pathlib import PurePath

from pixclust.errors import OptionError
from pixclust.io.files.atomic import Target, is_stream, target_name
from pixclust.io.formats.table import FORMATS

_DOUBLE_SUFFIXES = (".nii.gz", ".img.gz", ".hdr.gz", ".ome.tif", ".ome.tiff", ".ome.zarr")
_SYNONYMS = {format.synonym: name for name, format in FORMATS.items() if format.synonym}


def split_suffix(name: str) -> tuple[str, str]:
    """The stem and the suffix of a file's name, where `.nii.gz` and `.ome.tif` are one suffix."""
    name = name.rstrip("/" + os.sep)  # A shell completes the name of a Zarr folder with a slash.
    suffix = next((end for end in _DOUBLE_SUFFIXES if name.lower().endswith(end)), PurePath(name).suffix)
    cut = len(name) - len(suffix)
    return name[:cut], name[cut:]


def format_of(suffix: str) -> str:
    """The one name of the format that has this suffix: "jpg" for ".JPEG"."""
    spelled = suffix.lower().lstrip(".")
    return _SYNONYMS.get(spelled, spelled)


def output_format(
    target: Target, format: str | None, what: str, known: Sequence[str], default: str, advice: str = ""
) -> str:
    """Which of the `known` formats to write: `format`, or else the suffix's, or for a stream the `default`.

    Any other is refused, in a message that says `what` is being saved and ends with any `advice`.
    """
    if format is not None:
        found = format_of(str(format))
    elif isinstance(target, str | os.PathLike) and (suffix := split_suffix(os.fspath(target))[1]):
        found = format_of(suffix)
    else:
        found = format_of(default) if is_stream(target) else ""
    if found not in known:
        choices = ", ".join(f".{each}" for each in known[:-1]) + f" or .{known[-1]}"
        raise OptionError(f"Cannot save {what} as {format or target_name(target)}: use {choices}.{advice}")
    return found
