"""What an image is read from, kept so that it can be read again with other bands or axes."""

import io
import os
import warnings
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from pixclust.errors import DataError, FileError, PixclustWarning
from pixclust.image.image import Image
from pixclust.io.reading import read

#: Keywords of `read`.
Reading = Mapping[str, Any]

#: GDAL treats a file with this text near its start as a list of other files to open.
_VIRTUAL_MARK = b"<VRTDataset"

#: How far into an upload that text is searched for.
_HEAD_BYTES = 1 << 15

#: The last of this many channels may be opacity.
_RGBA = 4


class Source(NamedTuple):
    """Anything that `read` takes; or the bytes of a file that the browser sent, with its `upload` name."""

    content: Any
    upload: str | None = None

    @classmethod
    def uploaded(cls, name: str, content: bytes) -> "Source":
        """The name is never opened, and neither is any that the file holds."""
        name = PurePath(name).name or "image"
        if _VIRTUAL_MARK in content[:_HEAD_BYTES]:
            raise FileError(f"{name} only points to other files. Give its path when you start the explorer.")
        return cls(content, name)

    def read(self, reading: Reading) -> Image:
        if self.upload is None:
            return read(self.content, **reading)
        stream, name = io.BytesIO(self.content), self.upload
        stream.name = f"./{name}" if name.startswith("<") else name  # Or it would pass for "<stdin>".
        return read(stream, **reading)

    def read_any_way(self, reading: Reading) -> tuple[Image, Reading]:
        """The image and how it was read. An array whose axes are in doubt is shown as a volume."""
        try:
            return self.read(reading), reading
        except DataError:
            if "channel_axis" in reading or not self._is_array:
                raise
        image = self.read(reading := {**reading, "channel_axis": None})
        warnings.warn(
            f"{image.name} does not say which axis holds its bands, so it is shown as a volume. "
            "Choose another way under Band axis.",
            PixclustWarning,
            stacklevel=2,
        )
        return image, reading

    def layouts(self) -> dict[str, Reading]:
        """The ways in which a bare array of over two axes can be read, by their labels."""
        if not self._is_array:
            return {}
        shape = getattr(self.content, "shape", None) or self.read({"channel_axis": None}).shape
        if len(shape) < 3:
            return {}
        found: dict[str, Reading] = {"None: a volume": {"channel_axis": None}}
        for axis, length in enumerate(shape):
            label = f"Axis {axis}: {length} band{'s' * (length > 1)}"
            found[label] = {"channel_axis": axis, **({"alpha": False} if length == _RGBA else {})}
            if length == _RGBA:
                found[f"Axis {axis}: RGB and opacity"] = {"channel_axis": axis, "alpha": True}
        return found

    @property
    def _is_array(self) -> bool:
        """Whether the source has axes that it does not name."""
        name = self.upload or self.content
        if isinstance(name, str | os.PathLike):
            return os.fspath(name).lower().endswith(".npy")
        return hasattr(name, "ndim") and not hasattr(name, "dims")
