"""The objects of one frame, step by step. Objects are numbered from 0, and the background is -1."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pixclust.image.image import Window
from pixclust.spatial.components import components, look_up, sizes_of
from pixclust.spatial.objects.crowds import box_around, contrast, peaks_of
from pixclust.spatial.objects.shapes import ball_diameters
from pixclust.spatial.objects.splitting import relief_of, split_objects, without_rim

#: By default, an object with less than this share of the typical object's pixels is a speck.
_SPECK_SHARE = 0.15

#: Objects this many pixels wide are clearly not noise, and all count equally toward the typical size.
_CLEAR_WIDTH = 15

#: Objects are split at a neck that is narrower than the smaller of them by this share.
_NECK_DEPTH = 0.05

#: Only necks this much narrower count toward telling a gap between objects from a hole in one.
_DEEP_NECK_DEPTH = 0.3

#: Noise is round too, so a round body must also have a radius of more than this many pixels.
_LEAST_RADIUS = 4

#: A body is round if a ball of its size is at most this many times as wide as the largest ball within it.
#: An ellipse twice as long as it is wide just passes.
_ROUND = 1.45

#: Round bodies make up more than this share of a gap's border. Around a hole in a mottled object they do not.
_ROUND_BORDER = 0.75

#: Round objects can enclose a gap only if there are this many.
_AROUND_GAP = 3

#: An object may be a crowd if it is this many times the typical size of the others.
_CROWD_SIZE = 8

#: A crowd has at least this many peaks. A mottled nucleus has up to about 10.
_FEWEST_PEAKS = 16

#: They are this many times as far from the background as the whole object. A pattern on one thing is fainter.
_STANDING_OUT = 1.6

#: An object less than this many pixels wide has no room for so many peaks.
_LEAST_CROWD_WIDTH = 45

#: An object that is not huge may still be a piece of a crowd if it has this share of all the objects' pixels.
_DOUBTFUL_SHARE = 0.25

#: At most this many of the largest objects are tried as crowds, since their boxes may each cover the image.
_MOST_CROWDS = 16

#: A crowd's values are smoothed over this share of the typical object's width, and at least these pixels.
_SMOOTHING, _LEAST_SMOOTHING = 1 / 8, 2

#: Gives the (..., bands) pixels of a window of the frame.
Reader = Callable[[Window], np.ndarray]


class Found(NamedTuple):
    """Each pixel's object, in reading order, and how many there are.

    Attributes:
        n_crowds: the objects that were split by their values.
        n_doubtful: the large ones that have many peaks, but stayed whole.
    """

    numbers: np.ndarray
    n_objects: int
    n_crowds: int = 0
    n_doubtful: int = 0


@dataclass(frozen=True)
class ObjectFinder:
    """The options of `Segmentation.objects`, and a pixel's size along each axis, of which the least is 1."""

    split: bool
    min_size: int | None
    fill_holes: bool
    spacing: tuple[float, ...]

    def find(self, inside: np.ndarray, valid: np.ndarray, read: Reader) -> Found:
        """The objects that the pixels `inside` form. Only `valid` pixels are in an object."""
        filled = self._filled(inside) if self.fill_holes else inside
        # Pixels that were left out are removed last, so that one inside an object does not split it.
        if self.split and not filled.all():
            numbers, count = split_objects(relief_of(filled, self.spacing), self.spacing, _NECK_DEPTH)
        else:
            numbers, count = _connected(filled)
        sizes = _sizes(numbers, count)
        n_crowds, n_doubtful = (
            self._split_crowds(numbers, sizes, filled, valid, read) if self.split else (0, 0)
        )
        if n_crowds or not valid.all():
            numbers, count = components(np.where(valid, numbers, -1).view(f"u{numbers.itemsize}"))
            sizes = _sizes(numbers, count)
        least = self.min_size
        kept = sizes >= (_SPECK_SHARE * _typical_size(sizes, inside.ndim) if least is None else least)
        renumbered = np.where(kept, np.cumsum(kept) - 1, -1).astype(numbers.dtype)
        return Found(look_up(numbers, renumbered, numbers), int(kept.sum()), n_crowds, n_doubtful)

    def _split_crowds(
        self, numbers: np.ndarray, sizes: np.ndarray, inside: np.ndarray, valid: np.ndarray, read: Reader
    ) -> tuple[int, int]:
        """Give new numbers, in place, to the peaks of each crowd. Returns the last two counts of `Found`."""
        count, n_crowds, n_doubtful = len(sizes), 0, 0
        order = np.argsort(-sizes, kind="stable")
        typical = _typical_size(sizes[order[1:]], inside.ndim)
        widths = ball_diameters(np.append(sizes, typical) * math.prod(self.spacing), inside.ndim)
        for number in order[:_MOST_CROWDS]:
            is_huge = sizes[number] > _CROWD_SIZE * typical
            is_large = is_huge or sizes[number] > _DOUBTFUL_SHARE * sizes.sum()
            if not is_large or widths[number] < _LEAST_CROWD_WIDTH:
                break
            box = box_around(numbers == number)
            own, ground = numbers[box] == number, ~inside[box]
            if not ((own & valid[box]).any() and (ground & valid[box]).any()):
                continue
            sigma = max(_SMOOTHING * float(widths[-1]) if is_huge else 0, _LEAST_SMOOTHING)
            parts, tops = peaks_of(contrast(read(box), own, ground, valid[box]), own, self.spacing, sigma)
            has_many = len(tops) >= _FEWEST_PEAKS
            # Necks may have cut a crowd into pieces, so after the first, fewer peaks are enough.
            if is_huge and (has_many or (n_crowds and len(tops) > 1)) and np.median(tops) > _STANDING_OUT:
                np.copyto(numbers[box], np.where(parts < 0, -1, parts + count), where=own)
                count, n_crowds = count + len(tops), n_crowds + 1
            else:
                n_doubtful += has_many
        return n_crowds, n_doubtful

    def _filled(self, inside: np.ndarray) -> np.ndarray:
        """Add the background that does not reach the image's edge, but for gaps between objects to split."""
        pockets, count = _connected(~inside)
        is_hole = ~on_edge(pockets, count)
        if not is_hole.any():
            return inside
        filled = look_up(pockets, is_hole.view(np.uint8), np.empty(inside.shape, np.uint8)) != 0
        if self.split:
            pixels = np.flatnonzero(filled & ~inside)
            filled.reshape(-1)[self._gaps(inside, pixels, pockets.reshape(-1)[pixels])] = False
        return filled

    def _gaps(self, inside: np.ndarray, pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
        """Those of the flat `pixels`, each in one of `holes`, whose hole several round bodies surround."""
        bodies, is_round = self._bodies(inside)
        # No hole is on the image's edge, so its pixels have all their neighbors.
        steps = np.array(inside.strides)[np.array(inside.shape) > 1]
        around = bodies.reshape(-1)[pixels[:, None] + np.concatenate([steps, -steps])]
        touching, touched = np.broadcast_to(holes[:, None], around.shape)[around >= 0], around[around >= 0]
        is_between = np.bincount(touching, is_round[touched]) > _ROUND_BORDER * np.bincount(touching)
        n_around = np.bincount(np.unique(touching * np.int64(len(is_round)) + touched) // len(is_round))
        return pixels[(is_between & (n_around >= _AROUND_GAP))[holes]]

    def _bodies(self, inside: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The parts between deep necks, and whether each is round."""
        relief = relief_of(inside, self.spacing)
        bodies, count = split_objects(relief, self.spacing, _DEEP_NECK_DEPTH)
        radii = np.zeros(count, np.float32)
        np.maximum.at(radii, bodies[inside], without_rim(relief)[inside])
        widths = ball_diameters(_sizes(bodies, count) * math.prod(self.spacing), inside.ndim)
        return bodies, (widths < _ROUND * 2 * radii) & (radii > _LEAST_RADIUS)


def on_edge(numbers: np.ndarray, count: int) -> np.ndarray:
    """Whether each number occurs on the image's edge. An axis of one pixel has no edges."""
    found = np.zeros(count + 1, bool)
    for axis in [axis for axis, length in enumerate(numbers.shape) if length > 1] or [0]:
        found[numbers.take([0, -1], axis)] = True
    return found[:-1]


def _connected(inside: np.ndarray) -> tuple[np.ndarray, int]:
    # False wraps around to the largest value, which `components` leaves out.
    return components(inside.view(np.uint8) - np.uint8(1))


def _typical_size(sizes: np.ndarray, n_axes: int) -> int:
    """The median size, weighted so that neither many specks nor one huge object decide it."""
    if not len(sizes):
        return 0
    sizes = np.sort(sizes)
    weights = np.cumsum(np.minimum(sizes, _CLEAR_WIDTH**n_axes) ** 2)
    return int(sizes[np.searchsorted(weights, weights[-1] / 2)])


def _sizes(numbers: np.ndarray, count: int) -> np.ndarray:
    return sizes_of(numbers, count).astype(np.int64)
