"""The form, the table, and what happens while a job runs."""

import csv
import threading

import dask.array as da
import numpy as np
import pytest

from pixclust.controls.table import VIEWS


class Gate:
    """A lazy stack that workers can read only once it is `opened`. napari's own thread always can."""

    def __init__(self, plane):
        self.reached, self.opened, self.reads = threading.Event(), threading.Event(), 0
        self.opened.set()
        stack = da.from_array(np.stack([plane] * 200), (1, -1, -1))
        self.array = stack.map_blocks(self._read, meta=plane[:0, :0, None], name=f"gate-{id(self)}")

    def _read(self, chunk, block_id):
        if block_id[0] == 3:  # The viewer shows another plane.
            self.reached.set()
            assert self.opened.wait(60)
        self.reads += 1
        return chunk


@pytest.fixture
def gate(user, viewer, cells):
    """A job is under way, and held up."""
    gate = Gate(cells)
    viewer.add_image(gate.array, name="slow")
    gate.opened.clear()
    gate.reached.clear()
    user.set(job="Binarize")
    user.widget.run_button.click()
    user.wait(gate.reached.is_set)
    yield gate
    gate.opened.set()


def names(viewer):
    return [layer.name for layer in viewer.layers]


def test_the_form_has_the_controls_that_apply(user, viewer, cells):
    user.run()
    assert user.status == "Open an image first."
    viewer.add_image(cells)
    for job in ("regions", "binarize", "segment"):
        user.set(job=job.title())
        assert list(user.widget.settings.fields) == [control.name for control in VIEWS[job]]
    fields = user.widget.settings.fields
    assert not fields["covariance"].isVisibleTo(user.widget)
    assert fields["features"].findText("Band ratio") < 0
    user.run(method="Gaussian mixture", covariance="Tied", rule="You", k=3)
    assert user.column("pixels") == ["2716", "100", "256"]


def test_a_layer_may_be_renamed_during_a_job(user, viewer, gate):
    viewer.layers[0].name = "renamed"
    gate.opened.set()
    user.settle()
    assert names(viewer) == ["renamed", "slow binary"]
    assert user.picker.images.item(0).text() == "renamed" and user.picker.channels == [viewer.layers[0]]


@pytest.mark.parametrize("action", ["remove", "rescale", "stop", "close"])
def test_a_stopped_job_ends_early_and_shows_nothing(user, viewer, gate, action):
    {
        "remove": viewer.layers.clear,
        "rescale": lambda: setattr(viewer.layers[0], "scale", (1, 2, 2)),
        "stop": user.widget.stop_button.click,
        "close": lambda: viewer.window.remove_dock_widget(user.widget),
    }[action]()
    gate.opened.set()
    user.settle()
    assert user.status.startswith("Stopped")
    assert set(names(viewer)) <= {"slow"}
    assert gate.reads < 400  # A whole job reads each of the 200 planes three times.


def test_a_new_job_replaces_the_one_that_runs(user, viewer, gate):
    user.set(job="Segment", rule="You", k=3)
    user.widget.run_button.click()
    gate.opened.set()
    user.settle()
    assert names(viewer) == ["slow", "slow classes"]


def test_a_result_is_replaced_unless_it_was_renamed_or_edited(user, viewer, cells):
    viewer.add_image(cells, name="a", scale=(0.3, 0.7), rotate=10, shear=[0.1], units="um")
    first = user.run(rule="You", k=2)
    assert user.run(k=3) is first and first.data.max() == 3
    first.name = "kept"
    second = user.run(k=2)
    second.paint((0, 0), 9)
    user.run(k=3)
    assert [layer.data.max() for layer in viewer.layers[1:]] == [3, 9, 3]


def test_live_results_follow_the_brush(user, viewer, cells):
    viewer.add_image(cells, name="a", scale=(2, 2))
    user.picker.paint.click()
    examples = viewer.layers["examples"]
    examples.brush_size = 4
    user.widget.live.setChecked(True)
    examples.paint((44, 4), 1)
    user.wait(lambda: "two classes or more" in user.status)
    for label, point in [(2, (30, 35)), (3, (10, 10))]:
        examples.paint(point, label)
        user.wait(lambda label=label: user.status.startswith(f"{label} classes"))
    assert names(viewer) == ["a", "a classes", "examples"]
    assert viewer.layers[1].data[14, 14] == 3
    assert (viewer.layers.selection.active, examples.mode) == (examples, "paint")


def test_the_table_sorts_selects_and_saves(user, viewer, cells, tmp_path):
    from qtpy.QtCore import Qt
    from qtpy.QtWidgets import QFileDialog

    viewer.add_image(cells, name="=1+1")
    layer, table = user.run(job="Binarize", objects=True), user.widget.table
    table.sortByColumn(2, Qt.SortOrder.DescendingOrder)
    table.selectRow(0)
    assert (user.column("pixels"), layer.selected_label) == (["256", "100"], 2)
    user.widget.save_button.click()
    dialog = user.widget.findChild(QFileDialog)
    dialog.selectFile(str(tmp_path / "nuclei"))
    dialog.accept()
    user.wait(lambda: user.status.startswith("Saved"))
    with (tmp_path / "nuclei.csv").open() as file:
        rows = [(row["input"], row["label"], row["pixels"]) for row in csv.DictReader(file)]
    assert rows == [("'=1+1", "1", "100"), ("'=1+1", "2", "256")]
    user.widget.save_table(str(tmp_path / "nuclei.csv" / "inside.csv"))
    user.wait(lambda: "inside.csv" in user.status)
    assert not user.status.startswith(("Saved", "Unexpected"))


def test_no_objects_is_an_empty_table(user, viewer, cells):
    viewer.add_image(cells)
    layer = user.run(job="Binarize", objects=True, min_size=1000)
    assert (user.status, user.column("label"), layer.data.max()) == ("0 objects", [], 0)


def test_warnings_follow_the_summary(user, viewer, cells):
    viewer.add_image(np.stack([cells, np.full(cells.shape, np.nan)]).astype(np.float32))
    user.run(rule="You", k=3)
    summary, warning = user.status.splitlines()
    assert summary.startswith("3 classes") and "band 2" in warning
