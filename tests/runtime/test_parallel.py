import threading
import weakref

import numpy as np
import pytest

from imgquant.runtime import parallel
from imgquant.runtime.parallel import parallel_map


@pytest.fixture(autouse=True)
def simulate_four_cores(monkeypatch):
    monkeypatch.setattr("os.process_cpu_count", lambda: 4)
    parallel._get_thread_pool.cache_clear()
    yield
    parallel._get_thread_pool.cache_clear()


def test_parallel_map_nested_in_busy_pool_releases_references():
    all_busy = threading.Barrier(4, timeout=30)

    def run_inner_map():
        scratch = np.zeros(9)
        results = parallel_map(lambda index: scratch[index:].copy(), range(4))
        return weakref.ref(scratch), weakref.ref(results[0])

    def run_outer_task(_):
        all_busy.wait()
        is_released = [reference() is None for reference in run_inner_map()]
        all_busy.wait()
        return is_released

    assert parallel_map(run_outer_task, range(4)) == [[True, True]] * 4


def test_parallel_map_two_failures_raises_error_of_earlier_item():
    """The thread that finishes item 0, normally the caller, runs item 2 while the other thread runs item 1."""
    item_1_started, item_2_started = threading.Event(), threading.Event()
    failed_indices = []

    def process_item(index):
        if index == 0:
            assert item_1_started.wait(30)
            return
        (item_1_started if index == 1 else item_2_started).set()
        assert item_2_started.wait(30)
        failed_indices.append(index)
        raise ValueError(f"item {index}")

    with parallel.limit_threads(2), pytest.raises(ValueError, match="item 1"):
        parallel_map(process_item, range(3))
    assert sorted(failed_indices) == [1, 2]


def test_parallel_map_thread_limit_2_uses_two_threads():
    barrier = threading.Barrier(2, timeout=30)

    def get_thread_id(_):
        barrier.wait()
        return threading.get_ident()

    with parallel.limit_threads(2):
        assert len(set(parallel_map(get_thread_id, range(200)))) == 2
