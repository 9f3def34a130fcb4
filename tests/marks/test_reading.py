import json
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from shapely import LineString, Point, box

import pixclust
from pixclust.image.rasters import load
from pixclust.marks.reading import read_marks

BOXES = [box(2, 10, 12, 20), box(40, 10, 50, 30)]


def marked(source, image):
    marks = read_marks(source, image := pixclust.read(image), "the marks")
    return marks.names, load(marks.numbers, len(image.shape))


@pytest.mark.parametrize(
    ("name", "crs"), [("a.gpkg", "EPSG:32633"), ("a.geojson", "EPSG:4326"), ("a.fgb", "EPSG:3857")]
)
def test_shapes_mark_their_pixels_from_any_crs(field, name, crs):
    shapes = [*BOXES, Point(70.5, 40.5), LineString([(60.5, 50.5), (69.5, 50.5)])]
    path = field.shapes(shapes, name, crs, id=[1, 2, 3, 4], cover=["wood", "crop ", "=lake", "=lake"])
    expected = np.zeros((60, 90), int)
    expected[10:20, 2:12], expected[10:30, 40:50], expected[40, 70], expected[50, 60:70] = 3, 2, 1, 1
    names, numbers = marked(path, field.path)
    assert names == ("=lake", "crop", "wood") and np.array_equal(numbers, expected)
    window = read_marks(path, pixclust.read(field.path), "").numbers[np.s_[15:52, 7:65]]
    assert np.array_equal(window, expected[15:52, 7:65])


def test_a_shared_border_through_pixel_centers_is_no_overlap(field):
    path = field.shapes(
        [box(0, 10, 20.5, 20.5), box(20.5, 10, 40, 20.5), box(0, 20.5, 40, 30)], code=[10, 2, 7]
    )
    names, numbers = marked(path, field.path)
    assert names == ("2", "7", "10") and np.count_nonzero(numbers) == 40 * 20


@pytest.mark.parametrize(
    ("shapes", "fields", "message"),
    [
        ([box(0, 0, 9, 9), box(5, 5, 20, 20)], {"cover": ["a", "b"]}, "'a' and of 'b'.*overlap, at row 5"),
        (BOXES, {"cover": ["a", "b"], "owner": ["x", "y"]}, "fields are: cover, owner"),
        (BOXES, {"name": ["plot 1", "plot 2"], "class": [1, 1]}, "fields are: name, class"),
        (BOXES, {"id": [1, 2]}, "Cannot tell.*fields are: id"),
        (BOXES, {"cover": ["a", " "]}, "1 of the shapes.*no class"),
        ([box(200, 0, 210, 9)], {"cover": ["a"]}, "No shape.*lies on"),
    ],
)
def test_unusable_shapes_get_one_line(field, shapes, fields, message):
    with pytest.raises(pixclust.PixclustError, match=message):
        marked(field.shapes(shapes, **fields), field.path)


def test_a_field_and_a_layer_can_be_chosen(field):
    field.shapes(BOXES, layer="train", cover=["a", "b"], owner=["y", "x"])
    path = field.shapes(BOXES[:1], layer="check", cover=["a"])
    assert marked(pixclust.Shapes(path, "owner", "train"), field.path)[0] == ("x", "y")
    with pytest.raises(pixclust.PixclustError, match="train, check"):
        marked(path, field.path)
    with pytest.raises(pixclust.PixclustError, match=r"no field 'kind'. Its fields are: cover"):
        marked(pixclust.Shapes(path, "kind", "check"), field.path)


def test_qupath_annotations_are_in_pixels(tmp_path):
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {
                "objectType": "annotation",
                "classification": {"name": name, "color": [200, 0, 0]},
            },
        }
        for shape, name in zip(BOXES, ("Tumor", "Stroma"), strict=True)
    ]
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    names, numbers = marked(tmp_path / "a.geojson", np.zeros((60, 90), np.uint8))
    assert names == ("Stroma", "Tumor") and np.bincount(numbers.ravel())[1:].tolist() == [200, 100]
    assert numbers[10, 2] == 2


def test_codes_come_from_arrays_indexed_pictures_and_paint(tmp_path):
    codes, image = np.uint8([[0, 10, 2, 0], [2, 0, 0, 10]]), np.zeros((2, 4), np.uint8)
    indexed = Image.fromarray(codes)
    indexed.putpalette([255, 255, 255, *range(252, 0, -1)])
    indexed.save(tmp_path / "a.png")
    for source in (codes, np.where(codes, codes, np.nan), indexed, tmp_path / "a.png"):
        names, numbers = marked(source, image)
        assert names == ("2", "10") and numbers.tolist() == [[0, 2, 1, 0], [1, 0, 0, 2]]
    paint = np.zeros((2, 4, 4), np.uint8)
    paint[codes == 2], paint[codes == 10] = (0, 0, 255, 255), (255, 0, 0, 255)
    assert marked(paint, image)[0] == ("#0000ff", "#ff0000")
    frames = pixclust.read([image, image], stack="frames")
    assert np.array_equal(marked(codes, frames)[1], [numbers, numbers])


@pytest.mark.parametrize(
    ("codes", "message"), [([[0.5, 1]], "holds 0.5"), ([[-1, 1]], "holds -1"), ([[1]], "shape")]
)
def test_other_values_are_not_codes(codes, message):
    with pytest.raises(pixclust.PixclustError, match=message):
        marked(np.array(codes), np.zeros((1, 2), np.uint8))


@pytest.mark.parametrize(
    ("name", "fields", "names"),
    [
        ("a.gml", {"cover": ["b", "a", "a"]}, ("a", "b")),
        ("a.gpkg", {"id": [7, 3, 3]}, ("3", "7")),
        ("a.gpkg", {"cover": ["10", "9", "09"]}, ("9", "10", "09")),
        ("a.gpkg", {"class": [0, 1, 1], "year": [2020, 2020, 2021]}, ("0", "1")),
        ("a.gpkg", {"classification": ['{"names": ["a", "b"]}'] * 2 + ['{"name": "a"}']}, ("a", "a: b")),
    ],
)
def test_the_field_of_classes_is_found(field, name, fields, names):
    assert marked(field.shapes([*BOXES, box(70, 10, 80, 20)], name, **fields), field.path)[0] == names


def test_a_zipped_shapefile_is_read(field):
    (field.folder / "parts").mkdir()
    field.shapes(BOXES, "parts/a.shp", cover=["forêt", "水"])
    path = shutil.make_archive(field.folder / "a", "zip", field.folder / "parts")
    assert marked(path, field.path)[0] == ("forêt", "水")


@pytest.mark.filterwarnings("ignore:.*does not keep the map coordinates")
@pytest.mark.parametrize("codes", [None, [30, 10, 20]])
@pytest.mark.parametrize("name", ["a.tif", "a.png", "a.ome.zarr", "a.gpkg"])
def test_our_own_labels_keep_their_names_and_the_class_0(field, name, codes):
    seg = pixclust.segment(field.path, 3).merge({"wood": 0, "<水> & ice": 1, "crop": 2})
    seg.save(path := field.folder / name, codes=codes)
    if name == "a.tif":
        (field.folder / "a.tif.aux.xml").unlink()
    names, numbers = marked(path, field.path)
    assert names == ("<水> & ice", "crop", "wood")
    assert np.array_equal(numbers, np.take([3, 1, 2, 0], seg.labels, mode="clip"))


def test_our_own_unnamed_labels_lose_no_class_silently(field):
    seg = pixclust.segment(field.path, 3)
    for name, codes, names in (("a.gpkg", None, "012"), ("b.gpkg", 4, "456"), ("c.tif", 1, "123")):
        seg.save(field.folder / name, codes=codes)
        assert marked(field.folder / name, field.path)[0] == tuple(names)
    for name in ("d.tif", "d.png"):
        seg.save(field.folder / name)
        with pytest.warns(pixclust.PixclustWarning, match="0 has a color.*codes=1"):
            assert marked(field.folder / name, field.path)[0] == ("1", "2")


def test_qupath_may_export_a_bare_list_of_features(tmp_path):
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {"classification": {"name": name}},
        }
        for shape, name in zip(BOXES, ("Tumor", "Stroma"), strict=True)
    ]
    (path := tmp_path / "a.geojson").write_text(json.dumps(features, indent=2))
    names, numbers = marked(path, np.zeros((60, 90), np.uint8))
    assert names == ("Stroma", "Tumor") and np.bincount(numbers.ravel())[1:].tolist() == [200, 100]


def test_our_own_objects_have_no_field_of_classes(field):
    pixclust.segment(field.path, 3).objects(0).save(path := field.folder / "a.gpkg")
    with pytest.raises(pixclust.PixclustError, match="Cannot tell which field"):
        marked(path, field.path)


def test_burning_beside_reading_leaves_warnings_on(field):
    marks = read_marks(field.shapes(BOXES, cover=["a", "b"]), pixclust.read(field.path), "")
    jobs = [lambda: marks.numbers[np.s_[0:60, 0:90]], lambda: pixclust.read(field.path)] * 100
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda job: job(), jobs))
    assert warnings.filters == before
