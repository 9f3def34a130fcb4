"""Reading a video as an animation, upright and in sRGB. Frames are decoded when they are asked for."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

from pixclust.errors import FileError
from pixclust.image.image import Image, Timing
from pixclust.io.color import profiles
from pixclust.io.excerpts.excerpt import SAME_TIME
from pixclust.io.formats.animation import Frames
from pixclust.io.formats.orientation import upright
from pixclust.io.formats.video.timeline import Timeline, alpha_decoder, opened, read_timeline
from pixclust.io.source import Source
from pixclust.runtime.threads import thread_count

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.codeccontext import VideoCodecContext
    from av.video.frame import VideoFrame
    from av.video.stream import VideoStream

#: The EXIF orientation for the signs of the four numbers that turn and mirror in a display matrix.
_ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}

#: The codes in ITU-T H.273 of the HDR curves, PQ and HLG. Players show video with any other as if in sRGB's.
_HDR_CURVES, _SRGB_CURVE = (16, 18), 13

#: The codes in ITU-T H.273 of the BT.709 matrix, and of a matrix that is not declared.
_BT709, _UNDECLARED = 1, 2

#: Players take video of more rows or columns than these as HD, and so as BT.709 unless it says otherwise.
_SD_ROWS, _SD_COLUMNS = 576, 1279


class _Look(NamedTuple):
    """How frames become pixels: the rows and columns to scale to before turning them, and their colors."""

    shape: tuple[int, int]
    orientation: int
    alpha: bool
    conversion: profiles.Conversion | None

    def pixels(self, frame: "VideoFrame") -> np.ndarray:
        from av.video.reformatter import Interpolation

        is_hd = frame.height > _SD_ROWS or frame.width > _SD_COLUMNS
        if is_hd and frame.colorspace == _UNDECLARED:
            frame.colorspace = _BT709
        formats = ("rgb48le", "rgba64le") if self.conversion else ("rgb24", "rgba")
        scaled = frame.reformat(
            *self.shape[::-1],
            formats[self.alpha],
            # Without chroma for every pixel, FFmpeg scales through coarse tables that turn white into 253.
            interpolation=Interpolation.BICUBIC | Interpolation.FULL_CHR_H_INT,
            src_color_range=frame.color_range,
            threads=1,
        )
        return upright(profiles.convert(scaled.to_ndarray(), self.conversion, self.alpha), self.orientation)


def read_video(source: Source) -> Image:
    """The frames of `source.excerpt`, at its width."""
    source = source.held()
    timeline = read_timeline(source)
    shown, durations = source.excerpt.frames(timeline.times, timeline.length, source.name)
    play = partial(_play, source, timeline, timeline.times[shown], look := _look(source))
    with closing(play()) as frames:
        first = next(frames)[0]
    is_clip = len(shown) > 1
    return Image(
        Frames(source.name, play, (len(shown), *first.shape), first.dtype, {0: first}) if is_clip else first,
        picture=True,
        alpha=look.alpha,
        frames=is_clip,
        timing=Timing(durations) if is_clip else None,
        name=source.name,
        converted=look.conversion is not None,
        omitted=("the video that it holds",),  # So that one with a picture's suffix is not replaced.
    )


def _look(source: Source) -> _Look:
    with opened(source) as (container, track):
        source.check_size(track.codec_context.width, track.codec_context.height)
        frame = next(_frames(container, track), None)
        stretch = float(track.sample_aspect_ratio or 1)
    if frame is None:
        raise FileError(f"{source.name} has no frame that can be decoded.")
    orientation = 1
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        turn = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]]
        a, b, c, d = np.rint(turn / max(1, np.abs(turn).max())).astype(int).tolist()
        orientation = _ORIENTATIONS.get((a, b, c, d), 1)
    if orientation < 5:
        shape = source.excerpt.shape(frame.height, frame.width * stretch)
    else:
        shape = source.excerpt.shape(frame.width * stretch, frame.height)[::-1]
    source.check_size(*shape)
    curve = frame.color_trc if frame.color_trc in _HDR_CURVES else _SRGB_CURVE
    alpha = any(component.is_alpha for component in frame.format.components)
    return _Look(shape, orientation, alpha, profiles.from_cicp(frame.color_primaries, curve))


def _play(
    source: Source, timeline: Timeline, moments: np.ndarray, look: _Look
) -> Generator[tuple[np.ndarray, float], None, None]:
    """Yield the picture that is showing at each of the rising `moments`, and that moment."""
    with closing(_decoded(source, timeline)) as frames:
        time, frame = next(frames)
        for moment in moments:
            while time < moment - SAME_TIME:
                time, frame = next(frames, (np.inf, frame))
            if frame.is_corrupt:
                raise FileError(f"{source.name} is damaged at {moment:.1f} seconds.")
            yield look.pixels(frame), moment


def _decoded(source: Source, timeline: Timeline) -> "Generator[tuple[float, VideoFrame], None, None]":
    """Yield each frame after its seconds on the timeline."""
    with opened(source) as (container, track):
        for index, frame in enumerate(_frames(container, track, thread_count())):
            if timeline.origin is None or frame.time is None:
                yield timeline.times[min(index, len(timeline.times) - 1)], frame
            else:
                yield frame.time - timeline.origin, frame


def _frames(container: "InputContainer", track: "VideoStream", threads: int = 1) -> "Iterator[VideoFrame]":
    decoder = track.codec_context
    if name := alpha_decoder(track):
        declared = decoder
        decoder = cast("VideoCodecContext", declared.create(name, "r"))
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(declared, tag))
    decoder.thread_type, decoder.thread_count = "AUTO", threads
    for packet in container.demux(track):
        for frame in decoder.decode(packet):
            frame.time_base = track.time_base
            yield frame
