"""What the network sees of each cell. The cues are ratios, which dim light and pale ink change little."""

import numpy as np

from pixclust.documents.pyramid import DARK_OFFSET, REACH, Level
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, Lanes, cast, load, load_channels, sqrt, store

#: The first four cues are the cell's pixels in reading order, from -2 (the darkest nearby) to 2 (the
#: lightest). Then come the contrast nearby, and the distance in color from the cells nearby. The finest level
#: has only those. The others add the contrast over the page's, the lightness, and the excess of red and blue.
N_PIXEL_CUES, N_FINE_CUES, N_CUES = 4, 6, 10

#: A range of gray counts as at least this share of the light, so that faint noise is not stretched.
_LEAST_CONTRAST = 0.03

#: Differences in chroma are small beside the light. This brings those of colored ink to about 1.
_COLOR_GAIN = 32

_WINDOW = 2 * REACH + 1


@kernel
def write_cues(level: Level, paper: float, page_contrast: float, top: int, out: np.ndarray) -> None:
    """Fill `out`, of shape (rows, channels, columns), from the row of cells `top` and column 1 on.

    With fewer than `N_CUES` channels, it gets `N_FINE_CUES` or `N_PIXEL_CUES`.
    """
    cells = level.cells
    for row in range(len(out)):
        y = top + row
        for x in range(0, level.gray.shape[1] // 2, LANES):
            darkest, lightest = load(cells[0, y], x), load(cells[1, y], x)
            for near_y in range(y, y + _WINDOW):
                for near_x in range(x, x + _WINDOW):
                    darkest = min(darkest, load(cells[0, near_y], near_x))
                    lightest = max(lightest, load(cells[1, near_y], near_x))
            low, high = cast(darkest, np.float32), cast(lightest, np.float32)
            light = high + DARK_OFFSET
            middle, stretch = (low + high) * 0.5, 4 / (high - low + light * _LEAST_CONTRAST)
            four = low * 0
            for half in range(2):
                left, right = load_channels(level.gray[2 * y + half], x, 2)
                four += cast(left, np.float32) + cast(right, np.float32)
                store(out[row, 2 * half], x + 1, (cast(left, np.float32) - middle) * stretch)
                store(out[row, 2 * half + 1], x + 1, (cast(right, np.float32) - middle) * stretch)
            if out.shape[1] < N_FINE_CUES:
                continue
            contrast, red, blue = (high - low) / light, low * 0, low * 0
            if len(cells) > 2:
                red, blue = _excess(cells[2], y, x) / light, _excess(cells[3], y, x) / light
            color = sqrt(abs(red) + abs(blue) + 0.25)
            # Each is scaled to vary by about 1 around 0, which is where fitting starts best.
            store(out[row, 4], x + 1, sqrt(contrast) * 4 - 2)
            store(out[row, 5], x + 1, color - 0.5)
            if out.shape[1] < N_CUES:
                continue
            store(out[row, 6], x + 1, min(contrast * (3 / (page_contrast + _LEAST_CONTRAST)), 5) - 1)
            store(out[row, 7], x + 1, min(four * (1 / (paper + DARK_OFFSET)), 6) - 3)
            store(out[row, 8], x + 1, red / color)
            store(out[row, 9], x + 1, blue / color)


@inline
def _excess(chroma: np.ndarray, y: int, x: int) -> Lanes:
    """How far the chroma of each cell is above the mean nearby, times `_COLOR_GAIN`."""
    excess = cast(load(chroma[y + REACH], x + REACH), np.int16) * (_WINDOW * _WINDOW)
    for near_y in range(y, y + _WINDOW):
        for near_x in range(x, x + _WINDOW):
            excess -= cast(load(chroma[near_y], near_x), np.int16)
    return cast(excess, np.float32) * (_COLOR_GAIN / (_WINDOW * _WINDOW))
