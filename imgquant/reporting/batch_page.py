"""The HTML report of a batch."""

from collections.abc import Sequence

from imgquant.pipeline.report import Report, ReportTotals

from .html import render_page
from .previews import Preview
from .text import escape_control_characters, format_size_change, format_status_counts


def render_batch_page(entries: Sequence[tuple[Report, Preview | None]], command_digest: str, *, dry_run: bool) -> bytes:
    """`command_digest` is embedded so that a repeated command recognizes the page and may replace it."""
    totals, rows = ReportTotals(), []
    for report, preview in entries:
        totals.add_report(report)
        row: dict[str, object] = {**report.as_dict(), "input": escape_control_characters(report.input or "")}
        del row["seconds"]  # keeps the page reproducible
        rows.append(row | {"preview": preview and preview._asdict()})
    summary = "Dry run, nothing written: " * dry_run + format_status_counts(totals)
    if not totals.has_comparable_sizes:
        summary += f". Bytes: {totals.output_bytes:,}"
    elif totals.output_bytes:
        summary += f". Bytes: {format_size_change(totals.input_bytes, totals.output_bytes)}"
    data = {"command_digest": command_digest, "summary": summary, "rows": rows}
    return render_page("batch", data, ["player", "viewer"])
