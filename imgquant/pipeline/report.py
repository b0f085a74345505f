"""The report on one input, and its bit counts."""

from typing import Literal, NamedTuple

lazy from imgquant.formats.registry import describe_unwritable_format

Status = Literal["compressed", "kept", "skipped", "failed"]
FieldValue = str | int | float | None

REPORT_FIELDS = (
    "input", "output", "status", "width", "height", "colors", "original_bits", "compressed_bits", "bit_ratio",
    "input_bytes", "output_bytes", "file_ratio", "mse", "psnr", "score", "seconds", "message",
    "frames", "duration",
)  # fmt: skip


def get_bits_per_index(color_count: int) -> int:
    return max(1, (color_count - 1).bit_length())


def get_indexed_size_bits(pixel_count: int, color_count: int, bits_per_color: int) -> int:
    """Return the size before entropy coding: one index a pixel, plus the palette."""
    return pixel_count * get_bits_per_index(color_count) + color_count * bits_per_color


class Report(NamedTuple):
    """The fields of `--json`, and `skipped_format`. A value that is unknown, as for a failed file, is None."""

    status: Status
    input: str | None = None
    output: str | None = None
    width: int | None = None
    height: int | None = None
    colors: int | None = None
    original_bits: int | None = None
    compressed_bits: int | None = None
    input_bytes: int | None = None
    output_bytes: int | None = None
    mse: float | None = None
    psnr: float | None = None
    score: float | None = None
    seconds: float = 0.0
    message: str | None = None
    frames: int | None = None
    duration: float | None = None  # of an animation, in seconds
    skipped_format: str | None = None  # the input's format, if it was skipped because imgquant cannot write that
    # These two are not fields of `--json`.
    has_comparable_sizes: bool = True  # false for a video or frames, whose size says nothing about an image's
    content_size: tuple[int, int] | None = None  # inside the padding, if a scale search chose it

    @property
    def bit_ratio(self) -> float | None:
        return self.original_bits / self.compressed_bits if self.original_bits and self.compressed_bits else None

    @property
    def file_ratio(self) -> float | None:
        return self.input_bytes / self.output_bytes if self.input_bytes and self.output_bytes else None

    def as_dict(self) -> dict[str, FieldValue]:
        """Return the object that `--json` prints."""
        return {name: getattr(self, name) for name in REPORT_FIELDS}


def build_unwritable_report(format: str, input_path: str | None = None) -> Report:
    """Return the report on an input that is skipped because imgquant cannot write its `format`."""
    return Report("skipped", input=input_path, message=describe_unwritable_format(format), skipped_format=format)


class ReportTotals:
    """Totals over many reports. The byte counts cover the files that were written or kept."""

    def __init__(self) -> None:
        self.status_counts: dict[Status, int] = {}
        self.skipped_format_counts: dict[str, int] = {}
        self.input_bytes = self.output_bytes = 0
        self.has_comparable_sizes = True

    def add_report(self, report: Report) -> None:
        self.status_counts[report.status] = self.status_counts.get(report.status, 0) + 1
        if (format := report.skipped_format) and format != "video":  # A video needs --out-dir, not another tool.
            self.skipped_format_counts[format] = self.skipped_format_counts.get(format, 0) + 1
        if report.input_bytes and report.output_bytes:
            self.input_bytes += report.input_bytes
            self.output_bytes += report.output_bytes
            self.has_comparable_sizes &= report.has_comparable_sizes
