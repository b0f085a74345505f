"""The one-dimensional search behind every feedback loop of the encoder."""

from collections.abc import Callable

# False position stalls on a curved residual, so each estimate keeps this fraction of the bracket from its ends.
_MIN_BRACKET_FRACTION = 0.15


def find_root(
    get_residual: Callable[[float], float],
    start: float,
    bounds: tuple[float, float],
    *,
    step: float = 1.5,
    tolerance: float = 0.5,
    max_evaluations: int = 10,
) -> float:
    """Search `bounds` for x with abs(get_residual(x)) <= `tolerance`. The residual must decrease with x.

    The search moves from `start` by `step`, doubling it until the root is bracketed, and then interpolates. It returns
    the root, the bound beyond which the root lies, or, after `max_evaluations`, its next estimate.
    """
    low, high = bounds
    below = above = None  # (x, abs(residual)) on either side of the root
    x = start
    for _ in range(max_evaluations):
        x = min(max(x, low), high)
        residual = get_residual(x)
        if abs(residual) <= tolerance:
            break
        if residual > 0:
            below = x, residual
        else:
            above = x, -residual
        if below and above:
            fraction = min(max(below[1] / (below[1] + above[1]), _MIN_BRACKET_FRACTION), 1 - _MIN_BRACKET_FRACTION)
            x = below[0] + fraction * (above[0] - below[0])
        elif x == (high if below else low):
            break
        else:
            x += step if below else -step
            step *= 2
    return x
