"""Formatting of reports as terminal text, JSON lines and CSV lines."""

import io
from collections.abc import Iterable
lazy import csv
lazy import json

from imgquant.analysis.tables.escaping import escape_formula
from imgquant.pipeline.report import FieldValue, Report, ReportTotals, get_bits_per_index

_ROW_TEMPLATE = "{:<10} {:>7} {:>9} {:>13} {:>13} {:>7} {:>8} {:>5}  {}"
TABLE_HEADER = _ROW_TEMPLATE.format(
    "status", "colors", "bit ratio", "bytes in", "bytes out", "ratio", "PSNR", "score", "file"
)


def escape_control_characters(text: str) -> str:
    """Replace non-printable characters with backslash escapes, so that a filename cannot inject terminal commands."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def format_json_line(value: object) -> str:
    return json.dumps(value)


def format_csv_line(values: Iterable[FieldValue]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerow(
        escape_formula(escape_control_characters(value)) if isinstance(value, str) else value for value in values
    )
    return buffer.getvalue().removesuffix("\r\n")


def format_bit_counts(pixel_count: int, color_count: int, bits_per_color: int) -> tuple[str, str]:
    """Return the arithmetic for the uncompressed size in bits of the truecolor image and of the indexed image."""
    bits_per_index = get_bits_per_index(color_count)
    index_bits, palette_bits = pixel_count * bits_per_index, color_count * bits_per_color
    return (
        f"{pixel_count:,} pixels x {bits_per_color} = {pixel_count * bits_per_color:,}",
        f"{pixel_count:,} pixels x {bits_per_index} + {color_count} colors x {bits_per_color}"
        f" = {index_bits:,} + {palette_bits:,} = {index_bits + palette_bits:,}",
    )


def format_size_change(input_bytes: int, output_bytes: int) -> str:
    fraction = output_bytes / input_bytes
    change = f"{1 - fraction:.1%} saved" if output_bytes <= input_bytes else f"grew {fraction - 1:.1%}"
    return f"{input_bytes:,} -> {output_bytes:,}   {input_bytes / output_bytes:.2f}x, {change}"


def format_savings(input_bytes: int, output_bytes: int) -> str:
    difference = abs(input_bytes - output_bytes)
    return (
        f"{difference:,} bytes {'saved' if output_bytes <= input_bytes else 'added'} ({difference / input_bytes:.1%})"
    )


def format_full_report(report: Report) -> str:
    paths = " -> ".join(escape_control_characters(path) for path in (report.input, report.output) if path)
    lines = [paths if report.status == "compressed" else f"{paths} ({report.status})"]
    if report.width and report.height and report.colors and report.original_bits:
        pixel_count = report.width * report.height * (report.frames or 1)
        if report.duration is not None:
            lines.append(f"  frames   {report.frames:,} in {report.duration:.2f} s")
        lines += [
            f"  colors   {report.colors:,} in {report.width} x {report.height} pixels",
            f"  bits     {report.original_bits:,} -> {report.compressed_bits:,}   {report.bit_ratio:.2f}x",
        ]
        if report.compressed_bits != report.original_bits:
            before, after = format_bit_counts(pixel_count, report.colors, report.original_bits // pixel_count)
            lines += [f"           before: {before}", f"           after:  {after}"]
    if report.output_bytes:
        byte_counts = f"{report.output_bytes:,}"
        if report.input_bytes and report.has_comparable_sizes:
            byte_counts = format_size_change(report.input_bytes, report.output_bytes)
        lines += [
            f"  bytes    {byte_counts}",
            f"  PSNR     {_format_psnr(report)}",
        ]
    if report.score is not None:
        lines.append(f"  score    {report.score:.1f} (SSIMULACRA2)")
    if report.message:
        lines.append(f"  note     {escape_control_characters(report.message)}")
    return "\n".join(lines)


def format_table_row(report: Report) -> str:
    # The caller prints the message of a failed file to stderr.
    note = f" ({report.message})" if report.message and report.status != "failed" else ""
    return _ROW_TEMPLATE.format(
        report.status,
        _format_optional("{:,}", report.colors),
        _format_optional("{:.2f}x", report.bit_ratio),
        _format_optional("{:,}", report.input_bytes),
        _format_optional("{:,}", report.output_bytes),
        _format_optional("{:.2f}x", report.file_ratio),
        _format_psnr(report),
        _format_optional("{:.1f}", report.score),
        escape_control_characters(f"{report.input}{note}"),
    )


def format_table_totals(totals: ReportTotals) -> str:
    ratio = f"{totals.input_bytes / totals.output_bytes:.2f}x" if totals.output_bytes else ""
    sizes = f"{totals.input_bytes:,}", f"{totals.output_bytes:,}"
    has_savings = totals.input_bytes and totals.has_comparable_sizes
    savings = f"{format_savings(totals.input_bytes, totals.output_bytes)}; " if has_savings else ""
    return _ROW_TEMPLATE.format("total", "", "", *sizes, ratio, "", "", savings + format_status_counts(totals))


def format_check_line(report: Report) -> str:
    path = escape_control_characters(report.input or "")
    input_bytes, output_bytes = report.input_bytes or 0, report.output_bytes or 0
    return f"{path}: {input_bytes - output_bytes:,} bytes to save ({input_bytes:,} -> {output_bytes:,})"


def format_check_totals(totals: ReportTotals, savable_bytes: int) -> str:
    if "compressed" not in totals.status_counts:
        return f"nothing to compress: {format_status_counts(totals)}"
    compressible_count, file_count = totals.status_counts["compressed"], sum(totals.status_counts.values())
    return (
        f"{compressible_count:,} of {file_count:,} files can shrink by {savable_bytes:,} bytes in total; "
        f"run with --in-place instead of --check{_format_skipped_formats(totals)}"
    )


def format_status_counts(totals: ReportTotals) -> str:
    counts = sorted(totals.status_counts.items())
    return (
        ", ".join(f"{count:,} {status}" for status, count in counts) + _format_skipped_formats(totals)
        or "no images found"
    )


def _format_skipped_formats(totals: ReportTotals) -> str:
    counts = ", ".join(f"{count:,} {format.upper()}" for format, count in sorted(totals.skipped_format_counts.items()))
    return counts and f" (another tool is needed for {counts})"


def _format_optional(template: str, value: float | None) -> str:
    return "" if value is None else template.format(value)


def _format_psnr(report: Report) -> str:
    return "lossless" if report.mse == 0 and report.psnr is None else _format_optional("{:.1f} dB", report.psnr)
