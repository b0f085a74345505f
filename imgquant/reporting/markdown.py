"""The summary of a batch in GitHub Flavored Markdown."""

import re
from collections.abc import Iterator, Sequence

from imgquant.pipeline.report import Report, ReportTotals

from .text import escape_control_characters, format_savings, format_status_counts


def format_markdown_summary(reports: Sequence[Report], totals: ReportTotals, *, dry_run: bool) -> str:
    """Return the totals, the failures and a table of the changed files.

    The last line is blank, so that text appended to the same file does not continue the table.
    """
    blocks = ["### imgquant" + " (dry run, no files written)" * dry_run]
    if not totals.has_comparable_sizes:
        blocks.append(f"**{totals.output_bytes:,} bytes** of output")
    elif totals.output_bytes:
        savings = format_savings(totals.input_bytes, totals.output_bytes)
        blocks.append(f"**{savings}**, from {totals.input_bytes:,} to {totals.output_bytes:,} bytes")
    blocks.append(f"Files: {format_status_counts(totals)}")
    if failed := [report for report in reports if report.status == "failed"]:
        items = (f"- {_format_code(report.input)}: {_format_code(report.message)}" for report in failed)
        blocks += ["#### Failed", "\n".join(items)]
    changed = [report for report in reports if report.status == "compressed" or _has_stripped_metadata(report)]
    if changed:
        blocks += ["#### Would change" if dry_run else "#### Changed", "\n".join(_iter_table_lines(changed))]
    return "\n\n".join(blocks) + "\n"


def _has_stripped_metadata(report: Report) -> bool:
    return report.status == "kept" and report.input_bytes != report.output_bytes


def _iter_table_lines(reports: Sequence[Report]) -> Iterator[str]:
    rows = list(map(_format_cells, reports))
    titles = [title for title in rows[0] if any(row[title] for row in rows)]
    alignments = ["---" if title in ("File", "Note") else "---:" for title in titles]
    for cells in (titles, alignments, *([row[title] for title in titles] for row in rows)):
        # A pipe ends a cell even inside a code span.
        yield "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _format_cells(report: Report) -> dict[str, str]:
    assert report.input_bytes and report.output_bytes
    return {
        "File": _format_code(report.input),
        "Bytes before": f"{report.input_bytes:,}",
        "Bytes after": f"{report.output_bytes:,}",
        "Saved": f"{1 - report.output_bytes / report.input_bytes:.1%}" if report.has_comparable_sizes else "",
        "Score": "" if report.score is None else f"{report.score:.1f}",
        "Note": _format_code(report.message),
    }


def _format_code(text: str | None) -> str:
    """Return `text` as a code span. Backslash escapes would not stop GitHub from linking @name, #123 or a URL."""
    if not text:
        return ""
    text = escape_control_characters(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if text.strip(" `") != text and text.strip() else ""  # The renderer removes one space from each end.
    return f"{fence}{padding}{text}{padding}{fence}"
