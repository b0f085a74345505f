import csv
import io
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import pytest
from cli_runner import run_cli, run_cli_json
from helpers import (
    CLI_COMMAND,
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    TIMEOUT_SECONDS,
    encode_with_pillow,
    load_sample,
    restore_sigint,
)

from imgquant.batch.config import LayeredConfig
from imgquant.batch.discovery import find_inputs
from imgquant.batch.executors import WorkerPool
from imgquant.batch.planner import OutputOptions, plan_tasks
from imgquant.batch.runner import BatchConfig, compress_files
from imgquant.batch.scheduler import run_on_files

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX")
IMAGE_PATHS = ["a.png", "deep/child/b.PNG", "deep/icon.png"]


@pytest.fixture
def input_tree(working_directory):
    for name in IMAGE_PATHS:
        (working_directory / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(
            SAMPLE_DIRECTORY / "icon.png" if "icon" in name else SMALL_PHOTO_PATH, working_directory / "in" / name
        )
    (working_directory / "in/notes.txt").write_text("not an image")
    return working_directory


def read_directory(directory):
    """Return the bytes of every file under `directory`, keyed by relative POSIX path."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes()
        for path in sorted(directory.rglob("*"))
        if path.is_file()
    }


def test_out_dir_nested_inputs_mirrors_tree_and_prints_totals(input_tree):
    lines = run_cli("compress", "in", "--out-dir", "out").stdout.decode().splitlines()
    outputs = read_directory(input_tree / "out")
    assert list(outputs) == IMAGE_PATHS
    assert [line.split()[-1].replace(os.sep, "/") for line in lines[1:-1]] == [f"in/{name}" for name in IMAGE_PATHS]
    assert f"{sum(map(len, outputs.values())):,}" in lines[-1]


def test_plan_previous_outputs_are_skipped(input_tree):
    for _ in range(2):
        assert len(run_cli_json("compress", "in", "--out-dir", "in/small")) == 3
    run_cli("compress", "in/a.png", "-k", 16)
    repeated_reports = run_cli_json("compress", "in/a-k16.png", "in/a.png", "-k", 16)
    assert [report["status"] for report in repeated_reports] == ["skipped", "compressed"]
    assert run_cli_json("compress", "in/a-k16.png", "-k", 4)[0]["status"] == "compressed"


def test_plan_colliding_outputs_fails_one_input(input_tree):
    (input_tree / "in/a.bmp").write_bytes(encode_with_pillow(load_sample()[::-1], "BMP"))
    first, second = run_cli_json("compress", "in", "--out-dir", "out", "-f", expected_status=1)[:2]
    assert (first["status"], second["status"]) == ("failed", "compressed")
    assert "a.png" in first["message"]


def test_plan_output_equal_to_another_input_fails(input_tree):
    shutil.copy(SAMPLE_DIRECTORY / "icon.png", "in/deep/a.png")
    run_cli("compress", "in/deep/a.png", "in/a.png", "--out-dir", "in", "-f", expected_status=1)
    assert run_cli_json("compare", "in/a.png", SMALL_PHOTO_PATH)[0]["score"] > 60


def test_plan_duplicate_input_is_compressed_once(input_tree):
    statuses = [report["status"] for report in run_cli_json("compress", "in/a.png", "in", "--in-place")]
    assert statuses == ["compressed", "skipped", "compressed", "compressed"]


def test_batch_invalid_file_does_not_stop_other_files(input_tree):
    (input_tree / "in/b.png").write_text("corrupt")
    reports = run_cli_json("compress", "missing.png", "in", "--out-dir", "out", expected_status=1)
    assert [report["status"] for report in reports] == ["failed", "compressed", "failed", "compressed", "compressed"]
    assert list(read_directory(input_tree / "out")) == IMAGE_PATHS


def test_skip_existing_existing_output_is_preserved(input_tree):
    (input_tree / "out").mkdir()
    (input_tree / "out/a.png").write_text("previous output")
    reports = run_cli_json("compress", "in", "--out-dir", "out", "--skip-existing")
    assert [report["status"] for report in reports] == ["skipped", "compressed", "compressed"]
    assert (input_tree / "out/a.png").read_text() == "previous output"


@pytest.mark.parametrize("listing", ["{}\n{}\n", "\ufeff{}\r\n\r\n{}", "{}\0{}\0"])
def test_files_from_any_separator_lists_inputs_in_order(input_tree, listing):
    names = ["in/deep/icon.png", "in/a.png"]
    (input_tree / "list").write_bytes(listing.format(*names).encode())
    for source in ("list", "-"):
        reports = run_cli_json("compress", "--files-from", source, stdin=(input_tree / "list").read_bytes())
        assert [report["input"] for report in reports] == names


@requires_posix
def test_report_special_characters_in_names_are_escaped(working_directory):
    names = ["=1+1.png", 'a,"b".png', "red\x1b[31m\n.png", os.fsdecode(b"latin\xe9.png")]
    for name in names:
        shutil.copy(SMALL_PHOTO_PATH, name)
    rows = list(csv.DictReader(io.StringIO(run_cli("compress", *names, "--csv").stdout.decode())))
    assert [row["input"] for row in rows[:2]] == ["'=1+1.png", 'a,"b".png']
    assert int(rows[0]["output_bytes"]) == os.path.getsize("=1+1-k256.png")
    process = run_cli("compress", *names, "missing\x1b.png", expected_status=1)
    assert b"\x1b" not in process.stdout + process.stderr
    assert len(process.stdout.splitlines()) == 7
    assert [report["input"] for report in run_cli_json("compress", *names)] == names


@requires_posix
def test_batch_sigint_leaves_only_complete_outputs(working_directory):
    (working_directory / "in").mkdir()
    for index in range(300):
        (working_directory / f"in/{index}.png").symlink_to(SAMPLE_DIRECTORY / "coffee.png")
    command = [*CLI_COMMAND, "compress", "in", "--out-dir", "out", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore_sigint
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert (process.returncode, stderr) == (130, b"")
    outputs = read_directory(working_directory / "out")
    assert len(outputs) < 300
    assert len(set(outputs.values())) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs a pseudo-terminal")
def test_progress_bar_without_terminal_is_hidden(input_tree):
    import termios

    script = "import imgquant.cli.reporter as reporter; reporter._PROGRESS_DELAY_SECONDS = 0; import imgquant.__main__"
    command = [sys.executable, "-c", script, "compress", "in", "--out-dir", "out"]
    master_fd, slave_fd = os.openpty()
    termios.tcsetwinsize(slave_fd, (24, 80))
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=slave_fd, check=True)
    # A pseudo-terminal returns chunks of any size. After the slave closes, a read raises instead of blocking.
    os.close(slave_fd)
    terminal_output = b""
    with open(master_fd, "rb", buffering=0) as pipe, suppress(OSError):
        while chunk := pipe.read(9999):
            terminal_output += chunk
    assert b"0/3" in terminal_output
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""


def test_scheduler_many_files_bounds_pending_jobs():
    submitted_indices = []

    def make_job(index):
        submitted_indices.append(index)
        return len

    with ThreadPoolExecutor(2) as executor:
        outcomes = run_on_files(make_job, [str(SMALL_PHOTO_PATH)] * 200, WorkerPool(executor, 2))
        for completed_count, _ in enumerate(outcomes):
            assert len(submitted_indices) <= completed_count + 4
    assert len(submitted_indices) == 200


def test_compress_files_process_executor_matches_threads(input_tree):
    run_cli("compress", "in", "--out-dir", "threads", "-k", 16)
    batch = BatchConfig(OutputOptions(out_dir="processes"))
    tasks = plan_tasks(list(find_inputs(["in"])), batch.output_options, LayeredConfig({"k": 16}))
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        results = list(compress_files(tasks, batch, WorkerPool(executor, 2)))
    assert [result.report.status for result in results] == ["compressed"] * 3
    assert read_directory(input_tree / "processes") == read_directory(input_tree / "threads")


def test_compress_files_dask_cluster_matches_local(input_tree):
    distributed = pytest.importorskip("distributed")
    (input_tree / "in/corrupt.png").write_text("corrupt")
    run_cli("compress", "in", "--out-dir", "local", "--shared-palette", expected_status=1)
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        flags = "--shared-palette", "--scheduler", cluster.scheduler_address
        run_cli("compress", "in", "--out-dir", "dask", *flags, expected_status=1)
        assert cluster.scheduler.n_tasks >= 4
    assert read_directory(input_tree / "dask") == read_directory(input_tree / "local") != {}


def test_plan_nine_patch_preserves_suffix(working_directory):
    bordered = np.pad(load_sample(mode="RGBA"), ((1, 1), (1, 1), (0, 0)))
    (working_directory / "button.9.png").write_bytes(encode_with_pillow(bordered))
    assert run_cli_json("compress", "button.9.png")[0]["output"] == "button-k256.9.png"
    repeated_reports = run_cli_json("compress", "button-k256.9.png", "button.9.png", "--out-dir", "out")
    assert [report["status"] for report in repeated_reports] == ["skipped", "compressed"]
    assert os.listdir("out") == ["button.9.png"]
