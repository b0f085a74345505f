"""Output bytes must not depend on the machine, and must not change by accident.

After an intended change, `python tests/test_output_hashes.py` rewrites output_hashes.json.
"""

import hashlib
import io
import json
from pathlib import Path

import pytest
from PIL import Image, ImageSequence

import imgquant

HASHES_PATH = Path(__file__).with_name("output_hashes.json")
SAMPLE_DIRECTORY = Path(__file__).resolve().parent.parent / "sample_images"
CASES = {
    "photo": ("coffee.png", {}),
    "photo-fast": ("coffee.png", {"effort": "fast"}),
    "photo-max": ("astronaut-128.png", {"effort": "max"}),
    "photo-k16": ("astronaut-128.png", {"k": 16}),
    "photo-plain": ("astronaut-128.png", {"k": 16, "plain": True}),
    "photo-quality": ("astronaut-128.png", {"quality": 70}),
    "photo-max-size": ("astronaut-128.png", {"max_size": 6000}),
    "photo-gif": ("astronaut-128.png", {"format": "gif"}),
    "photo-webp": ("astronaut-128.png", {"format": "webp"}),
    "chart": ("chart.png", {}),
    "icon": ("icon.png", {}),
    "icon-max": ("icon.png", {"effort": "max"}),
    "animation": ("clusters.gif", {}),
    "animation-apng": ("clusters.gif", {"format": "png", "resize": 120}),
    "animation-webp": ("clusters.gif", {"format": "webp", "resize": 120}),
}


def hash_output(case):
    file_name, options = CASES[case]
    result = imgquant.compress(SAMPLE_DIRECTORY / file_name, **options)
    content = result.data
    # libwebp and libdeflate code these, and their bytes may change with each release of theirs.
    if result.format == "webp" or options.get("effort") == "fast":
        frames = ImageSequence.Iterator(Image.open(io.BytesIO(result.data)))
        content = b"".join(frame.convert("RGBA").tobytes() for frame in frames)
    return hashlib.sha256(content).hexdigest()[:16]


@pytest.mark.parametrize("case", CASES)
def test_compress_sample_matches_recorded_hash(case):
    assert hash_output(case) == json.loads(HASHES_PATH.read_text())[case]


if __name__ == "__main__":
    HASHES_PATH.write_text(json.dumps({case: hash_output(case) for case in CASES}, indent=2) + "\n")
