"""In-process equivalents of the CLI helpers, which avoid the start-up time of an interpreter."""

import io
import json
import subprocess
import sys
import warnings
from contextlib import chdir
from unittest.mock import patch

import helpers

from imgquant.cli.main import main


def run_cli(*arguments, expected_status=0, stdin=b"", cwd=".", **process_options):
    """Run the CLI in this process, or in a subprocess if `process_options` such as `env` require one."""
    if process_options:
        return helpers.run_cli(*arguments, expected_status=expected_status, stdin=stdin, cwd=cwd, **process_options)
    argv = ["imgquant", *map(str, arguments)]
    streams = {
        name: io.TextIOWrapper(io.BytesIO(content), "utf-8", write_through=True)
        for name, content in (("stdin", stdin), ("stdout", b""), ("stderr", b""))
    }
    with chdir(cwd), patch.multiple(sys, argv=argv, **streams), warnings.catch_warnings(action="ignore"):
        status = main()
    stdout, stderr = (streams[name].buffer.getvalue() for name in ("stdout", "stderr"))
    assert status == expected_status, stderr.decode()
    return subprocess.CompletedProcess(argv, status, stdout, stderr)


def run_cli_json(*arguments, **options):
    return [json.loads(line) for line in run_cli(*arguments, "--json", **options).stdout.splitlines()]


def run_cli_error(*arguments, expected_status=1, **options):
    """Return the error message of a failing command, which must be a single line."""
    (line,) = run_cli(*arguments, expected_status=expected_status, **options).stderr.decode().splitlines()
    return line
