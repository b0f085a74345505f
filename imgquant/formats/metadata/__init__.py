"""Reading, writing and stripping of image metadata."""
