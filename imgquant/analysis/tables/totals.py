"""Detection of summary rows, such as totals and averages."""

import re

import numpy as np
import pandas as pd

from imgquant.runtime.arrays import BoolArray

from .numbers import ParsedColumn

_SUMMARY_LABEL = re.compile(r"\s*((grand |sub-? ?)?totals?|sum|average|mean|median)\s*(\(.*\))?:?\s*", re.IGNORECASE)
_TOTAL_KEYWORD = re.compile(r"\b(totals?|sum|all|overall)\b", re.IGNORECASE)
_LABEL_COLUMN_COUNT = 2
# Relative error allowed in a sum of rounded values. A larger tolerance would match ordinary rows with large values.
_SUM_TOLERANCE = 2e-3
_MIN_ADDEND_COUNT = 3


def find_labeled_totals(cells: pd.DataFrame) -> BoolArray:
    """Return a mask of the rows with a label such as "Total" or "Mean" in their leading columns."""
    total_mask = np.zeros(len(cells), bool)
    for _, column in cells.iloc[:, :_LABEL_COLUMN_COUNT].items():
        total_mask |= column.isin(list(filter(_SUMMARY_LABEL.fullmatch, column.unique()))).to_numpy()
    return total_mask


def find_arithmetic_totals(cells: pd.DataFrame, columns: list[ParsedColumn]) -> BoolArray:
    """Return a mask of the first and last numeric rows if they are the sum of the others, whatever their label."""
    total_mask = np.zeros(len(cells), bool)
    number_mask = np.array(
        [~(np.isnan(column.values_by_separator["."]) & np.isnan(column.values_by_separator[","])) for column in columns]
    )
    numeric_rows = np.flatnonzero(number_mask.any(axis=0))
    for row in numeric_rows[[0, -1]] if len(numeric_rows) > _MIN_ADDEND_COUNT else ():
        sum_count = sum(_is_column_sum(column, row) for column in columns)
        # A single column can match by chance, and columns of rates or means never match.
        has_keyword = any(map(_TOTAL_KEYWORD.search, cells.iloc[row, :_LABEL_COLUMN_COUNT]))
        total_mask[row] = sum_count >= (1 if has_keyword else max(2, number_mask[:, row].sum() / 2))
    return total_mask


def _is_column_sum(column: ParsedColumn, row: int) -> bool:
    with np.errstate(over="ignore", invalid="ignore"):
        return any(
            abs(np.nansum(np.delete(values, row)) - values[row]) < _SUM_TOLERANCE * abs(values[row])
            for values in column.values_by_separator.values()
        )
