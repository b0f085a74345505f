"""Batch processing: input discovery, output planning, scheduling and atomic writes."""
