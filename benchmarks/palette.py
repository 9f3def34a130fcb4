"""Dominant colors

Six colors from a file, so decoding is in both times. colorthief has its defaults, which look at every tenth
pixel. The error is the mean squared distance in Lab from each pixel to the nearest color of the palette.
"""

from pathlib import Path

import numpy as np
from colorthief import ColorThief
from skimage.color import rgb2lab

import pixclust
from benchmarks.harness import Peer, Quality, Race, files, rgb

PEERS = ("colorthief",)

N_COLORS = 6

#: The error is measured on about this many pixels.
_JUDGED = 100_000


def _error(path: Path, colors: np.ndarray) -> float:
    pixels = rgb(path).reshape(-1, 3)
    pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_JUDGED)]
    gaps = rgb2lab(pixels)[:, None] - rgb2lab(np.array(colors, np.uint8))
    return float((gaps**2).sum(axis=2).min(axis=1).mean())


def _race(work: str, pattern: str, most_inputs: int) -> Race:
    return Race(
        work,
        inputs=lambda data: files(data, pattern),
        ours=lambda path: pixclust.palette(path, N_COLORS).colors,
        peers=[
            Peer("colorthief", lambda path: ColorThief(path).get_palette(N_COLORS), most_inputs=most_inputs)
        ],
        quality=Quality("squared error in Lab", _error),
    )


ROWS = [_race("Kodak PNG files", "kodak/*.png", 12), _race("JPEG files of 12 to 20 MP", "large/*.jpg", 3)]
