"""The PNG container: chunks, and the frames of an APNG."""

import os
import struct
import zlib
from collections.abc import Container, Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from pixclust.image.image import Timing
from pixclust.io.formats.resolution import METER, Aspect, whole_ratio
from pixclust.runtime.threads import interruptible

SIGNATURE = b"\x89PNG\r\n\x1a\n"

#: The color types of the IHDR chunk.
GRAY, RGB, INDEXED = 0, 2, 3

#: What is added to the color type of gray or RGB if there is an alpha channel.
ALPHA = 4

#: Disposal: what becomes of a frame's area before the next frame.
KEEP, CLEAR, RESTORE = 0, 1, 2

#: Blending: whether a frame replaces what is showing, or is composited over it.
REPLACE, OVER = 0, 1

#: An fcTL chunk: sequence number, width, height, left, top, delay as a fraction, disposal, blending.
FRAME_CONTROL = struct.Struct(">5I2H2B")

#: Half of the longest chunk that PNG allows.
_CHUNK_BYTES = 1 << 30


class CompressedFrame(NamedTuple):
    """A rectangle of compressed rows."""

    data: bytes
    width: int
    height: int
    left: int = 0
    top: int = 0
    disposal: int = KEEP
    blending: int = REPLACE


def split(
    stream: BinaryIO, skipped: Container[bytes] = (), start: int = len(SIGNATURE)
) -> Iterator[tuple[bytes, bytes]]:
    """Yield the type and body of each chunk of a file, but for the `skipped` types, which are not read."""
    size, position = stream.seek(0, os.SEEK_END), start
    while position + 12 <= size:
        stream.seek(position)
        length, kind = struct.unpack(">I4s", stream.read(8))
        if kind == b"IEND":
            return
        position += 12 + length
        if kind not in skipped and position <= size:
            yield kind, stream.read(length)
    raise EOFError("it ends early")


def join(chunks: Iterable[tuple[bytes, bytes]]) -> bytes:
    """The file that `split` would give these of."""
    return b"".join([SIGNATURE, *(chunk(kind, body) for kind, body in chunks), chunk(b"IEND", b"")])


def chunk(kind: bytes, body: bytes) -> bytes:
    checksum = zlib.crc32(body, zlib.crc32(kind))
    return b"".join([struct.pack(">I", len(body)), kind, body, struct.pack(">I", checksum)])


def resolution_chunk(dpi: tuple[float, float] | None) -> bytes:
    """The pHYs chunk for these dots per inch across and down; nothing for None."""
    if dpi is None:
        return b""
    if isinstance(dpi, Aspect):
        return chunk(b"pHYs", struct.pack(">2IB", *whole_ratio(dpi), 0))
    across, down = (min(max(round(dots * METER), 1), 2**31 - 1) for dots in dpi)
    return chunk(b"pHYs", struct.pack(">2IB", across, down, 1))


def profile_chunk(profile: bytes | None) -> bytes:
    """The iCCP chunk for an ICC profile; nothing for None."""
    return chunk(b"iCCP", b"ICC\0\0" + zlib.compress(profile, 9)) if profile else b""


def compress_rows(rows: np.ndarray, level: int) -> bytes:
    """Deflate (height, bytes) rows with no filter, which suits pictures of few colors best."""
    return compress_lines(unfiltered(rows), level)


def compress_lines(lines: np.ndarray, level: int) -> bytes:
    """Deflate rows that each start with the number of their filter, with libdeflate."""
    import imagecodecs

    content: Any = lines
    return bytes(interruptible(lambda: imagecodecs.deflate_encode(content, level=level), lines.size))


def unfiltered(rows: np.ndarray) -> np.ndarray:
    """(height, bytes) rows as PNG stores them with no filter: each after a byte of 0."""
    lines = np.zeros((len(rows), 1 + rows.shape[1]), np.uint8)
    lines[:, 1:] = rows
    return lines


def write_frames(
    stream: BinaryIO,
    frames: Iterable[CompressedFrame],
    depth: int,
    color_type: int,
    chunks: bytes,
    timing: Timing | None,
) -> None:
    """Write a PNG, or with `timing` an APNG. The first frame gives the size; `chunks` go before it."""
    sequence = 0
    for index, frame in enumerate(frames):
        if index == 0:
            header = struct.pack(">2I5B", frame.width, frame.height, depth, color_type, 0, 0, 0)
            stream.write(SIGNATURE + chunk(b"IHDR", header) + chunks)
            if timing:
                stream.write(chunk(b"acTL", struct.pack(">2I", len(timing.durations), timing.plays)))
        if timing:
            from fractions import Fraction

            seconds = min(timing.durations[index] / 1000, 0xFFFF)
            delay = Fraction(seconds).limit_denominator(int(0xFFFF / max(seconds, 1)))
            control = (sequence, *frame[1:5], delay.numerator, delay.denominator, *frame[5:])
            stream.write(chunk(b"fcTL", FRAME_CONTROL.pack(*control)))
            sequence += 1
        for start in range(0, len(frame.data), _CHUNK_BYTES):
            data = frame.data[start : start + _CHUNK_BYTES]
            if index == 0:
                stream.write(chunk(b"IDAT", data))
            else:
                stream.write(chunk(b"fdAT", struct.pack(">I", sequence) + data))
                sequence += 1
    stream.write(chunk(b"IEND", b""))
