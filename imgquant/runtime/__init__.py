"""Kernel loading, array types, thread pools and progress reporting."""
