from imgquant.runtime.arrays import UInt8Array

def mark_changed_blocks(retained: UInt8Array, current: UInt8Array, is_changed: UInt8Array) -> None:
    """Set `is_changed` to 1 for each 8 x 8 block of `current` that differs from `retained` by more than noise.

    Both images are C-contiguous (height, width, 4). `is_changed` is (ceil(height / 8), ceil(width / 8)).
    """
