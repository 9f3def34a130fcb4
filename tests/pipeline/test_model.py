import contextlib
import json
import pickle
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from references import squared_distances

import pixclust
from pixclust import PixclustError, load_model, segment
from pixclust.cluster.registry import METHODS

STORED = Path(__file__).with_name("models")

#: Four colors, each at five brightnesses.
SWATCHES = (
    np.linspace(0.9, 1, 5)[:, None, None] * [[10, 20, 90], [200, 30, 30], [40, 190, 60], [250, 250, 240]]
).astype(np.uint8)


def fit(image, method, **options):
    return segment(image, "auto" if method == "meanshift" else 4, method=method, **options)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("space", ["raw", "lab", "standard", "chroma"])
def test_a_saved_model_gives_the_same_result(photo, method, space, tmp_path):
    seg = fit(photo, method, space=space, ignore=("white", 30))
    seg.model.save(tmp_path / "model.json")
    for model in (load_model(tmp_path / "model.json"), pickle.loads(pickle.dumps(seg.model))):
        again = model.apply(photo)
        assert np.array_equal(again.labels, seg.labels) and np.array_equal(again.centers, seg.centers)
        assert again.inertia == pytest.approx(seg.inertia)


def test_another_process_gives_the_same_labels(photo, tmp_path):
    image = photo * 1e-9 + 3
    seg = segment(image, 30)
    seg.model.save(tmp_path / "model.json")
    np.save(tmp_path / "image.npy", image)
    code = "import pixclust; pixclust.load_model('model.json').apply('image.npy').save('labels.npy')"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "labels.npy"), seg.labels)


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm", "meanshift"])
def test_files_of_version_1_still_open(method):
    model = load_model(STORED / f"{method}-v1.json")
    assert model.method == method
    assert model.apply(SWATCHES).labels.tolist() == [[0, 1, 2, 3]] * 5


def test_a_merged_file_of_version_1_still_opens():
    seg = load_model(STORED / "merged-v1.json").apply(SWATCHES)
    assert seg.names == ("vivid", "navy") and seg.labels.tolist() == [[1, 0, 0, 255]] * 5


def test_merging_groups_names_and_measures_the_classes(photo, tmp_path):
    seg = segment(photo, 6, space="raw")
    seg.model.merge({"plant": [2, 5], "soil": [0, 1]}).save(tmp_path / "model.json")
    merged = load_model(tmp_path / "model.json").apply(photo)
    assert merged.names == ("plant", "soil", "class 3", "class 4")
    assert np.array_equal(merged.labels, np.array([1, 1, 0, 2, 3, 0])[seg.labels])
    np.testing.assert_allclose(merged.centers[0], photo[merged.labels == 0].mean(axis=0), atol=1.5)
    distances = np.take_along_axis(
        squared_distances(photo, merged.centers), merged.labels.reshape(-1, 1), axis=1
    )
    assert merged.inertia == pytest.approx(distances.sum(), rel=1e-5)
    assert np.array_equal(merged.merge({"rest": [1, 2, 3]}).labels, merged.labels == 0)


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": [0], "b": [0]}, "both"),
        ({"a": [4]}, "0 to 3"),
        ({"a": []}, "at least one"),
        ({"class 1": [0]}, "Two classes"),
        ([[0, 1]], "names"),
    ],
)
def test_a_wrong_merge_is_refused(groups, message):
    with pytest.raises(PixclustError, match=message):
        segment(SWATCHES, 4).model.merge(groups)


def test_a_model_chooses_its_bands_again_and_refuses_others():
    cube = np.random.default_rng(0).random((9, 9, 7))
    seg = segment(pixclust.read(cube, bands=[6, 2], channel_axis=-1), 3)
    assert np.array_equal(seg.model.apply(cube, channel_axis=-1).labels, seg.labels)
    with pytest.raises(PixclustError, match="lacks band 6"):
        seg.model.apply(pixclust.read(cube, bands=[1, 2], channel_axis=-1))
    with pytest.raises(PixclustError, match=r"has 7 bands, but the model was fitted on 4\..*--bands 1,2,3,4"):
        segment(cube[..., :4], 3).model.apply(cube, channel_axis=-1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[1, 2]", "not a pixclust model"),
        (lambda text: "[" * 100_000, "not a pixclust model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer"),
        (lambda text: text.replace('"centers"', '"centres"'), "no 'centers'"),
        (lambda text: text.replace('"centers": [[', '"centers": [[NaN, '), "'centers' field"),
        (lambda text: text.replace("kmeans", "os:system"), "damaged"),
    ],
)
def test_a_bad_file_says_what_is_wrong(change, message, tmp_path):
    (path := tmp_path / "model.json").write_text(change((STORED / "kmeans-v1.json").read_text()))
    with pytest.raises(PixclustError, match=message):
        load_model(path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows_opens(encoding, tmp_path):
    (path := tmp_path / "model.json").write_text(
        (STORED / "merged-v1.json").read_text(), encoding, newline="\r\n"
    )
    assert load_model(path).names == ("vivid", "navy")


@pytest.mark.parametrize("stored", sorted(STORED.iterdir()), ids=lambda path: path.stem)
def test_any_damage_gives_a_working_model_or_a_message(stored, tmp_path):
    junk = [
        None,
        True,
        -1,
        0,
        7,
        1e308,
        -1e-320,
        10**400,
        float("nan"),
        "",
        "lab",
        "f8,f8",
        [],
        [[]],
        [1],
        {},
        {"a": 1},
    ]
    rng, path = random.Random(0), tmp_path / "model.json"
    for _ in range(400):
        node = document = json.loads(stored.read_text())
        while True:
            key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
            if not (isinstance(node[key], dict | list) and node[key] and rng.random() < 0.75):
                break
            node = node[key]
        if rng.random() < 0.2:
            del node[key]
        else:
            node[key] = rng.choice(junk)
        path.write_text(json.dumps(document))
        with contextlib.suppress(PixclustError):
            seg = load_model(path).apply(SWATCHES)
            assert set(seg.labels.flat) <= {*range(seg.k), seg.nodata}
            assert len(seg.table()) == seg.k and seg.memberships().shape == (5, 4, seg.k)


def test_values_of_another_type_and_scale_are_refused_not_lumped_together(photo):
    raw, lab = (segment(photo, 4, space=space) for space in ("raw", "lab"))
    assert np.array_equal(raw.model.apply(photo.astype(np.float32)).labels, raw.labels)
    for call, message in [
        (lambda: raw.model.apply(photo / 255), "one type and scale"),
        (lambda: raw.model.apply(photo * np.uint16(257)), "one type and scale"),
        (lambda: lab.model.apply(photo.astype(np.float32)), "from 0 to 1"),
        (lambda: segment([photo, photo / 255], 4), "one type and scale"),
        (lambda: segment(photo / 127.5 - 1, 4, space="lab"), "from 0 to 1"),
        (lambda: segment([photo, photo / 255], 4, space="lab", ignore=255), "bit depth"),
    ]:
        with pytest.raises(PixclustError, match=message):
            call()


@pytest.mark.filterwarnings("ignore::pixclust.PixclustWarning")
def test_a_dropped_band_never_shifts_the_others(tmp_path):
    cube = np.random.default_rng(0).random((9, 9, 4))
    with pytest.raises(PixclustError, match="Band 2 of the image is empty"):
        segment(cube[..., :3], 3).model.apply(cube * [1, np.nan, 1, 1])
    first, second = segment([cube * [1, np.nan, 1, 1], cube * [1, 1, np.nan, 1]], 3)
    assert first.model.band_numbers == (1, 4) and np.array_equal(first.labels, second.labels)
    pixclust.save_table(tmp_path / "classes.csv", first)
    assert (tmp_path / "classes.csv").read_text().splitlines()[0].endswith("center_1,center_4,mean_1,mean_4")
