"""What `quantize` returns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, BinaryIO, TypedDict, Unpack

import numpy as np

from pixclust.checks import whole_number
from pixclust.color.names import hex_code
from pixclust.errors import DataError
from pixclust.image.image import Image, Timing
from pixclust.image.paint import paint
from pixclust.image.rasters import require_memory
from pixclust.io.files.atomic import Target
from pixclust.io.formats.table import FORMATS
from pixclust.io.reading import read
from pixclust.io.writing import check_limits, timing_of
from pixclust.pipeline.pictures import packed_frames
from pixclust.quantizing import saving
from pixclust.quantizing.animation.holding import mapped_frames
from pixclust.quantizing.options import Colors, Options
from pixclust.quantizing.planning import Plan
from pixclust.runtime.properties import cached_property

if TYPE_CHECKING:
    import PIL.Image

    from pixclust.quantizing.animation.footage import Footage

#: An animation file with more pixels than this is mapped as it is saved, a frame at a time.
_HELD_PIXELS = 8 << 20


@dataclass(frozen=True, eq=False, repr=False)
class Quantized:
    """A picture or an animation as indices into a palette.

    Attributes:
        image: what was quantized: after any stretching, and in the gamut of `profile`.
    """

    image: Image
    _plan: Plan
    _options: Options
    #: The indices, or None if the pixels are mapped whenever they are needed.
    _held: np.ndarray | None = None
    #: No pixel changed and no palette was prescribed, so the input file may stand for the result.
    _is_unchanged: bool = False
    #: That file, if it is a PNG.
    _original: bytes | None = None
    #: How the frames are drawn, if they are filmed.
    _footage: "Footage | None" = None
    #: Other pictures have the same palette.
    _is_shared: bool = False
    #: A file that was made while meeting a size, after the options that it was made with.
    _written: tuple[tuple[saving.Encoding, Timing | None], bytes] | None = None

    @classmethod
    def of(cls, image: Image, plan: Plan, options: Options, footage: "Footage | None" = None) -> "Quantized":
        """Map `image` now, unless it is filmed, or a long animation in a file."""
        if footage and isinstance(image.data, np.ndarray):  # The caller may change the array before saving.
            image = replace(image, data=image.data.copy())
        lazy = cls(image, plan, options, _footage=footage)
        is_held = not image.frames or isinstance(image.data, np.ndarray) or image.size <= _HELD_PIXELS
        return replace(lazy, _held=lazy.indices) if is_held and not footage else lazy

    def no_larger_than(self, source: object) -> "Quantized":
        """This result, saving no larger a PNG than `source`: the path or bytes that it was read from.

        That holds only for a PNG that already fits. `quantize` does this itself when it is given the file.
        """
        return (
            replace(self, _original=saving.png_original(source, self.image)) if self._is_unchanged else self
        )

    @cached_property
    def indices(self) -> np.ndarray:
        """uint8, (height, width) or (frames, height, width)."""
        if self._held is not None:
            return self._held
        return _stacked(self.image, self.frames()) if self.image.frames else next(self.frames())

    @cached_property
    def palette(self) -> np.ndarray:
        """(K, 3) uint8 sRGB, or (K, 4) if any entry is not opaque."""
        palette = self._plan.shown
        return palette[:, : 3 + (palette[:, 3] < 255).any()].copy()

    @property
    def profile(self) -> bytes | None:
        """The ICC profile of a picture whose wide gamut, such as Display P3, was kept; otherwise None."""
        return self._plan.profile

    @property
    def stored_palette(self) -> np.ndarray:
        """The palette in the gamut of `profile`, as PNG and WebP store it. Without one, `palette` itself."""
        return self._plan.palette[:, : self.palette.shape[1]].copy() if self.profile else self.palette

    @property
    def quality(self) -> float:
        """From 0 to 100, on the scale of the option. 100 means that no pixel differs from its file."""
        return self._plan.quality

    @property
    def fits(self) -> bool:
        """Whether the palette holds every color of the picture, once that is in 8 bits."""
        return self._plan.fits

    @property
    def timing(self) -> Timing | None:
        """An animation's `durations` in milliseconds, and how many times it `plays` (0 is for ever)."""
        return timing_of(self.image)

    def frames(self) -> Iterator[np.ndarray]:
        """Yield the (height, width) indices of each frame, without holding them all."""
        if self._held is not None:
            return iter(self._held.reshape(-1, *self._held.shape[-2:]))
        if self._footage:
            return self._footage.indices(self.image)
        if self.image.frames:
            return mapped_frames(self.image, self._plan.mapper)
        return map(self._plan.mapper.indices, packed_frames(self.image))

    def render(self) -> np.ndarray:
        """Each pixel in its entry's color: `palette[indices]`."""
        return paint(self.indices, self.palette)

    def to_pil(self) -> "PIL.Image.Image | list[PIL.Image.Image]":
        """A Pillow image of mode "P"; for an animation, a list of them with `info["duration"]` set."""
        pictures = [saving.as_pillow(frame, saving.rgba(self.stored_palette)) for frame in self.frames()]
        known = {"icc_profile": self.profile, "dpi": self.image.dpi}
        for picture in pictures:
            picture.info.update({key: value for key, value in known.items() if value})
        if self.timing is None:
            return pictures[0]
        for picture, duration in zip(pictures, self.timing.durations, strict=True):
            picture.info["duration"] = duration
        return pictures

    def save(
        self,
        path: Target,
        format: str | None = None,
        *,
        matte: Colors | None = None,
        level: int | None = None,
        duration: float | Iterable[float] | None = None,
        plays: int | None = None,
        size: int | None = None,
        max_bytes: int | None = None,
    ) -> int:
        """Write an indexed PNG or APNG, a GIF, a lossless WebP or a BMP. An existing file is replaced.

        Args:
            path: a file name, or a stream that takes bytes.
            format: "png", "gif", "webp" or "bmp", to overrule the name. A stream gets PNG by default.
            matte: for GIF and BMP, the color that partly transparent pixels are blended with. Without it, GIF
                makes those less than half opaque transparent and the rest opaque; BMP blends with white.
            level: for PNG, how hard to compress, from 1 to 12. By default 7, and 10 for a small picture.
            duration: the milliseconds of every frame, or of each, in place of the animation's own.
            plays: how many times the animation plays; 0 is for ever.
            size: the most bytes. If the file would be larger, the best-looking one that fits is written, with
                the same dimensions and duration. If none does, a `DataError` says how small it can get.
            max_bytes: if the file would be larger, write nothing and raise a `DataError`.

        Returns:
            The size of the file in bytes.
        """
        most = None if max_bytes is None else whole_number("max_bytes", max_bytes, 0)
        encoding = saving.Encoding.of(path, format, matte, level)
        timing = saving.retimed(self.image, duration, plays)
        write = partial(self.within(size, encoding, timing)._write, encoding, timing)
        return saving.save(path, encoding.format, self.image, write, most)

    def within(self, size: int | None, encoding: saving.Encoding, timing: Timing | None) -> "Quantized":
        """The finest result whose file has at most `size` bytes. `save` does this itself."""
        check_limits(FORMATS[encoding.format], self.image)
        if size is None:
            return self
        from pixclust.quantizing.sizing.ladders import ladder_for
        from pixclust.quantizing.sizing.search import Trials, search

        size = whole_number("size", size, 1)
        trials = Trials[Quantized](size, lambda each, stream: each._write(encoding, timing, stream))
        if (first := trials.measure(self)) > size:
            ladder = ladder_for(self.image, self._plan, self._options, self._is_shared)

            def measure(number: int) -> int:
                plan, footage = ladder.step(number)
                return trials.measure(Quantized(self.image, plan, self._options, _footage=footage))

            search(measure, ladder.n_steps, first, size)
        result, content = trials.best(self.image, encoding.format)
        return replace(result, _written=((encoding, timing), content))

    def _write(self, encoding: saving.Encoding, timing: Timing | None, stream: BinaryIO) -> None:
        if self._written and self._written[0] == (encoding, timing):
            stream.write(self._written[1])
            return
        if self._footage and timing and encoding.format == "gif":
            from pixclust.io.formats.gif import write_coded_gif

            write_coded_gif(stream, partial(self._footage.coded, self.image), timing)
            return
        profile = self.profile if encoding.format in saving.WITH_PROFILE else None
        palette = saving.rgba(self.stored_palette if profile else self.palette)
        saving.write_indices(
            stream, encoding, self.frames(), palette, profile, self.image, timing, self._original
        )

    def __repr__(self) -> str:
        shape, k = "x".join(map(str, self.image.shape)), len(self.palette)
        return (
            f"<Quantized {self.image.name} ({shape}): {k} color{'s' * (k > 1)}, quality {int(self.quality)}>"
        )

    def _repr_html_(self) -> str:
        from pixclust.io.notebook import PREVIEW_SIDE, html_card

        frame = next(self.frames())
        picture = saving.as_pillow(frame, saving.rgba(self.palette)).convert("RGBA")
        picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
        return html_card(
            np.asarray(picture), repr(self)[1:-1], [(hex_code(color),) * 2 for color in self.palette]
        )


class SaveKeywords(TypedDict, total=False):
    """The keywords of `Quantized.save`."""

    matte: Colors | None
    level: int | None
    duration: float | Iterable[float] | None
    plays: int | None
    size: int | None
    max_bytes: int | None


class QuantizedList(list[Quantized]):
    """Pictures that share one palette. If they are of one size, they are also the frames of an animation."""

    @property
    def palette(self) -> np.ndarray:
        return self[0].palette

    @property
    def indices(self) -> np.ndarray:
        """(frames, height, width), as `save` writes them: a pixel that stands still keeps its entry."""
        return self._animation().indices

    def render(self) -> np.ndarray:
        """`palette[indices]`."""
        return self._animation().render()

    def save(self, path: Target, format: str | None = None, **options: Unpack[SaveKeywords]) -> int:
        """Write them as the frames of an animation. The options are those of `Quantized.save`."""
        return self._animation().save(path, format, **options)

    def _animation(self) -> Quantized:
        if any(each._plan is not self[0]._plan for each in self):
            raise DataError("The frames of an animation must have been quantized together.")
        frames = read([each.image for each in self], stack="frames")
        return Quantized(frames, self[0]._plan, self[0]._options)


def _stacked(image: Image, frames: Iterator[np.ndarray]) -> np.ndarray:
    require_memory(image.size, "An array of all the frames", "Use frames() or save().")
    return np.fromiter(frames, np.dtype((np.uint8, image.shape[1:])), image.shape[0])
