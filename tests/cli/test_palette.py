import io
import sys

import pytest
from PIL import Image

import pixclust


@pytest.fixture
def flags(folder):
    (folder / "flags" / "old").mkdir(parents=True)
    Image.new("RGB", (30, 10), "teal").save("flags/teal.png")
    Image.new("L", (10, 10), 255).save("flags/old/white.png")


def test_the_table_and_json_show_what_the_library_finds(cli, folder):
    expected = pixclust.palette("photo.jpg", 4)
    (record,) = cli("palette", "photo.jpg", "--colors", 4, "--json").records
    assert (record["input"], record["hex"], record["names"]) == ("photo.jpg", expected.hex, expected.names)
    assert (record["colors"], record["shares"]) == (expected.colors.tolist(), expected.shares.tolist())
    assert [
        line.split()[0] for line in cli("palette", "photo.jpg", "--colors", 4).out.splitlines()[2:]
    ] == expected.hex
    assert [path.name for path in folder.iterdir()] == ["photo.jpg"]


def test_several_images_share_a_palette_and_a_bad_one_is_passed_over(cli, folder, flags):
    (folder / "flags" / "bad.png").write_text("hello")
    ran = cli("palette", "flags", "-o", "all.gpl", "--json")
    assert (ran.status, len(ran.errors), ran.records[0]["shares"]) == (1, 1, [0.75, 0.25])
    assert pixclust.load_palette("all.gpl").hex == ["#008080", "#ffffff"]


def test_a_folder_gets_one_for_each(cli, flags):
    assert cli("palette", "flags", "-o", "out", "--format", "css").status == 0
    assert pixclust.load_palette("out/old/white.css").hex == ["#ffffff"]
    assert [record["hex"] for record in cli("palette", "flags", "--each", "--json").records] == [
        ["#008080"],
        ["#ffffff"],
    ]
    assert cli("palette", "flags", "--ignore", "white", "-o", "-").out == "#008080\n"


def test_a_pipe(cli, folder, flags, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((folder / "flags/teal.png").read_bytes())))
    assert cli("palette", "-", "-o", "-", "--format", "gpl").out.endswith("  0 128 128\tteal\n")


def test_nothing_is_replaced_by_accident(cli, folder, flags):
    (folder / "old.gpl").write_text("mine")
    assert cli("palette", "photo.jpg", "-o", "old.gpl").status == 1
    assert (folder / "old.gpl").read_text() == "mine"
    assert "is an input" in cli("palette", "flags/teal.png", "-o", "flags/teal.png", "--overwrite").err
    assert cli("palette", "flags", "-o", "flags/teal.png").status == 1
    assert cli("palette", "photo.jpg", "-o", "old.gpl", "--overwrite").status == 0


@pytest.mark.parametrize(
    "options",
    ["--colors 0", "-o x.doc", "--format css", "--each -o x.gpl", "-o - --json", "-o x.gpl --format css"],
)
def test_wrong_usage(cli, flags, options):
    ran = cli("palette", "flags", *options.split())
    assert (ran.status, len(ran.errors), ran.out) == (2, 1, "")


def test_a_theme_is_shown_and_saved(cli, folder, flags):
    found = pixclust.palette("photo.jpg")
    (record,) = cli("palette", "photo.jpg", "--theme", "--json").records
    assert (record["hex"], list(record["theme"].values())) == (found.hex, found.theme().hex)
    assert record["contrast"] == found.theme().contrast
    light = found.theme("light")
    shown = cli("palette", "photo.jpg", "--theme", "light", "-o", "page.css").out
    assert shown.split()[-3:] == [light.accent, "accent", f"{light.contrast['accent']:.1f}"]
    assert f"--background: {light.background};" in (folder / "page.css").read_text()
    assert cli("palette", "flags", "--theme", "dark", "-o", "out", "--format", "css").status == 0
    assert pixclust.load_palette("out/teal.css").hex == pixclust.palette("flags/teal.png").theme("dark").hex


def test_an_input_may_follow_the_theme_flag(cli):
    (record,) = cli("palette", "--json", "--theme", "photo.jpg").records
    assert list(record["theme"].values()) == pixclust.palette("photo.jpg").theme().hex
    assert "not one of" in cli("palette", "--theme", "drak", "photo.jpg").errors[0]


def test_a_method_gives_plain_centers(cli):
    (record,) = cli("palette", "photo.jpg", "--method", "kmeans", "--json").records
    assert record["hex"] == pixclust.palette("photo.jpg", method="kmeans").hex
    assert record["hex"] != pixclust.palette("photo.jpg").hex
