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

#: Filters, named for what a byte is predicted by. 0 is none, and 2 is the byte above.
_LEFT_FILTER, _AVERAGE_FILTER, _PAETH_FILTER = 1, 3, 4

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
    return compress_lines(filtered(rows, 0), level)


def compress_lines(lines: np.ndarray, level: int) -> bytes:
    """Deflate what `filtered` returns, with libdeflate."""
    import imagecodecs

    content: Any = lines
    return bytes(interruptible(lambda: imagecodecs.deflate_encode(content, level=level), lines.size))


def filtered(rows: np.ndarray, kind: int) -> np.ndarray:
    """(height, bytes) rows as PNG stores them with one of its filters. Past 0, a pixel is one byte."""
    lines = np.zeros((len(rows), 1 + rows.shape[1]), np.uint8)
    lines[:, 1:] = rows
    if kind:
        upper = np.concatenate([np.zeros_like(lines[:1]), lines[:-1]])
        lines[:, 1:] -= _predicted(kind, lines[:, :-1], upper[:, 1:], upper[:, :-1])
        lines[:, 0] = kind
    return lines


def _predicted(kind: int, left: np.ndarray, above: np.ndarray, corner: np.ndarray) -> np.ndarray:
    if kind == _AVERAGE_FILTER:
        return (left & above) + ((left ^ above) >> 1)  # Their mean, without overflow.
    if kind == _PAETH_FILTER:
        across, down = above.astype(np.int16) - corner, left.astype(np.int16) - corner
        to_left, to_above, to_corner = abs(across), abs(down), abs(across + down)
        other = np.where(to_above <= to_corner, above, corner)
        return np.where(to_left <= np.minimum(to_above, to_corner), left, other)
    return left if kind == _LEFT_FILTER else above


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
