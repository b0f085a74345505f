"""Parsing of locale-formatted numbers, as exported by spreadsheets."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from imgquant.runtime.arrays import BoolArray, Float64Array

MISSING_VALUES = {"", "-", "--", ".", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\u2013", "\u2014"}
# Currency and percent signs, a leading apostrophe, and spaces or apostrophes used as thousands separators.
_IGNORED_SYMBOLS = re.compile(r"\s*[$€£¥%]\s*|^'|(?<=\d)[\s'\u2019](?=\d{3}(?!\d))")
_NUMBER_PATTERNS = {
    decimal: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
        r"(?:[eE][+-]?[0-9]+)?"
    )
    for decimal, thousands in (".,", ",.")
}


class ParsedColumn(NamedTuple):
    """A column parsed once with each decimal separator, "." and ","."""

    values_by_separator: dict[str, Float64Array]  # (n,) NaN where a cell is missing or invalid with that separator
    missing_mask: BoolArray  # (n,) whether a cell is one of MISSING_VALUES

    def select_rows(self, row_mask: BoolArray) -> ParsedColumn:
        return ParsedColumn(
            {separator: values[row_mask] for separator, values in self.values_by_separator.items()},
            self.missing_mask[row_mask],
        )


def parse_number(cell: str, decimal_separator: str) -> float:
    """Return the value of `cell`, or NaN if it is not a number with `decimal_separator`."""
    text = _IGNORED_SYMBOLS.sub("", cell.strip()).replace("\u2212", "-")
    if text.startswith("(") and text.endswith(")"):  # accounting notation for a negative number
        text = "-" + text[1:-1]
    if not _NUMBER_PATTERNS[decimal_separator].fullmatch(text):
        return np.nan
    return float(text.replace("," if decimal_separator == "." else ".", "").replace(",", "."))


def is_number(cell: str) -> bool:
    return not (np.isnan(parse_number(cell, ".")) and np.isnan(parse_number(cell, ",")))


def parse_column(cells: pd.Series[str]) -> ParsedColumn:
    codes, unique_cells = pd.factorize(cells)
    texts = unique_cells.tolist()
    point_values = np.array(pd.to_numeric(pd.Series(texts, dtype=object), errors="coerce"), np.float64)
    point_values[np.isinf(point_values)] = np.nan
    comma_values, missing_mask = point_values.copy(), np.zeros(len(texts), bool)
    # The slower regular expressions run only where pandas fails, or where "." could be a thousands separator.
    for index, (text, is_unparsed) in enumerate(zip(texts, np.isnan(point_values).tolist(), strict=True)):
        if is_unparsed:
            missing_mask[index] = text.strip().lower() in MISSING_VALUES
            if any(map(str.isdigit, text)):
                point_values[index], comma_values[index] = parse_number(text, "."), parse_number(text, ",")
        elif "." in text:
            comma_values[index] = parse_number(text, ",") if text.rstrip()[-4:-3] == "." else np.nan
    return ParsedColumn({".": point_values[codes], ",": comma_values[codes]}, missing_mask[codes])
