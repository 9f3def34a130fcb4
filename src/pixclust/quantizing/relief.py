"""Where errors show most: in smooth gradients, as steps, and on edges, as a jagged fringe."""

import numpy as np

from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, load, splat, store, take

#: A pixel is compared with the four at this distance above, below and beside it.
_REACH = 2

#: It is smooth if no channel's second difference is above this, which rounding alone can cause.
_SMOOTH_LEVELS = 1
#: It is on an edge if one is above this.
_EDGE_LEVELS = 32

#: The extra weight of a smooth pixel on level ground, and again for each level of difference across it.
_SMOOTH_BOOST = 2
#: Differences count up to this. Steep gradients are not dithered, so they need their entries closer together.
_MOST_RISE = 4


def relief(frame: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For flat `places` in packed pixels: the extra weight of each for being smooth, and which are edges."""
    bends, rises = np.empty((2, len(places)), np.int32)
    _differences(frame.reshape(-1), frame.shape[1], places.astype(np.int64), bends, rises)
    return (bends <= _SMOOTH_LEVELS) * _SMOOTH_BOOST * (
        1 + np.minimum(rises, _MOST_RISE)
    ), bends > _EDGE_LEVELS


@kernel
def _differences(
    pixels: np.ndarray, width: int, places: np.ndarray, bends: np.ndarray, rises: np.ndarray
) -> None:
    """Write the largest second and first difference at each place, of any channel, across or down."""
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
        store(bends, start, bend)
        store(rises, start, rise)


@inline
def _channel(color: Lanes, channel: int) -> Lanes:
    return cast(color >> 8 * channel & 255, np.int32)
