"""These tests drive real napari, and are left out where it is not installed. `make napari` runs them."""

import os
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest

if not find_spec("napari"):
    collect_ignore = ["test_layers.py", "test_widget.py"]

#: Long enough for kernels to compile.
PATIENCE_SECONDS = 180


class User:
    """Opens the widget from the Plugins menu, and works its fields."""

    def __init__(self, viewer):
        self.viewer = viewer
        [action] = [each for each in viewer.window.plugins_menu.actions() if "pixclust" in each.text()]
        action.trigger()
        [self.widget] = viewer.window.dock_widgets.values()
        self.picker = self.widget.picker

    def tick(self, *names):
        from qtpy.QtCore import Qt

        for item in map(self.picker.images.item, range(self.picker.images.count())):
            item.setCheckState(Qt.CheckState.Checked if item.text() in names else Qt.CheckState.Unchecked)

    def set(self, **values):
        for name, value in values.items():
            field = self.widget.settings.view if name == "job" else self.widget.settings.fields[name]
            assert field.isVisibleTo(self.widget), name
            if isinstance(value, str):
                assert field.findText(value) >= 0, value
                field.setCurrentText(value)
            else:
                (field.setChecked if isinstance(value, bool) else field.setValue)(value)

    def wait(self, condition):
        from qtpy.QtWidgets import QApplication

        deadline = time.monotonic() + PATIENCE_SECONDS
        while QApplication.processEvents() or not condition():
            assert time.monotonic() < deadline, self.status
            time.sleep(0.005)

    def settle(self):
        """Wait for every worker, stopped or not, and for what it sent."""
        from qtpy.QtCore import QThreadPool

        self.wait(lambda: not self.widget.runner.is_busy and QThreadPool.globalInstance().waitForDone(1))
        self.wait(lambda: True)

    def run(self, **values):
        """The top layer afterwards."""
        self.set(**values)
        self.widget.run_button.click()
        self.settle()
        return self.viewer.layers[-1] if self.viewer.layers else None

    @property
    def status(self):
        return self.widget.status.text()

    def column(self, name):
        """The table's cells, as they are shown."""
        from qtpy.QtCore import Qt

        model, across = self.widget.table.model(), (Qt.Orientation.Horizontal, Qt.ItemDataRole.DisplayRole)
        at = [model.headerData(each, *across) for each in range(model.columnCount())].index(name)
        return [model.index(row, at).data() for row in range(model.rowCount())]


@pytest.fixture(scope="session")
def napari(tmp_path_factory):
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        pytest.skip("There is no display: use xvfb-run")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        import napari

        yield napari


@pytest.fixture(scope="session")
def hidden_viewer(napari):
    viewer = napari.Viewer(show=False)
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(hidden_viewer):
    yield hidden_viewer
    hidden_viewer.layers.clear()


@pytest.fixture
def user(viewer, monkeypatch):
    """The test fails if any of the widget's slots raises."""
    faults = []
    monkeypatch.setattr(sys, "excepthook", lambda *fault: faults.append(fault))
    user = User(viewer)
    yield user
    viewer.window.remove_dock_widget("all")
    user.settle()
    assert not faults


@pytest.fixture
def user_on_screen(napari):
    viewer = napari.Viewer()
    yield User(viewer)
    viewer.close()


@pytest.fixture
def cells():
    """(48, 64) uint16: a dim square of 100 pixels and a bright one of 256, on a noisy background."""
    image = np.random.default_rng(0).integers(100, 140, (48, 64), dtype=np.uint16)
    image[5:15, 5:15] += 2000
    image[24:40, 30:46] += 3000
    return image
