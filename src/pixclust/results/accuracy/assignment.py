"""Matching classes one to one."""

import numpy as np


def best_matching(gains: np.ndarray) -> np.ndarray:
    """For each row, its column in the matching of largest total gain; -1 if there are too few columns.

    This is the Hungarian method: rows are added in turn, each by the cheapest chain of reassignments.
    """
    n_rows, n_columns = gains.shape
    if n_rows > n_columns:
        columns = np.full(n_rows, -1)
        columns[best_matching(gains.T)] = np.arange(n_columns)
        return columns
    costs, row_prices, column_prices = -gains.astype(float), np.zeros(n_rows), np.zeros(n_columns + 1)
    # The last entry is a column of no cost, which holds the row that is being added.
    owners = np.full(n_columns + 1, -1)
    for row in range(n_rows):
        owners[column := n_columns] = row
        slack, previous = np.full(n_columns, np.inf), np.zeros(n_columns, int)
        reached = np.zeros(n_columns + 1, bool)
        while owners[column] >= 0:
            reached[column] = True
            reduced = costs[owners[column]] - row_prices[owners[column]] - column_prices[:-1]
            better = ~reached[:-1] & (reduced < slack)
            slack[better], previous[better] = reduced[better], column
            column = int(np.where(reached[:-1], np.inf, slack).argmin())
            step = slack[column]
            row_prices[owners[reached]] += step
            column_prices[reached] -= step
            slack -= step
        while column != n_columns:
            owners[column] = owners[previous[column]]
            column = int(previous[column])
    columns = np.empty(n_rows, int)
    matched = np.flatnonzero(owners[:-1] >= 0)
    columns[owners[matched]] = matched
    return columns
