"""An image file that is being read, and what its reader has been asked for."""

import errno
import io
import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, Literal

from pixclust.errors import DataError, FileError, MissingFileError, PixclustError, PixclustWarning
from pixclust.image.selection import page_index
from pixclust.io.excerpts.excerpt import Excerpt
from pixclust.limits import MAX_PIXELS

#: The axis of the bands; None if there is none.
ChannelAxis = int | Literal["auto"] | None

#: The largest animation whose file is kept in memory.
_HELD_BYTES = 8 << 20


class TooManyPixelsError(DataError):
    """A file declares more than `max_pixels`."""


@dataclass(frozen=True)
class Source:
    """A file, and the options that only its reader can apply.

    Attributes:
        file: an absolute path, or the bytes that came through a pipe.
        page: the one page or frame wanted, counting from 1.
        all_bands: keep the bands that the file lists as bad, since the user is choosing.
        alpha: whether the user says that the last channel is opacity.
        codes: give the stored numbers, with no color table or profile applied, as a mask needs.
        excerpt: the part of a video to decode, and at what width.
        min_side: the reader may shrink the picture until its shorter side is this long.
        drivers: the only drivers of GDAL that may open it.
        dataset: GDAL's name for the part of the file to open, such as a netCDF variable.
        top_down: GDAL is to leave the rows of a netCDF variable in their order.
    """

    name: str
    file: Path | bytes
    channel_axis: ChannelAxis = "auto"
    page: int | None = None
    max_pixels: int | None = MAX_PIXELS
    all_bands: bool = False
    alpha: bool | None = None
    codes: bool = False
    excerpt: Excerpt = Excerpt()
    min_side: int | None = None
    drivers: tuple[str, ...] | None = None
    dataset: str | None = None
    top_down: bool = False

    def open(self) -> BinaryIO:
        return io.BytesIO(self.file) if isinstance(self.file, bytes) else self.file.open("rb")

    def content(self) -> bytes:
        return self.file if isinstance(self.file, bytes) else self.file.read_bytes()

    def held(self) -> "Source":
        """A short file in memory, so that its frames outlive saving over it. A long one stays on disk."""
        if isinstance(self.file, Path) and self.file.stat().st_size <= _HELD_BYTES:
            return replace(self, file=self.content())
        return self

    def check_size(self, *lengths: int) -> None:
        """Refuse to decode a piece of this shape in one go, if it is over the limit."""
        size = math.prod(lengths)
        if self.max_pixels and size > self.max_pixels:
            raise TooManyPixelsError(
                f"{self.name} declares {size:,} pixels, over the limit of {self.max_pixels:,}. "
                f"If you trust it, pass max_pixels={size} (--max-pixels {size})."
            )

    def choose_page(self, count: int, kind: str, default: int = 0) -> int:
        """The index of the one to read, of `count` images that cannot be frames of one image."""
        if self.page is not None:
            return page_index(self.page, count, self.name)
        if count > 1:
            warnings.warn(
                f"{self.name} holds {count} {kind}; only number {default + 1} was read. "
                "Choose one with page= (--page).",
                PixclustWarning,
                stacklevel=2,
            )
        return default


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into one line about the file."""
    try:
        yield
    except (PixclustError, Warning):
        raise
    except FileNotFoundError as error:
        raise MissingFileError(f"{name} does not exist.") from error
    except PermissionError as error:
        raise FileError(f"Cannot read {name}: permission denied.") from error
    except Exception as error:  # Decoders raise anything from SyntaxError to struct.error.
        if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
            raise DataError(f"{name} does not fit in memory.") from error
        if isinstance(error, OSError) and error.filename:  # The system's complaint, and not a decoder's.
            raise FileError(f"Cannot read {name}: {error.strerror}.") from error
        detail = " ".join(str(error.__cause__ or error).split()).rstrip(".") or type(error).__name__
        raise FileError(f"{name} is cut off or damaged ({detail}).") from error
