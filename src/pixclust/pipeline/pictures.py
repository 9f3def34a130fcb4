"""Any gray or color image as frames of packed pixels, so that one set of kernels serves them all.

A *packed* color is a uint32 whose bytes are red, green, blue and opacity. All that is fully transparent is 0.
"""

from collections.abc import Iterator

import numpy as np

from pixclust.color.spaces import white_level
from pixclust.errors import DataError
from pixclust.image.blocks import Block
from pixclust.image.image import Image, Window, windows
from pixclust.image.rasters import WINDOW_PIXELS, require_memory, tile_shape_of
from pixclust.image.scene import Scene
from pixclust.image.selection import band_numbers
from pixclust.io.arrays import ChannelAxis
from pixclust.io.reading import as_image
from pixclust.io.types import ImageLike
from pixclust.pipeline.inputs.units import FLOAT_OVERSHOOT
from pixclust.runtime.kernel import kernel
from pixclust.runtime.lanes import LANES, cast, highest, load, splat, store, where
from pixclust.runtime.threads import parallel_map

CLEAR = np.uint32(0)

#: Packed colors from here up are opaque.
OPAQUE = np.uint32(0xFF00_0000)

BLACK, WHITE = OPAQUE, np.uint32(0xFFFF_FFFF)

#: Memory for quantizing a frame: 4 bytes packed, 1 as indices, and 2 while those are compressed.
_BYTES_PER_PIXEL = 7


def open_picture(source: ImageLike, channel_axis: ChannelAxis = "auto") -> Image:
    """The image, if it has colors to reduce."""
    image = open_bands(source, channel_axis)
    if image.dtype.kind in "iu" and image.dtype.name not in ("uint8", "uint16"):
        raise DataError(
            f"Cannot tell which {image.dtype} value of {image.name} is white. "
            "Convert it to uint8, uint16 or floats from 0 to 1; or quantize it with stretch=True (--stretch)."
        )
    return image


def open_bands(source: ImageLike, channel_axis: ChannelAxis = "auto") -> Image:
    """The image, if it has the shape of a picture. Its values may be on any scale."""
    image = as_image(source, channel_axis, fourth_is_alpha=True)
    if image.n_bands not in (1, 3):
        numbers = band_numbers(image)
        example = ",".join(map(str, numbers[2::-1] if len(numbers) > 2 else numbers[:1]))
        alpha = " If the last is opacity, say alpha=True (--alpha)." * (image.n_bands in (2, 4))
        raise DataError(
            f"{image.name} has {image.n_bands} bands, but a picture has 1 or 3. Choose them with "
            f"pixclust.read(image, bands=[{example}]) (--bands {example}).{alpha}"
        )
    if len(image.shape) > 2 + image.frames:
        raise DataError(
            f"{image.name} is a volume. To animate it, pass an array as list(array), "
            'or read a file with stack="frames" (--stack frames).'
        )
    require_memory(_BYTES_PER_PIXEL * image.size // count_frames(image), "Quantizing")
    return image


def count_frames(image: Image) -> int:
    return image.shape[0] if image.frames else 1


def packed_frames(image: Image) -> Iterator[np.ndarray]:
    """Yield each frame as (height, width) packed pixels. Those that are nodata or masked are transparent."""
    scene = Scene.of(image)
    for index in range(count_frames(image)):
        yield _packed_frame(scene, (slice(index, index + 1),) if image.frames else ())


def packed(channels: np.ndarray) -> np.ndarray:
    """Pack (n, 3) or (n, 4) bytes."""
    rgba = np.full((len(channels), 4), 255, np.uint8)
    rgba[:, : channels.shape[1]] = channels
    return np.where(rgba[:, 3], rgba.view(np.uint32)[:, 0], CLEAR)


def unpacked(colors: np.ndarray) -> np.ndarray:
    """View packed colors as (..., 4) bytes."""
    return np.ascontiguousarray(colors)[..., None].view(np.uint8)


def distinct(*colors: np.ndarray) -> np.ndarray:
    """The packed colors of all the arrays, once each and rising."""
    # Without the counts, NumPy hashes, which is slower, and imports masked arrays, which takes 6 ms.
    return np.unique(np.concatenate(colors), return_counts=True)[0]


def among(colors: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which packed colors are among a few others. `np.isin` would sort them all."""
    others = np.sort(others)
    return others.searchsorted(colors, "right") > others.searchsorted(colors)


def hardened(colors: np.ndarray) -> np.ndarray:
    """Make the packed colors that are at least half opaque wholly so, and the rest transparent."""
    return np.where(colors >> 31, colors | OPAQUE, CLEAR)


def _packed_frame(scene: Scene, leading: Window) -> np.ndarray:
    image = scene.image
    frame = np.empty(image.shape[-2:], np.uint32)
    scale = np.float32(255 / white_level(image.dtype))

    def fill(window: Window) -> None:
        piece = scene.piece(leading + window)
        block, valid = scene.validity.block(piece.pixels, piece.mask)
        is_whole_rows = window[1] == slice(0, frame.shape[1])
        out = frame[window] if is_whole_rows else np.empty_like(frame[window])
        reach = _pack(block, valid, scale, image.alpha, out.reshape(-1))
        if reach > 255 * (0.5 + FLOAT_OVERSHOOT) and not image.picture:
            raise DataError(
                f"The values of {image.name} are far outside 0 to 1, the range of a picture of floats. "
                "Scale them, or quantize with stretch=True (--stretch)."
            )
        if not is_whole_rows:
            frame[window] = out

    tiles = tile_shape_of(image.data, len(image.shape))
    parallel_map(fill, windows(frame.shape, WINDOW_PIXELS, tiles and tiles[-2:]))
    return frame


@kernel
def _pack(block: Block, valid: np.ndarray, scale: np.float32, alpha: bool, out: np.ndarray) -> float:
    """Return how far the farthest valid value lies from middle gray, in 8-bit levels."""
    reach = splat(np.float32(0))
    for start in range(0, block.size, LANES):
        counts = load(valid, start) != 0 if len(valid) else reach >= 0
        color = splat(np.uint32(0 if alpha else OPAQUE))
        for channel in range(3 + alpha):
            band = block.n_bands if channel == 3 else min(channel, block.n_bands - 1)
            level = where(counts, cast(block.read(block, start, band), np.float32) * scale, 0)
            reach = max(reach, abs(level - 127.5))
            color |= cast(cast(min(max(level, 0), 255) + 0.5, np.int32), np.uint32) << 8 * channel
        store(out, start, where(counts & (color >> 24 != 0), color, 0))
    return highest(reach)
