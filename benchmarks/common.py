"""Shared by the benchmarks: baseline commands, process timing and Markdown tables."""

import os
import shutil
import subprocess
import sys
import time
from statistics import median

from PIL import Image, ImageSequence

# Linux counts a parent's memory in its child's peak, so a minimal interpreter spawns the command.
LAUNCHER_SCRIPT = """
import os, sys, time
start = time.perf_counter()
redirect_stdout = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=redirect_stdout), 0)
print(time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
sys.exit(os.waitstatus_to_exitcode(status))
"""


def find_tool(name):
    """Return the path of executable `name`, searching this interpreter's directory and then the PATH."""
    executable = shutil.which(name, path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    return executable or sys.exit(f"{name} is missing; see docs/benchmarks.md")


def find_images(directory):
    paths = sorted(path for path in directory.rglob("*") if path.suffix.lower() in (".png", ".gif"))
    return paths or sys.exit(f"no PNGs or GIFs in {directory}")


def classify_image(path):
    """Return "gif", "apng" or "still", which selects the baseline tool."""
    with Image.open(path) as image:
        return "gif" if image.format == "GIF" else "apng" if image.is_animated else "still"


def build_gifsicle_command(source, output_path, *options):
    return [find_tool("gifsicle"), "-O3", *(options or ["--lossy=80"]), source, "-o", output_path]


def build_gifski_command(source, output_path, quality=90):
    """Return the gifski command for `source`, after writing its input frames as PNGs next to `output_path`."""
    paths = []
    with Image.open(source) as image:
        for frame_index, frame in enumerate(ImageSequence.Iterator(image)):
            paths.append(output_path.with_name(f"frame-{frame_index:05}.png"))
            frame.convert("RGB").save(paths[-1])
        frame_rate = 1000 / image.info["duration"]
    return [find_tool("gifski"), "--quiet", "--fps", frame_rate, "-Q", quality, "-o", output_path, *paths]


def build_pngquant_batch_command(sources, list_path, *options):
    """Return a command that runs pngquant on all cores, after writing the paths in `sources` to `list_path`."""
    list_path.write_bytes(b"\0".join(map(os.fsencode, sources)))
    xargs_command = ["xargs", "-0", "-a", list_path, "-P", os.cpu_count(), "-n", 2]
    return [*xargs_command, find_tool("pngquant"), *options, "--ext", ".baseline"]


def measure_command(command, repeat_count=1):
    """Run `command` `repeat_count` times, and return the median wall time in seconds and the peak RSS in MB."""
    measurements = []
    for _ in range(repeat_count):
        launcher_command = [sys.executable, "-S", "-c", LAUNCHER_SCRIPT, *map(str, command)]
        process = subprocess.run(launcher_command, capture_output=True, text=True)
        if process.returncode:
            sys.exit(f"{command} failed: {process.stderr}")
        measurements.append([float(field) for field in process.stdout.split()])
    return median(seconds for seconds, _ in measurements), max(megabytes for _, megabytes in measurements)


def measure_call(function, repeat_count=3):
    """Call `function` `repeat_count` times, and return the median wall time in seconds and the last result."""
    seconds = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return median(seconds), result


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
