"""WebP parsing, decoding and encoding."""
