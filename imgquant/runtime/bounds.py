"""Checks on the arguments of kernels, which are compiled without bounds checks."""

import math

from .arrays import AnyArray


class KernelArgumentError(RuntimeError):
    """Indicates a bug in the caller. It is not a ValueError, so that no handler reports it as invalid user input."""


def check_range(name: str, value: int, minimum: int, maximum: float = math.inf) -> None:
    """Raise unless `minimum` <= `value` <= `maximum`."""
    if not minimum <= value <= maximum:
        raise KernelArgumentError(f"{name} is {value}; expected {minimum} to {maximum}")


def check_shape(name: str, array: AnyArray, expected: tuple[int, ...]) -> None:
    if array.shape != expected:
        raise KernelArgumentError(f"{name} has shape {array.shape}; expected {expected}")


def check_indices(name: str, indices: AnyArray, table_length: int) -> None:
    """Raise unless all of the unsigned `indices` are below `table_length`."""
    # A table with an entry for every value of the dtype needs no pass over the array.
    if indices.size and table_length < 1 << 8 * indices.itemsize:
        check_range(f"the maximum of {name}", int(indices.max()), 0, table_length - 1)
