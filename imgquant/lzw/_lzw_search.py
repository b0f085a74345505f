"""Kernel: selects the indices that minimize weighted distortion plus the rate of GIF's LZW coding.

A beam search advances along each row. Extending a path's string within the dictionary costs only distortion. Where no
extension has a low cost, the best path adds the rate of one code and starts new strings. Strings that end at least
`commit_lag` pixels back are committed to the encoder, which updates the dictionary. If the encoder's greedy parse
differs from the parse of the best path, the search restarts at the last committed column.

Costs are in bits, relative to the cost of the best path. The suffixes _y, _x and _b name the color axes.
_lzw_search.pxd declares the constants, fields and methods.
"""

import cython
from cython import Py_ssize_t, bint, int, uint
from cython.cimports.imgquant.lzw._lzw_encoder import NO_STRING, LzwEncoder
from cython.cimports.imgquant.lzw._lzw_search import (
    BEFORE_SEARCH,
    BOUNDARY_CAPACITY,
    CANDIDATE_LIMIT,
    COMMIT_INTERVAL,
    EXCLUDED_COORDINATE,
    EXCLUDED_COST,
    MAX_BEAM_WIDTH,
    MAX_VARIANTS,
    MIN_MARGIN_STEP,
    PATH_CAPACITY,
    Path,
)
from cython.cimports.imgquant.mapping._distortion import (
    AXIS_COUNT,
    CHANNEL_COUNT,
    COORDINATE_BITS,
    COORDINATE_MASK,
    INFINITE_COST,
    MAX_COLORS,
    NEIGHBOR_ALPHA,
    NEIGHBOR_B,
    NEIGHBOR_BLOCK_SIZE,
    NEIGHBOR_COUNT,
    NEIGHBOR_X,
    NEIGHBOR_Y,
    DistortionModel,
    float32,
)
from cython.cimports.libc.string import memset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _set_path(
    path: cython.pointer[Path],
    cost: float32,
    error_y: float32,
    error_x: float32,
    error_b: float32,
    string: int,
    string_start: int,
) -> cython.void:
    path.cost = cost
    path.error_y, path.error_x, path.error_b = error_y, error_x, error_b
    path.string, path.string_start = string, string_start


class LzwSearch(DistortionModel):
    def __init__(self, model_arguments: tuple, config: object, encoder: LzwEncoder):
        index: int
        axis: int
        super().__init__(*model_arguments)
        self.config, self.encoder = config._asdict(), encoder
        self.selected_indices = self._allocate_byte_row()
        self.selected_colors, self.selected_alphas = self._allocate_int_row(), self._allocate_int_row()
        self.end_strings, self.end_string_starts = self._allocate_int_row(), self._allocate_int_row()
        for index in range(MAX_COLORS):
            coordinates = cython.address(self.entry_coordinates[CHANNEL_COUNT * index])
            for axis in range(AXIS_COUNT):
                coordinate: float32 = (self.entry_colors[index] >> (COORDINATE_BITS * axis)) & COORDINATE_MASK
                coordinates[axis] = coordinate if self.entry_alphas[index] else EXCLUDED_COORDINATE

    def _search_row(self) -> cython.void:
        span: int
        x: Py_ssize_t
        indices, colors, alphas = self.selected_indices, self.selected_colors, self.selected_alphas
        for span in range(self.span_count):
            start, end = self.span_starts[span], self.span_ends[span]
            self._search_span(start, end)
            for x in range(start, end):
                is_reference: bint = indices[x] == self.distortion.transparent_index
                colors[x] = self.reference_colors[x] if is_reference else self.entry_colors[indices[x]]
                alphas[x] = self.entry_alphas[indices[x]]
            if span + 1 < self.span_count:
                # Commit the flat run before the next span without a search.
                start, end = end, self.span_starts[span + 1]
                memset(indices + start, self.nearest_indices[end], end - start)
                self.encoder.encode_indices(indices + start, end - start)
                self._clear_error(start, end)

    def _search_span(self, start: int, end: int) -> cython.void:
        x: int
        self.committed_end = start
        while self.committed_end < end:
            self._reset_paths()
            for x in range(self.committed_end, end):
                self.end_strings[x], self.end_string_starts[x] = self.paths[0].string, self.paths[0].string_start
                is_locked: bint = self.locked[x] or (self.distortion.has_alpha and self.alpha_target[x] == 0)
                self._select_paths(self._extend_locked(x) if is_locked else self._extend_unlocked(x))
                if x + 1 == end:
                    self._commit_path(end, end)
                elif (
                    (x + 1) & (COMMIT_INTERVAL - 1) == 0
                    and self.paths[0].string_start > self.committed_end
                    and not self._commit_path(x + 1, x + 1 - self.config.commit_lag)
                ):
                    break

    def _reset_paths(self) -> cython.void:
        """Reduce the beam to the encoder's current string, or to no path before the first pixel."""
        _set_path(cython.address(self.paths[0]), 0, 0, 0, 0, self.encoder.current_string, BEFORE_SEARCH)
        self.path_count = self.paths[0].string != NO_STRING

    def _extend_locked(self, x: int) -> int:
        """Write the candidates for the locked pixel at column `x`, and return their count."""
        variant_count: int = 1 + (self.nearest_indices[x] != self.equivalent_indices[x])
        extends_best_path = cython.declare(bint[MAX_VARIANTS])
        min_cost: float32 = INFINITE_COST
        candidate_count: int = 0
        i: int
        variant: int
        for variant in range(variant_count):
            index: int = self.equivalent_indices[x] if variant else self.nearest_indices[x]
            extends_best_path[variant] = False
            for i in range(self.path_count):
                child: int = self.encoder.find_child(self.paths[i].string, index)
                if child:
                    cost: float32 = self.paths[i].cost + variant * self.config.equivalent_bits
                    _set_path(self.candidates + candidate_count, cost, 0, 0, 0, child, self.paths[i].string_start)
                    candidate_count += 1
                    min_cost = min(min_cost, cost)
                    extends_best_path[variant] |= i == 0
        # Start a new string only with an index that the greedy encoder cannot append to the best path's string.
        for variant in range(variant_count if min_cost > self.config.extend_threshold_bits else 0):
            index = self.equivalent_indices[x] if variant else self.nearest_indices[x]
            cost = self.config.code_bits + variant * self.config.equivalent_bits
            _set_path(self.candidates + candidate_count, cost, 0, 0, 0, index, x)
            candidate_count += not extends_best_path[variant]
        return candidate_count

    def _extend_unlocked(self, x: int) -> int:
        """Write the candidates for the unlocked pixel at column `x`, and return their count.

        Each candidate is stored before it is tested, since a branch would be mispredicted half the time.
        """
        distortions = cython.declare(float32[NEIGHBOR_COUNT])
        minima = cython.declare(float32[NEIGHBOR_COUNT])
        nodes, entry_coordinates = cython.address(self.encoder.nodes[0]), cython.address(self.entry_coordinates[0])
        target_y, target_x, target_b, weight = self.target[0][x], self.target[1][x], self.target[2][x], self.weight[x]
        luma_diffusion, chroma_diffusion = self.distortion.right_coefficients[0], self.distortion.right_coefficients[1]
        nearest_index: Py_ssize_t = self.nearest_indices[x]
        neighbors = cython.address(self.neighbors[NEIGHBOR_BLOCK_SIZE * nearest_index])
        neighbor_indices = cython.address(self.neighbor_indices[NEIGHBOR_COUNT * nearest_index])
        candidates = cython.address(self.candidates[0])
        zero: float32 = 0
        candidate_count: Py_ssize_t = 0
        i: Py_ssize_t
        if self.distortion.transparent_index >= 0:
            self._set_reference_neighbor(x, neighbors)
            coordinates = entry_coordinates + CHANNEL_COUNT * self.distortion.transparent_index
            for i in range(AXIS_COUNT):
                coordinate: float32 = neighbors[NEIGHBOR_COUNT * i + self.distortion.transparent_slot]
                coordinates[i] = coordinate if self.reference_alphas[x] else EXCLUDED_COORDINATE

        # Compute the distortion of each neighbor of the nearest entry as a successor of the best path.
        best_target_y: float32 = target_y + luma_diffusion * self.paths[0].error_y
        best_target_x: float32 = target_x + chroma_diffusion * self.paths[0].error_x
        best_target_b: float32 = target_b + chroma_diffusion * self.paths[0].error_b
        for i in range(NEIGHBOR_COUNT):
            error_y: float32 = best_target_y - neighbors[NEIGHBOR_Y + i]
            error_x: float32 = best_target_x - neighbors[NEIGHBOR_X + i]
            error_b: float32 = best_target_b - neighbors[NEIGHBOR_B + i]
            alpha_penalty: float32 = zero if neighbors[NEIGHBOR_ALPHA + i] != 0 else EXCLUDED_COST
            distortions[i] = weight * (error_y * error_y + error_x * error_x + error_b * error_b) + alpha_penalty
        # A pairwise reduction vectorizes, unlike a sequential minimum of floats.
        for i in range(NEIGHBOR_COUNT // 2):
            minima[i] = min(distortions[i], distortions[i + NEIGHBOR_COUNT // 2])
        for i in range(NEIGHBOR_COUNT // 4):
            minima[i] = min(minima[i], minima[i + NEIGHBOR_COUNT // 4])
        min_distortion: float32 = min(min(minima[0], minima[2]), min(minima[1], minima[3]))

        # Extend each path by every child of its string.
        max_cost: float32 = self.config.code_bits + min_distortion + self.config.slack_bits
        min_cost: float32 = INFINITE_COST
        self.generation += 1
        for i in range(self.path_count):
            path = self.paths[i]
            path_target_y: float32 = target_y + luma_diffusion * path.error_y
            path_target_x: float32 = target_x + chroma_diffusion * path.error_x
            path_target_b: float32 = target_b + chroma_diffusion * path.error_b
            generation: uint = self.generation * (i == 0)
            child: int = nodes[path.string].first_child if candidate_count < CANDIDATE_LIMIT else 0
            while child:
                index: Py_ssize_t = nodes[child].index
                coordinates = entry_coordinates + CHANNEL_COUNT * index
                error_y = path_target_y - coordinates[0]
                error_x = path_target_x - coordinates[1]
                error_b = path_target_b - coordinates[2]
                cost: float32 = path.cost + weight * (error_y * error_y + error_x * error_x + error_b * error_b)
                _set_path(candidates + candidate_count, cost, error_y, error_x, error_b, child, path.string_start)
                candidate_count += cost <= max_cost
                self.child_generations[index] = max(generation, self.child_generations[index])
                min_cost = min(min_cost, cost)
                child = nodes[child].next_sibling
        if min_cost <= min_distortion + self.config.extend_threshold_bits:
            return candidate_count

        # Start new strings, except with an index that the greedy encoder would append to the best path's string.
        # In a palette of fewer than NEIGHBOR_COUNT entries, the remaining neighbor slots are duplicates.
        max_distortion: float32 = min_distortion + self.config.code_bits
        for i in range(min(self.distortion.entry_count, NEIGHBOR_COUNT)):
            index = neighbor_indices[i]
            _set_path(
                candidates + candidate_count,
                self.config.code_bits + distortions[i],
                best_target_y - neighbors[NEIGHBOR_Y + i],
                best_target_x - neighbors[NEIGHBOR_X + i],
                best_target_b - neighbors[NEIGHBOR_B + i],
                index,
                x,
            )
            candidate_count += (distortions[i] <= max_distortion) & (self.child_generations[index] != self.generation)
        return candidate_count

    def _select_paths(self, candidate_count: int) -> cython.void:
        """Set the beam to the best candidate, followed by the extensible candidates within a cost margin of it.

        The margin shrinks until at most `beam_width` paths remain, which avoids sorting the candidates.
        """
        nodes, candidates = cython.address(self.encoder.nodes[0]), cython.address(self.candidates[0])
        best_cost: float32 = candidates[0].cost
        best_index: Py_ssize_t = 0
        i: Py_ssize_t
        for i in range(1, candidate_count):
            best_index = i if candidates[i].cost < best_cost else best_index
            best_cost = min(best_cost, candidates[i].cost)
        best = candidates + best_index
        _set_path(
            cython.address(self.paths[0]), 0, best.error_y, best.error_x, best.error_b, best.string, best.string_start
        )
        best.cost, self.path_count = INFINITE_COST, 1
        cost_margin: float32 = 2 * self.config.code_bits
        while candidate_count > 1:
            path_count: int = 1
            for i in range(candidate_count):
                cost: float32 = candidates[i].cost - best_cost
                slot: int = path_count & (PATH_CAPACITY - 1)
                self.paths[slot] = candidates[i]
                self.paths[slot].cost = cost
                is_extensible: bint = nodes[candidates[i].string].first_child != 0
                path_count += (cost < cost_margin) & is_extensible & (path_count <= MAX_BEAM_WIDTH)
            if path_count <= self.config.beam_width:
                self.path_count = path_count
                break
            # Move the margin halfway to the value that would fit `beam_width` paths if costs were uniform.
            margin_scale: cython.double = 0.5 + 0.5 * self.config.beam_width / path_count
            cost_margin = min(cost_margin * margin_scale, cost_margin - MIN_MARGIN_STEP)

    def _commit_path(self, end: int, limit: int) -> bint:
        """Backtrack the best path from column `end`, and encode its strings that end at or before column `limit`.

        Return False if the search must restart at `committed_end`.
        """
        nodes = cython.address(self.encoder.nodes[0])
        # A ring buffer of string ends, last string first. On overflow it retains the earliest strings.
        boundaries = cython.declare(int[BOUNDARY_CAPACITY])
        boundary_count: int = 0
        string, string_start = self.paths[0].string, self.paths[0].string_start
        x: int
        i: int
        while end > self.committed_end:
            if end <= limit:
                boundaries[boundary_count & (BOUNDARY_CAPACITY - 1)] = end
                boundary_count += 1
                for x in range(end - 1, max(string_start, self.committed_end) - 1, -1):
                    self.selected_indices[x], string = nodes[string].index, nodes[string].parent
            if string_start <= self.committed_end:
                break
            end = string_start
            string, string_start = self.end_strings[end], self.end_string_starts[end]
        if boundary_count == 0:
            return True

        clear_count: int = self.encoder.clear_count
        for i in range(boundary_count - 1, max(boundary_count - BOUNDARY_CAPACITY, 0) - 1, -1):
            start, stop = self.committed_end, boundaries[i & (BOUNDARY_CAPACITY - 1)]
            self.encoder.encode_indices(self.selected_indices + start, 1)
            self.committed_end += 1
            # The paths are invalid if the encoder extended a string that the best path ends, or reset the dictionary.
            # Only the first string can have `string_start` < `start`, in which case the extension is expected.
            if (
                string_start == start and self.encoder.current_string != self.selected_indices[start]
            ) or self.encoder.clear_count != clear_count:
                return False
            self.encoder.encode_indices(self.selected_indices + start + 1, stop - start - 1)
            self.committed_end = string_start = stop

        # Discard the paths that have no string boundary at `committed_end`.
        path_count: int = 1
        for i in range(1, self.path_count):
            string_start = self.paths[i].string_start
            while string_start > self.committed_end:
                string_start = self.end_string_starts[string_start]
            if string_start == self.committed_end:
                self.paths[path_count] = self.paths[i]
                path_count += 1
        self.path_count = path_count
        return boundary_count <= BOUNDARY_CAPACITY
