"""Writing GIF, from indices into one palette or from frames that are already LZW codes."""

import struct
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import BinaryIO, NamedTuple

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image.image import Timing, Window, extent
from pixclust.io.formats.changes import Patch, patches, transparent_entry, with_spare_entry
from pixclust.io.formats.table import Picture
from pixclust.runtime.kernel import kernel

#: Sizes, delays and repeats are 16-bit numbers.
_MOST = 0xFFFF

#: What becomes of a frame's area before the next frame.
_KEEP, _CLEAR = 1, 2

#: GIF's unit of time, in milliseconds. Browsers show a frame this short, or shorter, for 100 ms.
_TICK = 10

#: The most bits in a code.
_LONGEST_CODE = 12

#: Codes are stored in blocks of at most this many bytes, each after its length.
_BLOCK_BYTES = 255


class CodedFrame(NamedTuple):
    """A `box` of a frame, as uint16 LZW codes in `parts` that each start with an empty dictionary.

    The index after the last of the (K, 4) `palette` is transparent, and indices have the bits to hold it.
    """

    parts: Sequence[np.ndarray]
    box: Window
    palette: np.ndarray


def write_gif(stream: BinaryIO, picture: Picture, palette: np.ndarray) -> None:
    """The palette's first entry with alpha 0 is transparent, and the rest are opaque."""
    frames: Iterable[np.ndarray] = picture.frames
    timing, changes_only = picture.timing, picture.changes_only
    if timing:
        kept, timing = _playable(timing)
        frames = compress(frames, kept)
        palette = with_spare_entry(palette) if changes_only else palette
    depth = max(1, (len(palette) - 1).bit_length())
    transparent = transparent_entry(palette)
    delays = _delays(timing) if timing else [0]
    whole = (Patch(frame, erased=transparent is not None) for frame in frames)
    for index, patch in enumerate(patches(frames, transparent) if changes_only else whole):
        if index == 0:
            stream.write(_header(patch.indices.shape, palette, depth, transparent, timing))
        hole = _unused_entry(patch, 1 << depth) if transparent is None else transparent
        versions = [(patch.indices, transparent), (patch.with_holes(hole), hole)]
        stored = [(_compress(indices, depth), key) for indices, key in versions if indices is not None]
        data, key = min(stored, key=lambda version: len(version[0]))
        if timing or key is not None:
            stream.write(_control(_CLEAR if patch.erased else _KEEP, delays[index], key))
        stream.write(b"," + struct.pack("<4Hx", patch.left, patch.top, *patch.indices.shape[::-1]) + data)
    stream.write(b";")


def write_coded_gif(
    stream: BinaryIO, code: Callable[[Sequence[bool]], Iterable[CodedFrame]], timing: Timing
) -> None:
    """`code` is told which frames to keep, and yields them, the first whole."""
    kept, timing = _playable(timing)
    shared = None
    for frame, delay in zip(code(kept), _delays(timing), strict=True):
        palette, (rows, columns) = frame.palette, frame.box
        depth, is_first = max(2, len(palette).bit_length()), shared is None
        if is_first:
            shared = palette
            stream.write(_header(extent(frame.box), palette, depth, None, timing))
        stream.write(_control(_KEEP, delay, None if is_first else len(palette)))
        stream.write(b"," + struct.pack("<4H", columns.start, rows.start, *extent(frame.box)[::-1]))
        stream.write(b"\0" if palette is shared else bytes([0x80 | depth - 1]) + _table(palette, depth))
        stream.write(bytes([depth]) + _blocks(frame.parts, depth))
    stream.write(b";")


def _delays(timing: Timing) -> list[int]:
    """Rounding the running time, not each delay, keeps the total right in GIF's hundredths of a second."""
    ticks = np.diff(np.round(np.cumsum([0, *timing.durations]) / _TICK))
    return [min(int(delay), _MOST) for delay in ticks]


def _control(disposal: int, delay: int, transparent: int | None) -> bytes:
    flags = disposal << 2 | (transparent is not None)
    return b"!\xf9\x04" + struct.pack("<BHBx", flags, delay, transparent or 0)


def _table(palette: np.ndarray, depth: int) -> bytes:
    return palette[:, :3].tobytes().ljust(3 << depth, b"\0")


def _playable(timing: Timing) -> tuple[list[bool], Timing]:
    """Which of the frames browsers can play at the right speed, and their timing."""
    durations = _durations(timing.durations)
    kept = [each is not None for each in durations]
    if not all(kept):
        message = (
            f"GIF plays at most 50 frames a second, so {kept.count(False)} of {len(kept)} were left out "
            "to keep the speed. To keep them all, save as .png."
        )
        warnings.warn(message, PixclustWarning, stacklevel=2)
    timing = timing._replace(durations=tuple(each for each in durations if each is not None))
    return kept, timing


def _durations(durations: Sequence[float]) -> list[float | None]:
    """Lengthen the frames that would round to one tick, and repay that by leaving out others, given as None.

    Frames that were that short already play as they did. The first and the last always stay.
    """
    shown: list[float | None] = []
    late = 0.0
    for index, duration in enumerate(durations):
        length = duration if duration <= _TICK else max(duration - late, 2 * _TICK)
        is_spare = _TICK < duration < late + _TICK and index < len(durations) - 1
        shown.append(None if is_spare else length)
        late += (0 if is_spare else length) - duration
    return shown


def _unused_entry(patch: Patch, n_entries: int) -> int | None:
    """Each frame names its own transparent entry, so any will do that no changed pixel has."""
    if patch.changed is None or patch.changed.all():
        return None
    counts = np.bincount(patch.indices[patch.changed], minlength=n_entries)
    return None if counts.all() else int(counts.argmin())


def _header(
    shape: tuple[int, ...], palette: np.ndarray, depth: int, transparent: int | None, timing: Timing | None
) -> bytes:
    height, width = shape
    header = b"GIF89a" + struct.pack("<2H2Bx", width, height, 0xF0 | depth - 1, transparent or 0)
    header += _table(palette, depth)
    if timing and timing.plays != 1:
        repeats = min(max(timing.plays - 1, 0), _MOST)
        header += b"!\xff\x0bNETSCAPE2.0\x03\x01" + struct.pack("<Hx", repeats)
    return header


def _compress(frame: np.ndarray, depth: int) -> bytes:
    import PIL.Image

    code_size = max(depth, 2)
    return bytes([code_size]) + PIL.Image.fromarray(frame).tobytes("gif", "L", code_size) + b"\0"


def _blocks(parts: Sequence[np.ndarray], depth: int) -> bytes:
    """The codes as they are stored: with a reset before each part, and the code for the end."""
    reset = np.array([1 << depth], np.uint16)
    codes = np.concatenate([*(each for part in parts for each in (reset, part)), reset + 1])
    packed = np.zeros(2 * len(codes) + 2, np.uint8)
    size = _pack_codes(codes, depth, packed)
    starts = np.arange(0, size, _BLOCK_BYTES)
    return np.insert(packed[:size], starts, np.minimum(size - starts, _BLOCK_BYTES)).tobytes() + b"\0"


@kernel
def _pack_codes(codes: np.ndarray, depth: int, out: np.ndarray) -> int:
    """Write each code in as many bits as a decoder then expects, lowest first. Return the number of bytes."""
    reset = 1 << depth
    bits = n_bits = size = 0
    width, n_strings = depth + 1, reset + 1
    for index in range(len(codes)):
        code = int(codes[index])
        bits |= code << n_bits
        n_bits += width
        # The buffer has room to spare, so two bytes are always written, whether or not they are full.
        out[size], out[size + 1] = bits & 255, bits >> 8 & 255
        size += n_bits >> 3
        bits, n_bits = bits >> (n_bits & 24), n_bits & 7
        n_strings += 1
        if code == reset:
            width, n_strings = depth + 1, reset + 1
        elif n_strings == 1 << width and width < _LONGEST_CODE:
            width += 1
    out[size] = bits
    return size + (n_bits > 0)
