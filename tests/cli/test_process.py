"""Process-level behavior under signals, closed streams and worker failures."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    CLI_COMMAND,
    SAMPLE_DIRECTORY,
    SMALL_PHOTO_PATH,
    TIMEOUT_SECONDS,
    restore_sigint,
    run_cli,
    run_cli_error,
    run_cli_json,
)

from imgquant.batch import paths

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


@pytest.fixture(autouse=True)
def photo(working_directory):
    return Path(shutil.copyfile(SMALL_PHOTO_PATH, "a.png"))


def build_patched_command(script, *arguments):
    """Return a command that runs `script` and then imgquant in the same process."""
    return [sys.executable, "-c", f"{script}\nimport imgquant.__main__", *arguments]


def test_batch_killed_worker_fails_only_its_file():
    script = """
import os, signal, imgquant.batch.scheduler as scheduler
run_job = scheduler._run_job
def run_or_crash(job, data):
    return signal.raise_signal(signal.SIGKILL) if data == b"crash" else run_job(job, data)
scheduler._run_job = run_or_crash
"""
    names = [shutil.copyfile(SMALL_PHOTO_PATH, f"{index}.png") for index in range(20)]
    Path(names[5]).write_text("crash")
    command = build_patched_command(script, "compress", *names, "-j", "2", "-k", "4", "--json")
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS)
    statuses = [json.loads(line)["status"] for line in result.stdout.splitlines()]
    assert statuses == ["compressed"] * 5 + ["failed"] + ["compressed"] * 14
    assert result.stderr == b"imgquant: 5.png: the worker process was killed, possibly for lack of memory\n"


@pytest.mark.parametrize(
    ("lost_component", "message"), [("scheduler", "lost the Dask scheduler"), ("worker", "no workers")]
)
def test_batch_lost_dask_cluster_fails_with_one_line(lost_component, message):
    distributed = pytest.importorskip("distributed")
    os.mkdir("in")
    for index in range(300):
        os.symlink(SAMPLE_DIRECTORY / "coffee.png", f"in/{index}.png")
    script = "import imgquant.batch.dask_cluster as dask; dask._NO_WORKERS_TIMEOUT_SECONDS = 0"
    cluster_options = {"host": "127.0.0.1", "dashboard_address": None, "processes": False, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **cluster_options) as cluster:
        command = build_patched_command(
            script, "compress", "in", "--out-dir", "out", "--json", "--scheduler", cluster.scheduler_address
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            cluster.sync(cluster.scheduler.close) if lost_component == "scheduler" else cluster.scale(0)
            _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    (line,) = stderr.splitlines()
    assert (process.returncode, message in line) == (1, True)


@pytest.mark.parametrize("module", ["click", "numpy"])
@pytest.mark.parametrize("trigger", ["interrupt()", "Finalizer()", "mask_interrupt()"])
def test_cli_sigint_during_import_exits_silently(module, trigger):
    script = f"""
import signal, sys
def interrupt(*_):
    signal.raise_signal(signal.SIGINT)
class Finalizer:
    __del__ = interrupt
def mask_interrupt():
    try:
        interrupt()
    finally:
        raise ImportError
def hook(event, details):
    if event == "import" and details[0].startswith("{module}.") and sys._getframe(1).f_code is not hook.__code__:
        import threading
        if threading.current_thread() is threading.main_thread():
            {trigger}
sys.addaudithook(hook)
"""
    result = subprocess.run(
        build_patched_command(script, "elbow", "a.png"), capture_output=True, preexec_fn=restore_sigint
    )
    assert (result.returncode, result.stderr) == (130, b"")


def test_cli_closed_standard_streams_are_handled():
    assert "input is closed" in run_cli_error("compress", "-", preexec_fn=lambda: os.close(0))
    assert "output is closed" in run_cli_error("compress", "a.png", "-o", "-", preexec_fn=lambda: os.close(1))
    run_cli("compress", "a.png", preexec_fn=lambda: os.closerange(0, 3))
    assert os.path.exists("a-k256.png")


def test_output_dev_stdout_receives_only_image():
    expected = run_cli("compress", "a.png", "-o", "-").stdout
    assert run_cli("compress", "a.png", "-o", "/dev/stdout").stdout == expected
    with open("redirected", "wb") as file:
        subprocess.run([*CLI_COMMAND, "compress", "a.png", "-o", "/dev/stdout", "--quiet"], stdout=file, check=True)
    assert Path("redirected").read_bytes() == expected


def test_skip_existing_in_place_does_not_skip():
    assert run_cli_json("compress", "a.png", "--in-place", "--skip-existing")[0]["status"] == "compressed"


def test_html_existing_page_of_other_command_requires_force():
    for _ in range(2):
        run_cli("compress", "a.png", "--html", "a.html")
    Path("unrelated.html").write_text("unrelated")
    for page in ("a.html", "unrelated.html"):
        assert "--force" in run_cli_error("compress", "a.png", "-k", 4, "--html", page)
    assert not os.path.exists("a-k4.png")


def test_inputs_unexpanded_wildcards_are_expanded():
    shutil.copyfile(SMALL_PHOTO_PATH, "b[1].png")
    assert [report["input"] for report in run_cli_json("compress", "*.png", "--dry-run")] == ["a.png", "b[1].png"]
    assert run_cli_json("compress", "b[1].*", "--dry-run")[0]["input"] == "b[1].png"
    assert "*.gif: cannot read" in run_cli_error("compress", "*.gif")


def test_canonicalize_path_case_insensitive_directory_folds_case():
    for directory in ("sensitive", "insensitive"):
        os.mkdir(directory)
        shutil.copyfile(SMALL_PHOTO_PATH, f"{directory}/a.png")
    os.link("insensitive/a.png", "insensitive/A.PNG")  # simulates a case-insensitive file system
    assert paths.canonicalize_path("insensitive/new/B.png") == paths.canonicalize_path("insensitive/NEW/b.png")
    assert paths.canonicalize_path("sensitive/B.png") != paths.canonicalize_path("sensitive/b.png")
    reports = run_cli_json("compress", "insensitive/a.png", "insensitive/A.PNG")
    assert [report["status"] for report in reports] == ["compressed", "skipped"]
