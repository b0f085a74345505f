"""The page of `imgquant explore`. All clustering runs here; the page's script only displays the results."""

import numpy as np
from PIL import Image

from imgquant.analysis.cluster_input import ClusterInput
from imgquant.encoder.still.quantizer import Quantizer
from imgquant.formats.png import encoder as png
from imgquant.image.color.spaces import RgbSpace, unpack_rgba
from imgquant.image.indexed import IndexedImage
from imgquant.image.metadata import Metadata
from imgquant.image.packed import view_packed
from imgquant.image.rgba import RgbaImage
from imgquant.options import Options
from imgquant.palette.generation import find_nearest_entries
from imgquant.parsing import format_hex_color
from imgquant.pipeline.config import resolve_config
from imgquant.pipeline.report import get_indexed_size_bits

from .html import build_data_url, render_page
from .lloyd_steps import trace_lloyd_steps
from .text import escape_control_characters, format_bit_counts
from .thumbnails import downscale_to_fit, encode_webp_data_url

_MAX_IMAGE_SIDE = 640


def render_explore_page(name: str, cluster_input: ClusterInput, max_k: int | None, seed: int) -> bytes:
    elbow = cluster_input.find_elbow(max_k, seed)
    k_values = range(1, len(elbow.distortions) + 1)
    data = {
        "name": escape_control_characters(name),
        "curve": elbow.distortions,
        "elbow": elbow.k,
        "verdict": elbow.verdict,
        "units": "standardized" if cluster_input.is_standardized else "the table's" if cluster_input.table else "sRGB",
        **trace_lloyd_steps(cluster_input, k_values, seed),
    }
    if cluster_input.image:
        data |= _build_image_data(cluster_input.image, k_values, seed)
    return render_page("explore", data)


def _build_image_data(image: RgbaImage, k_values: range, seed: int) -> dict[str, object]:
    """Return the downscaled `image`, and its quantized version, palette and bit counts for each of `k_values`."""
    # Interpolation adds colors that `image` lacks, so the palettes are fitted to a nearest-neighbor sample.
    quantizer = Quantizer(
        downscale_to_fit(image.pixels, _MAX_IMAGE_SIDE, Image.Resampling.NEAREST),
        resolve_config(Options(plain=True, seed=seed)),
    )
    downscaled = downscale_to_fit(image.pixels, _MAX_IMAGE_SIDE)
    unique_colors, inverse_indices = np.unique(downscaled.ravel(), return_inverse=True)
    pixel_count, bits_per_color = image.pixels.size, 32 if image.has_alpha else 24
    quantized_images = []
    for k in k_values:
        palette = quantizer.quantize(max(k, quantizer.min_colors), 0).palette
        entries, _ = find_nearest_entries(unpack_rgba(unique_colors), view_packed(palette), RgbSpace())
        indexed = IndexedImage(palette, entries.astype(np.uint8)[inverse_indices].reshape(downscaled.shape))
        before, after = format_bit_counts(pixel_count, len(palette), bits_per_color)
        ratio = pixel_count * bits_per_color / get_indexed_size_bits(pixel_count, len(palette), bits_per_color)
        quantized_images.append(
            {
                "url": build_data_url(png.encode_indexed(indexed, Metadata(), "normal"), "png"),
                "palette": list(map(format_hex_color, view_packed(palette))),
                "bits": f"Bits before: {before}\nBits after: {after}\nRatio: {ratio:.2f}x",
            }
        )
    return {"original": encode_webp_data_url(downscaled), "size": downscaled.shape[::-1], "images": quantized_images}
