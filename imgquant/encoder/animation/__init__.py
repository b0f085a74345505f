"""The encoder for animations."""
