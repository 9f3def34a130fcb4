"""--csv, --table-only and --objects."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import pixclust


@pytest.fixture
def plates(folder):
    """Two images of two touching disks and a speck. The second is brighter and has one more disk."""
    (folder / "plates").mkdir()
    y, x = np.indices((60, 90))
    for name, level, columns in (("a", 180, (20, 42)), ("b", 220, (20, 42, 74))):
        mask = np.any([np.hypot(y - 30, x - column) < 12 for column in columns], axis=0)
        mask[3, 3] = True
        Image.fromarray(np.where(mask, level, 10).astype(np.uint8)).save(folder / "plates" / f"{name}.png")
    return folder / "plates"


@pytest.mark.parametrize(
    ("job", "column"),
    [
        ("segment -k2", "mean_1"),
        ("binarize", "mean_1"),
        ("regions", "solidity"),
        ("quantize", "output_bytes"),
    ],
)
def test_the_table_alone_equals_the_table_beside_images(cli, plates, job, column):
    assert cli(*job.split(), "plates", "--csv", "alone.csv", "--table-only").status == 0
    assert len(list(plates.iterdir())) == 2
    assert cli(*job.split(), "plates", "--csv", "out/both.csv", "-o", "out").status == 0
    alone, both = pd.read_csv("alone.csv"), pd.read_csv("out/both.csv")
    assert alone["input"].nunique() == 2 and (alone[column] > 0).all()
    assert alone[column].tolist() == both[column].tolist()


def test_a_shared_model_reports_each_images_own_means(cli, plates):
    cli("segment", "plates", "-k2", "--shared-model", "--csv", "a.csv", "--table-only")
    light = pd.read_csv("a.csv").query("`class` == 1")
    assert light["mean_1"].tolist() == [180, 220] and light["center_1"].nunique() == 1


def test_a_shared_palette_reports_each_images_own_shares(cli, plates):
    assert cli("palette", "plates", "--colors", 2, "--csv", "a.csv").status == 0
    light = pd.read_csv("a.csv").query("red > 100")
    shares = [(np.array(Image.open(path)) > 100).mean() for path in sorted(plates.iterdir())]
    assert light["mean_1"].tolist() == [180, 220] and light["share"].tolist() == pytest.approx(shares)


def test_a_palette_has_rows_for_each_frame(cli):
    first, second = Image.new("RGB", (8, 8), "red"), Image.new("RGB", (8, 8), "blue")
    first.save("a.gif", save_all=True, append_images=[second])
    cli("palette", "a.gif", "--csv", "a.csv")
    assert pd.read_csv("a.csv").query("share == 1")[["frame", "name"]].values.tolist() == [
        [1, "red"],
        [2, "blue"],
    ]


@pytest.mark.parametrize("job", [["binarize"], ["segment", "-k2"]])
def test_objects_are_saved_and_measured(cli, plates, job):
    ran = cli(*job, "plates", "--objects", 1, "--split", "--csv", "a.csv", "--json")
    assert [record["objects"]["count"] for record in ran.records] == [2, 3]
    expected = pixclust.binarize(plates / "b.png").objects(1, split=True)
    np.testing.assert_array_equal(Image.open(plates / "b.objects.png"), expected.labels)
    assert pd.read_csv("a.csv")["perimeter"].tolist()[2:] == pytest.approx(expected.columns()["perimeter"])
    # A second run does not take those results for inputs.
    lines = cli(*job, "plates", "--objects", 1, "--min-size", 0, "--table-only").out.splitlines()
    assert [line.split(", ")[-1] for line in lines] == ["2 objects", "3 objects"]


def test_no_objects_give_a_table_of_no_rows(cli, plates):
    assert cli("binarize", "plates", "--objects", 1, "--min-size", 9999, "--csv", "a.csv").status == 0
    assert pd.read_csv("a.csv")["area"].tolist() == []


def test_names_choose_objects_and_stay_text(cli, plates):
    named = ["segment", "plates/a.png", "-k2", "--merge", "1=0", "--merge", "@cells=1", "--table-only"]
    assert cli(*named, "--objects", "@cells", "--split", "--json").records[0]["objects"]["count"] == 2
    assert cli(*named, "--objects", "1", "--json").records[0]["objects"]["pixels"] == [60 * 90]
    cli(*named, "--csv", "a.csv")
    assert pd.read_csv("a.csv")["name"].tolist() == ["1", "'@cells"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("binarize --split", "without --objects"),
        ("segment --min-size 0", "without --objects"),
        ("binarize --objects 2", "from 0 to 1"),
        ("binarize --objects cells", "no names"),
        ("regions --table-only -o a.png", "saves no image"),
        ("segment --table-only --render", "saves no image"),
        ("quantize --csv -", "standard output"),
        ("palette --csv plates/a.png --overwrite", "input"),
    ],
)
def test_wrong_usage_gets_one_line(cli, plates, line, message):
    [error] = cli(*line.split(), "plates/a.png").errors
    assert message in error and len(list(plates.iterdir())) == 2


@pytest.mark.parametrize("job", ["binarize", "segment -k2"])
def test_outline_draws_the_objects_on_the_picture(cli, plates, job):
    command = *job.split(), "plates/a.png", "--outline"
    assert cli(*command, "--objects", "1", "--split", "-o", "lines.png").status == 0
    expected = pixclust.binarize(plates / "a.png").objects(1, split=True).render("outline")
    np.testing.assert_array_equal(Image.open("lines.png").convert("RGB"), expected)
    for others in "", "--objects 1 --render", "--objects 1 --table-only":
        assert "--outline" in cli(*command, *others.split()).err


@pytest.mark.parametrize("job", ["binarize", "segment -k2"])
def test_tables_list_the_colors_that_are_saved(cli, plates, job):
    run = cli(*job.split(), "plates/a.png", "--colors", "1=teal", "-o", "map.png", "--csv", "a.csv")
    assert Image.open("map.png").convert("RGB").getpixel((20, 30)) == (0, 128, 128)
    assert pd.read_csv("a.csv")["color"][1] == "#008080"
    assert job == "binarize" or "#008080" in run.out
