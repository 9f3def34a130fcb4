"""Writing GIF, with one color table for all frames."""

import struct
import warnings
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import BinaryIO

import numpy as np

from pixclust.errors import PixclustWarning
from pixclust.image.image import Timing
from pixclust.io.formats.changes import Patch, patches, transparent_entry, with_spare_entry
from pixclust.io.formats.table import Picture

#: Sizes, delays and repeats are 16-bit numbers.
_MOST = 0xFFFF

#: What becomes of a frame's area before the next frame.
_KEEP, _CLEAR = 1, 2

#: GIF's unit of time, in milliseconds. Browsers show a frame this short, or shorter, for 100 ms.
_TICK = 10


def write_gif(stream: BinaryIO, picture: Picture, palette: np.ndarray) -> None:
    """The palette's first entry with alpha 0 is transparent, and the rest are opaque."""
    frames: Iterable[np.ndarray] = picture.frames
    timing, changes_only = picture.timing, picture.changes_only
    if timing:
        frames, timing = _playable(frames, timing)
        palette = with_spare_entry(palette) if changes_only else palette
    depth = max(1, (len(palette) - 1).bit_length())
    transparent = transparent_entry(palette)
    # Rounding the running time, not each delay, keeps the total right in GIF's hundredths of a second.
    delays = np.diff(np.round(np.cumsum([0, *timing.durations]) / 10)) if timing else [0]
    whole = (Patch(frame, erased=transparent is not None) for frame in frames)
    for index, patch in enumerate(patches(frames, transparent) if changes_only else whole):
        if index == 0:
            stream.write(_header(patch.indices.shape, palette, depth, transparent, timing))
        hole = _unused_entry(patch, 1 << depth) if transparent is None else transparent
        versions = [(patch.indices, transparent), (patch.with_holes(hole), hole)]
        stored = [(_compress(indices, depth), key) for indices, key in versions if indices is not None]
        data, key = min(stored, key=lambda version: len(version[0]))
        if timing or key is not None:
            flags = (_CLEAR if patch.erased else _KEEP) << 2 | (key is not None)
            delay = min(int(delays[index]), _MOST)
            stream.write(b"!\xf9\x04" + struct.pack("<BHBx", flags, delay, key or 0))
        stream.write(b"," + struct.pack("<4Hx", patch.left, patch.top, *patch.indices.shape[::-1]) + data)
    stream.write(b";")


def _playable(frames: Iterable[np.ndarray], timing: Timing) -> tuple[Iterable[np.ndarray], Timing]:
    """As many of the frames as browsers can play at the right speed, and their timing."""
    durations = _durations(timing.durations)
    kept = [each is not None for each in durations]
    if not all(kept):
        message = (
            f"GIF plays at most 50 frames a second, so {kept.count(False)} of {len(kept)} were left out "
            "to keep the speed. To keep them all, save as .png."
        )
        warnings.warn(message, PixclustWarning, stacklevel=2)
    timing = timing._replace(durations=tuple(each for each in durations if each is not None))
    return compress(frames, kept), timing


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
    header += palette[:, :3].tobytes().ljust(3 << depth, b"\0")
    if timing and timing.plays != 1:
        repeats = min(max(timing.plays - 1, 0), _MOST)
        header += b"!\xff\x0bNETSCAPE2.0\x03\x01" + struct.pack("<Hx", repeats)
    return header


def _compress(frame: np.ndarray, depth: int) -> bytes:
    import PIL.Image

    code_size = max(depth, 2)
    return bytes([code_size]) + PIL.Image.fromarray(frame).tobytes("gif", "L", code_size) + b"\0"
