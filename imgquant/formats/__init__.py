"""Decoding and encoding of image, video and palette files."""
