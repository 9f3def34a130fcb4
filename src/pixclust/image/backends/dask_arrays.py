"""The back end for Dask arrays: the same work on each chunk, wherever the chunk is."""

import functools
import itertools
import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import dask
import dask.array as da
import dask.threaded
import numpy as np

from pixclust.errors import DataError
from pixclust.image.backends.arrays import Arrays
from pixclust.image.backends.windowed import Piece, Windowed, result_type
from pixclust.image.image import Image, Raster, Window, extent, whole, windows

T = TypeVar("T")

#: A Dask array. It stands in for a NumPy array, but is no subclass of one.
Chunked: TypeAlias = Any

#: How many partial results one task merges.
_FAN_IN = 16

#: A file is cut into chunks of about this size, on which the scheduler's millisecond per task is small.
_CHUNK_BYTES = 32 << 20

# A forked child inherits Dask's pool without its threads, and would wait on it for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(dask.threaded, "default_pool", None))


class DaskArrays(Arrays):
    """The arguments that `Arrays` takes as NumPy arrays are Dask arrays here, and so are the results."""

    def tile_shape(self, raster: Chunked, n_axes: int) -> tuple[int, ...]:
        return tuple(raster.chunksize[:n_axes])

    def keeps_results(self, raster: Chunked) -> bool:
        return False

    def mapped(
        self, raster: Chunked, n_axes: int, function: Callable[..., np.ndarray], *others: Raster
    ) -> Raster:
        shape, dtype = result_type(function, n_axes, raster, *others)
        axes, added = tuple(range(n_axes)), dict(enumerate(shape[n_axes:], n_axes))
        arguments = []
        for number, part in enumerate((raster, *others)):
            channels = [-1 - number] * (len(part.shape) - n_axes)  # An index that the result lacks.
            chunks = (*raster.chunks[:n_axes], *[-1] * len(channels))
            arguments += [_chunked(part, chunks, n_axes), (*axes, *channels)]
        meta = np.empty((0,) * len(shape), dtype)
        return da.blockwise(
            function, (*axes, *added), *arguments, new_axes=added, concatenate=True, meta=meta
        )

    def concatenated(self, layers: Sequence[Raster]) -> Raster | None:
        return (
            da.concatenate(layers, axis=-1) if all(isinstance(layer, da.Array) for layer in layers) else None
        )

    def on_whole(self, raster: Chunked, function: Callable[[np.ndarray], np.ndarray]) -> Raster:
        # One worker takes the whole array. The result is kept, or each window that is saved or shown
        # would compute all of it again.
        return raster.rechunk(-1).map_blocks(function, meta=raster._meta).rechunk(raster.chunks).persist()

    def search_windows(self, parts: list[Window], shape: tuple[int, ...]) -> list[Window]:
        # After one try, all workers search the rest at once.
        return [parts[0], whole(shape)]

    def any_of(self, flags: Iterable[np.bool_]) -> bool:
        # A sum is one computation, so no chunk is read twice.
        return bool(sum(flags))

    def is_full(self, values: Chunked, top: float) -> bool:
        return bool((values == top).all())  # Dask's `min` fails on an empty chunk.

    def unmasked(self, array: Chunked) -> tuple[np.ndarray, np.ndarray | None]:
        if isinstance(array._meta, np.ma.MaskedArray):
            return da.ma.getdata(array), da.ma.getmaskarray(array)
        return array, None

    def require_memory(self, needed: int, job: str, remedy: str) -> None:
        limits = []
        if distributed := sys.modules.get("distributed"):
            with suppress(ValueError):  # There is no client.
                workers = distributed.default_client().scheduler_info()["workers"].values()
                limits = [worker["memory_limit"] for worker in workers if worker["memory_limit"]]
        if not limits:
            super().require_memory(needed, job, remedy)
        elif needed > min(limits):
            raise DataError(
                f"{job} needs the whole image in the memory of one worker: {needed / 1e9:.1f} GB, "
                f"but a worker has {min(limits) / 1e9:.1f}. {remedy}"
            )

    def map(
        self,
        data: Chunked,
        masks: Sequence[Raster],
        work: Callable[[Piece], np.ndarray],
        dtype: np.dtype,
        channels: tuple[int, ...],
        halo: tuple[int, ...],
    ) -> Raster:
        data, mask = _aligned(data, masks)
        depth = dict(enumerate(halo))
        # Each axis's indices are chunked and overlapped like the pixels, so a chunk knows where it lies.
        rulers = [da.arange(sum(sizes), chunks=(sizes,)) for sizes in data.chunks[:-1]]
        if any(halo):
            rulers = [
                da.overlap.overlap(ruler, reach, "none") for ruler, reach in zip(rulers, halo, strict=True)
            ]
            data = da.overlap.overlap(data, depth, "none")
            mask = None if mask is None else da.overlap.overlap(mask, depth, "none")
        axes = tuple(range(len(halo)))
        added = dict(enumerate(channels, len(axes) + 1))
        result = da.blockwise(
            functools.partial(_visit_at, work),
            (*axes, *added),
            *(data, (*axes, len(axes))),
            *(mask, None if mask is None else axes),
            *(part for axis, ruler in enumerate(rulers) for part in (ruler, (axis,))),
            new_axes=added,
            concatenate=True,
            meta=np.empty((0,) * (len(axes) + len(added)), dtype),
            name=f"pixclust-{np.random.default_rng().bytes(16).hex()}",
        )
        return da.overlap.trim_internal(result, depth, "none") if any(halo) else result

    def fold(
        self,
        data: Chunked,
        masks: Sequence[Raster],
        work: Callable[[Piece], T],
        merge: Callable[[list[T]], T],
        cut: Callable[[], list[Window]],
        stage: str,
    ) -> T:
        """Merge the chunks' results in a tree. Only the root comes back."""
        data, mask = _aligned(data, masks)
        edges = [itertools.pairwise([0, *itertools.accumulate(sizes)]) for sizes in data.chunks[:-1]]
        places = list(itertools.product(*([slice(*pair) for pair in axis] for axis in edges)))
        flags = [None] * len(places) if mask is None else mask.to_delayed().flat
        visit, join = dask.delayed(functools.partial(_visit, work)), dask.delayed(merge)
        parts = [visit(*chunk) for chunk in zip(places, data.to_delayed().flat, flags, strict=True)]
        while len(parts) > 1:
            parts = [join(parts[start : start + _FAN_IN]) for start in range(0, len(parts), _FAN_IN)]
        # Dask's own thread pool refuses work once the main script has ended.
        is_late = not threading.main_thread().is_alive() and not dask.config.get("scheduler", None)
        result: T = parts[0].compute(scheduler="synchronous" if is_late else None)
        return result


DASK_ARRAYS = DaskArrays()


def as_dask(image: Image) -> Image:
    """The image as a Dask array. Workers read their own chunks of a large file, at the same path."""
    if isinstance(image.data, da.Array):
        return image
    size = _CHUNK_BYTES // (image.data.shape[-1] * image.dtype.itemsize)
    chunks = extent(
        windows(image.shape, size, Windowed[Raster]().tile_shape(image.data, len(image.shape)))[0]
    )
    return replace(image, data=_chunked(image.data, (*chunks, -1), len(chunks)))


def _visit(work: Callable[[Piece], T], window: Window, pixels: np.ndarray, mask: np.ndarray | None) -> T:
    return work(Piece(window, np.asarray(pixels), None if mask is None else np.asarray(mask, bool)))


def _visit_at(
    work: Callable[[Piece], T], pixels: np.ndarray, mask: np.ndarray | None, *rulers: np.ndarray
) -> T:
    return _visit(work, tuple(slice(int(ruler[0]), int(ruler[-1]) + 1) for ruler in rulers), pixels, mask)


def _aligned(data: Chunked, masks: Sequence[Raster]) -> tuple[Chunked, Chunked]:
    """The pixels with all bands in each chunk and no chunk empty, and the masks as one, cut the same way."""
    chunks = tuple(tuple(size for size in sizes if size) for sizes in data.chunks[:-1])
    masks = [_chunked(mask, chunks, len(chunks)) for mask in masks]
    return data.rechunk((*chunks, -1)), functools.reduce(da.logical_and, masks) if masks else None


def _chunked(raster: Raster, chunks: tuple, n_axes: int) -> Chunked:
    if isinstance(raster, da.Array):
        return raster.rechunk(chunks)
    if isinstance(raster, np.ndarray):
        return da.from_array(raster, chunks, name=False)
    meta = np.empty((0,) * len(raster.shape), raster.dtype)
    chunks = da.core.normalize_chunks(chunks, raster.shape)
    return da.map_blocks(functools.partial(_fetch, raster, n_axes), chunks=chunks, meta=meta)


def _fetch(raster: Raster, n_axes: int, block_info: dict) -> np.ndarray:
    return raster[tuple(slice(*ends) for ends in block_info[None]["array-location"][:n_axes])]
