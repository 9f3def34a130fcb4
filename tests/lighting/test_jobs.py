import dask.array as da
import numpy as np

import pixclust

RANDOM = np.random.default_rng(0)
SPOTS = np.kron(RANDOM.random((30, 40)) < 0.2, np.ones((5, 5), bool))
LIGHT = np.linspace(0.4, 1.2, 200) * np.ones((150, 1))
SHADED = (RANDOM.normal(np.where(SPOTS, 170, 100), 2) * LIGHT).astype(np.uint8)


def test_binarize_finds_the_spots_and_reports_the_light():
    assert (pixclust.binarize(SHADED).labels == SPOTS).mean() < 0.8
    result = pixclust.binarize(SHADED, flatten=True)
    np.testing.assert_array_equal(result.labels, SPOTS)
    assert np.log(np.asarray(result.field) / LIGHT).std() < 0.01


def test_segment_finds_them_in_chunks_and_with_automatic_k():
    result = pixclust.segment(da.from_array(SHADED, (64, 70)), flatten=True)
    np.testing.assert_array_equal(result.labels, SPOTS)


def test_a_saved_model_finds_them_in_other_light(tmp_path):
    pixclust.segment(SHADED, 2, flatten=True).model.save(tmp_path / "model.json")
    model = pixclust.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(model.apply(SHADED[:, ::-1] // 2).labels, SPOTS[:, ::-1])
