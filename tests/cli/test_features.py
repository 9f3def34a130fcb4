import numpy as np
import pytest
import rasterio

import pixclust


@pytest.fixture
def scene(folder):
    pixels = np.random.default_rng(0).integers(500, 3000, (4, 40, 60), np.uint16)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 4_000_000)}
    with rasterio.open("scene.tif", "w", "GTiff", 60, 40, 4, dtype="uint16", **place) as file:
        file.write(pixels)
        file.descriptions = "B2", "B3", "B4", "near infrared"
    np.save("own.npy", np.random.default_rng(1).random((4, 6, 5)))
    return "scene.tif"


def labels(path):
    with rasterio.open(path) as file:
        assert file.crs == "EPSG:32633"
        return file.read(1)


def test_features_are_those_of_the_library_and_a_model_asks_for_its_files(cli, scene):
    kinds = "--features", "values", "--features", "nd:near infrared:3", "--features", "own.npy"
    assert cli("segment", scene, "-k", 4, *kinds, "-o", "a.tif", "--save-model", "m.json").status == 0
    features = ["values", pixclust.NormalizedDifference(4, "B4"), "own.npy"]
    np.testing.assert_array_equal(labels("a.tif"), pixclust.segment(scene, 4, features=features).labels)
    assert "--features" in cli("segment", scene, "--model", "m.json", "-o", "b.tif").errors[0]
    assert cli("segment", scene, "--model", "m.json", "--features", "own.npy", "-o", "b.tif").status == 0
    np.testing.assert_array_equal(labels("b.tif"), labels("a.tif"))


def test_a_folder_has_the_features_of_each_input(cli, folder):
    (folder / "in" / "own").mkdir(parents=True)
    halves = np.indices((20, 20)) // 10
    for name, half in zip("ab", halves, strict=True):
        np.save(f"in/{name}.npy", half + np.random.default_rng(0).normal(0, 2, half.shape))
        np.save(f"in/own/{name}.npy", half[::5, ::5])
    ran = cli(
        "segment",
        "in",
        "-k",
        2,
        "--features",
        "in/own",
        "--shared-model",
        "-o",
        "out",
        "--format",
        "npy",
        "--json",
    )
    assert len(ran.records) == 2
    for record, half in zip(ran.records, halves, strict=True):
        np.testing.assert_array_equal(np.load(record["output"]), half)


def test_a_file_of_features_is_never_overwritten(cli, scene, folder):
    before = (folder / "own.npy").read_bytes()
    [error] = cli("segment", scene, "--features", "own.npy", "-o", "own.npy", "--overwrite").errors
    assert "a file of features" in error
    assert (folder / "own.npy").read_bytes() == before


def test_bands_by_name(cli, scene):
    assert cli("segment", scene, "-k", 3, "--bands", "near infrared,b04,1-2", "-o", "a.tif").status == 0
    expected = pixclust.segment(pixclust.read(scene, bands=[4, 3, 1, 2]), 3)
    np.testing.assert_array_equal(labels("a.tif"), expected.labels)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--bands", "B5"], "Its bands are 1 'B2', 2 'B3', 3 'B4', 4 'near infrared'"),
        (["--features", "nd:B5:B4"], "Its bands are 1 'B2'"),
        (["--features", "nd:B4"], "such as nd:B8:B4"),
        (["--features", "valeus"], "Did you mean 'values'"),
        (["--features", "gone.tif"], "do not exist"),
    ],
)
def test_bad_input_gets_one_line(cli, scene, arguments, message):
    [error] = cli("segment", scene, *arguments).errors
    assert message in error
