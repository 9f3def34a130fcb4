"""--mask: one file for every input, or a folder in which each input has its own."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePath

from pixclust.cli.batches.guard import Guard
from pixclust.cli.batches.inputs import find_inputs, names_a_folder
from pixclust.errors import FileError, MissingFileError, OptionError
from pixclust.image.image import Image
from pixclust.io.types import MaskLike


class Masks:
    """Finds each input's mask, and keeps all of them from being overwritten."""

    def __init__(self, path: str | None, values: Sequence[int] | None, guard: Guard) -> None:
        self.path, self.values = path, values
        self._by_stem: dict[PurePath, list[str]] | None = None
        if path is None:
            if values is not None:
                raise OptionError("--mask-values cannot apply without --mask.")
            return
        if not Path(path).exists():
            raise MissingFileError(f"The mask {path} does not exist.")
        files = find_inputs([path])
        guard.protect((file.name for file in files), "a mask")
        if names_a_folder(path):
            self._by_stem = defaultdict(list)
            for file in files:
                self._by_stem[file.stem].append(file.name)

    def path_for(self, stem: PurePath) -> str | None:
        """The mask of the input with this subfolder and stem."""
        if self._by_stem is None:
            return self.path
        matches = self._by_stem.get(stem, [])
        if not matches:
            raise MissingFileError(f"{self.path} has no mask named {stem}, with any suffix.")
        if len(matches) > 1:
            raise FileError(f"The mask could be {' or '.join(matches)}. Keep one of them.")
        return matches[0]


def open_mask(path: str | Path | None, image: Image, values: Sequence[int] | None) -> MaskLike | None:
    """The library's `mask` for `image`."""
    if path is None:
        return None
    from pixclust.io.masks import read_mask

    return read_mask(path, image, values)
