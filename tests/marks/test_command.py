import csv
import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from shapely import Point, box

from pixclust.cli import run


@pytest.fixture(autouse=True)
def files(field, monkeypatch):
    monkeypatch.chdir(field.folder)
    names = ["wood", "crop", "=lake"]
    field.shapes([Point(5, 9), Point(45, 9), Point(80, 9)], "train.gpkg", cover=names, owner=list("xyz"))
    field.shapes(
        [box(left, 40, left + 10, 50) for left in (0, 25, 70)], "check.geojson", "EPSG:4326", cover=names
    )


def rows(name):
    return list(csv.DictReader(Path(name).read_text().splitlines()))


def test_examples_are_learned_and_the_truth_is_scored(capsys):
    line = "segment field.tif --examples train.gpkg --truth check.geojson --field cover"
    assert (
        run([*line.split(), "--json", "--score", "s.csv", "--plot", "c.svg", "--plot-kind", "confusion"]) == 0
    )
    record = json.loads(capsys.readouterr().out)
    assert record["names"] == ["=lake", "crop", "wood"] and record["areas"] == [165_000] * 3
    assert record["score"]["confusion"] == [[100, 0, 0], [0, 50, 50], [0, 0, 100]]
    assert [(row["name"], row["recall"]) for row in rows("s.csv")[:2]] == [("'=lake", "1.0"), ("crop", "0.5")]
    assert "Accuracy 83.3%" in Path("c.svg").read_text()
    assert run([*line.split(), "--table-only"]) == 0
    assert "Accuracy 83.3%, kappa 0.750" in capsys.readouterr().out


def test_changes_between_dates_share_one_set_of_examples(field):
    with rasterio.open("field.tif") as first, rasterio.open("later.tif", "w", **first.profile) as later:
        bands = first.read()
        bands[:, 30:, :30] = bands[:, 30:, 30:60]
        later.write(bands)
    line = "segment field.tif later.tif --examples train.gpkg --field cover --shared-model --changes c.csv"
    assert run(line.split()) == 0
    changed = [
        (row["from"], row["to"], float(row["area"])) for row in rows("c.csv") if row["from"] != row["to"]
    ]
    assert changed == [("wood", "crop", 90_000)]


def test_binarize_is_scored_against_a_folder(capsys):
    for folder in ("pages", "truth"):
        Path(folder).mkdir()
    for name, wrong in (("a", 0), ("b", 25)):
        light = np.arange(100).reshape(10, 10) >= 50
        Image.fromarray(light * np.uint8(200)).save(f"pages/{name}.png")
        light.flat[:wrong] = True
        Image.fromarray(light + np.uint8(1)).save(f"truth/{name}.png")
    assert run(["binarize", "pages", "--truth", "truth", "--table-only"]) == 0
    assert [line.split()[-1] for line in capsys.readouterr().out.splitlines()] == ["100.0%", "75.0%"]


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--examples train.gpkg", 1, "Its fields are: cover, owner"),
        ("--examples train.gpkg --field cover -o train.gpkg --overwrite", 1, "is a file of known pixels"),
        ("--examples none.gpkg", 1, "none.gpkg does not exist"),
        ("--score s.csv", 2, "without --truth"),
        ("--changes c.csv --shared-model", 2, "two inputs or more"),
    ],
)
def test_mistakes_get_one_line(capsys, flags, status, message):
    before = Path("train.gpkg").read_bytes()
    assert run(["segment", "field.tif", *flags.split()]) == status
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and Path("train.gpkg").read_bytes() == before


def test_the_parts_of_a_shapefile_are_never_replaced(field, capsys):
    field.shapes([box(2, 10, 12, 20), box(40, 10, 50, 30)], "a.shp", cover=["a", "b"])
    before = Path("a.dbf").read_bytes()
    assert run(["segment", "field.tif", "--examples", "a.shp", "--csv", "a.dbf", "--overwrite"]) == 1
    assert Path("a.dbf").read_bytes() == before and "known pixels" in capsys.readouterr().err


def test_objects_are_chosen_by_the_codes_of_examples(field):
    np.save("codes.npy", field.truth)
    flags = ["--examples", "codes.npy", "--objects", "1,2", "--csv", "found.csv", "--table-only"]
    assert run(["segment", "field.tif", *flags]) == 0
    assert [(row["bbox-1"], row["bbox-3"]) for row in rows("found.csv")] == [("0", "60")]


def test_changes_are_counted_on_a_cluster(field):
    distributed = pytest.importorskip("distributed")
    np.save("codes.npy", field.truth)
    Path("later.tif").write_bytes(field.path.read_bytes())
    flags = ["--examples", "codes.npy", "--features", "context", "--shared-model", "--changes", "changes.csv"]
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        flags += ["--scheduler", cluster.scheduler_address]
        assert run(["segment", "field.tif", "later.tif", *flags]) == 0
    assert [(row["from"], row["to"], row["pixels"]) for row in rows("changes.csv")] == [
        (code, code, "1650") for code in "123"
    ]


def test_named_classes_are_merged_by_name(field, capsys):
    np.save("codes.npy", field.truth)
    flags = ["--examples", "codes.npy", "--merge", "outer=1,3", "--table-only", "--json"]
    assert run(["segment", "field.tif", *flags]) == 0
    record = json.loads(capsys.readouterr().out)
    assert (record["names"], record["pixels"]) == (["outer", "2"], [3300, 1650])
