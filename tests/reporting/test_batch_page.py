import shutil

from cli_runner import run_cli
from helpers import SMALL_PHOTO_PATH
from reporting.page_data import read_page_data


def test_batch_page_check_mode_reports_dry_run(working_directory):
    run_cli("compress", shutil.copy(SMALL_PHOTO_PATH, "a.png"), "--check", "--html", "a.html", expected_status=1)
    assert read_page_data("a.html")["summary"].startswith("Dry run, nothing written: 1 compressed")


def test_batch_page_standard_input_has_preview(working_directory):
    run_cli("compress", "-", "-o", "a.png", "--html", "a.html", stdin=SMALL_PHOTO_PATH.read_bytes())
    assert read_page_data("a.html")["rows"][0]["preview"]["rect"] == [0, 0, 128, 128]
