"""GIF parsing, decoding and encoding."""
