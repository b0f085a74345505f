"""PNG and APNG parsing, decoding and encoding."""
