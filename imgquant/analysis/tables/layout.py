"""Detection of a table's delimiter, header and footer from its first and last lines."""

import csv
import io
import re
from collections import Counter
from itertools import islice, pairwise
from typing import NamedTuple

from imgquant.errors import ImgquantError

from .numbers import MISSING_VALUES, is_number

_SAMPLE_ROW_COUNT = 200
_SAMPLE_CHARACTER_COUNT = 2_000_000
# In order of precedence on a tie. The comma is last because it also occurs inside numbers.
_DELIMITERS = "\t;|,"
# Separators of whitespace-delimited columns. The first allows single spaces inside a cell.
_WHITESPACE_PATTERNS = (r"[ \t]{2,}", r"[ \t]+")
_YEAR_RANGE = range(1800, 2200)


class TableLayout(NamedTuple):
    text: str  # without the footer; whitespace delimiters are replaced with tabs
    delimiter: str
    column_count: int
    skipped_line_count: int  # lines above the header, or above the data if there is no header
    has_header: bool
    is_space_delimited: bool
    footer_line: int | None  # 1-based number of the first line of the footer


class _Row(NamedTuple):
    line_index: int
    cells: list[str]

    @property
    def number_count(self) -> int:
        return sum(map(is_number, self.cells))

    @property
    def filled_count(self) -> int:
        return sum(cell.strip().lower() not in MISSING_VALUES for cell in self.cells)

    def has_text_outside(self, columns: set[int]) -> bool:
        remainder = _Row(self.line_index, [cell for index, cell in enumerate(self.cells) if index not in columns])
        return remainder.filled_count > remainder.number_count


def detect_layout(text: str, has_header: bool | None) -> TableLayout:
    """Detect the layout of `text`. A `has_header` of None detects the header too, and raises if that is ambiguous."""
    text = io.StringIO(text, newline=None).read()
    samples = {delimiter: _parse_sample_rows(text, delimiter) for delimiter in _DELIMITERS}
    delimiter = max(_DELIMITERS, key=lambda candidate: _score_rows(samples[candidate])[0])
    rows = samples[delimiter]
    if whitespace_pattern := _detect_whitespace_delimiter(text, rows):
        text, delimiter = _convert_to_tabs(text, whitespace_pattern), "\t"
        rows = _parse_sample_rows(text, delimiter)
    is_space_delimited = bool(whitespace_pattern)
    frequencies = Counter(filter(None, (row.number_count for row in rows)))
    modal_number_count = max(frequencies, key=lambda count: (frequencies[count], count), default=0)
    if not modal_number_count:
        raise ImgquantError(
            "no numbers found; expected a table with commas, semicolons, tabs or spaces between columns"
        )
    complete_rows = [row for row in rows if row.number_count >= modal_number_count]
    column_count = _get_modal_column_count(complete_rows)
    text_columns = {index for index in range(column_count) if _is_text_column(index, complete_rows)}
    data_index = rows.index(complete_rows[0])
    # The first data rows may have missing values.
    while data_index and _is_data_row(rows[data_index - 1], column_count, text_columns):
        data_index -= 1
    header = _find_header(rows, data_index, column_count, has_header, is_space_delimited=is_space_delimited)
    if header:
        column_count = max(column_count, len(header.cells))
        text_columns |= {index for index in range(column_count) if _is_text_column(index, complete_rows)}
    footer_offset = _find_footer_offset(text, delimiter, column_count, text_columns, modal_number_count)
    return TableLayout(
        text=text[:footer_offset],
        delimiter=delimiter,
        column_count=column_count,
        skipped_line_count=(header or rows[data_index]).line_index,
        has_header=bool(header),
        is_space_delimited=is_space_delimited,
        footer_line=text.count("\n", 0, footer_offset) + 1 if footer_offset < len(text) else None,
    )


def _is_text_column(index: int, rows: list[_Row]) -> bool:
    return 2 * sum(is_number(row.cells[index]) for row in rows if index < len(row.cells)) < len(rows)


def _is_data_row(row: _Row, column_count: int, text_columns: set[int]) -> bool:
    return row.number_count > 0 and len(row.cells) >= column_count and not row.has_text_outside(text_columns)


def _find_header(
    rows: list[_Row], data_index: int, column_count: int, has_header: bool | None, *, is_space_delimited: bool
) -> _Row | None:
    """Return the row of column names, if any. `rows[data_index]` is the first row that could be data."""
    first_row, data_rows = rows[data_index], rows[data_index:]
    has_empty_corner = not first_row.cells[0].strip() and all(row.cells[0].strip() for row in data_rows[1:3])
    sequence = _parse_monotonic_integers(first_row.cells[has_empty_corner:])
    is_year_sequence = bool(sequence) and all(value in _YEAR_RANGE for value in sequence)
    if has_empty_corner and is_year_sequence and has_header is None:
        return first_row
    # Above the data, the row with the most filled cells is the header; the others are titles and notes.
    candidates = [
        row
        for row in rows[:data_index]
        if 2 * row.filled_count >= first_row.filled_count and len(row.cells) >= column_count - 1
    ]
    header = max(
        reversed(candidates),
        key=lambda row: (is_space_delimited and len(row.cells) == column_count, row.filled_count, -row.number_count),
        default=None,
    )
    if header and (header.filled_count > 1 or column_count <= 2) and not (has_header is False and header.number_count):
        has_unnamed_data = len(header.cells) < column_count and any(row.cells[-1].strip() for row in data_rows)
        if len(header.cells) == column_count or not (is_space_delimited or has_unnamed_data):
            return header
        if has_header is None or (has_header and is_space_delimited):
            cause = "names that contain a space" if is_space_delimited else "numbers that contain a comma"
            raise ImgquantError(
                f"line {header.line_index + 1} names {len(header.cells)} columns but the rows have {column_count}; "
                f"name every column, or quote {cause}"
            )
    if has_header is None and (
        first_row.number_count < first_row.filled_count
        or is_year_sequence
        or (has_empty_corner and (sequence or _is_text_column(0, data_rows)))
    ):
        raise ImgquantError(f"line {first_row.line_index + 1} could be a header or data; add --header or --no-header")
    return first_row if has_header else None


def _parse_monotonic_integers(cells: list[str]) -> list[int]:
    """Return the values of `cells` if they are strictly monotonic integers, such as years in a header, else []."""
    texts = [text for cell in cells if (text := cell.strip())]
    if len(texts) < 2 or not all(re.fullmatch(r"[0-9]{1,4}", text) for text in texts):
        return []
    values = list(map(int, texts))
    steps = [current - previous for previous, current in pairwise(values)]
    return values if min(steps) > 0 or max(steps) < 0 else []


def _find_footer_offset(
    text: str, delimiter: str, column_count: int, text_columns: set[int], modal_number_count: int
) -> int:
    """Return the character offset of the trailing prose lines, or len(text) if there are none.

    A last row with a mistyped number has `column_count` cells, so it remains data and is reported as an error later.
    """
    footer_offset = line_offset = len(text)
    for line in reversed(text[-_SAMPLE_CHARACTER_COUNT:].split("\n")):
        line_offset -= len(line)
        if line.count('"') % 2:  # the last line of a multi-line quoted cell
            break
        for row in _parse_sample_rows(line, delimiter):
            has_text = row.has_text_outside(text_columns)
            is_prose = has_text and len(row.cells) != column_count and row.number_count < max(2, modal_number_count)
            if row.number_count and not is_prose:
                return footer_offset
            if has_text:
                footer_offset = line_offset
        line_offset -= 1
    return footer_offset


def _detect_whitespace_delimiter(text: str, delimited_rows: list[_Row]) -> str | None:
    """Return the whitespace pattern that splits `text` more consistently than `delimited_rows`, if any."""
    lines = text[:_SAMPLE_CHARACTER_COUNT].split("\n", _SAMPLE_ROW_COUNT)[:_SAMPLE_ROW_COUNT]
    head = "\n".join(lines)
    samples = {pattern: _parse_sample_rows(_convert_to_tabs(head, pattern), "\t") for pattern in _WHITESPACE_PATTERNS}
    pattern = max(_WHITESPACE_PATTERNS, key=lambda candidate: _count_regular_numbers(samples[candidate]))
    rows = samples[pattern]
    if _score_rows(rows) <= _score_rows(delimited_rows):
        return None
    if _count_regular_numbers(rows) < _count_regular_numbers(delimited_rows):
        return None
    numeric_rows = [row for row in rows if row.number_count]
    if not all(is_number(lines[row.line_index]) for row in numeric_rows):
        return pattern
    # Every line also parses as a single number, such as "1 234" or "12 %".
    ambiguous_row = next((row for row in numeric_rows if row.number_count > 1), None)
    if ambiguous_row and all(len(row.cells) == len(ambiguous_row.cells) for row in rows):
        line_index = ambiguous_row.line_index
        raise ImgquantError(
            f"line {line_index + 1}: {lines[line_index].strip()!r} could be one number or several; "
            "separate columns with commas, or remove the spaces from numbers"
        )
    return None


def _convert_to_tabs(text: str, whitespace_pattern: str) -> str:
    # numpy and gnuplot prefix the header with "# ".
    trimmed = re.sub(r"(?m)^[ \t]*# +|^[ \t]+|(?<![ \t])[ \t]+$", "", text)
    return re.sub(rf'("[^"\n]*")|{whitespace_pattern}', lambda match: match[1] or "\t", trimmed)


def _parse_sample_rows(text: str, delimiter: str) -> list[_Row]:
    """Return the non-blank rows among the first `_SAMPLE_ROW_COUNT`."""
    reader = csv.reader(io.StringIO(text[:_SAMPLE_CHARACTER_COUNT]), delimiter=delimiter, skipinitialspace=True)
    rows, line_index = [], 0
    try:
        for cells in islice(reader, _SAMPLE_ROW_COUNT):
            if any(map(str.strip, cells)):
                rows.append(_Row(line_index, cells))
            line_index = reader.line_num
    except csv.Error as error:
        raise ImgquantError(f"line {line_index + 1} cannot be parsed ({error}); check its quotes") from None
    return rows


def _get_modal_column_count(rows: list[_Row]) -> int:
    frequencies = Counter(len(row.cells) for row in reversed(rows))
    return max(frequencies, key=frequencies.__getitem__, default=0)


def _select_regular_rows(rows: list[_Row]) -> list[_Row]:
    """Return the rows that have the modal column count of the numeric rows, if that count exceeds 1."""
    column_count = _get_modal_column_count([row for row in rows if row.number_count])
    return [row for row in rows if len(row.cells) == column_count > 1]


def _count_regular_numbers(rows: list[_Row]) -> int:
    return sum(row.number_count for row in _select_regular_rows(rows))


def _score_rows(rows: list[_Row]) -> tuple[int, float]:
    """Return the count of regular rows and the fraction of their cells that are numbers. Higher is better."""
    regular_rows = _select_regular_rows(rows)
    return len(regular_rows), _count_regular_numbers(rows) / max(1, sum(len(row.cells) for row in regular_rows))
