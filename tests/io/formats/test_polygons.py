import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import pixclust
from pixclust.errors import DataError
from pixclust.spatial.components import components
from pixclust.spatial.outlines import outlines

shapely = pytest.importorskip("shapely")
rasterio = pytest.importorskip("rasterio")
pyogrio = pytest.importorskip("pyogrio")

SVG, INKSCAPE = "{http://www.w3.org/2000/svg}", "{http://www.inkscape.org/namespaces/inkscape}"
UTM = {"crs": "EPSG:32633", "transform": rasterio.Affine(30, 0, 500_000, 0, -30, 5_000_000)}
ODD_NAME = '=1+1 <b>&"é\x01'


def noise(shape=(24, 31), k=3, seed=0):
    """Mostly one class, so that it has holes and touches itself at corners."""
    shares = [0.6, *[0.4 / (k - 1)] * (k - 1)]
    return (np.random.default_rng(seed).choice(k, shape, p=shares) * 50 + 10).astype(np.uint8)


def map_file(path, pixels, **place):
    height, width = pixels.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype=pixels.dtype, **place) as file:
        file.write(pixels, 1)
    return path


def read_back(path):
    meta, _, geometry, values = pyogrio.raw.read(path, layer=0)
    return shapely.from_wkb(geometry), dict(zip(meta["fields"], values, strict=True)), meta


def in_pixels(result, **options):
    result.save(stream := io.BytesIO(), format="geojson", **options)
    return json.loads(stream.getvalue())["features"]


def painted(features, shape, column):
    pairs = [(feature["geometry"], feature["properties"][column]) for feature in features]
    return pytest.importorskip("rasterio.features").rasterize(pairs, shape, fill=255, dtype="uint8")


@pytest.mark.parametrize("seed", range(6))
def test_polygons_are_valid_and_cover_exactly_their_pixels(seed):
    pixels = noise(k=2 + seed % 2, seed=seed)
    mask = np.random.default_rng(seed + 9).random(pixels.shape) > 0.05
    result = pixclust.segment(pixels, 2 + seed % 2, mask=mask)
    features = in_pixels(result)
    shapes = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert shapely.is_valid(shapes).all()
    assert any(shape.interiors for shape in shapes)
    assert [shape.area for shape in shapes] == [feature["properties"]["pixels"] for feature in features]
    assert shapely.coverage_is_valid(shapes)  # Neighbors have the same vertices along their border.
    assert np.array_equal(painted(features, pixels.shape, "class"), result.labels)


def test_a_straight_edge_has_vertices_only_where_it_must():
    numbers, _ = components(np.zeros((3, 10), np.uint8))
    assert outlines(numbers).points.tolist() == [[0, 0], [10, 0], [10, 3], [0, 3], [0, 0]]
    assert sorted(set(outlines(numbers, 4).points[:, 0])) == [0, 4, 8, 10]


def test_qupath_finds_classes_planes_and_measurements():
    volume = noise((2, 3, 8, 9))
    image = pixclust.read([pixclust.read(each, channel_axis=None) for each in volume], stack="frames")
    result = pixclust.segment(image, 3).merge({ODD_NAME: 0, "rest": [1, 2]})
    features = in_pixels(result)
    for t, z in np.ndindex(2, 3):
        own = [each for each in features if each["geometry"]["plane"] == {"c": -1, "z": z, "t": t}]
        assert np.array_equal(painted(own, (8, 9), "class"), result.labels[t, z])
    properties = next(each["properties"] for each in features if each["properties"]["class"] == 0)
    assert properties["objectType"] == "annotation"
    assert properties["classification"] == {"name": ODD_NAME, "color": result.colors[0].tolist()}
    assert properties["measurements"]["pixels"] == properties["pixels"]


def test_a_geopackage_has_the_place_names_areas_and_a_style(tmp_path):
    result = pixclust.segment(map_file(tmp_path / "a.tif", noise(), **UTM), 3).merge(
        {ODD_NAME: 0, "007": [1, 2]}
    )
    result.save(tmp_path / "a.gpkg", codes=[311, 20], colors={"007": "navy"})
    shapes, columns, meta = read_back(tmp_path / "a.gpkg")
    assert meta["crs"] == "EPSG:32633"
    assert shapely.total_bounds(shapes).tolist() == [
        500_000,
        5_000_000 - 24 * 30,
        500_000 + 31 * 30,
        5_000_000,
    ]
    assert shapely.is_valid(shapes).all() and shapely.is_ccw(shapely.get_exterior_ring(shapes)).all()
    assert np.allclose(shapely.area(shapes), columns["area"])
    assert set(zip(columns["code"], columns["name"], strict=True)) == {(311, ODD_NAME), (20, "007")}
    assert set(columns["color"][columns["class"] == 1]) == {"#000080"}
    style = pyogrio.raw.read(tmp_path / "a.gpkg", layer="layer_styles", columns=["styleQML"])[3][0][0]
    labels = [each.get("label") for each in ElementTree.fromstring(style).iter("category")]
    assert labels == [ODD_NAME.replace("\x01", "\ufffd"), "007"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.gpkg", "a.tif"]


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        ("EPSG:32633", (30, 0, 500_000, 0, -30, 5_000_000)),
        ("EPSG:32633", (0.002, 0, 500_000, 0, -0.002, 5_000_000)),  # Finer than GDAL's default rounding.
        ("EPSG:32660", (1000, 0, 720_000, 0, -1000, 5_000_000)),  # Across the antimeridian.
        ("EPSG:4326", (0.5, 0, 170, 0, -0.5, 60)),
        ("EPSG:4326", (360 / 31, 0, -180, 0, -7.5, 90)),
        ("EPSG:3413", (25_000, 0, 500_000, 0, -25_000, 2_000_000)),
        ("EPSG:4326", (360 / 31, 0, 0, 0, -7.5, 90)),
    ],
)
def test_the_geojson_of_a_map_follows_rfc_7946(tmp_path, crs, grid):
    geod = pytest.importorskip("pyproj").Geod(ellps="WGS84")
    result = pixclust.segment(
        map_file(tmp_path / "a.tif", noise(), crs=crs, transform=rasterio.Affine(*grid)), 3
    )
    result.save(tmp_path / "a.geojson")
    assert "crs" not in json.loads((tmp_path / "a.geojson").read_text())
    shapes, columns, _ = read_back(tmp_path / "a.geojson")
    assert shapely.is_valid(shapes).all()
    assert shapely.is_ccw(shapely.get_exterior_ring(shapely.get_parts(shapes))).all()
    assert (np.abs(shapely.get_coordinates(shapes)) <= [180, 90]).all()
    on_ground = [geod.geometry_area_perimeter(shape)[0] for shape in shapely.segmentize(shapes, 0.1)]
    if (grid[0] < 10 and crs == "EPSG:4326") or crs != "EPSG:4326":
        assert np.allclose(on_ground, columns["area"], rtol=0.01)
    assert np.isclose(shapely.union_all(shapes).area, shapely.area(shapes).sum(), rtol=1e-6, atol=0)


def test_control_points_place_polygons(tmp_path):
    corners = [(0, 0), (0, 31), (24, 0), (24, 31)]
    gcps = [rasterio.control.GroundControlPoint(y, x, 5e5 + 10 * x, 5e6 - 10 * y) for y, x in corners]
    pixclust.segment(map_file(tmp_path / "a.tif", noise(), gcps=gcps, crs=UTM["crs"]), 3).save(
        tmp_path / "a.gpkg"
    )
    assert np.allclose(
        shapely.total_bounds(read_back(tmp_path / "a.gpkg")[0]), [5e5, 5e6 - 240, 5e5 + 310, 5e6]
    )


def test_regions_are_one_feature_each_with_their_table(tmp_path):
    pixels = noise((6, 7)).repeat(12, 0).repeat(12, 1)
    result = pixclust.regions(map_file(tmp_path / "a.tif", pixels, **UTM))
    result.save(tmp_path / "a.gpkg")
    shapes, columns, _ = read_back(tmp_path / "a.gpkg")
    rows = result.table()
    assert len(rows) > 3
    for name in ("region", "pixels", "area", "color"):
        assert columns[name].tolist() == [row[name] for row in rows]
    assert np.allclose(shapely.area(shapes), columns["area"])


def test_svg_has_a_layer_for_each_class():
    result = pixclust.segment(noise(), 3).merge({ODD_NAME: 0, "b": 1, "c": 2})
    result.save(stream := io.BytesIO(), format="svg", codes=[1, 0, 2], colors={"c": "red"})
    layers = ElementTree.fromstring(stream.getvalue()).findall(f"{SVG}g")
    assert [layer.get(f"{INKSCAPE}label") for layer in layers] == [ODD_NAME.replace("\x01", "\ufffd"), "c"]
    assert layers[1].get("fill") == "#ff0000"
    for layer, count in zip(layers, result.counts[[0, 2]], strict=True):
        rings = [ring for path in layer for ring in path.get("d").replace("M", "").split("z")[:-1]]
        corners = [np.array(ring.split(), int).reshape(-1, 2).T for ring in rings]
        assert sum(x @ np.roll(y, -1) - y @ np.roll(x, -1) for x, y in corners) == 2 * count


@pytest.mark.parametrize("suffix", ["gpkg", "geojson"])
def test_no_polygons_make_an_empty_file(tmp_path, suffix):
    pixclust.binarize(map_file(tmp_path / "a.tif", noise(), **UTM)).save(
        tmp_path / f"a.{suffix}", codes=[0, 0]
    )
    assert len(read_back(tmp_path / f"a.{suffix}")[0]) == 0


def test_what_cannot_be_polygons_is_refused(tmp_path):
    volume = pixclust.segment(noise((3, 8, 9)), 2, channel_axis=None)
    with pytest.raises(DataError, match="3 slices, but SVG holds one"):
        volume.save(tmp_path / "a.svg")
    with pytest.raises(DataError, match="not on a map"):
        volume.save(tmp_path / "a.gpkg")
    arctic = {"crs": "EPSG:3413", "transform": rasterio.Affine(25_000, 0, -310_000, 0, -25_000, 310_000)}
    with pytest.raises(DataError, match="surrounds a pole"):
        pixclust.segment(map_file(tmp_path / "a.tif", noise(), **arctic), 2).save(tmp_path / "a.geojson")
    unknown = pixclust.segment(map_file(tmp_path / "a.tif", noise(), transform=UTM["transform"]), 2)
    with pytest.raises(DataError, match="no CRS"):
        unknown.save(tmp_path / "a.geojson")
    unknown.save(tmp_path / "a.gpkg")
    assert shapely.area(read_back(tmp_path / "a.gpkg")[0]).sum() == 24 * 31 * 900


@pytest.mark.parametrize("shape", [(24, 31), (4, 12, 13)])
def test_objects_keep_their_parts_together_in_each_plane(shape):
    dark = pixclust.segment(noise(shape, k=2), 2, channel_axis=None)
    objects = dark.objects(1, min_size=1)
    features = in_pixels(objects, codes=1)
    assert shapely.is_valid([shapely.geometry.shape(each["geometry"]) for each in features]).all()
    for z, plane in enumerate(objects.labels.reshape(-1, *shape[-2:])):
        own = [each for each in features if each["properties"].get("slice", 1) == z + 1]
        assert len(own) == len(set(plane.ravel()) - {objects.nodata})
        assert np.array_equal(painted(own, plane.shape, "region"), plane)
    properties = features[0]["properties"]
    assert (properties["objectType"], properties["code"]) == ("detection", 1)
    assert properties["measurements"]["mean_1"] == objects.means[0, 0]


@pytest.mark.parametrize("name", ["a.gpkg", "a.geojson", "a.tif", "a.png"])
def test_no_objects(tmp_path, name):
    objects = pixclust.binarize(map_file(tmp_path / "in.tif", noise(), **UTM)).objects(1, min_size=10_000)
    objects.save(tmp_path / name, codes=1)
    if name in ("a.tif", "a.png"):
        with rasterio.open(tmp_path / name) as file:
            assert not file.read().any()
    else:
        assert len(read_back(tmp_path / name)[0]) == 0
