import csv
import json

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
import xarray as xr
from pyproj import Geod, Transformer
from rasterio import Affine
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC

import pixclust
from pixclust.cli.app import run

HALVES = np.repeat(np.uint8([20, 200]), 100)[:, None].repeat(300, 1)
WORLD = 510_065_621.7e6


def written(path, pixels=HALVES, **place):
    height, width = pixels.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint8", **place) as file:
        file.write(pixels, 1)
    return path


def areas(result):
    assert {row["unit"] for row in result.table()} == {"m^2"}
    return [row["area"] for row in result.table()]


def geodesic_area(crs, grid, top, bottom, width=300):
    corners = np.array([(0, top), (width, top), (width, bottom), (0, bottom), (0, top)])
    columns, rows = (np.interp(np.linspace(0, 4, 2001), range(5), along) for along in corners.T)
    x, y, _ = np.reshape(grid, (3, 3)) @ [columns, rows, np.ones_like(rows)]
    outline = Transformer.from_crs(crs, 4326, always_xy=True).transform(x, y)
    return abs(Geod(ellps="WGS84").polygon_area_perimeter(*outline)[0])


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:3857", Affine(10, 0, 1.2e6, 0, -10, 8.4e6)),
        ("EPSG:3857", Affine(3e4, 0, 0, 0, -9e4, 1.8e7)),
        ("EPSG:4326", Affine(0.1, 0, 0, 0, -0.35, 70)),
        ("EPSG:4326", Affine(1e-7, 0, 179.99999, 0, -1e-7, -45)),
        ("EPSG:4326", Affine(0.1, 0.05, 0, 0.05, -0.1, 50)),
        ("EPSG:4807", Affine(0.01, 0, 0, 0, -0.01, 55)),
        ("EPSG:3413", Affine(2e4, 0, -3e6, 0, -2e4, 1e6)),
        ("EPSG:2263", Affine(3, 0, 1e6, 0, -3, 2e5)),
        ("EPSG:32633+5773", Affine(5e3, 0, 5e5, 0, -5e3, 4e6)),
    ],
)
def test_areas_are_on_the_ground_on_any_grid(tmp_path, crs, grid):
    path = written(tmp_path / "map.tif", crs=crs, transform=grid)
    expected = [geodesic_area(crs, grid, top, top + 100) for top in (0, 100)]
    assert areas(pixclust.segment(path, 2)) == pytest.approx(expected, rel=0.003)
    assert areas(pixclust.regions(path)) == pytest.approx(expected, rel=0.003)


def test_a_grid_that_is_true_to_scale_keeps_round_areas(tmp_path):
    path = written(tmp_path / "utm.tif", crs="EPSG:32633", transform=Affine(30, 0, 3e5, 0, -30, 4e6))
    assert areas(pixclust.segment(path, 2)) == [27e6, 27e6]


@pytest.mark.parametrize("shape", [(1, 2), (4, 8), (720, 1440)])
def test_a_world_of_any_resolution_has_the_area_of_the_earth(tmp_path, shape):
    grid = Affine(360 / shape[1], 0, -180, 0, -180 / shape[0], 90)
    path = written(tmp_path / "world.tif", np.ones(shape, np.uint8), crs="EPSG:4326", transform=grid)
    assert areas(pixclust.segment(path, 1)) == pytest.approx([WORLD], rel=0.001)


def test_the_corners_of_a_map_may_lie_off_the_planet(tmp_path):
    radius, grid = 6.371e6, Affine(5e4, 0, -7.5e6, 0, -5e4, 7.5e6)
    inside = np.hypot(*(np.indices((300, 300)) - 149.5)) * 5e4 < radius * np.sin(1)
    path = written(
        tmp_path / "disc.tif", np.uint8(inside) + 9, crs=f"+proj=ortho +R={radius}", transform=grid
    )
    cap = 2 * np.pi * radius**2 * (1 - np.cos(1))
    assert areas(pixclust.segment(path, 2))[1] == pytest.approx(cap, rel=0.005)


def test_scenes_that_are_not_rectified_have_areas(tmp_path):
    grid = Affine(0.001, 0, 10, 0, -0.001, 50)
    expected = [geodesic_area(4326, grid, top, top + 100) for top in (0, 100)]
    points = [GroundControlPoint(r, c, 10 + c / 1000, 50 - r / 1000) for r in (0, 200) for c in (0, 300)]
    one, east, south = np.eye(20)[0].tolist(), np.eye(20)[1].tolist(), (-np.eye(20)[2]).tolist()
    rpcs = RPC(0, 500, 49.9, 0.1, one, south, 100, 100, 10.15, 0.15, one, east, 150, 150)
    for place in ({"gcps": points, "crs": "EPSG:4326"}, {"rpcs": rpcs}):
        found = areas(pixclust.segment(written(tmp_path / "raw.tif", **place), 2))
        assert found == pytest.approx(expected, rel=0.003)


def test_latitudes_and_longitudes_give_the_same_areas_in_any_chunks_and_order():
    coords = {"lat": 70 - 0.35 * (np.arange(200) + 0.5), "lon": 0.1 * (np.arange(300) + 0.5)}
    array = xr.DataArray(HALVES, coords)
    found = areas(pixclust.segment(array, 2))
    grid = Affine(0.1, 0, 0, 0, -0.35, 70)
    assert found == pytest.approx([geodesic_area(4326, grid, top, top + 100) for top in (0, 100)], rel=0.003)
    assert areas(pixclust.segment(array.copy(data=da.from_array(HALVES, (33, 70))), 2)) == found
    assert areas(pixclust.segment(array.T, 2)) == pytest.approx(found)


@pytest.fixture
def series(tmp_path):
    frames = np.zeros((3, 40, 50), np.uint16)
    for frame in range(3):
        frames[frame, : 10 * (frame + 1)] = 1000
    metadata = {"axes": "TYX", "PhysicalSizeX": 2, "PhysicalSizeY": 2}
    tifffile.imwrite(tmp_path / "series.ome.tif", frames, metadata=metadata)
    return tmp_path / "series.ome.tif"


def test_a_time_series_has_rows_for_each_frame(series):
    rows = pixclust.segment(series, 2).table()
    light = [(row["frame"], row["area"], row["share"]) for row in rows if row["class"] == 1]
    assert light == [(1, 2000, 0.25), (2, 4000, 0.5), (3, 6000, 0.75)]


def test_the_command_reports_each_frame(series, tmp_path, capsys):
    assert run(["segment", str(series), "-k2", "--json", "--csv", str(tmp_path / "a.csv")]) == 0
    record = json.loads(capsys.readouterr().out)
    assert "areas" not in record and [frame["areas"][1] for frame in record["frames"]] == [2000, 4000, 6000]
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [row["frame"] for row in rows] == list("112233")
    assert run(["segment", str(series), "-k2", "--overwrite"]) == 0
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["3", "1"]


def test_regions_are_saved_as_a_table(series, tmp_path):
    pixclust.save_table(tmp_path / "a.csv", pixclust.regions(series))
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    bright = [(row["frame"], float(row["area"])) for row in rows if float(row["mean_1"]) == 1000]
    assert bright == [("1", 2000), ("2", 4000), ("3", 6000)]


def test_other_things_are_not_tables(tmp_path):
    with pytest.raises(pixclust.PixclustError, match="takes results"):
        pixclust.save_table(tmp_path / "a.csv", ["photo.jpg"])
