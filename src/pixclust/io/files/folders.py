"""Finding the image files in folders. Names that start with a dot are hidden, and are never looked at."""

# Path objects would cost a tenth of the time that indexing a small picture takes.
# ruff: noqa: PTH110, PTH112, PTH113, PTH118

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pixclust.errors import FileError
from pixclust.io.files.neighbors import ENVI_SUFFIXES, VOXEL_SUFFIXES
from pixclust.io.files.suffixes import split_suffix
from pixclust.io.files.zarr_folders import is_zarr
from pixclust.io.formats.table import GRID_SUFFIXES, SUFFIXES

#: A result that a command saves beside its input is called STEM.TAG.SUFFIX, with one of these tags.
TAGS = ("classes", "binary", "regions", "objects", "quantized", "palette", "memberships", "plot")

#: A NIfTI or Analyze pair is listed once, by its voxels, which may be compressed.
_IMAGE_SUFFIXES = (*SUFFIXES, *GRID_SUFFIXES, *VOXEL_SUFFIXES)


class Listing(NamedTuple):
    """What one folder holds, as sorted names.

    Attributes:
        images: its image files and Zarr folders, and links to missing files, which must be reported.
        links: links to folders, which are not followed.
    """

    folder: str
    images: list[str]
    subfolders: list[str]
    links: list[str]

    @classmethod
    def of(cls, folder: str) -> "Listing":
        try:
            with os.scandir(folder) as found:
                entries = {entry.name: entry for entry in found if not entry.name.startswith(".")}
        except OSError as error:
            raise FileError(f"Cannot list {folder}: {error.strerror}.") from error
        listing = cls(folder, [], [], [])
        for name, entry in sorted(entries.items()):
            if (entry.is_symlink() or entry.is_dir()) and is_zarr(entry):
                listing.images.append(name)
            elif entry.is_dir(follow_symlinks=False):
                listing.subfolders.append(name)
            elif entry.is_symlink() and os.path.isdir(entry):
                listing.links.append(name)
            elif _is_image(name, entries) and _is_no_pipe_or_device(entry):
                listing.images.append(name)
        return listing

    def path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def originals(self) -> list[str]:
        """The images but for earlier results, such as `photo.classes.png` beside `photo.jpg`."""
        stems = {name: split_suffix(name)[0] for name in self.images}
        results = {f"{stem}.{tag}" for stem in stems.values() for tag in TAGS}
        return [name for name, stem in stems.items() if stem not in results]


def walk(top: str, problems: dict[Path, str]) -> Iterator[Listing]:
    """Yield `top` and each folder below it, parents first. Those that cannot be listed go to `problems`.

    As with `os.walk`, a subfolder that the caller removes from a listing is not entered.
    """
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            listing = Listing.of(folder)
        except FileError as error:
            problems[Path(folder)] = str(error)
        else:
            yield listing
            waiting += map(listing.path, reversed(listing.subfolders))


def in_numeric_order(listing: Listing, names: list[str]) -> list[str]:
    """The paths of some images of a folder as the layers of a stack: slice2 comes before slice10."""
    from pixclust.io.files.numbering import by_number

    if not names:
        raise FileError(f"There are no images directly in {listing.folder}.")
    return [listing.path(name) for name in by_number(names)]


def _is_image(name: str, neighbors: dict[str, os.DirEntry]) -> bool:
    if name.lower().endswith(_IMAGE_SUFFIXES):
        return True
    # The pixels of an ENVI cube have no suffix of their own, but they have a header beside them.
    stem, suffix = split_suffix(name)
    headers = (f"{start}.{end}" for start in (stem, name) for end in ("hdr", "HDR"))
    return suffix.lower() in ENVI_SUFFIXES and any(header in neighbors for header in headers)


def _is_no_pipe_or_device(entry: os.DirEntry) -> bool:
    """Reading one of those might never end."""
    if entry.is_symlink():
        return os.path.isfile(entry) or not os.path.exists(entry)
    return entry.is_file()
