"""Kernel: steps through the Huffman codes of a JPEG scan without computing any coefficient."""

import cython
from cython import Py_ssize_t, bint, int, longlong, uchar, uint, ulonglong, ushort
from cython.cimports.imgquant.formats.jpeg._constants import (
    AC_TABLE,
    DC_TABLE,
    INVALID,
    LAST_COEFFICIENT,
    LENGTH_SHIFT,
    LOOKUP_BITS,
    NIBBLE_MASK,
    RUN_SHIFT,
    ZRL_RUN,
)

ConstBytePointer = cython.typedef(cython.pointer[cython.const[uchar]])
HuffmanTable = cython.typedef(cython.pointer[cython.const[ushort]])


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _peek_bits(stream: ConstBytePointer, bit_offset: longlong) -> uint:
    """Return the 16 bits that start at `bit_offset`."""
    current = stream + (bit_offset >> 3)
    return (current[0] << 16 | current[1] << 8 | current[2]) >> (8 - (bit_offset & 7)) & 0xFFFF


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _skip_ac_band(
    stream: ConstBytePointer,
    bit_offset: longlong,
    table: HuffmanTable,
    index: int,
    last_index: int,
    is_refinement: bint,
    nonzero_mask: cython.p_ulonglong,
    eob_run: cython.p_int,
) -> longlong:
    """Return the bit offset after one block's coefficients `index` to `last_index`, or INVALID.

    Updates `nonzero_mask`, which has one bit per coefficient, and `eob_run`, the number of remaining blocks
    that have no new nonzero coefficient.
    """
    one: ulonglong = 1
    while index <= last_index and not eob_run[0]:
        entry: int = table[_peek_bits(stream, bit_offset)]
        zero_run: int = entry >> RUN_SHIFT & NIBBLE_MASK
        size: int = entry & NIBBLE_MASK
        bit_offset += (entry >> LENGTH_SHIFT) + size
        if not entry:
            return INVALID
        if size == 0 and zero_run < ZRL_RUN:
            eob_run[0] = (1 << zero_run) + (_peek_bits(stream, bit_offset) >> (LOOKUP_BITS - zero_run))
            bit_offset += zero_run
            break
        # In a refinement scan, a run does not count nonzero coefficients, and each of them has a correction bit.
        while is_refinement and index <= last_index and (zero_run or nonzero_mask[0] >> index & 1):
            bit_offset += nonzero_mask[0] >> index & 1
            zero_run -= 1 - (nonzero_mask[0] >> index & 1)
            index += 1
        index += zero_run
        if size and index > last_index:
            return INVALID
        nonzero_mask[0] |= one << index if size else 0
        index += 1
    if eob_run[0]:
        eob_run[0] -= 1
        while is_refinement and index <= last_index:
            bit_offset += nonzero_mask[0] >> index & 1
            index += 1
    return bit_offset


def measure_scan(
    stream: cython.const[uchar][::1],
    interval_ends: cython.const[longlong][::1],
    tables: cython.const[ushort][:, :, ::1],
    block_components: cython.const[int][::1],
    nonzero_masks: ulonglong[::1],
    first_index: int,
    last_index: int,
    is_refinement: bint,
    is_progressive: bint,
    mcu_count: Py_ssize_t,
    restart_interval: Py_ssize_t,
) -> longlong:
    bit_offset: longlong = 0
    interval_start: longlong = 0
    eob_run: int = 0
    interval_index: Py_ssize_t
    mcu_index: Py_ssize_t
    block_index: Py_ssize_t
    if (
        interval_ends.shape[0] != (mcu_count + restart_interval - 1) // restart_interval
        or last_index > LAST_COEFFICIENT
    ):
        return INVALID
    with cython.nogil:
        data = cython.address(stream[0])
        for mcu_index in range(mcu_count):
            interval_index = mcu_index // restart_interval
            if mcu_index and mcu_index % restart_interval == 0:
                # The codes of every restart interval but the last must end in its last byte.
                interval_start = interval_ends[interval_index - 1]
                bit_offset = 8 * interval_start if (bit_offset + 7) // 8 == interval_start else INVALID
                eob_run = 0
            nonzero_mask = cython.address(nonzero_masks[mcu_index if first_index else 0])
            for block_index in range(block_components.shape[0]):
                component: int = block_components[block_index]
                if first_index == 0 and bit_offset >= 0:
                    # A DC refinement is one raw bit.
                    entry: int = (
                        1 << LENGTH_SHIFT
                        if is_refinement
                        else tables[component, DC_TABLE, _peek_bits(data, bit_offset)]
                    )
                    bit_offset = bit_offset + (entry >> LENGTH_SHIFT) + (entry & NIBBLE_MASK) if entry else INVALID
                if last_index and bit_offset >= 0:
                    bit_offset = _skip_ac_band(
                        data,
                        bit_offset,
                        cython.address(tables[component, AC_TABLE, 0]),
                        max(first_index, 1),
                        last_index,
                        is_refinement,
                        nonzero_mask,
                        cython.address(eob_run),
                    )
                if bit_offset > 8 * interval_ends[interval_index] or (eob_run and not is_progressive):
                    bit_offset = INVALID
            if bit_offset < 0:
                break
    return (bit_offset + 7) // 8 - interval_start if bit_offset >= 0 else INVALID
