"""Shows a result's table."""

import numpy as np
from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QTableView

from pixclust.results.rows import Columns


class Table(QTableView):
    """Sorts by a click on a title, and emits a row's label when the row is `picked`."""

    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.verticalHeader().hide()
        self.horizontalHeader().setResizeContentsPrecision(0)  # By the rows in view alone.
        self.setSortingEnabled(True)

    def show_columns(self, columns: Columns) -> None:
        self._model = _Model(columns)  # Qt does not keep it alive.
        self.setModel(self._model)
        self.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        self.resizeColumnsToContents()

    def currentChanged(self, current: QModelIndex, previous: QModelIndex) -> None:
        super().currentChanged(current, previous)
        if current.isValid():
            self.picked.emit(self._model.label_at(current.row()))


class _Model(QAbstractTableModel):
    """Cells are made only when they come into view, so a million objects show at once."""

    def __init__(self, columns: Columns) -> None:
        super().__init__()
        self._columns, self._names = columns, list(columns)
        self._order = np.arange(len(columns["label"]))

    def label_at(self, row: int) -> int:
        return int(self._columns["label"][self._order[row]])

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._order)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(self._names)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int) -> str | None:
        is_title = orientation == Qt.Orientation.Horizontal and role == Qt.ItemDataRole.DisplayRole
        return self._names[section] if is_title else None

    def data(self, index: QModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> str | QColor | None:
        name, row = self._names[index.column()], self._order[index.row()]
        if role == Qt.ItemDataRole.DecorationRole and name == "label":
            return QColor(self._columns["color"][row])
        if role == Qt.ItemDataRole.DisplayRole:
            cell = self._columns[name][row]
            return f"{cell:.6g}" if isinstance(cell, np.floating) else str(cell)
        return None

    def sort(self, column: int, order: Qt.SortOrder) -> None:
        self.beginResetModel()
        ascending = np.argsort(self._columns[self._names[column]], kind="stable")
        self._order = ascending if order == Qt.SortOrder.AscendingOrder else ascending[::-1]
        self.endResetModel()
