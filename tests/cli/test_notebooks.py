"""Compression of the images in Jupyter notebooks."""

import base64
import csv
import json
import re
import textwrap
from pathlib import Path

import nbformat
import numpy as np
import pytest
from cli_runner import run_cli, run_cli_error, run_cli_json
from helpers import count_colors, decode_with_pillow, encode_with_pillow, encode_with_pypng, load_sample, open_image
from hypothesis import given, settings
from hypothesis import strategies as st
from nbformat import v4
from PIL import Image

from imgquant.formats.notebook import decode_image, find_images, replace_images
from imgquant.pipeline import verification

pytestmark = pytest.mark.usefixtures("working_directory")

PIXELS = load_sample()[:64, 32:96]
PNG = encode_with_pillow(PIXELS)
OTHER_PNG = encode_with_pillow(PIXELS[::-1])
NOTEBOOK_PATH = Path("analysis.ipynb")


def encode_base64(data):
    return base64.b64encode(data).decode()


def build_notebook(*images, mime_type="image/png"):
    """Return a notebook with one code cell for each of `images`, which are bytes or the JSON value itself."""
    values = [encode_base64(image) if isinstance(image, bytes) else image for image in images]
    outputs = [v4.new_output("display_data", {mime_type: value, "text/plain": "<Figure>"}) for value in values]
    cells = [v4.new_code_cell("plot()", id=f"c{index}", outputs=[output]) for index, output in enumerate(outputs)]
    return v4.new_notebook(cells=cells)


def write_notebook(*images, **options):
    NOTEBOOK_PATH.write_text(json.dumps(build_notebook(*images, **options), indent=1))
    return NOTEBOOK_PATH.read_bytes()


def read_images(data):
    """Validate the notebook `data` with nbformat, and return the images of its outputs and attachments."""
    notebook = nbformat.reads(data.decode("utf-8-sig"), 4)
    nbformat.validate(notebook)
    bundles = [
        bundle
        for cell in notebook.cells
        for bundle in (*(output.data for output in cell.get("outputs", ())), *cell.get("attachments", {}).values())
    ]
    return [base64.b64decode("".join(bundle[key])) for bundle in bundles for key in bundle if key.startswith("image/")]


def compress_as_file(data, *arguments):
    Path("image").write_bytes(data)
    run_cli("compress", "image", "--in-place", *arguments)
    return Path("image").read_bytes()


def compress_in_place(*arguments):
    (report,) = run_cli_json("compress", NOTEBOOK_PATH, "--in-place", *arguments)
    return report


def wrap_lines(data):
    return [f"{line}\n" for line in textwrap.wrap(encode_base64(data), 76)]


VALUE_STYLES = {
    "string": encode_base64,
    "trailing newline": lambda data: encode_base64(data) + "\n",
    "wrapped": lambda data: "".join(wrap_lines(data)),
    "wrapped with CRLF": lambda data: "".join(wrap_lines(data)).strip().replace("\n", "\r\n"),
    "lines": wrap_lines,
    "lines without newlines": lambda data: [line.strip() for line in wrap_lines(data)],
    "one item": lambda data: [encode_base64(data)],
}
SERIALIZERS = {
    "jupyter": lambda notebook: json.dumps(notebook, indent=1, ensure_ascii=False) + "\n",
    "minified": lambda notebook: json.dumps(notebook, separators=(",", ":")),
    "windows": lambda notebook: "\ufeff" + json.dumps(notebook, indent="\t").replace("\n", "\r\n"),
    "escaped": lambda notebook: (
        json.dumps(notebook, separators=(" , ", " : ")).replace("/", r"\/").replace("+", r"\u002B")
    ),
}


def build_notebook_with_decoys(encode_value, output, attachment):
    """Return a notebook with `output` twice and `attachment` once, and with PNG in places that must not change."""
    notebook, text = build_notebook(encode_value(output), encode_value(output)), encode_base64(PNG)
    notebook.cells[0].source = f'é = "日本" \\\n{{"image/png": "{text}"}}]'
    notebook.cells[0].outputs[0].data["text/html"] = f'<img src="data:image/png;base64,{text}">'
    notebook.cells[1].outputs[0].data["application/json"] = {"data": {"image/png": text}, "n": [1e-7, None, []]}
    notebook.cells[1].outputs[0].metadata = {"image/png": {"width": 32}}
    notebook.metadata["cells"] = [{"outputs": [{"data": {"image/png": text}}]}]
    attachments = {'a "b".png': {"image/png": encode_value(attachment)}}
    notebook.cells.append(v4.new_markdown_cell("![](attachment:a.png)", id="text", attachments=attachments))
    return notebook


@pytest.mark.parametrize("serializer", SERIALIZERS)
def test_notebook_in_place_changes_only_base64_and_is_idempotent(serializer):
    def serialize(encode_value, *images):
        return SERIALIZERS[serializer](build_notebook_with_decoys(encode_value, *images)).encode()

    first, second = (compress_as_file(data, "-k", 16) for data in (PNG, OTHER_PNG))
    assert len(first) < len(PNG) / 2
    for encode_value in VALUE_STYLES.values():
        NOTEBOOK_PATH.write_bytes(serialize(encode_value, PNG, OTHER_PNG))
        assert compress_in_place("-k", 16)["message"] == "3 of 3 images compressed"
        assert NOTEBOOK_PATH.read_bytes() == serialize(encode_value, first, second)
    assert read_images(NOTEBOOK_PATH.read_bytes()) == [first, first, second]
    assert compress_in_place("-k", 16)["status"] == "kept"
    assert NOTEBOOK_PATH.read_bytes() == serialize(encode_value, first, second)


@settings(max_examples=40)
@given(st.text('"\\[]{}:, é\n', max_size=12), st.binary(min_size=1, max_size=100), st.sampled_from(list(VALUE_STYLES)))
def test_replace_images_any_surrounding_text_matches_json(text, image, style):
    def build_document(value):
        return {text: [text], "cells": [{text: {}, "attachments": {text: {"image/gif": value, text: text}}}]}

    notebook = json.dumps(build_document(VALUE_STYLES[style](bytes(150)))).encode()
    (location,) = find_images(notebook)
    assert (location.cell_number, decode_image(notebook, location)) == (1, bytes(150))
    assert json.loads(replace_images(notebook, [(location, image)])) == build_document(VALUE_STYLES[style](image))


def test_notebook_version_3_is_compressed():
    output = {"output_type": "display_data", "metadata": {}, "png": "".join(wrap_lines(PNG))}
    cell = {"cell_type": "code", "input": "", "language": "python", "metadata": {}, "outputs": [output]}
    document = {"nbformat": 3, "nbformat_minor": 0, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    NOTEBOOK_PATH.write_text(json.dumps(document))
    compress_in_place()
    assert read_images(NOTEBOOK_PATH.read_bytes()) == [compress_as_file(PNG)] != [PNG]


def test_notebook_format_and_resize_are_ignored_with_a_note():
    still = encode_with_pillow(PIXELS, "GIF")
    animation = encode_with_pillow(PIXELS, "GIF", save_all=True, append_images=[Image.fromarray(PIXELS[::-1])])
    write_notebook(still, animation, mime_type="image/gif")
    (report,) = run_cli_json("compress", NOTEBOOK_PATH, "--out-dir", "out", "-k", 8, "--format", "webp", "--resize", 9)
    assert report["message"] == "2 of 2 images compressed; ignored for a notebook: --format, --resize"
    images = map(open_image, read_images(Path("out", NOTEBOOK_PATH).read_bytes()))
    assert [(image.format, image.size, image.n_frames) for image in images] == [("GIF", (64, 64), n) for n in (1, 2)]


def test_notebook_every_destination_gets_the_same_bytes():
    original = write_notebook(PNG)
    expected = run_cli("compress", "-", stdin=original).stdout
    for arguments in ([], ["-o", "small.ipynb"], ["--out-dir", "out"], ["--in-place", "--dry-run"]):
        run_cli("compress", NOTEBOOK_PATH, *arguments)
    assert NOTEBOOK_PATH.read_bytes() == original != expected
    for name in ("analysis-k256.ipynb", "small.ipynb", "out/analysis.ipynb"):
        assert Path(name).read_bytes() == expected
    assert run_cli("compress", "-", stdin=expected).stdout == expected
    reports = run_cli_json("compress", NOTEBOOK_PATH, "analysis-k256.ipynb")
    assert [report["status"] for report in reports] == ["compressed", "skipped"]


def test_notebook_and_image_outputs_with_swapped_suffixes_fail():
    original = write_notebook(PNG)
    Path("a.png").write_bytes(PNG)
    assert ".ipynb" in run_cli_error("compress", NOTEBOOK_PATH, "-o", "a.png", "--force")
    assert "not a notebook" in run_cli_error("compress", "a.png", "-o", NOTEBOOK_PATH, "--force")
    assert (NOTEBOOK_PATH.read_bytes(), Path("a.png").read_bytes()) == (original, PNG)


def test_notebook_check_lists_it_only_when_named_and_compressible():
    original = write_notebook(PNG)
    assert run_cli_json("compress", ".", "--in-place") == []
    assert b"analysis.ipynb: " in run_cli("compress", NOTEBOOK_PATH, "--check", expected_status=1).stdout
    run_cli("compress", NOTEBOOK_PATH, "--check", "--min-savings", 99)
    assert NOTEBOOK_PATH.read_bytes() == original
    compress_in_place()
    run_cli("compress", NOTEBOOK_PATH, "--check")


def test_notebook_reports_give_file_sizes_and_the_worst_image():
    original = write_notebook(encode_with_pillow(PIXELS // 4), PNG)
    Path("a.png").write_bytes(PNG)
    arguments = "compress", NOTEBOOK_PATH, "a.png", "--in-place", "-k", 16, "--score"
    row, _ = csv.DictReader(run_cli(*arguments, "--dry-run", "--csv").stdout.decode().splitlines())
    report, image_report = run_cli_json(*arguments, "--html", "report.html")
    assert (report["input_bytes"], report["output_bytes"]) == (len(original), NOTEBOOK_PATH.stat().st_size)
    assert (report["psnr"], report["width"], int(row["output_bytes"])) == (
        image_report["psnr"], None, report["output_bytes"],
    )  # fmt: skip
    assert report["score"] <= image_report["score"]
    notebook_preview, image_preview = re.findall(r'"after": ?"(.*?)"', Path("report.html").read_text())
    assert notebook_preview == image_preview


def test_notebook_damaged_images_stay_with_a_note():
    damaged = [encode_base64(PNG[:500]), "not base64!", "", encode_base64(encode_with_pillow(PIXELS, "JPEG"))]
    write_notebook(PNG, *damaged, "é")
    message = compress_in_place()["message"]
    assert json.loads(NOTEBOOK_PATH.read_text()) == build_notebook(compress_as_file(PNG), *damaged, "é")
    assert message.startswith("1 of 6 images compressed; cell 2: image left unchanged: ")
    assert "cells 3, 6: image left unchanged: invalid base64" in message
    assert "cell 5: compressing JPEG needs another tool" in message


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"cells": [\n<<<<<<< HEAD\n]}', "not valid JSON: Expecting value: line 2"),
        (b"[" * 1_000_000, "not valid JSON"),
        ('{"cells": []}'.encode("utf-16"), "not UTF-8"),
        (b'{"cells": 1}', "not a Jupyter notebook"),
    ],
    ids=["empty", "conflict", "nested", "utf-16", "other"],
)
def test_notebook_invalid_file_fails_unchanged(content, message):
    NOTEBOOK_PATH.write_bytes(content)
    assert message in run_cli_error("compress", NOTEBOOK_PATH, "--in-place")
    assert NOTEBOOK_PATH.read_bytes() == content


def test_notebook_without_images_is_kept():
    write_notebook()
    assert b"no PNG or GIF images" in run_cli("compress", NOTEBOOK_PATH, "--in-place").stdout


def test_notebook_copy_preserves_16_bit_samples():
    samples = np.random.default_rng(0).integers(0, 65536, (16, 16, 1))
    write_notebook(encode_with_pypng(samples, greyscale=True, bitdepth=16))
    (report,) = run_cli_json("compress", NOTEBOOK_PATH, "-o", "small.ipynb")
    (image,) = read_images(Path("small.ipynb").read_bytes())
    assert np.array_equal(open_image(image), samples[..., 0])
    assert report["message"].endswith("; cell 1: not quantized: the input has more than 8 bits a sample")


def test_notebook_failed_verification_or_target_writes_nothing(monkeypatch):
    original = write_notebook(PNG)
    assert "cell 1: max_size=20" in run_cli_error("compress", NOTEBOOK_PATH, "--in-place", "--max-size", 20)
    monkeypatch.setattr(verification, "compute_sse", lambda *_: 0)
    assert "cell 1: the output failed verification" in run_cli_error("compress", NOTEBOOK_PATH, "--in-place")
    assert NOTEBOOK_PATH.read_bytes() == original


def test_notebook_shared_palette_is_fitted_to_its_images():
    write_notebook(PNG, encode_with_pillow(255 - PIXELS))
    compress_in_place("--shared-palette", "-k", 8)
    assert count_colors(np.array([decode_with_pillow(data) for data in read_images(NOTEBOOK_PATH.read_bytes())])) == 8
