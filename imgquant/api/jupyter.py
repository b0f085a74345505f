"""MIME bundles for Jupyter's display protocol."""

lazy import base64

from imgquant.formats.registry import detect_format


def build_mime_bundle(data: bytes) -> dict[str, str]:
    """Return the bundle that displays the image file `data`; it is empty if browsers cannot display the format."""
    match format := detect_format(data):
        case "png" | "gif" | "jpeg":
            return {f"image/{format}": base64.b64encode(data).decode()}
        case "webp" | "avif" | "bmp":  # Not every frontend has a renderer for these MIME types.
            return {"text/html": f'<img src="data:image/{format};base64,{base64.b64encode(data).decode()}">'}
    return {}
