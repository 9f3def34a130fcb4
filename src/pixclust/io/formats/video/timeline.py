"""Opening a video, and finding when its frames appear without decoding them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pixclust.errors import FileError, require
from pixclust.io.formats.video.endings import is_cut_off
from pixclust.io.source import Source

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

#: FFmpeg also opens playlists, which name other files and URLs. It gets only containers that hold their own
#: pictures, and no protocol with which to open anything.
_CONTAINED = {
    "format_whitelist": "mov,matroska,avi,asf,flv,ogg,mpeg,mpegts,yuv4mpegpipe",
    "protocol_whitelist": "none",
}

#: A whole file's packets may end this many seconds before the length that it declares, as audio is padded.
_LENGTH_SLACK = 0.25

#: The frames a second of a video that tells neither its rate nor how long its last frame lasts.
_USUAL_RATE = 25

#: Containers with an index of their key frames. Seeking in others may land after the time that was asked for.
_INDEXED = ("mov", "matroska")

#: WebM stores alpha beside each frame. FFmpeg's own decoders ignore it, and these read it.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class Timeline(NamedTuple):
    """When a video's frames appear.

    Attributes:
        times: rising seconds from the first frame, at least for the part that is to be read.
        length: when the last of those frames ends.
        origin: the time stamp of the video's first frame, in seconds. None if the frames have no reliable
            stamps, and take the `times` in turn.
    """

    times: np.ndarray
    length: float
    origin: float | None


@contextmanager
def opened(source: Source) -> Iterator[tuple["InputContainer", "VideoStream"]]:
    """The container and its main picture track, at `source.excerpt.start` or somewhere before."""
    av = require("av", "video", f"Reading {source.name}")
    with (
        source.open() as file,
        av.open(file, "r", container_options=_CONTAINED) as container,
    ):
        cover = av.stream.Disposition.attached_pic
        tracks = [track for track in container.streams.video if not track.disposition & cover]
        if not tracks:
            raise FileError(f"{source.name} has no picture{', only sound' * bool(container.streams.audio)}.")
        track = best if (best := container.streams.best("video")) in tracks else tracks[0]
        if track.codec_context is None:
            raise FileError(f"{source.name} is in a video codec that PyAV cannot decode.")
        # The index does not list the key frames of separately stored alpha, which may be at other times.
        if source.excerpt.start and container.format.name.startswith(_INDEXED) and not alpha_decoder(track):
            # A frame may be stored after a key frame that is shown later, so start a little early.
            seconds = min(source.excerpt.start, (container.duration or 0) / av.time_base) - 1
            if seconds > 0:
                container.seek((track.start_time or 0) + int(seconds / track.time_base), stream=track)
        yield container, track


def alpha_decoder(track: "VideoStream") -> str | None:
    """The name of the decoder for a track whose alpha is stored separately."""
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in track.metadata.items())
    return _ALPHA_DECODERS.get(track.codec_context.name) if has_alpha else None


def read_timeline(source: Source) -> Timeline:
    """Go through the packets up to the excerpt's end. Raise if the file is cut off before that."""
    stamps: list[tuple[float, float]] = []
    packets_end = 0
    reach, is_partial, is_complete = 0.0, False, False
    with opened(source) as (container, track):
        # AVI stores only the order of decoding, from which FFmpeg guesses the times.
        is_stamped = container.format.name != "avi"
        first = float((track.start_time or 0) * (track.time_base or 0))
        for packet in container.demux():
            stamp = packet.pts if is_stamped and packet.pts is not None else packet.dts
            if not packet.size or stamp is None:
                continue
            time, lasts = float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)
            packets_end = max(packets_end, (packet.pos or 0) + packet.size)
            reach, is_partial = max(reach, time + lasts), packet.is_corrupt
            if packet.stream_index != track.index or packet.is_discard or is_partial:
                continue
            stamps.append((time, lasts))
            decoded_at = time if packet.dts is None else float(packet.dts * packet.time_base)
            if is_complete := decoded_at - first >= (source.excerpt.end or np.inf):
                break
        declared = (container.duration or 0) / 1e6
        if not is_stamped:  # FFmpeg shortens the length of an AVI that is cut off, but not its count.
            declared = float(track.frames * (track.time_base or 0))
        usual = 1 / float(track.guessed_rate or _USUAL_RATE)
        has_origin = is_stamped and track.start_time is not None
        with source.open() as file:
            is_partial = is_partial or is_cut_off(file, container.format.name, packets_end)
    if not stamps:
        raise FileError(f"{source.name} has no frames. It may be cut off.")
    stamps.sort()
    origin = first if has_origin else stamps[0][0]
    times = np.unique([time - origin for time, _ in stamps])
    length = times[-1] + (stamps[-1][1] or usual)
    if not is_complete and (is_partial or reach + usual + _LENGTH_SLACK < declared):
        # The last few frames may depend on ones that are missing.
        usable = np.floor(10 * (times[-1] - _LENGTH_SLACK)) / 10
        remedy = f" To read what is there, pass end={usable:g} (--end {usable:g})." * bool(usable > 0)
        raise FileError(f"{source.name} is cut off after {length:.1f} seconds.{remedy}")
    return Timeline(times, float(length), origin if is_stamped else None)
