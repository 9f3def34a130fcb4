"""The part of the form that chooses layers, and says what their axes mean."""

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils.events import Event
from qtpy.QtCore import QSignalBlocker, Qt, Signal
from qtpy.QtWidgets import (
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QWidget,
)

from pixclust.errors import OptionError
from pixclust.napari_plugin.axes import ROLES, Axes, guessed_roles
from pixclust.napari_plugin.grid import Grid
from pixclust.napari_plugin.inputs import Inputs, Snapshot

#: The list of images is at most this many rows high, and scrolls if it has more.
_MOST_ROWS = 4

#: The events of the layer list, and of the layers in it, that change what can be chosen.
_LIST_EVENTS = ("inserted", "removed", "reordered", "name", "data", "axis_labels", "units")


class LayerMenu(QComboBox):
    """One layer or none. The choice follows the layer, whatever its name or position."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: list[Layer | None] = [None]
        self.addItem("None")
        # Without this, a long name would widen the whole dock.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    @property
    def layer(self) -> Layer | None:
        return self._layers[self.currentIndex()]

    def choose(self, layer: Layer | None) -> None:
        self.setCurrentIndex(self._layers.index(layer) if layer in self._layers else 0)

    def offer(self, layers: list[Layer]) -> None:
        chosen, self._layers = self.layer, [None, *layers]
        with QSignalBlocker(self):
            self.clear()
            self.addItems(["None", *(layer.name for layer in layers)])
            self.choose(chosen)


class LayerPicker(QWidget):
    """Keeps up with the viewer's layers, and emits `changed` when the user chooses."""

    changed = Signal()

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        self._viewer = viewer
        self._images: list[Layer] = []
        self._described: object = None
        self.images, self.level = QListWidget(), QComboBox()
        self.roles: dict[int, QComboBox] = {}
        # `mask` is a method of every Qt widget.
        self.mask_menu, self.examples_menu = LayerMenu(), LayerMenu()
        self.images.setToolTip("Tick one image, or several channels of one.")
        self.images.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.mask_menu.setToolTip("Only the pixels where this layer is not 0 count.")
        self.examples_menu.setToolTip("A labels layer with a few strokes on each class.")
        self.paint = QPushButton("New")
        self.paint.setToolTip("Add an empty layer over the image, and take up the brush.")
        self._form = QFormLayout(self)
        self._form.setContentsMargins(0, 0, 0, 0)
        self._form.addRow("Image", self.images)
        self._form.addRow("Resolution", self.level)
        self._form.addRow("Mask", self.mask_menu)
        self._examples_row = QHBoxLayout()
        self._examples_row.addWidget(self.examples_menu, 1)
        self._examples_row.addWidget(self.paint)
        self._form.addRow("Examples", self._examples_row)
        self._refresh()
        self.images.itemChanged.connect(self._describe_axes)
        self.images.itemChanged.connect(self.changed)
        for menu in (self.level, self.mask_menu, self.examples_menu):
            menu.currentIndexChanged.connect(self.changed)
        viewer.layers.events.connect(self._on_layers)

    @property
    def channels(self) -> list[Layer]:
        states = (self.images.item(row).checkState() for row in range(self.images.count()))
        return [
            layer for layer, state in zip(self._images, states, strict=True) if state == Qt.CheckState.Checked
        ]

    @property
    def layers(self) -> list[Layer]:
        """All that are chosen."""
        return [*self.channels, *filter(None, (self.mask_menu.layer, self.examples_menu.layer))]

    def show_examples(self, shown: bool) -> None:
        self._form.setRowVisible(self._examples_row, shown)

    def inputs(self, with_examples: bool) -> Inputs:
        if not (channels := self.channels):
            raise OptionError("Tick an image layer." if self._images else "Open an image first.")
        shape = Grid.of(channels[0], self.level.currentIndex()).shape
        marks = [self.mask_menu.layer, self.examples_menu.layer if with_examples else None]
        return Inputs(
            [Snapshot.of(layer, shape) for layer in channels],
            Axes.of(len(shape), {axis: menu.currentData() for axis, menu in self.roles.items()}),
            *(layer and Snapshot.of(layer, shape) for layer in marks),
        )

    def _on_layers(self, event: Event) -> None:
        if event.type in _LIST_EVENTS:
            before = self.layers
            self._refresh()
            if self.layers != before:
                self.changed.emit()

    def _refresh(self) -> None:
        layers, ticked = list(self._viewer.layers), self.channels
        images = [layer for layer in layers if isinstance(layer, Image)]
        if not self._images:
            ticked = [layer for layer in images if layer in self._viewer.layers.selection] or images[:1]
        self._images = images
        with QSignalBlocker(self.images):
            self.images.clear()
            for layer in images:
                item = QListWidgetItem(layer.name, self.images)
                item.setFlags(Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsUserCheckable)
                item.setCheckState(Qt.CheckState.Checked if layer in ticked else Qt.CheckState.Unchecked)
        row_height = max(self.images.sizeHintForRow(0), self.fontMetrics().height())
        self.images.setFixedHeight(int(row_height * (min(max(len(images), 1), _MOST_ROWS) + 0.5)))
        labels = [layer for layer in layers if isinstance(layer, Labels)]
        self.mask_menu.offer(labels + [layer for layer in images if not layer.rgb])
        self.examples_menu.offer(labels)
        self._describe_axes()

    def _describe_axes(self) -> None:
        """Offer the levels and axes of the first channel. The choices stay for another of the same shape."""
        self._form.setRowVisible(self.level, self.level.count() > 1)
        if not (channels := self.channels):
            return
        grid = Grid.of(first := channels[0])
        shapes, guesses = (
            np.array(first.level_shapes)[:, : first.ndim].tolist(),
            guessed_roles(grid, first.rgb),
        )
        if (shapes, guesses) == self._described:
            return
        self._described = shapes, guesses
        with QSignalBlocker(self.level):
            self.level.clear()
            self.level.addItems([" \N{MULTIPLICATION SIGN} ".join(map(str, shape)) for shape in shapes])
        self._form.setRowVisible(self.level, len(shapes) > 1)
        for menu in self.roles.values():
            self._form.removeRow(menu)
        self.roles = {axis: QComboBox() for axis in guesses}
        for row, (axis, menu) in enumerate(self.roles.items(), 1):
            for role in ROLES:
                menu.addItem(role.title(), role)
            menu.setCurrentIndex(menu.findData(guesses[axis]))
            menu.currentIndexChanged.connect(self.changed)
            # napari numbers its sliders from the last axis, which is -1.
            self._form.insertRow(row, f"Axis {axis - first.ndim}, of {grid.shape[axis]}", menu)
