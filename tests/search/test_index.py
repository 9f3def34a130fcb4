import os
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pixclust import ColorIndex, PixclustWarning
from pixclust.errors import FileError, MissingFileError, OptionError
from pixclust.runtime.progress import listening
from pixclust.search import index as index_module
from pixclust.search.signature import signature_of

SAMPLE = Path(__file__).with_name("data") / "version-1.db"


def sample_picture(number):
    """What the sample index holds as /photos/NUMBER.png. At this size, nothing resamples it."""
    rows, columns = np.indices((128, 192))
    return np.uint8(np.dstack([rows * (number + 1), columns + 80 * number, rows * columns // 40]) % 256)


def names(paths):
    return sorted(path.name for path in paths)


def test_version_1_answers_everyday_words_as_a_new_index_does(tmp_path):
    old, new = ColorIndex(shutil.copy(SAMPLE, tmp_path)), ColorIndex(tmp_path / "new.db")
    for number in range(3):
        Image.fromarray(sample_picture(number)).save(tmp_path / f"{number}.png")
    new.add(tmp_path)
    for word in ("brown", "pink", "light blue"):
        theirs, ours = ({m.path.name: m.score for m in each.search(colors=word)} for each in (old, new))
        assert theirs == pytest.approx(ours, abs=0.01)
        assert max(theirs.values()) > 0.05


def test_version_1_still_opens_and_its_signatures_are_todays(tmp_path):
    index = ColorIndex(shutil.copy(SAMPLE, tmp_path))
    assert names(index) == ["0.png", "1.png", "2.png"]
    for number in range(3):
        (match,) = index.search(sample_picture(number), top=1)
        assert match.path == Path(f"/photos/{number}.png")
        today = signature_of(sample_picture(number))
        assert abs((match.signature - today).view(np.int8)).max() <= 1


def test_only_new_and_changed_files_are_read(index, photos, monkeypatch):
    assert index.add(photos) == (6, 0, 0, {})
    assert index.search(colors="magenta")[0].score < 0.5
    Image.new("RGB", (9, 9), "magenta").save(photos / "0.jpg")
    Image.new("RGB", (9, 9), "lime").save(photos / "NEW.PNG")
    read = []
    monkeypatch.setattr(
        index_module, "signature_of", lambda path: read.append(Path(path)) or signature_of(path)
    )
    assert ColorIndex(index.path).add(photos) == (1, 1, 5, {})
    assert names(read) == ["0.jpg", "NEW.PNG"]
    assert index.search(colors="magenta")[0].path == photos / "0.jpg"


def test_one_file_has_one_entry_however_it_is_spelled(index, photos, monkeypatch):
    (photos.parent / "link").symlink_to(photos)
    (photos / "loop").symlink_to(photos)
    (photos / "._0.jpg").write_bytes(b"a resource fork")
    monkeypatch.chdir(photos)
    index.add([".", "more/", "more/../0.jpg", photos.parent / "link", "../link/1.jpg"])
    assert len(index) == 6
    assert "0.jpg" in index
    assert "9.jpg" not in index


def test_a_signature_depends_on_no_other_picture(index, photos):
    index.add(photos)
    for match in index.search(colors="gray"):
        np.testing.assert_array_equal(match.signature, signature_of(match.path))


def test_a_picture_over_the_limit_is_not_sent_to_an_option_that_an_index_lacks(tmp_path):
    (tmp_path / "vast.ppm").write_bytes(b"P6 40000 40000 255 ")
    with pytest.warns(PixclustWarning, match="more than 1,000,000,000 pixels. Use a smaller copy"):
        ColorIndex(tmp_path / "new.db").add(tmp_path / "vast.ppm")


def test_unreadable_files_are_reported_and_skipped(index, photos):
    (photos / "cut.jpg").write_bytes((photos / "0.jpg").read_bytes()[:900])
    (photos / "text.png").write_text("hello")
    (photos / "dangling.png").symlink_to(photos / "nowhere")
    os.mkfifo(photos / "pipe.jpg")
    with pytest.warns(PixclustWarning, match="Skipped") as caught:
        added = index.add([photos, photos / "none.jpg", photos / "pipe.jpg"])
    assert (added.added, len(caught)) == (6, 5)
    assert names(added.failed) == ["cut.jpg", "dangling.png", "none.jpg", "pipe.jpg", "text.png"]
    assert all(path.name in reason for path, reason in added.failed.items())


@pytest.mark.parametrize("name", ["'); DROP TABLE pictures; --", '"%_<b>', "海 ☃\n", os.fsdecode(b"caf\xe9")])
def test_any_name_is_kept(tmp_path, name):
    (folder := tmp_path.resolve() / name).mkdir()
    Image.new("RGB", (9, 9)).save(path := folder / f"{name}.png")
    index = ColorIndex(folder / f"{name}?mode=ro#.db")
    index.add(folder)
    matches = index.search(path)
    assert [match.path for match in matches] == list(index) == [path]
    matches.save(folder / "sheet.html")
    assert index.remove(path) == 1


def test_removing_takes_whole_names_only(index, photos):
    shutil.copytree(photos / "more", photos / "more and more")
    index.add(photos)
    shutil.rmtree(photos / "more")
    assert index.remove([photos / "mor", photos / "%"]) == 0
    assert index.remove([photos / "more", photos / "0.jpg"]) == 3
    assert names(match.path for match in index.search(colors="red")) == [f"{n}.jpg" for n in range(1, 6)]
    assert index.remove(photos) == 5
    assert index.search(colors="red") == index.search(sample_picture(0)) == []
    assert b"more and more" not in index.path.read_bytes()


def test_pruning_forgets_deleted_files_and_subfolders(index, photos):
    index.add([photos / "more" / "4.jpg"])
    index.add(photos)
    shutil.rmtree(photos / "more")
    (photos / "0.jpg").unlink()
    assert index.prune() == (3, {})
    assert names(index) == ["1.jpg", "2.jpg", "3.jpg"]


@pytest.mark.parametrize("leaves_folder", [False, True])
def test_an_unplugged_drive_keeps_its_entries(index, photos, leaves_folder):
    index.add(photos)
    photos.rename(photos.with_name("elsewhere"))
    if leaves_folder:
        photos.mkdir()
        index.add(photos)
    assert index.prune() == (0, {photos: 6})
    assert len(index.search(colors="red")) == 6


def test_so_does_a_drive_mounted_inside(index, photos, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: path == str(photos / "more"))
    index.add(photos)
    shutil.rmtree(photos / "more")
    assert index.prune() == (0, {photos / "more": 2})


def test_other_files_are_refused_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE pictures (x)")
    (tmp_path / "notes.txt").write_text("x")
    sample = SAMPLE.read_bytes()
    (tmp_path / "newer.db").write_bytes(sample[:63] + b"\2" + sample[64:])
    (tmp_path / "cut.db").write_bytes(sample[:20_000])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    causes = {"other.db": "not a pixclust", "notes.txt": "not a pixclust", "newer.db": "version 2"}
    for name, cause in (causes | {"cut.db": "damaged", ".": "not a file", "no/x.db": "folder"}).items():
        with pytest.raises(FileError, match=cause):
            ColorIndex(tmp_path / name)
    with pytest.raises(MissingFileError):
        ColorIndex(tmp_path / "none.db", create=False)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE pictures SET name = id",
        "UPDATE pictures SET signature = x'00'",
        "UPDATE pictures SET folder = 9",
        "PRAGMA writable_schema = ON; UPDATE sqlite_master SET sql = 'CREATE ' || x'86' WHERE name = 'state'",
    ],
)
def test_damage_inside_the_tables_is_named(tmp_path, damage):
    with closing(sqlite3.connect(file := shutil.copy(SAMPLE, tmp_path))) as db:
        db.executescript(damage)
    with pytest.raises(FileError, match="damaged"):
        ColorIndex(file).search(colors="red")


def test_wrong_arguments(index):
    for call in (
        index.search,
        lambda: index.search(colors="red", top=0),
        lambda: index.add(np.zeros((2, 2))),
    ):
        with pytest.raises(OptionError):
            call()
    with pytest.raises(OptionError):
        index.remove("")


def test_ctrl_c_keeps_what_was_read(index, photos):
    def interrupt(stage, done, total):
        if (stage, done, total) == ("Indexing", 4, 6):
            raise KeyboardInterrupt

    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        index.add(photos, threads=1)
    assert index.add(photos) == (2, 0, 4, {})


def test_a_kill_in_the_middle_of_a_write_loses_nothing_committed(index, photos):
    index.add(photos / "more")
    script = """
import os, sys, pixclust
with pixclust.ColorIndex(sys.argv[1])._store.transaction(writing=True) as db:
    db.execute("PRAGMA cache_size = 1")
    db.execute("UPDATE pictures SET signature = zeroblob(500000)")
    os.kill(os.getpid(), 9)
"""
    size = index.path.stat().st_size
    assert subprocess.run([sys.executable, "-c", script, index.path]).returncode == -9
    assert index.path.stat().st_size > size
    assert index.search(photos / "more" / "4.jpg")[0].score == pytest.approx(1)
    assert index.add(photos) == (4, 0, 2, {})


def test_processes_and_threads_can_make_and_fill_one_index_at_once(tmp_path, photos):
    file = tmp_path / "shared.db"
    script = "import sys, pixclust\nfor path in sys.argv[2:]: pixclust.ColorIndex(sys.argv[1]).add(path)"
    paths = sorted(photos.rglob("*.jpg"))
    others = [subprocess.Popen([sys.executable, "-c", script, file, *paths[n:]]) for n in (0, 2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda path: ColorIndex(file).add(path), paths[3:]))
    assert [other.wait() for other in others] == [0, 0]
    assert sorted(ColorIndex(file)) == paths
