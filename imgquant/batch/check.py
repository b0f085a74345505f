"""The steps that distinguish `--check` from a dry run of `--in-place`."""

import os
from contextlib import suppress

from imgquant.formats.registry import FORMAT_CAPABILITIES, SIGNATURE_BYTES, detect_format
from imgquant.pipeline.report import Report, build_unwritable_report

from .planner import Task


def skip_unwritable_format(item: Task | Report) -> Task | Report:
    """Replace a task with a skipped report, without decoding, if `--in-place` cannot write its input format."""
    # Reading a pipe would consume its signature. An unreadable file is reported when its task runs.
    if isinstance(item, Task) and os.path.isfile(item.source):
        with suppress(OSError), open(item.source, "rb") as file:
            input_format = detect_format(file.read(SIGNATURE_BYTES))
            if input_format and input_format not in FORMAT_CAPABILITIES:
                return build_unwritable_report(input_format, item.source)
    return item


def apply_check_threshold(report: Report, *, modified: bool) -> Report:
    """Set the status to `compressed` if `modified`, which includes stripping metadata only, and to `kept` otherwise."""
    if report.status not in ("compressed", "kept"):
        return report
    return report._replace(status="compressed" if modified else "kept", output=None)
