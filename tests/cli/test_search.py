"""`pixclust index` and `pixclust search`."""

import shutil

import pytest
from PIL import Image

INDEX = ("--index", "all.db")


@pytest.fixture
def indexed(cli, folder):
    (folder / "flags").mkdir()
    for color in ("teal", "orange"):
        Image.new("RGB", (30, 20), color).save(f"flags/{color}.png")
    assert cli("index", "flags", "photo.jpg", *INDEX).out == "all.db: 3 pictures (3 added)\n"


def test_results_as_a_table_json_and_a_sheet(cli, folder, indexed):
    heading, first, *_ = cli("search", "photo.jpg", *INDEX).out.splitlines()
    assert (heading.split()[0], first.split()[0], first.split()[-1]) == ("score", "1.000", "photo.jpg")
    (record,) = cli("search", "--color", "ffa500", "--top", 1, "--json", "-o", "found.html", *INDEX).records
    assert (record["path"], record["score"]) == (str(folder.resolve() / "flags/orange.png"), pytest.approx(1))
    assert (folder / "found.html").read_text().count("<img") == 1
    assert "--overwrite" in cli("search", "photo.jpg", "-o", "found.html", *INDEX).err


def test_a_bad_file_is_one_line_and_stops_nothing(cli, folder, indexed):
    (folder / "flags" / "bad\x1b[2J.jpg").write_text("hello")
    ran = cli("index", "flags", "--json", *INDEX)
    assert (ran.status, len(ran.err.splitlines()), "\x1b" in ran.err) == (1, 1, False)
    assert ran.records == [
        {
            "index": "all.db",
            "pictures": 3,
            "added": 0,
            "updated": 0,
            "unchanged": 2,
            "failed": 1,
            "removed": 0,
        }
    ]


def test_pruning_and_removing(cli, folder, indexed):
    (folder / "flags" / "teal.png").unlink()
    assert cli("index", "--prune", *INDEX).out == "all.db: 2 pictures (1 removed)\n"
    shutil.rmtree("flags")
    assert "may be unplugged" in cli("index", "--prune", *INDEX).err
    assert cli("index", "--remove", "flags", *INDEX).out == "all.db: 1 picture (1 removed)\n"
    assert cli("index", "--remove", "flags", *INDEX).status == 1


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("search --color tael --index all.db", 2, "Did you mean 'teal'"),
        ("search --index all.db", 2, "--color"),
        ("search photo.jpg --index all.db -o all.db --overwrite", 2, ".html"),
        ("search photo.jpg --index typo.db", 1, "does not exist"),
        ("search none.jpg --index all.db", 1, "none.jpg does not exist"),
        ("index --index all.db", 2, "Name a folder"),
        ("index --prune --index typo.db", 1, "does not exist"),
        ("index flags --index photo.jpg", 1, "not a pixclust index"),
    ],
)
def test_mistakes_get_one_line_and_change_nothing(cli, folder, indexed, arguments, status, cause):
    before = {path: path.read_bytes() for path in folder.glob("*.*")}
    ran = cli(*arguments.split())
    assert (ran.status, len(ran.errors)) == (status, 1)
    assert cause in ran.err
    assert {path: path.read_bytes() for path in folder.glob("*.*")} == before


@pytest.mark.parametrize(
    ("typed", "plain"),
    [("0,128,128", ["#008080"]), ("0, 128, 128:5%", ["#008080:5%"]), ("red,teal", ["red", "teal"])],
)
def test_colors_are_typed_as_for_quantize(cli, indexed, typed, plain):
    expected = cli("search", *(f"--color={each}" for each in plain), *INDEX).out
    assert cli("search", "--color", typed, *INDEX).out == expected != ""


def test_a_folder_is_no_example(cli, indexed):
    ran = cli("search", "flags", *INDEX)
    assert ran.status == 2 and "flags is a folder" in ran.err
