"""One input of a batch: its image, its mask and its outputs."""

import os
import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial

from pixclust.cli.batches.guard import Guard
from pixclust.cli.batches.inputs import PIPE, Identity, Input, identity_of, piped
from pixclust.cli.batches.masks import Masks, open_mask
from pixclust.cli.batches.naming import Naming
from pixclust.cli.groups import Reading
from pixclust.cli.text import outcome
from pixclust.errors import DataError, OptionError
from pixclust.image.image import Image
from pixclust.image.places import ground_of
from pixclust.io.files.atomic import Target, relink
from pixclust.io.reading import read
from pixclust.io.source import TooManyPixelsError
from pixclust.io.types import MaskLike
from pixclust.io.writing import Kind, check_target, default_suffix
from pixclust.limits import MAX_PIXELS
from pixclust.results.saving.legend import SaveOptions
from pixclust.runtime.properties import cached_property
from pixclust.runtime.threads import thread_count, using_threads

#: Images with more pixels are processed one at a time, on all threads, to bound memory.
_LARGE_PIXELS = 1 << 25


class Reader:
    """`pixclust.read`, with the command's reading options."""

    def __init__(self, reading: Reading) -> None:
        self.reading, self.threads = reading, thread_count()
        self._max_pixels = reading.max_pixels or MAX_PIXELS
        self._large = threading.Lock()
        self.read: Callable[..., Image] = partial(
            read, **reading._replace(max_pixels=self._max_pixels)._asdict()
        )

    def read_in_turn(self, path: str, resources: ExitStack) -> Image:
        """Read one file of several. A large one waits its turn, and keeps it until `resources` closes."""
        try:
            # Only a file's reader can tell its size before decoding it, and it does so by refusing.
            image = self.read(path, max_pixels=min(self._max_pixels, _LARGE_PIXELS))
        except TooManyPixelsError:
            image = None
        if image is None or image.size > _LARGE_PIXELS:
            self.wait_turn(resources)
            resources.enter_context(using_threads(self.threads))
        return self.read(path) if image is None else image

    def wait_turn(self, resources: ExitStack) -> None:
        resources.enter_context(self._large)


@dataclass(eq=False)
class Job:
    """An input, with what its batch shares.

    Attributes:
        legend: the `codes` and `colors` that were asked for.
        resources: what the job holds until its work ends.
        saved_as: the main output, once that is claimed.
        original: the input as it was, if the main output is to replace it.
    """

    input: Input
    reader: Reader
    masks: Masks
    naming: Naming
    guard: Guard
    legend: SaveOptions
    resources: ExitStack = field(default_factory=ExitStack)
    saved_as: str | None = None
    original: Identity | None = None

    @property
    def replaces_input(self) -> bool:
        """Whether the main output that was claimed is the input itself."""
        return self.original is not None

    @property
    def has_replaced_input(self) -> bool:
        return self.replaces_input and self.original != identity_of(self.name)

    @property
    def name(self) -> str:
        """The input's path, as typed."""
        return self.input.name

    @property
    def format(self) -> str | None:
        """The `format` to save the main output with: --format, or None."""
        return self.naming.format

    @property
    def save_options(self) -> SaveOptions:
        """The keywords to save labels with: --format, --codes and --colors."""
        return {**self.legend, "format": self.format}

    @cached_property
    def source(self) -> str | list[str] | bytes:
        """What `pixclust.read` takes: a path, the list of a stack, or the bytes that came through a pipe."""
        first, *others = self.input.files
        if others:
            return [first, *others]
        return piped() if first == PIPE else first

    def read(self) -> Image:
        """The image, with the reading options applied."""
        if self.naming.several and identity_of(self.name):  # A named pipe cannot be read twice.
            image = self.reader.read_in_turn(self.name, self.resources)
        else:
            image = self.reader.read(self.source)
        # Only `quantize` claims an image output before reading, and it checks gray levels itself.
        self.check_output(image, keeps_grays=True)
        return image

    def outcome(self, found: str) -> str:
        """One line: the input, any output, and what was `found`."""
        return outcome(self.name, self.saved_as, found)

    def mask_path(self) -> str | None:
        return self.masks.path_for(self.input.stem)

    def mask(self, image: Image) -> MaskLike | None:
        """The library's `mask` for this input's image, or None."""
        return open_mask(self.mask_path(), image, self.masks.values)

    def output(self, suffix: str) -> Target:
        """Claim the main output, before `read`. `suffix` is that of its format if the user names none."""
        self.saved_as = self.naming.main_output(self.input, suffix)
        target = self.guard.claim(self.saved_as, replaces=self.name if self.naming.in_place else None)
        if self.naming.in_place and identity_of(self.saved_as) == identity_of(self.name):
            self.original = identity_of(self.name)
        return target

    def image_output(self, image: Image, kind: Kind) -> Target:
        """Claim the main output, in a format that can hold this kind of result for `image`."""
        if kind != "labels" and self.legend:
            raise OptionError("--codes and --colors are for labels, and cannot apply to a rendered picture.")
        target = self.output(default_suffix(image, kind))
        self.check_output(image, keeps_grays=False)
        try:
            check_target(target, kind, image, self.format)
        except OptionError as error:
            if self.naming.keeps_names and self.naming.several:  # The fault is this file's alone.
                raise DataError(str(error)) from error
            raise
        return target

    def other_output(self, option: str | None, suffix: str, like: Image | None = None) -> Target | None:
        """Claim another file that each input has: the one that `option` names, or one in that folder.

        If it is a raster, it lies where `like` does.
        """
        if option is None:
            return None
        name = self.naming.output_for(option, self.input, suffix)
        target = self.guard.claim(name)
        if like:
            self.guard.claim_sidecars(name, ground_of(like))
        return target

    def restore_links(self) -> None:
        """Give the result to the other names of an input that has been replaced."""
        for link in self.input.hard_links if self.has_replaced_input else ():
            relink(os.path.realpath(self.name), link)

    def check_output(self, image: Image, keeps_grays: bool) -> None:
        """Refuse a claimed main output that would replace measurements or remove a needed sidecar."""
        self.check_loss(image, keeps_grays)
        if self.saved_as:
            self.guard.claim_sidecars(self.saved_as, ground_of(image))

    def check_loss(self, image: Image, keeps_grays: bool) -> None:
        """Refuse to replace an input that holds more than its result would. See `refuse_loss`."""
        if self.original:
            from pixclust.cli.batches.in_place import refuse_loss

            refuse_loss(self.name, image, keeps_grays)
