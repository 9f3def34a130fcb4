"""Where errors show most: in calm areas as grain, in smooth gradients as steps, and on edges as a fringe."""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, load, splat, store, take

#: A pixel is compared with the four at this distance above, below and beside it.
_REACH = 2

#: Texture hides error. A pixel whose differences reach this many levels has a quarter of a calm one's weight.
_MASKING_LEVELS = 11
#: In a photo, this fraction of all the weight is shared out in that way, and the rest evenly.
_MASKED_SHARE = 0.93

#: A pixel is smooth if no channel's second difference is above this, which rounding alone can cause.
_SMOOTH_LEVELS = 1
#: Its extra weight is the difference across it, up to this many levels. Steep gradients are not dithered, so
#: they need their entries closer together.
_MOST_RISE = 4

#: A pixel is on an edge if a second difference is above this.
_EDGE_LEVELS = 32
#: The pixels on edges together count as at least this fraction of the picture.
_EDGE_SHARE = 0.16
#: Edges that cover less than this fraction of the picture, such as a few specks, count for less.
_LEAST_EDGE_SHARE = 0.002


def relief(frame: np.ndarray, places: np.ndarray) -> np.ndarray:
    """For flat `places` in packed pixels, the largest second and first difference of any channel, across or
    down: (2, places) uint8, in levels up to 255."""
    found = np.empty((2, len(places)), np.uint8)
    _differences(frame.reshape(-1), frame.shape[1], places.astype(np.int64, copy=False), *found)
    return found


def on_edges(relief: np.ndarray) -> np.ndarray:
    return relief[0] > _EDGE_LEVELS


def emphasis(
    relief: np.ndarray, weights: np.ndarray, is_blended: np.ndarray, graphic: float, smooth_boost: float
) -> tuple[float, np.ndarray]:
    """The weights in a fit: a factor for every pixel, and what to add for each of a sample.

    Args:
        relief, weights: those of the sample.
        is_blended: which of it lie on edges and have no solid color.
        graphic: see `Survey.graphic`. The detail of a graphic is its subject, and does not hide error.
        smooth_boost: a factor for the extra weight of smooth gradients.
    """
    bends, rises = relief
    total, masked = weights.sum(), _MASKED_SHARE * (1 - graphic)
    extra = (bends <= _SMOOTH_LEVELS) * np.minimum(rises, _MOST_RISE) * float(smooth_boost)
    if (lacking := _EDGE_SHARE / max((weights * is_blended).sum() / total, _LEAST_EDGE_SHARE) - 1) > 0:
        extra += lacking * is_blended
    if masked:
        calm = (1 / np.square(1 + np.square(np.arange(256) / _MASKING_LEVELS))).take(np.maximum(bends, rises))
        extra += calm * (masked * total / (weights * calm).sum())
    return 1 - masked, extra * weights


@kernel
def _differences(
    pixels: np.ndarray, width: int, places: np.ndarray, bends: np.ndarray, rises: np.ndarray
) -> None:
    for start in range(0, len(places), LANES):
        place = load(places, start)
        color, bend, rise = take(pixels, place), splat(np.int32(0)), splat(np.int32(0))
        for step in (_REACH, _REACH * width):
            before, after = (
                take(pixels, max(place - step, 0)),
                take(pixels, min(place + step, len(pixels) - 1)),
            )
            for channel in range(4):
                own = _channel(color, channel)
                up, on = own - _channel(before, channel), _channel(after, channel) - own
                bend, rise = max(bend, max(on - up, up - on)), max(rise, max(up + on, 0 - up - on))
        store(bends, start, min(bend, 255))
        store(rises, start, min(rise, 255))


@inline
def _channel(color: Lanes, channel: int) -> Lanes:
    return cast(color >> 8 * channel & 255, np.int32)
