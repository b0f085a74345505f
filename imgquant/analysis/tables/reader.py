"""Reading the numeric columns of a delimited table, and writing its rows with cluster labels."""

import io
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from imgquant.analysis.tables.escaping import escape_formula
from imgquant.errors import ImgquantError, format_error
from imgquant.runtime.arrays import BoolArray, Float64Array, Int32Array

from .layout import TableLayout, detect_layout
from .numbers import ParsedColumn, is_number, parse_column
from .totals import find_arithmetic_totals, find_labeled_totals

_MAX_LISTED_LINES = 10


@dataclass(frozen=True, eq=False)
class Table:
    column_names: list[str]  # of the selected columns
    values: Float64Array  # (used rows, selected columns)
    notes: list[str]  # messages about excluded rows and columns
    header: list[str] | None
    cells: pd.DataFrame  # the text of every non-blank row, indexed by 1-based line number
    used_row_mask: BoolArray  # the rows of `cells` that are in `values`
    delimiter: str

    def to_csv_with_labels(self, labels: Int32Array) -> bytes:
        """Return all rows with an added column of `labels`, which is empty in excluded rows."""
        rows = pd.DataFrame({index: _escape_column(self.cells[index]) for index in self.cells})
        label_column = np.full(len(rows), "", object)
        label_column[self.used_row_mask] = labels
        rows[rows.shape[1]] = label_column
        label_name, existing_names = "cluster", {name.strip().casefold() for name in self.header or ()}
        while label_name in existing_names:
            label_name += "_"
        header: list[str] | bool = [*map(escape_formula, self.header), label_name] if self.header else False
        delimiter = self.delimiter if self.cells.shape[1] > 1 else ","
        return rows.to_csv(sep=delimiter, header=header, index=False, lineterminator="\n").encode()


def read_table(data: bytes, columns: str | None, decimal: str | None, has_header: bool | None) -> Table:
    """Parse `data`. `columns` is a comma-separated list of names. Each argument that is None is detected."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ImgquantError("neither an image nor UTF-8 text; save the table as CSV UTF-8") from None
    layout = detect_layout(text, has_header)
    cells = _read_cells(layout)
    header = cells.iloc[0].tolist() if layout.has_header else None
    cells = cells.iloc[int(layout.has_header) :]
    names = [name.strip() for name in header] if header else [f"column{n + 1}" for n in range(layout.column_count)]
    notes = [] if header else ["no header, so the columns are column1, column2 and so on"]
    used_mask = ~find_labeled_totals(cells)
    body = cells[used_mask]
    parsed_columns = [parse_column(body[index]) for index in range(layout.column_count)]
    if (total_mask := find_arithmetic_totals(body, parsed_columns)).any():
        used_mask[used_mask], body = ~total_mask, body[~total_mask]
        parsed_columns = [column.select_rows(~total_mask) for column in parsed_columns]
    if not used_mask.all():
        notes.append(f"excluded the totals on line {_format_line_numbers(cells.index[~used_mask])}")
    if layout.footer_line:
        notes.append(f"excluded the footer from line {layout.footer_line}")

    selected = _find_named_columns(columns, names) if columns else _find_numeric_columns(parsed_columns, names, notes)
    separators = decimal or _detect_decimal_separators(parsed_columns, layout.delimiter)
    values = np.column_stack(
        [_resolve_values(parsed_columns[index], separators, body[index], names[index]) for index in selected]
    )
    complete_mask = np.asarray(~np.isnan(values).any(axis=1))
    if not complete_mask.any():
        raise ImgquantError("no row has a number in every column; select more complete columns with --columns")
    if not complete_mask.all():
        lines = body.index[~complete_mask]
        noun = "row" if len(lines) == 1 else "rows"
        notes.append(f"excluded {len(lines):,} {noun} with missing values: line {_format_line_numbers(lines)}")
    used_mask[used_mask] = complete_mask
    selected_names = [names[index] for index in selected]
    return Table(selected_names, values[complete_mask], notes, header, cells, used_mask, layout.delimiter)


def _format_line_numbers(lines: pd.Index[int]) -> str:
    return ", ".join(map(str, lines[:_MAX_LISTED_LINES])) + ", ..." * (len(lines) > _MAX_LISTED_LINES)


def _read_cells(layout: TableLayout) -> pd.DataFrame:
    stream = io.StringIO(layout.text)
    for _ in range(layout.skipped_line_count):
        stream.readline()
    try:
        cells = pd.read_csv(
            stream,
            sep=layout.delimiter,
            # One extra column absorbs a trailing delimiter and detects rows with too many cells.
            names=range(layout.column_count + 1),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        cause = re.sub(
            r"(?<=line )\d+", lambda match: str(int(match[0]) + layout.skipped_line_count), format_error(error)
        )
        raise ImgquantError(f"{cause.split('error: ')[-1]}; check that row's delimiters and quotes") from None
    cells.index = pd.RangeIndex(layout.skipped_line_count + 1, layout.skipped_line_count + 1 + len(cells))
    cells, overflow_mask = cells.iloc[:, :-1], cells.iloc[:, -1] != ""
    if overflow_mask.any():
        raise ImgquantError(
            f"line {cells.index[overflow_mask][0]} has more than {layout.column_count} cells; "
            "quote cells that contain the delimiter"
        )
    if layout.is_space_delimited and (short_mask := (cells.iloc[:, 1] != "") & (cells.iloc[:, -1] == "")).any():
        raise ImgquantError(
            f"line {cells.index[short_mask][0]} has fewer than {layout.column_count} cells, which is ambiguous in a "
            "space-delimited table; write NA for each missing value"
        )
    return cells[(cells != "").any(axis=1)]


def _normalize_name(name: str) -> str:
    return " ".join(name.casefold().replace("_", " ").split())


def _find_named_columns(columns: str, names: list[str]) -> list[int]:
    """Return the index in `names` of each name in the comma-separated `columns`, preferring an exact match."""
    selected = []
    for requested in filter(None, map(str.strip, columns.split(","))):
        matches = [index for index, name in enumerate(names) if name == requested] or [
            index for index, name in enumerate(names) if _normalize_name(name) == _normalize_name(requested)
        ]
        if len(matches) != 1:
            problem = "more than one column is named" if matches else "no column is named"
            raise ImgquantError(f"{problem} {requested!r}; the columns are {', '.join(names)}")
        selected += matches
    if not selected:
        raise ImgquantError(f"--columns names no column; the columns are {', '.join(names)}")
    return list(dict.fromkeys(selected))


def _find_numeric_columns(columns: list[ParsedColumn], names: list[str], notes: list[str]) -> list[int]:
    """Return the indices of the named columns that are at least half numeric, and list the others in `notes`.

    A non-numeric cell in a selected column raises an error later, so a typo cannot exclude a column silently.
    """
    selected: list[int] = []
    excluded_by_kind: dict[str, list[str]] = {}
    for index, (values_by_separator, missing_mask) in enumerate(columns):
        number_count = max(np.count_nonzero(~np.isnan(values)) for values in values_by_separator.values())
        if number_count and 2 * number_count >= np.count_nonzero(~missing_mask):
            if names[index]:
                selected.append(index)
            else:  # such as the row index that pandas and R write
                excluded_by_kind.setdefault("unnamed", []).append(f"column {index + 1}")
        elif names[index]:
            excluded_by_kind.setdefault("empty" if missing_mask.all() else "text", []).append(names[index])
    notes += [f"excluded {kind} columns: {', '.join(excluded)}" for kind, excluded in excluded_by_kind.items()]
    if not selected:
        raise ImgquantError("no numeric column; expected named columns of numbers")
    return selected


def _detect_decimal_separators(columns: list[ParsedColumn], delimiter: str) -> str:
    """Return the possible decimal separators (".", "," or ".,"), inferred from the columns that allow only one."""
    unambiguous = {valid for column in columns if len(valid := _filter_valid_separators(column, ".,")) == 1}
    if len(unambiguous) == 1:
        return unambiguous.pop()
    # Unless the delimiter is ";", 1.234 is a decimal fraction, provided that no cell has the form 1,234.
    has_ambiguous_comma = any(
        (abs(column.values_by_separator[","]) < abs(column.values_by_separator["."])).any() for column in columns
    )
    return "." if delimiter != ";" and not unambiguous and not has_ambiguous_comma else ".,"


def _filter_valid_separators(column: ParsedColumn, separators: str) -> str:
    """Return the `separators` with which every non-missing cell of `column` is a number."""
    return "".join(
        separator
        for separator in separators
        if (np.isnan(column.values_by_separator[separator]) == column.missing_mask).all()
    )


def _resolve_values(column: ParsedColumn, separators: str, cells: pd.Series[str], name: str) -> Float64Array:
    """Return the values of `column`. Raise if none of `separators` is valid, or if the valid ones disagree."""
    valid_separators = _filter_valid_separators(column, separators)
    if not valid_separators:
        invalid_mask = min(
            (np.isnan(column.values_by_separator[separator]) & ~column.missing_mask for separator in separators),
            key=np.count_nonzero,
        )
        line, cell = cells.index[invalid_mask][0], cells[invalid_mask].iloc[0]
        raise ImgquantError(
            f"line {line}: {cell[:40]!r} in column {name} is not a number in the column's format; "
            "correct it, or exclude the column with --columns"
        )
    values = column.values_by_separator[valid_separators[0]]
    ambiguous_mask = (values != column.values_by_separator[valid_separators[-1]]) & ~column.missing_mask
    if ambiguous_mask.any():
        line, cell = cells.index[ambiguous_mask][0], cells[ambiguous_mask].iloc[0]
        raise ImgquantError(
            f"line {line}: {cell!r} in column {name} could have a decimal or a thousands separator; "
            "add --decimal . or --decimal ,"
        )
    return values


def _escape_column(cells: pd.Series[str]) -> pd.Series[str]:
    """Apply `escape_formula` to all `cells` except signed numbers and dashes that denote missing values."""
    replacements = {
        cell: escaped
        for cell in cells.unique()
        if (escaped := escape_formula(cell)) != cell and cell.strip("- ") and not is_number(cell)
    }
    return cells.map(lambda cell: replacements.get(cell, cell)) if replacements else cells
