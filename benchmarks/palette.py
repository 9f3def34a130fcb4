"""Dominant colors

Six colors from a file, so decoding is in both times. colorthief has its defaults, which look at every tenth
pixel. The error is the mean squared distance in Lab from each pixel to the nearest color of the palette. The
default gives up some of that to keep small, vivid things, so the race is run with `method="kmeans"` too.

A vivid hue is one of six 60-degree bins of hue in Lab, whose pixels of chroma above 40 cover 1% of a photo.
It is kept if their median is within 12 in a and b of one of the six colors. The default was tuned on
Kodak 03, the training photos of BSDS, and two of every five in Corel. All of those are left out.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from colorthief import ColorThief
from skimage.color import rgb2lab

import pixclust
from benchmarks.harness import Figure, Peer, Quality, Race, Row, at_least, files, rgb

PEERS = ("colorthief",)

N_COLORS = 6

#: The error is measured on about this many pixels.
_JUDGED = 100_000


def _error(path: Path, colors: np.ndarray) -> float:
    pixels = rgb(path).reshape(-1, 3)
    pixels = pixels[np.random.default_rng(0).integers(len(pixels), size=_JUDGED)]
    gaps = rgb2lab(pixels)[:, None] - rgb2lab(np.array(colors, np.uint8))
    return float((gaps**2).sum(axis=2).min(axis=1).mean())


def _race(work: str, pattern: str, most_inputs: int, method: str | None = None) -> Race:
    return Race(
        work,
        inputs=lambda data: files(data, pattern),
        ours=lambda path: pixclust.palette(path, N_COLORS, method=method).colors,
        peers=[
            Peer("colorthief", lambda path: ColorThief(path).get_palette(N_COLORS), most_inputs=most_inputs)
        ],
        quality=Quality("squared error in Lab", _error),
    )


def _vivid_hues(path: Path) -> np.ndarray:
    """(n, 2), the median a and b of each."""
    ab = rgb2lab(rgb(path)).reshape(-1, 3)[:, 1:]
    vivid = ab[np.hypot(*ab.T) > 40]
    bins = np.degrees(np.arctan2(vivid[:, 1], vivid[:, 0])) % 360 // 60
    hues = (vivid[bins == each] for each in range(6))
    return np.reshape([np.median(hue, axis=0) for hue in hues if len(hue) >= 0.01 * len(ab)], (-1, 2))


def _kept(hues: np.ndarray, colors: np.ndarray) -> list[bool]:
    return (np.linalg.norm(hues[:, None] - rgb2lab(colors)[:, 1:], axis=2).min(axis=1) <= 12).tolist()


def _vivid_hues_kept(data: Path) -> Iterator[Figure]:
    sets = {
        "Kodak": [path for path in files(data, "kodak/*.png") if path.stem != "kodim03"],
        "COCO": files(data, "coco/*.jpg"),
        "BSDS": files(data, "bsds/val/*.jpg"),
        "Corel": [path for n, path in enumerate(files(data, "corel/*/*.jpg")) if n % 5 > 1],
    }
    for name, paths in sets.items():
        ours, plain = [], []
        for path in paths:
            hues = _vivid_hues(path)
            ours += _kept(hues, pixclust.palette(path, N_COLORS).colors)
            plain += _kept(hues, pixclust.palette(path, N_COLORS, method="kmeans").colors)
        detail = f"{np.mean(plain):.2f} by k-means, n={len(ours)}"
        yield Figure(f"{name}: share that are kept", float(np.mean(ours)), at_least(0.85), detail)


ROWS = [
    _race("Kodak PNG files", "kodak/*.png", 12),
    _race("Kodak PNG files, k-means", "kodak/*.png", 12, "kmeans"),
    _race("JPEG files of 12 to 20 MP", "large/*.jpg", 3),
    Row("Vivid hues", _vivid_hues_kept),
]
