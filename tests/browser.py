"""Image decoding in Chromium, used as an oracle. Test modules must import the `chromium` fixture."""

import base64
import os
import shutil
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from selenium import webdriver

_DECODE_SCRIPT = """
const [encoded, type, colorSpaceConversion, done] = arguments;
async function decode() {
  const decoder = new ImageDecoder({data: Uint8Array.fromBase64(encoded), type, colorSpaceConversion});
  await Promise.all([decoder.tracks.ready, decoder.completed]);
  const track = decoder.tracks.selectedTrack, frames = [];
  for (let frameIndex = 0; frameIndex < track.frameCount; frameIndex++) {
    const {image} = await decoder.decode({frameIndex});
    const bytes = new Uint8Array(image.allocationSize());
    const isRgb = /^(RGB|BGR)/.test(image.format);
    const pixels = isRgb ? bytes : new Uint8Array(image.allocationSize({format: "RGBA"}));
    await image.copyTo(pixels, isRgb ? {} : {format: "RGBA"});
    frames.push([pixels.toBase64(), isRgb ? image.format : "RGBA", image.visibleRect.width, image.duration ?? 0]);
    image.close();
  }
  return {frames, playCount: Number.isFinite(track.repetitionCount) ? track.repetitionCount + 1 : 0};
}
decode().then(done, error => done({error: String(error)}));
"""
_MIME_SUBTYPES = {b"GIF": "gif", b"\x89PN": "png", b"RIF": "webp", b"\xff\xd8\xff": "jpeg"}


class BrowserAnimation(NamedTuple):
    frames: list[np.ndarray]  # (height, width, 4) RGBA; pixels with alpha 0 are (0, 0, 0, 0)
    durations: list[Fraction]  # seconds, after the browser's minimum-delay rule
    play_count: int  # 0 loops forever; undefined for a single frame


class BrowserDecodeError(Exception):
    pass


@pytest.fixture(scope="module")
def chromium():
    driver, binary = shutil.which("chromedriver"), shutil.which("chromium")
    if not (driver and binary):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in ("headless", "disable-gpu", "disable-quic", "disable-component-update", "window-size=1400,900"):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def decode_in_browser(chromium, data, *, apply_profile=False):
    """Decode a GIF, PNG, WebP or JPEG with Chromium's ImageDecoder."""
    if not chromium.current_url.startswith("file:"):
        chromium.get(Path(__file__).parent.as_uri())  # Only a secure context has an ImageDecoder.
    conversion = "default" if apply_profile else "none"
    response = chromium.execute_async_script(
        _DECODE_SCRIPT, base64.b64encode(data).decode(), f"image/{_MIME_SUBTYPES[data[:3]]}", conversion
    )
    if "error" in response or not response["frames"]:
        raise BrowserDecodeError(response.get("error", "no frames"))
    return BrowserAnimation(
        [_decode_rgba(pixels, layout, width) for pixels, layout, width, _ in response["frames"]],
        [_get_playback_duration(microseconds) for *_, microseconds in response["frames"]],
        response["playCount"],
    )


def _decode_rgba(encoded, layout, width):
    channels = np.frombuffer(base64.b64decode(encoded), np.uint8).reshape(-1, width, 4)
    rgba = np.ascontiguousarray(channels[..., [*map(layout.index, "RGB"), 3]])
    if layout.endswith("X"):
        rgba[..., 3] = 255
    rgba[rgba[..., 3] == 0] = 0
    return rgba


def _get_playback_duration(microseconds):
    """Convert a stored delay to seconds. Browsers display a delay of 10 ms or less for 100 ms."""
    return Fraction(microseconds if microseconds > 10_000 else 100_000, 1_000_000)
