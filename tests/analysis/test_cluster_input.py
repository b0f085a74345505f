"""Tables and images as input to the cluster and elbow commands."""

import csv
import socket
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from cli_runner import run_cli, run_cli_json
from helpers import SAMPLE_DIRECTORY, SMALL_PHOTO_PATH, TIMEOUT_SECONDS, load_sample, make_blobs
from sklearn.cluster import KMeans

CARS_PATH = SAMPLE_DIRECTORY / "cars.csv"


def load_cars(*columns):
    rows = [[row[name] for name in columns] for row in csv.DictReader(CARS_PATH.read_text().splitlines())]
    return np.array([row for row in rows if all(row)], float)


@pytest.fixture
def blobs_path(working_directory):
    np.savetxt("blobs.csv", make_blobs(4), delimiter=",", header="x,y", comments="")
    return "blobs.csv"


@pytest.mark.parametrize("exponent", ["e200", "e-200", "e307"])
def test_cluster_extreme_magnitudes_give_correct_centroids(exponent, working_directory):
    Path("a.csv").write_text("x,y\n" + "".join(f"{x}{exponent},5\n" for x in (1, 2, 8, 9)))
    (result,) = run_cli_json("cluster", "a.csv", "-k", 2)
    assert [x / float(f"1{exponent}") for x, _ in result["centroids"]] == pytest.approx([1.5, 8.5])


@pytest.mark.parametrize("standardize", [True, False])
def test_cluster_cars_matches_scikit_learn(standardize):
    values = load_cars("hp", "mpg")
    scales = values.std(axis=0) if standardize else 1
    expected = KMeans(3, n_init=50, tol=0, random_state=0).fit(values / scales)
    scale_flag = "--scale" if standardize else "--no-scale"
    (result,) = run_cli_json("cluster", CARS_PATH, "-k", 3, "--columns", "hp,mpg", scale_flag)
    assert result["distortion"] == pytest.approx(expected.inertia_ / len(values), rel=1e-3)
    assert np.allclose(result["centroids"], sorted((expected.cluster_centers_ * scales).tolist()), rtol=0.02)
    assert (result["k"], sum(result["sizes"])) == (3, len(values))


def test_cluster_output_preserves_cell_text_and_escapes_formulas(working_directory):
    Path("a.csv").write_text("name;x\n=cmd();-1,5\n007;-1,4\ngap;\nfar;90\nz;91\n")
    run_cli("cluster", "a.csv", "-k", 2, "-o", "out.csv")
    assert Path("out.csv").read_text() == "name;x;cluster\n'=cmd();-1,5;0\n007;-1,4;0\ngap;;\nfar;90;1\nz;91;1\n"


def test_cluster_table_with_bmp_signature_is_read_as_table(working_directory):
    Path("a.csv").write_text("BMI,age\n20,30\n31,50\n")
    (result,) = run_cli_json("cluster", "a.csv", "-k", 2)
    assert result["centroids"] == [pytest.approx([20, 30]), pytest.approx([31, 50])]


def test_cluster_k_auto_uses_and_reports_elbow(blobs_path):
    (result,) = run_cli_json("cluster", blobs_path, "-k", "auto")
    assert (result["sizes"], result["notes"]) == ([60] * 4, ["The elbow is at K=4."])
    (clustered,) = run_cli_json("cluster", SMALL_PHOTO_PATH, "-k", "auto")
    (compressed,) = run_cli_json("compress", SMALL_PHOTO_PATH, "-k", "auto", "-o", "a.png")
    assert clustered["k"] == compressed["colors"] == 5
    run_cli("cluster", blobs_path, "-k", 0, expected_status=2)


def test_elbow_table_is_marked_in_json_text_and_plot(blobs_path):
    (result,) = run_cli_json("elbow", blobs_path, "--plot", "a.svg")
    assert (result["k"], result["curve"][0]) == (4, {"k": 1, "distortion": pytest.approx(2)})
    assert "<- elbow" in run_cli("elbow", blobs_path).stdout.decode().splitlines()[4]
    assert "<svg" in Path("a.svg").read_text()


def test_elbow_beyond_max_k_marks_no_row(blobs_path):
    output = run_cli("elbow", blobs_path, "--max-k", 3).stdout.decode()
    assert "<-" not in output
    assert output.splitlines()[-1] == "The curve bends beyond K=3; raise --max-k."


@pytest.mark.parametrize("max_k", [3, 4, 15, 32, 100])
def test_elbow_cars_is_three_for_any_max_k(max_k):
    (result,) = run_cli_json("elbow", CARS_PATH, "--columns", "hp,mpg", "--max-k", max_k)
    assert (result["k"], len(result["curve"])) == (3, max_k)


def test_elbow_image_distortion_is_in_rgb_units():
    curve = [point["distortion"] for point in run_cli_json("elbow", SMALL_PHOTO_PATH)[0]["curve"]]
    pixels = load_sample().reshape(-1, 3).astype(float)
    assert curve[0] == pytest.approx(pixels.var(axis=0).sum())
    assert curve[15] == pytest.approx(KMeans(16, n_init=3, random_state=0).fit(pixels).inertia_ / len(pixels), rel=0.04)
    assert all(previous >= current for previous, current in pairwise(curve))


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("pandas", ["cluster", CARS_PATH, "-k", "2"], "data"),
        ("matplotlib", ["elbow", SMALL_PHOTO_PATH, "--plot", "a.png"], "data"),
        ("distributed", ["compress", SMALL_PHOTO_PATH, "--dry-run", "--scheduler"], "dask"),
    ],
)
def test_command_without_extra_prints_install_command(module, arguments, extra, working_directory):
    script = f"import sys; sys.modules['{module}'] = None; import imgquant.__main__"
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = [f"127.0.0.1:{server.getsockname()[1]}"] if "--scheduler" in arguments else []
        command = [sys.executable, "-c", script, *arguments, *address]
        process = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 1
    assert process.stderr.endswith(f"pip install '.[{extra}]'\n")
