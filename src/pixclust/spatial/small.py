"""Small regions join the neighbor with which they share the longest border."""

from typing import NamedTuple

import numpy as np

from pixclust.runtime.disjoint_sets import root_of
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import LANES, bitmask, first_bit, load
from pixclust.spatial.components import STEP_PIXELS, components, look_up, sizes_of
from pixclust.spatial.graph import strides_of

#: Peak memory per pixel, reached when every pixel is its own region.
BYTES_PER_PIXEL = 32


class _Regions(NamedTuple):
    """The state of merging. The pixels of the small regions are *members*, and no others are ever visited.

    The members of each region form a circular linked list, called its ring.

    Attributes:
        numbers: for each pixel, its original region.
        pixels, rings, ways: for each member, its place, the next in its ring, and a bit for each of `steps`
            that stays within the image.
        firsts, sizes, parents, labels: for each region, one of its members or -1, its size, its parent in
            the union-find forest, and its label.
        borders, neighbors: scratch space, for the length that each region shares with the one being merged,
            and for a list of those that share any.
        steps: from a pixel to its neighbors, back and forth along each axis.
        least: the size from which a region is not small.
    """

    numbers: np.ndarray
    pixels: np.ndarray
    rings: np.ndarray
    ways: np.ndarray
    firsts: np.ndarray
    sizes: np.ndarray
    parents: np.ndarray
    borders: np.ndarray
    neighbors: np.ndarray
    labels: np.ndarray
    steps: np.ndarray
    least: int


def without_small_regions(labels: np.ndarray, min_region: int, frames: bool = False) -> np.ndarray:
    """Merge each region of fewer than `min_region` pixels into a neighbor, if it has one.

    Smaller regions go first. Nodata, the largest value of the type, stays and is nobody's neighbor.
    """
    regions = _merged(labels, min_region, frames)
    return look_up(regions.numbers, regions.labels[regions.parents], np.empty(labels.shape, labels.dtype))


def large_components(labels: np.ndarray, min_region: int) -> tuple[np.ndarray, int]:
    """The `components` of what `without_small_regions` gives, in half the time and memory."""
    regions = _merged(labels, min_region, False)
    # The regions are in reading order, so each root takes its place from the first that it holds.
    firsts = np.full(len(regions.parents), len(regions.parents))
    np.minimum.at(firsts, regions.parents, order := np.arange(len(firsts)))
    is_first = firsts[regions.parents] == order
    renumbered = (is_first.cumsum() - 1)[firsts[regions.parents]].astype(regions.numbers.dtype)
    return look_up(regions.numbers, renumbered, regions.numbers).reshape(labels.shape), int(is_first.sum())


def _merged(labels: np.ndarray, min_region: int, frames: bool) -> _Regions:
    """The final state, in which each region's parent is its root."""
    labels, min_region = np.ascontiguousarray(labels), min(min_region, labels.size)
    numbers, count = components(labels, frames)
    sizes, index = sizes_of(numbers, count), numbers.dtype
    steps = np.array([sign * stride for stride in strides_of(labels.shape)[frames:] for sign in (-1, 1)])
    n_members = int(sizes.sum(where=sizes < min_region))
    regions = _Regions(
        numbers.reshape(-1),
        np.empty(n_members, index),
        np.empty(n_members, index),
        np.empty(n_members, np.min_scalar_type((1 << len(steps)) - 1)),
        np.full(count, -1, index),
        sizes,
        np.arange(count, dtype=index),
        np.zeros(count, index),
        np.empty(count + 1, index),
        np.empty(count, labels.dtype),
        steps,
        int(min_region),
    )
    lines, shape = labels.reshape(-1, labels.shape[-1]), np.array(labels.shape[frames:])
    step, n_members = max(1, STEP_PIXELS // shape[-1]), 0
    for row in range(0, len(lines), step):
        n_members = _thread_rings(regions, lines[row : row + step], row * int(shape[-1]), shape, n_members)
    # The size limit doubles each round, so that smaller regions go first without any sorting.
    limit = 1
    while limit < min_region:
        limit, region = min(2 * limit, regions.least), 0
        while region < count:
            region = _absorb(regions, limit, region)
    _point_to_roots(regions.parents)
    return regions


@kernel
def _thread_rings(regions: _Regions, lines: np.ndarray, origin: int, shape: np.ndarray, count: int) -> int:
    """Note the labels of these lines of pixels, and add their members to the `count` there are."""
    width, last_axis = lines.shape[1], len(shape) - 1
    for line in range(len(lines)):
        first, across = origin + line * width, 0
        for axis in range(last_axis):
            across |= _ways(first // regions.steps[2 * axis + 1] % shape[axis], shape[axis]) << 2 * axis
        numbers, start = regions.numbers[first : first + width], 0
        for part in range(0, width, LANES):
            ends = bitmask(load(numbers, part) != load(numbers, min(part + 1, width - 1)))
            ends |= 1 << width - 1 - part if width - part <= LANES else 0
            while ends:
                stop, region = part + first_bit(ends) + 1, np.uint64(numbers[start])
                ends &= ends - 1
                if numbers[start] >= 0:
                    regions.labels[region] = lines[line, start]
                    if regions.sizes[region] < regions.least:
                        for x in range(start, stop):
                            regions.pixels[count], regions.rings[count] = first + x, count + 1
                            regions.ways[count] = across | _ways(x, width) << 2 * last_axis
                            count += 1
                        regions.rings[count - 1] = count - (stop - start)
                        if regions.firsts[region] < 0:
                            regions.firsts[region] = count - (stop - start)
                        else:
                            _splice(regions.rings, regions.firsts[region], count - 1)
                start = stop
    return count


@inline
def _ways(place: int, length: int) -> int:
    return int(place > 0) | int(place < length - 1) << 1


@inline
def _splice(rings: np.ndarray, one: int, other: int) -> None:
    rings[one], rings[other] = rings[other], rings[one]


@kernel
def _absorb(regions: _Regions, limit: int, region: int) -> int:
    """Merge regions smaller than `limit`, from `region` on, for about `STEP_PIXELS`. Return the next one."""
    sizes, parents, borders = regions.sizes, regions.parents, regions.borders
    work = 0
    while region < len(sizes) and work < STEP_PIXELS:
        if parents[region] == region and sizes[region] < limit:
            size, member, best = sizes[region], np.uint64(regions.firsts[region]), -1
            work, n_neighbors = work + size, 0
            for _ in range(size):
                pixel, ways = regions.pixels[member], regions.ways[member]
                for way, step in enumerate(regions.steps):
                    other = _neighbor(regions, pixel + step * (ways >> way & 1), region)
                    if other >= 0:
                        regions.neighbors[np.uint64(n_neighbors)] = other
                        n_neighbors += borders[other] == 0
                        borders[other] += 1
                        if best < 0 or (borders[other], sizes[other]) > (borders[best], sizes[best]):
                            best = other
                member = np.uint64(regions.rings[member])
            if best >= 0:
                _join(regions, region, best, regions.neighbors[:n_neighbors])
        region += 1
    return region


@inline
def _neighbor(regions: _Regions, pixel: int, region: int) -> int:
    """The root of a pixel's region, or -1 if that is `region`, as after a step that the edge prevents."""
    number = regions.numbers[np.uint64(pixel)]
    root = root_of(regions.parents, number) if number >= 0 else -1
    return -1 if root == region else root


@inline
def _join(regions: _Regions, region: int, best: int, neighbors: np.ndarray) -> None:
    """Merge a region into `best`. Its other neighbors with that label now touch `best`, so they merge too."""
    for other in neighbors:
        regions.borders[other] = 0
        if other != best and regions.labels[other] == regions.labels[best]:
            _adopt(regions, best, other)
    _adopt(regions, best, region)


@inline
def _adopt(regions: _Regions, parent: int, child: int) -> None:
    regions.parents[child] = parent
    regions.sizes[parent] += regions.sizes[child]
    if regions.sizes[parent] < regions.least:
        _splice(regions.rings, regions.firsts[parent], regions.firsts[child])


@kernel
def _point_to_roots(parents: np.ndarray) -> None:
    for region in range(len(parents)):
        parents[region] = root_of(parents, region)
