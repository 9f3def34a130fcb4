"""What each input's outputs are called."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pixclust.cli import messages
from pixclust.cli.batches.guard import is_stdout
from pixclust.cli.batches.inputs import PIPE, Input, beside, identity_of, names_a_folder
from pixclust.errors import FileError, OptionError
from pixclust.io.files.suffixes import format_of, split_suffix
from pixclust.io.files.zarr_folders import is_zarr
from pixclust.io.formats.table import SUFFIXES

#: An output with one of these suffixes is a file of that format, and not a folder.
_FILE_SUFFIXES = (
    *SUFFIXES,
    ".zarr",
    ".ome.zarr",
    ".gpkg",
    ".geojson",
    ".svg",
    ".pdf",
    ".json",
    ".gpl",
    ".ase",
    ".css",
    ".hex",
    ".txt",
)

#: The usual file systems of macOS and Windows ignore case.
_same_name = str.casefold if sys.platform in ("darwin", "win32") else str


@dataclass(frozen=True)
class Naming:
    """The options -o, --format and --in-place.

    Attributes:
        tag: one of `folders.TAGS`, to name results that are saved beside their input; None if the command
            makes no file for each input.
        several: outputs go into folders. That does not depend on how many files a folder happens to hold.
    """

    tag: str | None
    output: str | None
    format: str | None
    in_place: bool
    several: bool

    def __post_init__(self) -> None:
        if self.keeps_names and self.format:
            raise OptionError("--format cannot apply: --in-place keeps each file's name.")
        suffix = split_suffix(self.output or "")[1].lower()
        if self.format and suffix in _FILE_SUFFIXES and format_of(suffix) != format_of(self.format):
            raise OptionError(f"--format {self.format} contradicts the name {self.output}.")
        if self.tag and self.several and is_stdout(self.output):
            raise OptionError("Standard output holds one result. For several, name a folder with -o.")

    @property
    def keeps_names(self) -> bool:
        """Whether each result takes the very name of its input."""
        return self.in_place and self.output is None

    def main_output(self, item: Input, suffix: str) -> str:
        """`suffix` is that of its format if the user names none."""
        if self.keeps_names:
            return item.name
        suffix = f".{self.format}" if self.format else suffix
        if self.output is None:
            return str(beside(item.name) / f"{item.stem.name}.{self.tag}{suffix}")
        return self.output_for(self.output, item, suffix)

    def output_for(self, option: str, item: Input, suffix: str) -> str:
        """The file that `option` names, or the input's own in that folder, which is then made."""
        if not self._is_folder(option):
            return option
        path = Path(option, f"{item.stem}{suffix}")
        _make_folder(path.parent)
        return str(path)

    def make_room_for(self, path: str) -> None:
        """Make the output folder now, if this file of the whole batch is to lie in it."""
        folder = Path(path).parent
        if self.tag and self.output and self._is_folder(self.output) and folder == Path(self.output):
            _make_folder(folder)

    def without_clashes(self, items: list[Input], suffix_of: Callable[[str], str]) -> list[Input]:
        """Drop and report the inputs whose outputs would have the same name."""
        if not self.tag or self.keeps_names:
            return items
        sharing = defaultdict(list)
        for item in items:
            stem = item.stem if self.output else Path(item.name).absolute().parent / item.stem.name
            sharing[_same_name(str(stem)), suffix_of(item.name)].append(item)
        for group in sharing.values():
            if len(group) > 1:
                names = " and ".join(item.name for item in group)
                messages.error(
                    f"The results of {names} would have the same name. Do one alone, with -o FILE."
                )
        return [group[0] for group in sharing.values() if len(group) == 1]

    def _is_folder(self, path: str) -> bool:
        if not self.several:
            return is_plainly_a_folder(path)
        is_new_file = path.lower().endswith(_FILE_SUFFIXES) and not Path(path).exists()
        if path == PIPE or is_new_file or identity_of(path):
            raise OptionError(f"There are several inputs, so {path} must be a folder.")
        return True


def is_plainly_a_folder(path: str) -> bool:
    """A Zarr folder is one output, even if its name ends with a slash."""
    is_zarr_name = format_of(split_suffix(path)[1]) == "zarr" or is_zarr(path)
    return (path.endswith(("/", os.sep)) and not is_zarr_name) or names_a_folder(path)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FileError(f"Cannot make the folder {folder}: {error.strerror}.") from error
