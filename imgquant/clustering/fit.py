"""Dispatch to the selected initialization and method, with restarts."""

from imgquant.parameters import ClusteringOptions
from imgquant.runtime.arrays import Float64Array

from .points import Assignment, WeightedPoints
from .search import KMeansLimits, KMeansRun
lazy from .methods import improve_assignment, run_method


def fit_centers(
    points: WeightedPoints,
    k: int,
    options: ClusteringOptions,
    limits: KMeansLimits,
    fixed_centers: Float64Array,
    initial_centers: Float64Array | None = None,
) -> tuple[Assignment, int]:
    """Return the assignment and the iteration count of the run with the lowest error.

    `fixed_centers` (f, d) are the first centers and do not move. With the default `options`, the first run
    starts from `initial_centers` (at most k rows, beginning with `fixed_centers`) and splits clusters up to `k`.
    """
    limits = limits._replace(max_steps=options.max_iter)

    def fit_once(run_index: int) -> tuple[Assignment, int]:
        run = KMeansRun(points, limits, (run_index << 64) + int(options.seed), len(fixed_centers))
        if options.is_default:
            state = (
                run.initialize(fixed_centers) if initial_centers is None or run_index else run.assign(initial_centers)
            )
            state = run.relocate_centers(run.run_lloyd(run.split_clusters(state, k)))
        else:
            state = run_method(run, k, fixed_centers, options.init, options.method)
        return state, run.iteration_count

    run_count = options.restarts * (limits.runs_per_restart if options.is_default else 1)
    return min((fit_once(run_index) for run_index in range(run_count)), key=lambda result: result[0].total_error)


def refine_centers(points: WeightedPoints, centers: Float64Array, options: ClusteringOptions) -> tuple[Assignment, int]:
    """Run `options.method` from `centers` (k, d), without splitting or relocation.

    Return the assignment and the iteration count of the restart with the lowest error.
    """
    limits = KMeansLimits(steps_per_split=0, tolerance=0, relocation_count=0, max_steps=options.max_iter)

    def refine_once(run_index: int) -> tuple[Assignment, int]:
        run = KMeansRun(points, limits, (run_index << 64) + int(options.seed))
        state = run.assign(centers)
        if options.method == "kmeans":
            # Acceleration can converge to a different local minimum than the one that `centers` lead to.
            return run.run_lloyd(state, unaccelerated=True), run.iteration_count
        return improve_assignment(run, state, len(centers), options.method), run.iteration_count

    return min(
        (refine_once(run_index) for run_index in range(options.restarts)), key=lambda result: result[0].total_error
    )
