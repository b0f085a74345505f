"""Kernel: selects the indices of a band of rows that minimize weighted distortion plus the rate of LZ77 coding.

A shortest-path search advances along each row by one output byte per step. Each byte is a literal or extends a match
candidate, which is either a match at a fixed distance or a run of one byte value. One vector loop advances all
candidates, each with separate error diffusion, and a candidate starts a new match from the best path whenever that
costs less than extending its current match. Once per block of BLOCK_WIDTH pixels, candidates that trail the best path
get new distances from a hash table of the committed output.

Costs are in bits. A position counts pixels of the PNG stream, including the filter byte of each row. `pack_shift` is
log2 of the pixels per byte. The suffixes _y, _x and _b name the color axes. Arrays are one-dimensional because
Cython's pure-Python mode reverses the dimensions of nested arrays. _lz77.pxd declares the constants, fields and
methods.
"""

import cython
from cython import Py_ssize_t, bint, int, p_int, p_uchar, uchar, uint
from cython.cimports.imgquant.mapping._distortion import (
    BLOCK_WIDTH,
    COORDINATE_BITS,
    COORDINATE_MASK,
    HASH_MULTIPLIER,
    HASH_PRODUCT_BITS,
    INFINITE_COST,
    NEIGHBOR_ALPHA,
    NEIGHBOR_B,
    NEIGHBOR_BLOCK_SIZE,
    NEIGHBOR_COUNT,
    NEIGHBOR_X,
    NEIGHBOR_Y,
    DistortionModel,
    float32,
)
from cython.cimports.imgquant.mapping._lz77 import (
    ABOVE_CANDIDATE_COUNT,
    B_KEY_SHIFT,
    CANDIDATE_COUNT_MASK,
    CANDIDATE_MASK,
    CHARGED_MATCH_BYTES,
    COLUMN_STRIDE,
    COMMIT_INTERVAL,
    COMMIT_LAG,
    COST_MASK,
    DISABLED_COST,
    FIRST_ALPHA_COLUMN,
    FIRST_COLUMN_CANDIDATE,
    FIRST_POSITION,
    FIRST_RUN_CANDIDATE,
    FIXED_CANDIDATE_COUNT,
    FLOAT_EXPONENT_BIAS,
    FLOAT_MANTISSA_BITS,
    GROUP_SIZE,
    HALF_BLOCK,
    HASH_BATCH_SIZE,
    HASH_BITS,
    HASH_LENGTH,
    KEY_VECTOR_SIZE,
    LITERAL_SAMPLE_STEP,
    MAX_RANK,
    MIN_MATCH_BYTES,
    OFFSET_FRACTION_BITS,
    RATE_UPDATE_INTERVAL,
    SECOND_HALF_OFFSET,
    SIGN_SHIFT,
    SLOPE_KEY_OFFSET,
    SLOPE_KEY_SHIFT,
    X_KEY_SHIFT,
)
from cython.cimports.imgquant.mapping._rate_model import BITS_PER_BYTE, RateModel
from cython.cimports.libc.string import memcmp, memcpy, memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_float_bits(value: float32) -> int:
    """Return the bit pattern of `value`. It preserves the order of positive floats, and integer minima vectorize."""
    bits: int = 0
    memcpy(cython.address(bits), cython.address(value), cython.sizeof(bits))
    return bits


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_distance_code(distance: int) -> int:
    """Return deflate's distance code for `distance` bytes."""
    # There are two codes per power of two, so the code is the exponent and first mantissa bit of a float.
    biased_code: int = _get_float_bits(distance - 1) >> (FLOAT_MANTISSA_BITS - 1)
    return biased_code - 2 * FLOAT_EXPONENT_BIAS if distance > 2 else distance - 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_run_distance(byte: int) -> int:
    """Return the negative distance that encodes a run of `byte`."""
    return -1 - byte


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_run_byte(distance: int) -> uchar:
    """Return the byte of the run that a negative `distance` encodes, or an arbitrary byte for a match distance."""
    return -1 - distance


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_run_position(distance: int) -> int:
    """Return the history position of the pixels of the run that a negative `distance` encodes."""
    return BLOCK_WIDTH * (-1 - distance)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unpack_index(byte: int, x: int, pack_shift: int) -> int:
    """Return the index of column `x` from `byte`, which holds its leftmost pixel in the high bits."""
    bit_depth: int = BITS_PER_BYTE >> pack_shift
    bit_offset: int = (x * bit_depth) & (BITS_PER_BYTE - 1)
    return (byte >> (BITS_PER_BYTE - bit_depth - bit_offset)) & ((1 << bit_depth) - 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pack_indices(indices: p_uchar, pack_shift: int) -> int:
    """Return the byte that holds the first `1 << pack_shift` elements of `indices`."""
    byte: int = 0
    i: int
    for i in range(1 << pack_shift):
        byte = byte << (BITS_PER_BYTE >> pack_shift) | indices[i]
    return byte


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _get_coordinate(color: int, axis: int) -> int:
    """Return the Y, X or B coordinate of the packed `color`, for `axis` 0, 1 or 2."""
    shifted: int = color >> (COORDINATE_BITS * axis)
    return shifted if axis == 2 else shifted & COORDINATE_MASK


class Lz77Search(DistortionModel):
    def __init__(
        self,
        model_arguments: tuple,
        config: object,
        rate_model: RateModel,
        indices: uchar[::1],
        history: int[:, ::1],
        buckets: int[::1],
    ):
        position: int
        super().__init__(*model_arguments)
        self.config, self.rate_model = config._asdict(), rate_model
        self.candidate_count, self.repeat_candidate_count = config.candidate_count, config.repeat_candidate_count
        self.buffers += [indices, history, buckets]
        pack_shift: int = self.config.pack_shift
        row_byte_count: int = ((self.distortion.width - 1) >> pack_shift) + 1
        self.stride = (row_byte_count + 1) << pack_shift
        self.row_start = FIRST_POSITION + (1 << pack_shift)
        self.symbol_starts, self.symbol_distances = self._allocate_int_row(), self._allocate_int_row()
        self.last_distances, self.repeat_distances = self._allocate_int_row(), self._allocate_int_row()
        self.indices, self.buckets = cython.address(indices[0]), cython.address(buckets[0])
        self.colors, self.alphas = cython.address(history[0, 0]), cython.address(history[self.distortion.has_alpha, 0])
        for position in range(FIRST_POSITION):
            self.indices[position] = _unpack_index(position // BLOCK_WIDTH, position, pack_shift)
        self._store_history_colors(0, FIRST_POSITION)
        self.rate_model.update_rates(self.neighbor_indices)

    def _search_row(self) -> cython.void:
        pack_shift: int = self.config.pack_shift
        row_end: int = self.stride - (1 << pack_shift)
        x: int = 0
        next_span: int = 1
        candidate: int
        self.committed_end = self.hashed_end = 0
        self.best_error[0] = self.best_error[1] = self.best_error[2] = self.best_cost = 0
        for candidate in range(self.candidate_count):
            self.costs[candidate] = DISABLED_COST
        self._store_history_colors(self.row_start - (1 << pack_shift), self.row_start)  # the filter byte
        if self.repeat_candidate_count:
            self._find_repeats()
        while x < row_end:
            if next_span < self.span_count and x == self.span_ends[next_span - 1]:
                self._prune_at_flat_run(x, self.span_starts[next_span])
                self._commit_path(x, x)
                self._fill_flat_run(x, self.span_starts[next_span])
                x, next_span = self.span_starts[next_span], next_span + 1
            block_end: int = min(x + BLOCK_WIDTH, row_end)
            if self.candidate_count:
                self._refresh_candidates(x)
            # Constant arguments make the compiler specialize the inlined loops for the common cases.
            if not (self.candidate_count or self.distortion.right_coefficients[0] or pack_shift):
                self._extend_paths(x, block_end, 0, self.distortion.has_alpha, False, False)
            elif self.distortion.has_alpha:
                self._extend_paths(x, block_end, pack_shift, True, True, True)
            elif pack_shift == 1:
                self._extend_paths(x, block_end, 1, False, True, True)
            elif self.config.diffuses_chroma:
                self._extend_paths(x, block_end, pack_shift, False, True, True)
            else:
                self._extend_paths(x, block_end, 0, False, True, False)
            x = block_end
            # Committing before the end of the row allows matches within the row.
            if x - self.committed_end >= COMMIT_INTERVAL:
                self._commit_path(x, x - COMMIT_LAG)
            self.pixels_since_rate_update += BLOCK_WIDTH
            if self.pixels_since_rate_update >= RATE_UPDATE_INTERVAL:
                self.pixels_since_rate_update = 0
                self.rate_model.update_rates(self.neighbor_indices)
        self._commit_path(row_end, row_end)
        self.selected_indices = self.indices + self.row_start
        self.selected_colors, self.selected_alphas = self.colors + self.row_start, self.alphas + self.row_start
        # Only match candidates read earlier rows. Without candidates, each row overwrites the previous row.
        self.row_start += self.stride if self.candidate_count else 0

    def _find_repeats(self) -> cython.void:
        """Fill `repeat_distances` for the current row. Exact repeats are common in rendered text. Runs get 0."""
        sequence: uint = 0  # HASH_LENGTH indices
        span: int
        x: Py_ssize_t
        for span in range(self.span_count):
            x = self.span_starts[span]
            while x < self.span_ends[span]:
                memcpy(cython.address(sequence), self.nearest_indices + x, HASH_LENGTH)
                slot: uint = sequence * HASH_MULTIPLIER >> (HASH_PRODUCT_BITS - HASH_BITS)
                is_run: bint = sequence >> BITS_PER_BYTE == sequence << BITS_PER_BYTE >> BITS_PER_BYTE
                position: int = self.row_start + x
                self.repeat_distances[x] = 0 if is_run else position - self.repeat_positions[slot]
                self.repeat_positions[slot] = position
                x += 1 << self.config.pack_shift

    def _refresh_candidates(self, x: int) -> cython.void:
        """Give trailing candidates new distances, and load every candidate's pixels for the block at column `x`."""
        candidate_count: Py_ssize_t = self.candidate_count & CANDIDATE_COUNT_MASK
        bucket_size: int = self.config.bucket_size
        pack_shift: int = self.config.pack_shift
        position: int = self.row_start + x
        lookup_count: int = (self.candidate_count - FIXED_CANDIDATE_COUNT) // bucket_size
        bucket_indices = cython.declare(int[KEY_VECTOR_SIZE])
        i: Py_ssize_t
        group: Py_ssize_t
        distance: int
        offset: int

        # The bytes above, above right, above left and two rows above.
        self.proposed_distances[0] = self.stride
        self.proposed_distances[1] = self.stride - (1 << pack_shift)
        self.proposed_distances[2] = self.stride + (1 << pack_shift)
        self.proposed_distances[3] = 2 * self.stride
        # For each half block, the latest match at its center column, and a run of its first byte.
        for i in range(2):
            offset = i * HALF_BLOCK
            self.proposed_distances[FIRST_COLUMN_CANDIDATE + i] = self.last_distances[x + offset + HALF_BLOCK // 2]
            byte: int = _pack_indices(self.nearest_indices + x + (offset >> pack_shift << pack_shift), pack_shift)
            self.proposed_distances[FIRST_RUN_CANDIDATE + i] = _get_run_distance(byte)

        # One hash bucket for each of `lookup_count` evenly spaced byte boundaries in the block.
        target_y, target_x, target_b = self.target[0] + x, self.target[1] + x, self.target[2] + x
        for i in range(KEY_VECTOR_SIZE):
            bucket_indices[i] = self._get_bucket_index(
                target_y[i] + target_y[i + 1],
                target_y[i + 2] + target_y[i + 3],
                (target_x[i] + target_x[i + 1]) + (target_x[i + 2] + target_x[i + 3]),
                (target_b[i] + target_b[i + 1]) + (target_b[i + 2] + target_b[i + 3]),
            )
        pixel_spacing: int = 1 << OFFSET_FRACTION_BITS
        spacing: int = max(BLOCK_WIDTH * pixel_spacing // lookup_count, pixel_spacing << pack_shift)
        for i in range(lookup_count):
            offset = (i * spacing + pixel_spacing // 2) >> OFFSET_FRACTION_BITS >> pack_shift << pack_shift
            bucket = self.buckets + bucket_size * bucket_indices[offset & (KEY_VECTOR_SIZE - 1)]
            for group in range(bucket_size // GROUP_SIZE):
                first_candidate: Py_ssize_t = FIXED_CANDIDATE_COUNT + i * bucket_size + GROUP_SIZE * group
                self._propose_matches(first_candidate, position + offset, bucket + GROUP_SIZE * group)

        # Exact repeats replace every second proposal of the first buckets.
        for i in range(self.repeat_candidate_count):
            offset = i if self.repeat_candidate_count == BLOCK_WIDTH else 2 * i + 1
            distance = self.repeat_distances[x + (offset >> pack_shift << pack_shift)]
            candidate: Py_ssize_t = FIXED_CANDIDATE_COUNT + 2 * i + 1
            self.proposed_distances[candidate] = distance if distance else self.proposed_distances[candidate]

        # A match must lie within the window and refer only to committed output.
        min_distance: int = x + BLOCK_WIDTH - self.committed_end
        max_distance: int = min(self.config.window_size << pack_shift, position - FIRST_POSITION)
        fallback: int = self.proposed_distances[FIRST_RUN_CANDIDATE]
        eviction_threshold: float32 = self.config.eviction_threshold
        for i in range(candidate_count):
            distance = self.distances[i]
            proposal: int = self.proposed_distances[i]
            is_distance_valid: bint = (distance < 0) | (distance >= min_distance) & (distance <= max_distance)
            is_proposal_valid: bint = (proposal < 0) | (proposal >= min_distance) & (proposal <= max_distance)
            is_trailing: bint = self.costs[i] - self.best_cost > eviction_threshold * self.match_start_costs[i]
            proposal = proposal if is_proposal_valid else fallback
            proposal = proposal if (is_trailing & is_proposal_valid) | (not is_distance_valid) else distance
            self.costs[i] = self.costs[i] if proposal == distance else DISABLED_COST
            self.distances[i] = proposal
            # Reuse `proposed_distances` for the history positions, and `candidate_blocks` for the distance codes.
            self.proposed_distances[i] = position - proposal if proposal > 0 else _get_run_position(proposal)
            self.candidate_blocks[i] = _get_distance_code(max(proposal >> pack_shift, 1))
        for i in range(candidate_count):
            self.match_start_costs[i] = self.rate_model.distance_bits[self.candidate_blocks[i]]
        for i in range(ABOVE_CANDIDATE_COUNT):
            self.match_start_costs[i] -= self.config.neighbor_discount
        # A run is coded as a literal followed by a match at distance 1.
        for i in range(FIRST_RUN_CANDIDATE, FIXED_CANDIDATE_COUNT):
            self.match_start_costs[i] += self.rate_model.byte_bits[_get_run_byte(self.distances[i])]
        self._load_columns(self.colors, 0)
        if self.distortion.has_alpha:
            self._load_columns(self.alphas, FIRST_ALPHA_COLUMN)

    def _propose_matches(self, first_candidate: Py_ssize_t, position: int, bucket: p_int) -> cython.void:
        """Propose the distances from `position` to the first GROUP_SIZE positions in `bucket`."""
        match_positions = cython.declare(int[GROUP_SIZE])
        i: Py_ssize_t
        memcpy(match_positions, bucket, cython.sizeof(match_positions))
        for i in range(GROUP_SIZE):
            self.proposed_distances[first_candidate + i] = position - match_positions[i]

    def _load_columns(self, history: p_int, first_column: int) -> cython.void:
        """Load each candidate's block of `history` into `columns`. `proposed_distances` must hold the positions.

        Contiguous loads followed by a transposition are several times faster than a gather.
        """
        candidate_count: Py_ssize_t = self.candidate_count & CANDIDATE_COUNT_MASK
        byte_count: Py_ssize_t = HALF_BLOCK * cython.sizeof(int)
        i: Py_ssize_t
        x: Py_ssize_t
        for i in range(candidate_count):
            block = history + self.proposed_distances[i]
            first_half = cython.address(self.candidate_blocks[HALF_BLOCK * i])
            memcpy(first_half, block, byte_count)
            memcpy(cython.address(first_half[SECOND_HALF_OFFSET]), cython.address(block[HALF_BLOCK]), byte_count)
        for i in range(candidate_count):
            for x in range(HALF_BLOCK):
                source: Py_ssize_t = HALF_BLOCK * i + x
                column: Py_ssize_t = COLUMN_STRIDE * (first_column + x) + i
                self.columns[column] = self.candidate_blocks[source]
                self.columns[COLUMN_STRIDE * HALF_BLOCK + column] = self.candidate_blocks[SECOND_HALF_OFFSET + source]

    def _extend_paths(
        self, start: int, stop: int, pack_shift: int, has_alpha: bint, diffuse_horizontally: bint, diffuse_chroma: bint
    ) -> cython.void:
        """Extend the best path and every candidate over columns [start, stop), one byte per step.

        Without `diffuse_horizontally` there are no candidates and no dependencies between pixels, so the CPU
        pipelines several pixels. Without `diffuse_chroma`, candidates diffuse only the luma error horizontally.
        """
        neighbor_costs = cython.declare(float32[NEIGHBOR_COUNT])
        candidate_count: Py_ssize_t = self.candidate_count & CANDIDATE_COUNT_MASK if diffuse_horizontally else 0
        radix: int = 1 << (BITS_PER_BYTE >> pack_shift)
        slot_mask: int = NEIGHBOR_COUNT - 1
        length_bits: float32 = self.config.length_bits
        zero: float32 = 0
        # A history pixel with this alpha decodes to the reference color. No pixel has alpha -1.
        transparent_alpha: int = 0 if self.distortion.transparent_index >= 0 else -1
        best_cost: float32 = self.best_cost
        best_error_y, best_error_x, best_error_b = self.best_error[0], self.best_error[1], self.best_error[2]
        error_alpha: float32 = 0
        x: Py_ssize_t
        pixel_in_byte: int
        i: Py_ssize_t
        while start < stop:
            end: int = start + (1 << pack_shift)
            max_match_start: int = end - (MIN_MATCH_BYTES << pack_shift)
            max_uncharged_start: int = end - (CHARGED_MATCH_BYTES << pack_shift)
            prefix_node: int = 0
            byte: int = 0
            literal_cost: float32 = 0
            restart_penalty: float32 = 0
            best_rank: int = 0
            # These hold the literal's target color until its index is selected, and its error afterwards.
            literal_y, literal_x, literal_b = best_error_y, best_error_x, best_error_b
            for pixel_in_byte in range(1 << pack_shift):
                x = start + pixel_in_byte
                column: Py_ssize_t = x & (BLOCK_WIDTH - 1)
                target_y, target_x, target_b = self.target[0][x], self.target[1][x], self.target[2][x]
                weight, target_alpha, alpha_weight = self.weight[x], self.alpha_target[x], self.alpha_weight[x]
                luma_diffusion: float32 = self.distortion.right_coefficients[0] * self.unlocked[x]
                chroma_diffusion: float32 = self.distortion.right_coefficients[1] * self.unlocked[x]
                chroma_weight: float32 = weight if diffuse_chroma else weight * (1 + chroma_diffusion)

                # Select the literal among the neighbors of the nearest entry.
                nearest_index: Py_ssize_t = (
                    self.equivalent_indices[x]
                    if has_alpha and self.nearest_indices[x] == self.distortion.transparent_index
                    else self.nearest_indices[x]
                )
                neighbors = cython.address(self.neighbors[NEIGHBOR_BLOCK_SIZE * nearest_index])
                reference_color, reference_alpha = self.reference_colors[x], self.reference_alphas[x]
                if has_alpha and self.distortion.transparent_index >= 0:
                    self._set_reference_neighbor(x, neighbors)
                context: Py_ssize_t = prefix_node if pack_shift else nearest_index
                rates = cython.address(self.rate_model.literal_bits[NEIGHBOR_COUNT * context])
                literal_y = target_y + luma_diffusion * literal_y if diffuse_horizontally else target_y
                literal_x = target_x + chroma_diffusion * literal_x if diffuse_horizontally else target_x
                literal_b = target_b + chroma_diffusion * literal_b if diffuse_horizontally else target_b
                slot: int = 0
                if candidate_count and not (pack_shift or has_alpha) and self.locked[x]:
                    literal_cost += rates[0]
                else:
                    literal_rank: int = MAX_RANK
                    for i in range(NEIGHBOR_COUNT):
                        error_y: float32 = literal_y - neighbors[NEIGHBOR_Y + i]
                        error_x: float32 = literal_x - neighbors[NEIGHBOR_X + i]
                        error_b: float32 = literal_b - neighbors[NEIGHBOR_B + i]
                        error_alpha = target_alpha - neighbors[NEIGHBOR_ALPHA + i]
                        cost: float32 = rates[i] + alpha_weight * error_alpha * error_alpha if has_alpha else rates[i]
                        cost = weight * (error_y * error_y + error_x * error_x + error_b * error_b) + cost
                        neighbor_costs[i] = cost
                        literal_rank = min(literal_rank, _get_float_bits(cost) & ~slot_mask | cython.cast(int, i))
                    slot = literal_rank & slot_mask
                    literal_cost += neighbor_costs[slot]
                literal_y -= neighbors[NEIGHBOR_Y + slot]
                literal_x -= neighbors[NEIGHBOR_X + slot]
                literal_b -= neighbors[NEIGHBOR_B + slot]
                index: int = self.neighbor_indices[NEIGHBOR_COUNT * nearest_index + slot]
                byte = byte * radix + index
                prefix_node = prefix_node * radix + 1 + index

                # Extend the match of each candidate, or start a new match from the best path.
                best_rank = MAX_RANK
                candidate: int = 0  # a 32-bit duplicate of `i`, which avoids a narrowing conversion in the vector loop
                for i in range(candidate_count):
                    cost = self.costs[i] - best_cost
                    restart_cost: float32 = self.match_start_costs[i] + restart_penalty
                    is_restart: bint = restart_cost < cost
                    match_start: int = self.match_starts[i]
                    match_start = start if is_restart else match_start
                    color: int = self.columns[COLUMN_STRIDE * column + i]
                    if has_alpha:
                        alpha: int = self.columns[COLUMN_STRIDE * (FIRST_ALPHA_COLUMN + column) + i]
                        color = reference_color if alpha == transparent_alpha else color
                        error_alpha = target_alpha - (reference_alpha if alpha == transparent_alpha else alpha)
                    previous_y, previous_x, previous_b = self.errors_y[i], self.errors_x[i], self.errors_b[i]
                    error_y = target_y - _get_coordinate(color, 0)
                    error_x = target_x - _get_coordinate(color, 1)
                    error_b = target_b - _get_coordinate(color, 2)
                    error_y += luma_diffusion * (best_error_y if is_restart else previous_y)
                    if diffuse_chroma:
                        error_x += chroma_diffusion * (best_error_x if is_restart else previous_x)
                        error_b += chroma_diffusion * (best_error_b if is_restart else previous_b)
                        self.errors_x[i], self.errors_b[i] = error_x, error_b
                    cost = min(restart_cost, cost) + (length_bits if match_start > max_uncharged_start else zero)
                    if has_alpha:
                        cost += alpha_weight * error_alpha * error_alpha
                    cost += weight * (error_y * error_y) + chroma_weight * (error_x * error_x + error_b * error_b)
                    self.costs[i], self.match_starts[i], self.errors_y[i] = cost, match_start, error_y
                    # A match shorter than MIN_MATCH_BYTES ranks last. A branch here would prevent vectorization.
                    too_short_mask: int = (max_match_start - match_start) >> SIGN_SHIFT
                    best_rank = min(best_rank, (_get_float_bits(cost) | too_short_mask) & COST_MASK | candidate)
                    candidate += 1  # noqa: SIM113
                # A match can start only at the first pixel of a byte.
                best_cost, restart_penalty = 0, INFINITE_COST

            candidate = best_rank & CANDIDATE_MASK
            if best_rank < (_get_float_bits(literal_cost) & COST_MASK):
                best_cost, best_error_y = self.costs[candidate], self.errors_y[candidate]
                color = self.columns[COLUMN_STRIDE * column + candidate]
                best_error_x = self.errors_x[candidate] if diffuse_chroma else target_x - _get_coordinate(color, 1)
                best_error_b = self.errors_b[candidate] if diffuse_chroma else target_b - _get_coordinate(color, 2)
                symbol_start, distance = self.match_starts[candidate], self.distances[candidate]
            else:
                best_cost, best_error_y, best_error_x, best_error_b = literal_cost, literal_y, literal_x, literal_b
                symbol_start, distance = start, _get_run_distance(byte)
            self.symbol_starts[end], self.symbol_distances[end] = symbol_start, distance
            start = end
        if diffuse_horizontally:
            self.best_cost = best_cost
            self.best_error[0], self.best_error[1], self.best_error[2] = best_error_y, best_error_x, best_error_b

    def _commit_path(self, end: int, limit: int) -> cython.void:
        """Backtrack the best path from column `end`, and commit its indices for the columns before `limit`."""
        indices, last_distances = self.indices + self.row_start, self.last_distances
        nearest_indices, equivalent_indices, locked = self.nearest_indices, self.equivalent_indices, self.locked
        byte_counts = cython.address(self.rate_model.byte_counts[0])
        distance_counts = cython.address(self.rate_model.distance_counts[0])
        committed_end: int = self.committed_end
        pack_shift: int = self.config.pack_shift
        x: Py_ssize_t
        if not (self.candidate_count or pack_shift):
            # Every symbol is a literal of one pixel, so no backtracking is needed.
            literal_distances = self.symbol_distances + 1
            for x in range(committed_end, limit):
                indices[x] = _get_run_byte(literal_distances[x])
            x = committed_end
            while x < limit:
                byte_counts[indices[x]] += LITERAL_SAMPLE_STEP * (1 - locked[x])
                x += LITERAL_SAMPLE_STEP
            end = committed_end
        while end > committed_end:
            symbol_start, distance = self.symbol_starts[end], self.symbol_distances[end]
            for x in range(max(symbol_start, committed_end), min(end, limit)):
                if distance > 0:
                    indices[x], last_distances[x] = indices[x - distance], distance
                else:
                    indices[x] = _unpack_index(_get_run_byte(distance), x, pack_shift)
            if end <= limit:
                is_match: bint = end - symbol_start > 1 << pack_shift
                byte_counts[_get_run_byte(distance)] += distance < 0
                distance_counts[_get_distance_code(max(distance >> pack_shift, 1))] += is_match
            end = symbol_start
        for x in range(committed_end, limit):
            # Entries that round to the same coordinates have equal cost, so LOCKED_WEIGHT alone cannot lock a pixel.
            index, nearest_index = indices[x], nearest_indices[x]
            indices[x] = nearest_index if locked[x] & (index != equivalent_indices[x]) else index
        self._store_history_colors(self.row_start + committed_end, self.row_start + limit)
        for x in range(committed_end, limit if self.distortion.transparent_index >= 0 else 0):
            if indices[x] == self.distortion.transparent_index:
                self.colors[self.row_start + x] = self.reference_colors[x]
        self.committed_end = limit
        if self.candidate_count:
            self._insert_hashes()

    def _prune_at_flat_run(self, start: int, end: int) -> cython.void:
        """Disable the matches that do not reproduce the flat run [start, end), and select the best remaining match."""
        run_indices = self.indices + self.row_start + start
        run_index: int = self.nearest_indices[end]
        min_cost: float32 = self.best_cost + self.config.run_bits
        candidate: int
        for candidate in range(self.candidate_count):
            distance: int = self.distances[candidate]
            if self.costs[candidate] < self.best_cost + self.match_start_costs[candidate]:
                match_indices = run_indices - distance if distance > 0 else self.indices + _get_run_position(distance)
                length: int = end - start if distance > 0 else BLOCK_WIDTH
                if (
                    0 < distance < end - self.committed_end
                    or match_indices[0] != run_index
                    or memcmp(match_indices, match_indices + 1, length - 1)
                ):
                    self.costs[candidate] = DISABLED_COST
                elif self.costs[candidate] < min_cost:
                    min_cost = self.costs[candidate]
                    self.symbol_starts[start], self.symbol_distances[start] = self.match_starts[candidate], distance
        self.best_cost = min_cost

    def _fill_flat_run(self, start: int, end: int) -> cython.void:
        """Commit the flat run [start, end) without a search."""
        x: Py_ssize_t
        index: uchar = self.nearest_indices[end]
        color: int = self.entry_colors[index]
        alpha: int = self.entry_alphas[index]
        colors, alphas = self.colors + self.row_start, self.alphas + self.row_start
        memset(self.indices + self.row_start + start, index, end - start)
        for x in range(start, end):
            colors[x] = color
        for x in range(start, end if self.distortion.has_alpha else 0):
            alphas[x] = alpha
        self._clear_error(start, end)
        self.committed_end, self.hashed_end = end, end - BLOCK_WIDTH

    def _store_history_colors(self, start: Py_ssize_t, end: Py_ssize_t) -> cython.void:
        """Set `colors` and `alphas` from `indices` for the positions [start, end)."""
        indices, colors, alphas = self.indices, self.colors, self.alphas
        position: Py_ssize_t
        for position in range(start, end):
            colors[position] = self.entry_colors[indices[position]]
        for position in range(start, end if self.distortion.has_alpha else 0):
            alphas[position] = self.entry_alphas[indices[position]]

    def _get_bucket_index(self, left_y: float32, right_y: float32, sum_x: float32, sum_b: float32) -> int:
        """Hash HASH_LENGTH pixels by their quantized mean color and luma slope, so that similar sequences collide.

        `left_y` and `right_y` are the luma sums of the two halves. `sum_x` and `sum_b` are sums over all the pixels.
        """
        mean_key: uint = cython.cast(int, (left_y + right_y) * self.config.mean_scale)
        slope_key: uint = cython.cast(int, (left_y - right_y) * self.config.slope_scale + SLOPE_KEY_OFFSET)
        x_key: uint = cython.cast(int, sum_x * self.config.chroma_scale)
        b_key: uint = cython.cast(int, sum_b * self.config.chroma_scale)
        key: uint = mean_key + (slope_key << SLOPE_KEY_SHIFT) + (x_key << X_KEY_SHIFT) + (b_key << B_KEY_SHIFT)
        return key * HASH_MULTIPLIER >> (HASH_PRODUCT_BITS - HASH_BITS)

    def _insert_hashes(self) -> cython.void:
        """Insert the newly committed byte positions in the hash table, skipping consecutive ones in the same bucket."""
        bucket_indices = cython.declare(int[HASH_BATCH_SIZE])
        buckets = self.buckets
        bucket_size: int = self.config.bucket_size
        pixels_per_byte: int = 1 << self.config.pack_shift
        previous_bucket: int = -1
        i: Py_ssize_t
        while self.hashed_end + HASH_LENGTH <= self.committed_end:
            batch_size: int = min(self.committed_end - self.hashed_end - HASH_LENGTH + 1, HASH_BATCH_SIZE)
            position: int = self.row_start + self.hashed_end
            colors = self.colors + position
            for i in range((batch_size + KEY_VECTOR_SIZE - 1) & ~(KEY_VECTOR_SIZE - 1)):
                first, second, third, fourth = colors[i], colors[i + 1], colors[i + 2], colors[i + 3]
                bucket_indices[i] = self._get_bucket_index(
                    _get_coordinate(first, 0) + _get_coordinate(second, 0),
                    _get_coordinate(third, 0) + _get_coordinate(fourth, 0),
                    (_get_coordinate(first, 1) + _get_coordinate(second, 1))
                    + (_get_coordinate(third, 1) + _get_coordinate(fourth, 1)),
                    (_get_coordinate(first, 2) + _get_coordinate(second, 2))
                    + (_get_coordinate(third, 2) + _get_coordinate(fourth, 2)),
                )
            i = 0
            while i < batch_size:
                bucket: int = bucket_indices[i]
                head: uchar = self.bucket_heads[bucket] + (bucket != previous_bucket)
                if bucket != previous_bucket:
                    buckets[bucket * bucket_size + (head & (bucket_size - 1))] = position + i
                self.bucket_heads[bucket], previous_bucket = head, bucket
                i += pixels_per_byte
            self.hashed_end += i
