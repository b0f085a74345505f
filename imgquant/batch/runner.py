"""Compression of a planned batch, and writing of its outputs."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

from imgquant.errors import ImgquantError, format_error
from imgquant.formats.registry import NOTEBOOK_SUFFIX, get_format_from_suffix, is_notebook
from imgquant.pipeline.report import Report
from imgquant.runtime.parallel import limit_threads
from imgquant.runtime.progress import ProgressCallback, set_progress_callback
lazy from imgquant.pipeline.compress import Compressed, compress_bytes
lazy from imgquant.pipeline.notebook import compress_notebook
lazy from imgquant.reporting.previews import Preview, make_preview

from .atomic_write import check_destination, write_atomically
from .discovery import STDIO_PATH
from .executors import WorkerPool
from .planner import OutputOptions, Task
from .scheduler import run_on_files


class BatchConfig(NamedTuple):
    output_options: OutputOptions
    threads_per_image: int | None = None
    preview_pixel_limit: int = 0  # per image in the HTML report; 0 makes no previews
    progress_callback: ProgressCallback | None = None  # only for work in this process


class TaskResult(NamedTuple):
    report: Report
    preview: "Preview | None" = None  # noqa: UP037  # NamedTuple would resolve the lazy import
    modified: bool = False  # whether the output's bytes differ from the input's


def compress_files(
    planned: Sequence[Task | Report], batch: BatchConfig, workers: WorkerPool, stream: BinaryIO | None = None
) -> Iterator[TaskResult]:
    """Yield one result per item of `planned`, in order. Outputs are written on completion, `-` to `stream`."""
    tasks = [(index, item) for index, item in enumerate(planned) if isinstance(item, Task)]
    completed = {index: TaskResult(item) for index, item in enumerate(planned) if isinstance(item, Report)}
    # Stat before reading, to detect concurrent modification and to record the original access time.
    source_stats: dict[int, os.stat_result | None] = {}
    for task_index, (_, task) in enumerate(tasks):
        if task.overwrites_source or batch.output_options.preserve:
            source_stats[task_index] = os.stat(task.source) if os.path.exists(task.source) else None

    def make_job(task_index: int) -> Callable[[bytes], tuple[Compressed, Preview | None, bool]]:
        return partial(_compress_task, batch, tasks[task_index][1])

    outcomes = run_on_files(make_job, [task.source for _, task in tasks], workers)
    for next_index in range(len(planned)):
        while next_index not in completed:
            task_index, outcome = next(outcomes)
            index, task = tasks[task_index]
            try:
                if isinstance(outcome, ImgquantError):
                    raise outcome
                report = _write_result(task, outcome[0], batch.output_options, source_stats.get(task_index), stream)
                completed[index] = TaskResult(report, *outcome[1:])
            except BrokenPipeError:
                raise
            except (ImgquantError, OSError) as error:
                completed[index] = TaskResult(Report("failed", input=task.source, message=format_error(error)))
            del outcome  # releases the output bytes before the next image is processed
        yield completed.pop(next_index)


def _compress_task(batch: BatchConfig, task: Task, data: bytes) -> tuple[Compressed, Preview | None, bool]:
    """Return the result, its preview, and whether its bytes differ from `data`."""
    with limit_threads(batch.threads_per_image), set_progress_callback(batch.progress_callback):
        if is_notebook(data, task.source):
            return _compress_notebook_task(batch, task, data)
        if not task.overwrites_source and task.destination.lower().endswith(NOTEBOOK_SUFFIX):
            raise ImgquantError(f"the input is not a notebook; end -o in .png, .gif or .webp, not {NOTEBOOK_SUFFIX}")
        result = compress_bytes(
            data,
            task.options,
            in_place=batch.output_options.in_place,
            overwrites_source=task.overwrites_source,
            allow_larger=batch.output_options.output is not None or task.source == STDIO_PATH,
            name=task.source,
        )
        modified = result.data != data
        if not batch.preview_pixel_limit or result.report.status == "skipped":
            return result, None, modified
        return (
            result,
            make_preview(data, result.data, task.options, batch.preview_pixel_limit, result.report.content_size),
            modified,
        )


def _compress_notebook_task(batch: BatchConfig, task: Task, data: bytes) -> tuple[Compressed, Preview | None, bool]:
    if get_format_from_suffix(task.destination):
        raise ImgquantError(f"the input is JSON, not an image; a notebook's output must end in {NOTEBOOK_SUFFIX}")
    result, worst_image = compress_notebook(data, task.options)
    if not (batch.preview_pixel_limit and worst_image):
        return result, None, result.data != data
    return result, make_preview(*worst_image, task.options, batch.preview_pixel_limit), True


def _write_result(
    task: Task,
    result: Compressed,
    output_options: OutputOptions,
    source_stat: os.stat_result | None,
    stream: BinaryIO | None,
) -> Report:
    if result.report.status == "skipped":
        return result.report._replace(input=task.source)
    overwrite = output_options.force or output_options.in_place
    if task.destination == STDIO_PATH:
        if stream and not output_options.dry_run:
            stream.write(result.data)
            stream.flush()
    elif output_options.dry_run:
        check_destination(task.destination, result.data, replace=overwrite)
    else:
        if task.overwrites_source and source_stat and os.stat(task.source).st_mtime_ns != source_stat.st_mtime_ns:
            raise ImgquantError("the file changed during the run and was not overwritten; run again")
        timestamps_from = source_stat if output_options.preserve else None
        write_atomically(
            task.destination,
            result.data,
            replace=overwrite,
            fsync=task.overwrites_source,
            timestamps_from=timestamps_from,
        )
    return result.report._replace(input=task.source, output=task.destination)
