"""TIFF files that follow one another, as through a pipe. No TIFF says how long it is."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import add

import tifffile

from pixclust.io.source import Source

_SIGNATURE = re.compile(rb"II[*+]\0|MM\0[*+]")

#: The next file is looked for this far after the pixels, as tags and EXIF may lie between.
_GAP_BYTES = 1 << 16


def next_file(source: Source, file: tifffile.TiffFile, start: int = 0) -> int | None:
    """Where another TIFF begins in `source` after `file`, which begins at `start`, if one does."""
    pages = file.pages.first, file.pages[-1].aspage()
    ends = [tag.valueoffset + tag.valuebytecount for page in pages for tag in page.tags]
    ends += [max(map(add, page.dataoffsets, page.databytecounts), default=0) for page in pages]
    with source.open() as stream:
        end = stream.seek(min(start + max(ends), stream.seek(0, io.SEEK_END)))
        for found in _SIGNATURE.finditer(stream.read(_GAP_BYTES)):
            # EXIF and cameras' notes have the same signature, but no pixels.
            with suppress(Exception), tifffile.TiffFile(stream, offset=end + found.start()) as other:
                if other.pages.first.size and other.pages.first.dataoffsets:
                    return end + found.start()
    return None


def files(source: Source) -> Iterator[bytes]:
    """Each of the TIFF files that follow one another."""
    start: int | None = 0
    with source.open() as stream:
        while start is not None:
            with tifffile.TiffFile(stream, offset=start) as file:
                end = next_file(source, file, start)
            stream.seek(start)
            yield stream.read(-1 if end is None else end - start)
            start = end
