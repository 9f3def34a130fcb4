"""Floyd-Steinberg error diffusion, which prefers entries that compress well.

A pixel repeats an entry from its left if that is nearly as close as its nearest. That lengthens the runs and
checkers that deflate finds, and diffusion makes up for the error.
"""

from typing import NamedTuple

import numpy as np

from pixclust.cluster.nearest import squared_distance
from pixclust.pipeline.pictures import OPAQUE
from pixclust.quantizing.dithering.fixed import FixedColors, look_up
from pixclust.quantizing.dithering.memo import LEAST_WIDTH, new_memo, remembered
from pixclust.quantizing.dithering.search import nearest_entries
from pixclust.quantizing.dithering.step import AIM, FAR, WORK_ROWS, Entries, pass_on, take_aim
from pixclust.quantizing.dithering.wavefront import LAG, count_steps, period_of, read_tile, write_tile
from pixclust.quantizing.options import FEW_COLORS
from pixclust.quantizing.space import ALPHA_WEIGHT
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import (
    LANES,
    Lanes,
    bitmask,
    cast,
    fma,
    lane_numbers,
    load,
    scratch,
    splat,
    store,
    take,
    where,
)

#: An entry's slack is at most this distance times the palette's root mean square error. By the square of that
#: error, colorful pictures would get too much, and dull ones too little.
_SLACK = 0.014
#: It is also at most this fraction of the squared distance to its nearest other entry. With more, a run would
#: go on past the next entry's colors, and draw a streak.
_GAP_SLACK = 0.6
#: With few colors, the first limit is this multiple of the palette's mean squared error instead.
_FEW_COLORS_SLACK = 2.0

#: In a photo, texture hides error. Slack grows by this fraction for each level of difference from the pixels
#: to the left and above, up to this multiple.
_MASKING, _MOST_MASKING = 0.042, 3.0

#: Runs compress better than checkers, and so get this multiple of the slack. They show as dashes unless there
#: is texture, so they get half as much at this many levels of it, and none at 0.
_RUN_SLACK, _RUN_LEVELS = 2.0, 2.6

#: The width of the memo's cells, as a multiple of the palette's root mean square error.
_CELL_WIDTH = 0.5

#: The bands of a steep, noiseless gradient, such as a shadow, are too narrow to see, and dithering would only
#: rule lines along them. So an error is dropped if it is below this distance times the slope.
_UNDITHERED_REACH = 0.007
#: Runs show as streaks there too, so slack fades where its root is below this distance times the slope.
_STREAK_REACH = 0.03
#: In any noiseless area an error below this distance, about one level, is dropped as too small to see.
_UNSEEN_ERROR = 0.003
#: In the rest of a graphic, an error is dropped if it is below the first distance plus the second times the
#: slope. Letters and outlines then come out the same wherever they occur, which deflate makes use of.
_DETAIL_ERROR, _DETAIL_REACH = 0.009, 0.0008

#: Added to a divisor that may be 0.
_TINY = 1e-12

#: A gradient is noiseless while the mean second difference along its row is below this many levels, which
#: rounding alone can cause. At twice as many it is noisy.
_NOISE_LEVELS = 0.6
#: One pixel counts in that mean for this many levels at most, so that a shadow is known soon after an edge.
_MOST_BEND = 3
#: The weight of the newest pixel in the running means of the second difference and of the slope.
_BEND_RATE, _SLOPE_RATE = 0.25, 0.5

#: Room for the errors that each lane passes to the next, after the one that the first lane receives.
_HANDED = LANES + 1

_TILE_SIZE = LANES * LANES

#: The steps whose entries are kept for repeating. It is a power of two, and more than the farthest repeat.
_HISTORY = 8
_HISTORY_ROWS = 4 * _HISTORY


class Leeway(NamedTuple):
    """How far a pixel's entry may be from its nearest.

    Attributes:
        slack: for each entry, the squared error that a pixel nearest to it may add; empty if there is none.
        cell: the width of the memo's cells; 0 for an exact search.
        graphic: see `Survey`.
    """

    slack: np.ndarray
    cell: np.float32
    graphic: np.float32

    @classmethod
    def of(cls, entries: Entries, error: float, graphic: float) -> "Leeway":
        """For a palette that was fitted with this root mean square `error`."""
        gaps = np.empty(len(entries.codebook.rows), np.float32)
        _gaps(entries.codebook.rows, entries.codebook.groups, gaps)
        is_few, cell = len(gaps) <= FEW_COLORS, _CELL_WIDTH * error
        most = np.float32((_FEW_COLORS_SLACK * error if is_few else _SLACK) * error)
        cell = 0 if is_few or cell < LEAST_WIDTH else cell
        return cls(np.minimum(_GAP_SLACK * gaps, most), np.float32(cell), np.float32(graphic))


NO_LEEWAY = Leeway(np.zeros(0, np.float32), np.float32(0), np.float32(0))


@kernel
def _gaps(rows: np.ndarray, groups: np.ndarray, gaps: np.ndarray) -> None:
    """Write the squared distance from each entry to the nearest other."""
    for part in range(len(groups)):
        least = splat(np.float32(FAR))
        for entry in range(len(rows)):
            distance = squared_distance(groups[part], rows[entry])
            least = min(least, where(lane_numbers() == entry - part * LANES, FAR, distance))
        store(gaps, part * LANES, least)


def diffuse(
    frame: np.ndarray, lead: int, entries: Entries, leeway: Leeway, fixed: FixedColors, out: np.ndarray
) -> None:
    """Write the indices of (height, width) packed pixels, but for the first `lead` rows."""
    below = np.zeros((4, frame.shape[1]), np.float32)
    _diffuse(frame, lead, entries, leeway, fixed, new_memo(), below, out)


@kernel
def _diffuse(
    frame: np.ndarray,
    lead: int,
    entries: Entries,
    leeway: Leeway,
    fixed: FixedColors,
    memo: np.ndarray,
    below: np.ndarray,
    out: np.ndarray,
) -> None:
    """Follow the `wavefront`. `below` takes the error from the last lane's row to the first lane's next."""
    height, width = out.shape
    errors, work = scratch((4, LANES), np.float32), scratch((WORK_ROWS, LANES), np.float32)
    # For each of the last steps, the entries that were chosen, and four rows of their values.
    labels, values = scratch((_HISTORY, LANES), np.int32), scratch((_HISTORY_ROWS, LANES), np.float32)
    # For each band of light, what is gathered so far for the pixels below and below right.
    pending, handed = scratch((8, LANES), np.float32), scratch(_HANDED, np.float32)
    pixels, indices = scratch((LANES, LANES), np.uint32), scratch(_TILE_SIZE, np.uint8)
    level = left_level = bend = slope = splat(np.float32(0))
    for slot in range(_HISTORY):
        _record(splat(np.int32(0)), slot, entries, labels, values)
    for band in range(4):
        store(errors, band, splat(np.float32(0)))
        store(pending, band, splat(np.float32(0)))
        store(pending, 4 + band, splat(np.float32(0)))
    period, n_steps = period_of(width), count_steps(height, width)
    row, column = lane_numbers(), 0 - LAG * lane_numbers()
    for step in range(n_steps):
        in_tile, slot = step & LANES - 1, step & _HISTORY - 1
        if not in_tile:
            read_tile(frame, step, pixels)
        color = load(pixels, in_tile)
        known, label = look_up(color, fixed)
        level, left_level, two_left_level = _level(color), level, left_level
        # The pixel above is the one that the lane before had two steps ago.
        store(handed, 1, two_left_level)
        handed[0] = _level_of(frame[max(min(row[0], height) - 1, 0), min(column[0], width - 1)])
        # A row starts afresh, as if its first pixel were repeated to the left.
        goes_on = where(column > 0, splat(np.float32(1)), 0)
        across = (level - left_level) * goes_on
        second = where(column > 1, level - 2 * left_level + two_left_level, across)
        slope = fma(
            abs(across) + abs(level - load(handed, 0)), _SLOPE_RATE, slope * (1 - _SLOPE_RATE) * goes_on
        )
        bend = fma(min(abs(second), _MOST_BEND), _BEND_RATE, bend * (1 - _BEND_RATE) * goes_on)
        free = ~known & (column >= 0) & (column < width) & (row < height)
        opaque, any_free = color >= OPAQUE, bitmask(free) != 0
        if any_free:
            take_aim((errors, work), color, entries)
            label = where(known, label, _nearest(work[AIM:], free, opaque, entries, leeway.cell, memo))
        _record(label, slot, entries, labels, values)
        if any_free:
            kept = splat(np.float32(1))
            if len(leeway.slack):
                kept = _repeat(work[AIM:], free, opaque, slope, bend, slot, entries, leeway, labels, values)
            pass_on(work, load(labels, slot), kept, entries, errors)
        store(indices, in_tile * LANES, load(labels, slot))
        if in_tile == LANES - 1 or step == n_steps - 1:
            write_tile(indices, step - in_tile, lead, out)
        finished = column[LANES - 1] - 1
        row, column = (
            where(column == period - 1, row + LANES, row),
            where(column == period - 1, 0, column + 1),
        )
        for band in range(entries.codebook.n_dims):
            error = where(free, load(errors, band), 0)
            handed[0] = below[band, min(column[0], width - 1)]
            store(handed, 1, fma(error, 3 / 16, load(pending, band)))
            store(pending, band, fma(error, 5 / 16, load(pending, 4 + band)))
            store(pending, 4 + band, error * (1 / 16))
            store(errors, band, fma(error, 7 / 16, load(handed, 0)))
            if 0 <= finished < width:
                below[band, finished] = handed[LANES]


@inline
def _level_of(color: np.uint32) -> np.float32:
    return np.float32(_channel_sum(color)) * np.float32(1 / 3)


@inline
def _level(color: Lanes) -> Lanes:
    """The mean of red, green and blue, plus the opacity."""
    return cast(cast(_channel_sum(color), np.int32), np.float32) * (1 / 3)


@inline
def _channel_sum(color: Lanes) -> Lanes:
    return (color & 255) + (color >> 8 & 255) + (color >> 16 & 255) + 3 * (color >> 24)


@inline
def _nearest(
    aim: np.ndarray, free: Lanes, opaque: Lanes, entries: Entries, cell: float, memo: np.ndarray
) -> Lanes:
    """The nearest entry that each `free` lane may have."""
    label = splat(np.int32(0))
    for is_opaque in range(2):
        theirs = free & (opaque if is_opaque else ~opaque)
        if bitmask(theirs):
            if is_opaque and cell:
                found = remembered(aim, theirs, entries, cell, memo)
            else:
                codebook = entries.opaque if is_opaque else entries.codebook
                found = nearest_entries(aim, bitmask(theirs), codebook, entries.boxes[is_opaque])
            label = where(theirs, found, label)
    return label


@inline
def _repeat(
    aim: np.ndarray,
    free: Lanes,
    opaque: Lanes,
    slope: Lanes,
    bend: Lanes,
    slot: int,
    entries: Entries,
    leeway: Leeway,
    labels: np.ndarray,
    values: np.ndarray,
) -> Lanes:
    """In this `slot` of the history, replace nearest entries by earlier ones that are nearly as close.

    Return the share of each error to pass on.
    """
    least = _distance(aim, values[4 * slot :], opaque, entries)
    slack, run_share, kept = _allowance(load(labels, slot), least, slope, bend, leeway)
    # Few entries lie far apart, so a dot repeated in a run or a checker would show as a dash.
    is_few = len(leeway.slack) <= FEW_COLORS
    for back in range(4 if is_few else 1, 5 if is_few else 3):
        earlier = slot - back & _HISTORY - 1
        bonus = slack * run_share if back == 1 else slack
        cost = _distance(aim, values[4 * earlier :], opaque, entries) - bonus
        _copy(free & (cost < least), earlier, slot, entries, labels, values)
        least = min(cost, least)
    return kept


@inline
def _allowance(
    label: Lanes, least: Lanes, slope: Lanes, bend: Lanes, leeway: Leeway
) -> tuple[Lanes, Lanes, Lanes]:
    """For pixels whose nearest entries leave the squared error `least`: their slack, the multiple of it that
    a run gets, and the share of their error to pass on."""
    noiseless = min(max(2 - bend * (1 / _NOISE_LEVELS), 0), 1)
    steep, texture = slope * noiseless, slope * (1 - noiseless)
    slack = take(leeway.slack, label)
    slack *= slack / (slack + steep * steep * _STREAK_REACH**2 + _TINY)
    slack *= min(fma(texture, _MASKING * (1 - leeway.graphic), 1), _MOST_MASKING)
    detail = fma(slope, _DETAIL_REACH, _DETAIL_ERROR) * (1 - noiseless) * leeway.graphic
    unseen = steep * steep * _UNDITHERED_REACH**2 + noiseless * _UNSEEN_ERROR**2 + detail * detail
    kept = least * least / (least * least + unseen * unseen + _TINY**2)
    return slack, _RUN_SLACK * texture / (texture + _RUN_LEVELS), kept


@inline
def _record(label: Lanes, slot: int, entries: Entries, labels: np.ndarray, values: np.ndarray) -> None:
    """Put entries and their values in a slot of the history."""
    n_dims = entries.codebook.n_dims
    store(labels, slot, label)
    for dim in range(n_dims):
        store(values, 4 * slot + dim, take(entries.codebook.rows, label * n_dims + dim))


@inline
def _copy(
    which: Lanes, source: int, slot: int, entries: Entries, labels: np.ndarray, values: np.ndarray
) -> None:
    """Copy some lanes from one slot of the history to another."""
    store(labels, slot, where(which, load(labels, source), load(labels, slot)))
    for dim in range(entries.codebook.n_dims):
        store(
            values, 4 * slot + dim, where(which, load(values, 4 * source + dim), load(values, 4 * slot + dim))
        )


@inline
def _distance(aim: np.ndarray, values: np.ndarray, opaque: Lanes, entries: Entries) -> Lanes:
    """The squared distance from each lane to the values of one entry; far if it may not have that entry."""
    distance = splat(np.float32(0))
    for dim in range(entries.codebook.n_dims):
        gap = load(aim, dim) - load(values, dim)
        distance = fma(gap, gap, distance)
    if entries.codebook.n_dims == 4:
        distance = where(opaque & (load(values, 3) < ALPHA_WEIGHT), FAR, distance)
    return distance
