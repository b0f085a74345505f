"""Version-1 settings files must remain readable. Never edit the sample to make a test pass."""

from imgquant.batch.config_file import read_config_file
from imgquant.cli.commands.compress import compress
from imgquant.cli.config_parser import parse_config

# Every key that 0.2.1 accepts.
VERSION_1_SETTINGS = """\
colors = 64
quality = 80
max-size = "5kB"
min-quality = 50.5
min-savings = "7%"
lossless = false
resize = "800x600"
fps = 12.5
effort = "max"
dither = 0.5
plain = false
shared-palette = true
keep-color = ["ff8800"]
format = "webp"
matte = "#ffffff"
hidden-color = "keep"
metadata = "none"
preserve = true
skip-existing = true
exclude = ["raw/"]
score = true
json = true
csv = false
quiet = true
jobs = 1
max-pixels = 1000
seed = 3
init = "box"
method = "som"
restarts = 2
max-iter = 9

[[rule]]
paths = ["icons/"]
palette = "two.hex"
loss = 2
"""


def test_parse_config_version_1_sample_preserves_every_value(tmp_path):
    (tmp_path / "imgquant.toml").write_text(VERSION_1_SETTINGS)
    (tmp_path / "two.hex").write_text("000000\nffffff")
    values, (rule,), exclude = parse_config(read_config_file(str(tmp_path / "imgquant.toml")), compress)
    assert values == {
        "k": 64, "quality": 80, "max_size": 5000, "min_quality": 50.5, "min_savings": 7, "lossless": False,
        "resize": ("800x600",), "fps": 12.5, "effort": "max", "dither": 0.5, "plain": False, "shared_palette": True,
        "keep_colors": ("ff8800",), "format": "webp", "matte": "#ffffff", "hidden_color": "keep", "metadata": "none",
        "preserve": True, "skip_existing": True, "score": True, "as_json": True, "as_csv": False, "quiet": True,
        "jobs": 1, "max_pixels": 1000, "seed": 3, "init": "box", "method": "som", "restarts": 2, "max_iter": 9,
    }  # fmt: skip
    assert (len(rule.values["palette"]), rule.values["loss"]) == (2, 2)
    for patterns, directory in ((rule.patterns, "icons"), (exclude, "raw")):
        assert patterns.matches_path(str(tmp_path / directory / "a.png"))
        assert not patterns.matches_path(str(tmp_path / "a.png"))
