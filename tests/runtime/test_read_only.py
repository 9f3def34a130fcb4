import joblib
import numpy as np
import pytest

import pixclust
from pixclust import estimators
from pixclust.runtime.compiler import entry
from pixclust.runtime.kernel import inline, kernel
from pixclust.runtime.lanes import load, store
from pixclust.runtime.progress import listening


@kernel
def assign(values, out):
    for index in range(len(values)):
        out[index] = values[index]


@inline
def through_lanes(values, out):
    store(out, 0, load(values, 0))


@kernel
def through_a_callee(values, out):
    assign(values[1:], (values, out)[1][1:])


@kernel
def through_a_choice(values, out):
    target = out if values[0] > 0 else values
    target[1] += 1


@pytest.mark.parametrize("write", [assign, through_lanes, through_a_callee, through_a_choice])
def test_a_write_to_a_read_only_map_is_an_error(write, tmp_path):
    np.save(tmp_path / "zeros.npy", np.zeros(9))
    mapped = np.load(tmp_path / "zeros.npy", mmap_mode="r")
    with pytest.raises(ValueError, match=f"{write.__name__} cannot write to a read-only float64 array"):
        write(np.ones(9), mapped)
    assert not mapped.any()


@pytest.mark.parametrize("write", [assign, through_lanes, through_a_callee, through_a_choice])
def test_a_read_only_input_needs_no_other_compilation(write):
    values, out, reports = np.ones(9), np.zeros(9), []
    write(values, np.zeros(9))
    values.flags.writeable = False
    with listening(lambda *step: reports.append(step)):
        write(values, out)
    assert out[1] == 1 and not reports


@pytest.mark.parametrize("write", [assign, through_lanes, through_a_callee])
def test_an_input_is_known_to_be_only_read_so_it_is_never_copied(write):
    assert entry.compile_entry(write, (np.ones(9), np.ones(9)), "probe").written == [1]


def reloaded(model, folder):
    joblib.dump(model, folder / "model.joblib")
    return joblib.load(folder / "model.joblib", mmap_mode="r")


@pytest.mark.parametrize("method", ["kmeans", "gmm", "fcm", "meanshift"])
def test_a_model_loaded_read_only_labels_new_colors(method, photo, tmp_path):
    first, second = photo[::4, ::4], 255 - photo[::4, ::4]
    model = pixclust.segment(first, "auto" if method == "meanshift" else 4, method=method).model
    model.apply(first)
    assert np.array_equal(reloaded(model, tmp_path).apply(second).labels, model.apply(second).labels)


@pytest.mark.parametrize(
    "name", ["KMeans", "GaussianMixture", "FuzzyCMeans", "MeanShift", "AutoCluster", "XMeans", "GMeans"]
)
def test_an_estimator_loaded_read_only_predicts_new_rows(name, photo, tmp_path):
    rows = photo[::8, ::8].reshape(-1, 3).astype(float)
    fitted = getattr(estimators, name)().fit(rows)
    fitted.predict(rows)
    assert np.array_equal(reloaded(fitted, tmp_path).predict(255 - rows), fitted.predict(255 - rows))
