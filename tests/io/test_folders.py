import os

import numpy as np
import pytest
from PIL import Image

import pixclust
from pixclust.errors import FileError, MissingFileError
from pixclust.io.files.folders import Listing, walk
from pixclust.io.files.numbering import by_number


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_a_listing_tells_images_from_all_else(tmp_path):
    touch(tmp_path, "a.PNG", "a.classes.tif", "b.classes.png", ".c.png", "notes.txt", "sub.png/d.png")
    touch(tmp_path, "cube", "cube.hdr", "scan.BIN", "scan.BIN.HDR", "lone.dat")
    os.mkfifo(tmp_path / "pipe.png")
    links = {"gone.png": "nowhere", "loop.png": "loop.png", "piped.png": "pipe.png", "up": "."}
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    listing = Listing.of(str(tmp_path))
    originals = ["a.PNG", "b.classes.png", "cube", "gone.png", "loop.png", "scan.BIN"]
    assert listing.images == sorted([*originals, "a.classes.tif"])
    assert (listing.originals(), listing.subfolders, listing.links) == (originals, ["sub.png"], ["up"])


def test_a_walk_can_be_pruned_and_outlives_a_folder_that_goes(tmp_path):
    touch(tmp_path, "a/deep/1.png", "pruned/2.png", "z/3.png")
    (tmp_path / "gone").mkdir()
    problems, found = {}, []
    for listing in walk(str(tmp_path), problems):
        found += listing.images
        if "pruned" in listing.subfolders:
            listing.subfolders.remove("pruned")
            (tmp_path / "gone").rmdir()
    assert (found, list(problems)) == (["1.png", "3.png"], [tmp_path / "gone"])


def test_a_stack_has_no_earlier_results_and_no_silent_gaps(tmp_path):
    with pytest.raises(FileError, match="no images"):
        pixclust.read(tmp_path, stack="z")
    for name, level in {"z10": 30, "z2": 20, "z2.classes": 99}.items():
        Image.new("L", (3, 2), level).save(tmp_path / f"{name}.png")
    with pytest.warns(pixclust.PixclustWarning, match=r"z2\.classes\.png"):
        assert np.asarray(pixclust.read(tmp_path, stack="z"))[:, 0, 0].ravel().tolist() == [20, 30]
    (tmp_path / "z2.classes.png").unlink()
    (tmp_path / "z3.png").symlink_to("nowhere")
    with pytest.raises(MissingFileError, match=r"z3\.png"):
        pixclust.read(tmp_path, stack="z")


@pytest.mark.parametrize(
    "stems",
    [
        "z-2.5 z0 z2.25 z2.5",
        "z-10 z-2 z+1 z+10",
        "-1.0 -0.5 0.0 0.5 1.0",
        "z_-10 z_-2 z_-1",
        "img--2 img--1 img-0 img-1",
        "t_0.0 t_0.05 t_0.1 t_0.15 t_0.2",
        "0.1 0.2 0.25 0.3",
        "0.25 0.5 0.75 1 1.25",
        "img-1 img-2 img-10",
        "img-1.25 img-1.5 img-1.75",
        "2023-12-31 2024-1-2 2024-01-10 2024-02-01",
        "2024.1.5 2024.1.12 2024.2.1",
        "s1.8 s1.9 s1.10 s1.11 s2.1",
        "s1.8 s1.9 s1.11 s1.12",
        "a1_z-1 a1_z0.5 a2_z-1.5 a2_z-1 b",
    ],
)
def test_names_are_ordered_by_what_their_numbers_mean(stems):
    names = [f"{stem}.jp2" for stem in stems.split()]
    assert by_number(names[::-1]) == by_number(sorted(names)) == names
