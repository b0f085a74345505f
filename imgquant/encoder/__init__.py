"""Encodes pixels to a file at one operating point: a palette size and a lambda scale."""
