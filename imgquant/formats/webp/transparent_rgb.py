"""RGB data under alpha 0 in the frames of an animated WebP, which libwebp's compositor discards when it blends."""

import io

import numpy as np
from PIL.WebPImagePlugin import WebPImageFile

from imgquant.formats.limits import convert_decoder_errors, pillow_limit_disabled
from imgquant.image.metadata import Chunk
from imgquant.preprocess.transparent_rgb import TransparentRgbTracker

from . import riff


def has_transparent_rgb_in_frames(data: bytes) -> bool:
    """Return whether a lossless frame of the WebP `data`, decoded without blending, has RGB content at alpha 0.

    Lossy frames are skipped, because their RGB values at alpha 0 are always filler.
    """
    tracker = TransparentRgbTracker()
    for chunk_type, chunk_data in riff.parse_chunks(data)[0]:
        subchunks = chunk_data[riff.FRAME_HEADER_LENGTH :]
        if chunk_type == b"ANMF" and subchunks[:4] == b"VP8L":
            with convert_decoder_errors(), pillow_limit_disabled:
                image = WebPImageFile(io.BytesIO(riff.build_webp_file([Chunk(b"VP8L", subchunks[8:])])))
                tracker.fill_pixels(np.empty(image.size[::-1], np.uint32), image)
            if tracker.has_content:
                return True
    return False
