import pytest
from PIL import Image

from imgquant.reporting.preview_budget import compute_preview_pixel_limit


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    directory = tmp_path_factory.mktemp("budget")
    Image.new("1", (2000, 2000)).save(directory / "large.png")
    for extension in ("png", "gif", "webp"):
        Image.new("RGB", (16, 16)).save(directory / f"icon.{extension}")
        first, *others = (Image.new("L", (100, 100), 20 * index) for index in range(10))
        first.save(directory / f"animation.{extension}", save_all=True, append_images=others, duration=50)
    (directory / "invalid.png").write_text("invalid")
    return {path.name: str(path) for path in directory.iterdir()} | {"missing.png": str(directory / "missing.png")}


@pytest.mark.parametrize(
    ("file_counts", "expected"),
    [
        ({}, 4_000_000),
        ({"icon.png": 300, "large.png": 3}, 4_000_000),
        ({"icon.png": 100, "icon.gif": 100, "icon.webp": 100, "large.png": 10}, (20_000_000 - 300 * 256) // 10),
        ({"invalid.png": 50, "missing.png": 50, "large.png": 10}, 2_000_000),
        ({"animation.png": 10, "animation.gif": 10, "animation.webp": 10, "large.png": 10}, 1_700_000),
        ({"animation.gif": 400}, 50_000),
    ],
)
def test_preview_pixel_limit_unused_budget_goes_to_large_images(file_counts, expected, paths):
    batch = [paths[filename] for filename, count in file_counts.items() for _ in range(count)]
    assert compute_preview_pixel_limit(batch) == expected
