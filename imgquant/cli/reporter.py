"""Incremental printing of reports, with a progress bar if stderr is a terminal."""

import sys
from contextlib import nullcontext
from typing import Never, Self, TextIO

lazy from tqdm import tqdm

from imgquant.pipeline.report import REPORT_FIELDS, Report, ReportTotals
from imgquant.reporting import text
from imgquant.runtime.progress import ProgressCallback
lazy from imgquant.reporting.markdown import format_markdown_summary

from .common import print_error

_PROGRESS_DELAY_SECONDS = 0.5  # shorter runs finish before a bar could be read


class Reporter:
    """Prints reports to `stream`. `style` is "one" (a single file), "table", "check", in REPORT_STYLES, or None."""

    def __init__(
        self, style: str | None, stream: TextIO, file_count: int, *, show_progress: bool, dry_run: bool = False
    ) -> None:
        self.style, self.stream, self.dry_run = style, stream, dry_run
        self.reports: list[Report] = []  # only for Markdown, which starts with the totals
        self.totals = ReportTotals()
        self.savable_bytes = 0  # summed over the files that --check lists
        self.progress_bar: tqdm[Never] | None = None
        self.progress_callback: ProgressCallback | None = None  # reports frames; set only for a single input
        if show_progress and sys.stderr.isatty():
            if file_count > 1:
                self.progress_bar = tqdm(total=file_count, unit="file", leave=False, delay=_PROGRESS_DELAY_SECONDS)
            else:
                self.progress_callback = self._update_frame_progress

    def _update_frame_progress(self, completed_count: int, frame_count: int) -> None:
        """Show the current pass over the frames. A read of only the first frame does not create the bar."""
        if self.progress_bar is None and completed_count > 1:
            self.progress_bar = tqdm(total=frame_count, unit="frame", leave=False, delay=_PROGRESS_DELAY_SECONDS)
        if self.progress_bar is not None:
            self.progress_bar.update(completed_count - self.progress_bar.n)

    def __enter__(self) -> Self:
        if self.style == "table":
            self._print_line(text.TABLE_HEADER)
        elif self.style == "csv":
            self._print_line(text.format_csv_line(REPORT_FIELDS))
        return self

    def add_report(self, report: Report) -> None:
        self.totals.add_report(report)
        if self.progress_callback:
            self._close_bar()
        with nullcontext() if self.progress_bar is None else self.progress_bar.external_write_mode():
            if self.style == "json":
                self._print_line(text.format_json_line(report.as_dict()))
            elif self.style == "csv":
                self._print_line(text.format_csv_line(report.as_dict().values()))
            elif self.style == "markdown":
                self.reports.append(report)
            elif self.style == "table":
                self._print_line(text.format_table_row(report))
            elif self.style == "check" and report.status == "compressed":
                self.savable_bytes += (report.input_bytes or 0) - (report.output_bytes or 0)
                self._print_line(text.format_check_line(report))
            elif self.style == "one" and report.status != "failed":
                self._print_line(text.format_full_report(report))
            if report.status == "failed":
                print_error(f"{report.input}: {report.message}")
        if self.progress_bar is not None:
            self.progress_bar.update()

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._close_bar()
        if self.style == "table" and error_type is None:
            self._print_line(text.format_table_totals(self.totals))
        elif self.style == "check" and error_type is None:
            self._print_line(text.format_check_totals(self.totals, self.savable_bytes))
        elif self.style == "markdown" and error_type is None:
            self._print_line(format_markdown_summary(self.reports, self.totals, dry_run=self.dry_run))

    def _close_bar(self) -> None:
        if self.progress_bar is not None:
            self.progress_bar.clear()
            self.progress_bar.close()
            self.progress_bar = None

    def _print_line(self, line: str) -> None:
        print(line, file=self.stream, flush=True)
