"""Video input, through PyAV. This module imports nothing, since format detection loads `containers`."""
