from imgquant.runtime.arrays import Int32Array, Int64Array, UInt16Array, UInt64Array

def measure_scan(
    stream: bytes,
    interval_ends: Int64Array,
    tables: UInt16Array,
    block_components: Int32Array,
    nonzero_masks: UInt64Array,
    first_index: int,
    last_index: int,
    is_refinement: bool,
    is_progressive: bool,
    mcu_count: int,
    restart_interval: int,
) -> int:
    """Return the byte count that the scan uses of its last restart interval, or -1 if `stream` is not a valid scan.

    `stream` is the unstuffed restart intervals, which end at the byte offsets `interval_ends`, plus 1,024 bytes of
    padding. `tables` is (component count, 2, 65536), and block n of an MCU uses the DC and AC tables
    `tables[block_components[n]]`. The scan covers coefficients `first_index` to `last_index`. `nonzero_masks` is
    updated, and has `mcu_count` elements unless `first_index` is 0.
    """
