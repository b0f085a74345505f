"""In-memory image types and color spaces."""
