"""The part of the form that is built from the table of controls, as the explorer's is."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from pixclust.controls.form import Form
from pixclust.controls.recipe import Recipe
from pixclust.controls.table import VIEWS, Control, Setting
from pixclust.image.image import Image

#: The views whose results are labels.
_LABELING = ("segment", "binarize", "regions")

#: A number may be typed beyond its control's span, but Qt needs some limit.
_LARGEST = 1e9


class SettingsForm(QWidget):
    """A menu of views, and a field for each control that applies. Each view remembers its values."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.view = QComboBox()
        self.fields: dict[str, QWidget] = {}
        self._values: dict[str, dict[str, Setting]] = {view: {} for view in _LABELING}
        self._image: Image | None = None
        self._has_examples = False
        self._form = Form((), {})
        for view in _LABELING:
            self.view.addItem(view.title(), view)
        self._rows = QFormLayout(self)
        self._rows.setContentsMargins(0, 0, 0, 0)
        self._rows.addRow("Job", self.view)
        self._build()
        self.view.currentIndexChanged.connect(self._build)
        self.view.currentIndexChanged.connect(self.changed)

    @property
    def recipe(self) -> Recipe:
        view = self.view.currentData()
        return Recipe.of(view, self._form.suited(self._values[view]), has_examples=self._has_examples)

    def suit(self, image: Image | None, has_examples: bool) -> None:
        """Offer only what can apply to this image."""
        self._image, self._has_examples = image, has_examples
        self._build()

    def _build(self) -> None:
        view = self.view.currentData()
        form = Form(VIEWS[view], {control.name: () for control in VIEWS[view]})
        if self._image:
            # Black stands in for a sample, which would have to be read. A run still checks the real values.
            form = Form.of(view, self._image, np.zeros((1, self._image.n_bands)))
        form = form._replace(controls=tuple(map(_by_label, form.controls)))
        if form != self._form:
            self._form, values = form, form.suited(self._values[view])
            while self._rows.rowCount() > 1:
                self._rows.removeRow(1)
            self.fields = {
                control.name: self._add(control, values[control.name]) for control in form.controls
            }
        self._show_applicable()

    def _add(self, control: Control, value: Setting) -> QWidget:
        barred, report = self._form.barred[control.name], partial(self._set, control.name)
        if control.choices:
            field = _menu(control, value, barred, report)
        elif control.span:
            field = _number(control, control.span, float(value), report)
        else:
            field = QCheckBox(control.label, checked=value, enabled=not barred)
            field.toggled.connect(report)
        self._rows.addRow(*[field] if isinstance(field, QCheckBox) else [control.label, field])
        return field

    def _set(self, name: str, value: Setting) -> None:
        self._values[self.view.currentData()][name] = value
        self._show_applicable()
        self.changed.emit()

    def _show_applicable(self) -> None:
        applicable = dict(self.recipe.settings)
        for name, field in self.fields.items():
            self._rows.setRowVisible(field, name in applicable)


def _by_label(control: Control) -> Control:
    """Ask for the class of objects by the label that the layer shows, which counts from 1."""
    if control.name != "object_class" or control.choices:
        return control
    return replace(control, label="Of label", default=int(control.default) + 1, span=(1, _LARGEST, 1))


def _menu(
    control: Control, value: Setting, barred: tuple[Setting, ...], report: Callable[[Setting], None]
) -> QComboBox:
    offered = {choice: label for choice, label in (control.choices or {}).items() if choice not in barred}
    menu, choices = QComboBox(), list(offered)
    menu.addItems(offered.values())
    menu.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    menu.setCurrentIndex(choices.index(value))
    menu.currentIndexChanged.connect(lambda index: report(choices[index]))
    return menu


def _number(
    control: Control, span: tuple[float, float, float], value: float, report: Callable[[Setting], None]
) -> QDoubleSpinBox:
    least, _, step = span
    box = QDoubleSpinBox(decimals=0 if isinstance(step, int) else 1, minimum=least, maximum=_LARGEST)
    box.setSingleStep(step)
    box.setSpecialValueText(control.zero)
    box.setValue(value)
    box.valueChanged.connect(lambda number: report(type(step)(number)))
    return box
