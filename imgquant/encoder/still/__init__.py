"""The encoder for still images."""
