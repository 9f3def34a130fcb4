"""The dock widget."""

from contextlib import suppress
from functools import partial

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QEvent, Qt, QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFrame,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from pixclust.controls.reports import one_line
from pixclust.errors import PixclustError
from pixclust.napari_plugin.inputs import Inputs
from pixclust.napari_plugin.job import Outcome, run
from pixclust.napari_plugin.outputs import Output
from pixclust.napari_plugin.pickers import LayerPicker
from pixclust.napari_plugin.result_layers import ResultLayers, layer_of
from pixclust.napari_plugin.settings import SettingsForm
from pixclust.napari_plugin.table import Table
from pixclust.napari_plugin.worker import Runner

#: A live run starts this many milliseconds after the last change, so that typing a number starts only one.
_PAUSE_MS = 250

#: The events that give a layer other pixels or another place, after which a running job's result is wrong.
_OUTDATING = ("removed", "data", "scale", "translate", "rotate", "shear", "affine", "units")


class ClusterWidget(QWidget):
    """Choose layers and settings, run, and get a labels layer and a table."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer, self._results = napari_viewer, ResultLayers(napari_viewer)
        self._in_use: list[Layer] = []
        self._output: Output | None = None
        self._layer: Labels | None = None
        self.picker, self.settings, self.table = LayerPicker(napari_viewer), SettingsForm(), Table()
        self.runner, self._saver = Runner(), Runner()
        self.run_button, self.stop_button = QPushButton("Run"), QPushButton("Stop", enabled=False)
        self.live = QCheckBox("Live", toolTip="Run again after each change, and each stroke of the brush.")
        self.save_button = QPushButton("Save table...", enabled=False)
        # Layers' names are never taken for HTML.
        self.status = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self._timer = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._lay_out()
        self._connect()
        self._on_change()

    def run(self) -> None:
        """Start a job, in place of any that is running."""
        self._timer.stop()
        try:
            self._suit_settings()
            job = partial(run, self.settings.recipe, self._inputs())
        except PixclustError as error:
            self.runner.stop(one_line(error))
        else:
            self._in_use = self.picker.layers
            self.runner.start(job, self._show)

    def save_table(self, path: str) -> None:
        if self._output:
            self._saver.start(partial(self._output.save_table, path), lambda _: f"Saved {path}")

    def changeEvent(self, event: QEvent) -> None:
        """napari closes a dock by taking its widget out of it."""
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self.live.setChecked(False)
            self._stop()
        super().changeEvent(event)

    def _lay_out(self) -> None:
        form, buttons = QWidget(), QHBoxLayout()
        rows = QVBoxLayout(form)
        rows.addWidget(self.picker)
        rows.addWidget(self.settings)
        rows.addStretch(1)
        scroller = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        scroller.setWidget(form)
        for widget in (self.run_button, self.stop_button, self.live):
            buttons.addWidget(widget)
        column = QVBoxLayout(self)
        column.addWidget(scroller, 2)
        column.addLayout(buttons)
        column.addWidget(self.status)
        column.addWidget(self.table, 1)
        column.addWidget(self.save_button)

    def _connect(self) -> None:
        for signal in (self.picker.changed, self.settings.changed, self.live.toggled):
            signal.connect(self._on_change)
        for runner in (self.runner, self._saver):
            runner.said.connect(self.status.setText)
        self.runner.busy.connect(self.stop_button.setEnabled)
        self.run_button.clicked.connect(self.run)
        self._timer.timeout.connect(self.run)
        self.stop_button.clicked.connect(self._stop)
        self.save_button.clicked.connect(self._ask_where)
        self.picker.paint.clicked.connect(self._add_examples)
        self.table.picked.connect(self._select)
        self._viewer.layers.events.connect(self._on_layers)

    @property
    def _takes_examples(self) -> bool:
        return self.settings.view.currentData() == "segment"

    def _inputs(self) -> Inputs:
        return self.picker.inputs(self._takes_examples)

    def _suit_settings(self) -> None:
        inputs = self._inputs()
        self.settings.suit(inputs.blank_image(), inputs.examples is not None)

    def _on_change(self) -> None:
        self.picker.show_examples(self._takes_examples)
        with suppress(PixclustError):  # A run says what is wrong.
            self._suit_settings()
        if self.live.isChecked():
            self.runner.stop("")
            self._timer.start()

    def _on_layers(self, event: Event) -> None:
        if event.type not in (*_OUTDATING, "paint"):
            return
        layer = layer_of(event)
        if event.type != "paint" and self.runner.is_busy and layer in self._in_use:
            self.runner.stop(f"Stopped, as {layer.name} was changed or removed.")
        if layer in self.picker.layers:
            self._on_change()

    def _stop(self) -> None:
        self._timer.stop()
        self.runner.stop("Stopped.")

    def _show(self, outcome: Outcome) -> str:
        self._output, self._in_use = outcome.output, []
        self._layer = self._results.show(outcome.output, self.picker.layers)
        self.table.show_columns(outcome.output.columns)
        self.save_button.setEnabled(True)
        return outcome.summary

    def _select(self, label: int) -> None:
        if self._layer is not None:
            self._layer.selected_label = label

    def _add_examples(self) -> None:
        try:
            grid = self._inputs().labels_grid
        except PixclustError as error:
            self.status.setText(one_line(error))
            return
        layer = Labels(np.zeros(grid.shape, np.uint8), name="examples", **grid.placement())
        self._viewer.add_layer(layer)
        layer.mode = "paint"
        self.picker.examples_menu.choose(layer)

    def _ask_where(self) -> None:
        dialog = QFileDialog(self, "Save table", filter="CSV (*.csv)", defaultSuffix="csv")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.fileSelected.connect(self.save_table)
        dialog.open()
