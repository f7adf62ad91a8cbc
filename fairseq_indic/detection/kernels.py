"""numba kernels for large inputs. Each fuses steps that are otherwise done with NumPy, and gives equal results.

Inner-loop indices are unsigned, which avoids numba's check for negative indices.
"""

import numpy as np

from fairseq_indic.jit import compile_kernel

_ONE = np.uint64(1)
# One 64-bit addition sums the int8 weights of four profiles, in 16-bit lanes.
MAX_LANE_TERMS = 256
_LANE_COUNT, _LANE_MASK, _WEIGHT_BIAS = 4, np.uint64(0x00FF_00FF_00FF_00FF), 128
_LANE_SHIFTS = (0, 32, 16, 48)
_CHUNK_WORDS = 256  # their intermediate arrays fit in the processor's cache
_NEWLINE = ord("\n")
_WORD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@compile_kernel(nogil=True)
def find_word_bounds(classes: np.ndarray, separator: int, latin: int, digit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and ends of the runs of one class below `separator`, except `latin` runs beside a `digit`."""
    edges, edge_count = np.empty(len(classes), np.uint32), np.uint64(0)
    for position in range(_ONE, np.uint64(len(classes))):
        edges[edge_count] = position
        edge_count += np.uint64(classes[position] != classes[position - _ONE])
    starts, ends, word_count = np.empty(np.int64(edge_count), np.int32), np.empty(np.int64(edge_count), np.int32), 0
    for edge in range(_ONE, edge_count):
        start, end = edges[edge - _ONE], edges[edge]
        starts[np.uint64(word_count)], ends[np.uint64(word_count)] = start, end
        is_code = (classes[start] == latin) & ((classes[start - _ONE] == digit) | (classes[end] == digit))
        word_count += (classes[start] < separator) & ~is_code
    return starts[:word_count], ends[:word_count]


@compile_kernel(nogil=True)
def index_types(code_points: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return every word's type index, and a word of every type. Words are compared by a 64-bit hash."""
    type_indices = np.empty(len(starts), np.int64)
    for word in range(len(starts)):
        word_hash = np.uint64(0)
        for position in range(np.uint64(starts[word]), np.uint64(ends[word])):
            word_hash = (word_hash + code_points[position]) * _WORD_MULTIPLIER
        type_indices[word] = word_hash
    # In a loop of their own, the cache misses of consecutive words overlap.
    slots = np.zeros(1 << int(np.log2(len(starts) + 1) + 1.5), np.uint32)  # type indices plus one
    type_hashes, first_words = np.empty(len(starts) + 1, np.uint64), np.empty(len(starts), np.int64)
    type_count, slot_mask = 0, np.uint64(len(slots) - 1)
    for word in range(len(starts)):
        word_hash = np.uint64(type_indices[word])
        slot = word_hash >> np.uint64(40) & slot_mask
        while slots[slot] and type_hashes[slots[slot]] != word_hash:
            slot = (slot + _ONE) & slot_mask
        if not slots[slot]:
            first_words[type_count] = word
            type_count += 1
            slots[slot], type_hashes[type_count] = type_count, word_hash
        type_indices[word] = slots[slot] - 1
    return type_indices, first_words[:type_count]


@compile_kernel(nogil=True)
def fold_words(
    code_points: np.ndarray, starts: np.ndarray, ends: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Join words with a newline before each and after the last, with each character replaced by its entry in `folds`.

    `folds` is indexed by the previous character and the character, both clipped to its size. The second result is
    those index pairs whose entry is 0.
    """
    length = 1
    for word in range(len(starts)):
        length += ends[word] - starts[word] + 1
    folded, missing_pairs = np.full(length, _NEWLINE, np.uint32), np.empty((length, 2), np.uint16)
    index, missing_count, limit = _ONE, 0, np.uint32(len(folds) - 1)
    for word in range(len(starts)):
        previous = np.uint32(_NEWLINE)
        for position in range(np.uint64(starts[word]), np.uint64(ends[word])):
            character = min(code_points[position], limit)
            folded[index] = folds[previous, character]
            if not folded[index]:
                missing_pairs[missing_count, 0], missing_pairs[missing_count, 1] = previous, character
                missing_count += 1
            previous = character
            index += _ONE
        index += _ONE
    return folded, missing_pairs[:missing_count]


def pack_table(keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return uint32 rows of a key and its `weights` as biased bytes, so that a lookup reads one cache line."""
    padded = np.pad(weights, ((0, 0), (0, -weights.shape[1] % _LANE_COUNT)))
    return np.column_stack([keys, (padded + _WEIGHT_BIAS).astype(np.uint8).view("<u4")])


@compile_kernel(nogil=True)
def sum_ngram_weights(
    code_points: np.ndarray,
    word_bounds: np.ndarray,
    first_rows: np.ndarray,
    table: np.ndarray,
    orders: tuple[int, ...],
    multiplier: np.uint32,
    bucket_shift: np.uint32,
    scale: np.float32,
    evidence: np.ndarray,
) -> None:
    """Write the log-probabilities of `NgramProfiles.compute_evidence` to `evidence[:, 1:]`.

    A word's row is valid only if it has at most `MAX_LANE_TERMS` n-grams of all orders.
    """
    last_row, profile_count = np.uint64(len(table) - 1), (evidence.shape[1] - 1) // len(orders)
    for first_word in range(0, len(evidence), _CHUNK_WORDS):
        bounds, output = word_bounds[first_word : first_word + _CHUNK_WORDS + 1], evidence[first_word:]
        characters = code_points[bounds[0] - 1 : bounds[-1]]
        bounds = (bounds - bounds[0]).astype(np.uint64)
        length, word_count, first_column = bounds[-1], np.uint64(len(bounds) - 1), 1
        keys, shorter_keys = np.zeros(len(characters), np.uint32), np.zeros(len(characters), np.uint32)
        rows, sums = np.empty(len(characters), np.uint32), np.zeros(len(characters), np.uint64)
        totals = np.zeros((table.shape[1], len(bounds)), np.uint64)
        for order in range(1, orders[-1] + 1):
            keys, shorter_keys = shorter_keys, keys
            keys[0] = characters[0] * multiplier if order == 1 else 0
            for position in range(length):
                shorter = shorter_keys[position]
                key = np.uint32(((shorter ^ shorter >> np.uint32(15)) + characters[position + _ONE]) * multiplier)
                keys[position + _ONE] = key * ((order <= 2) | (shorter != 0) & (characters[position] != _NEWLINE))
            for position in range(length):
                rows[position] = first_rows[np.uint64(keys[position + _ONE] >> bucket_shift)]
            for position in range(length):
                key, row = keys[position + _ONE], np.uint64(rows[position])
                row += np.uint64(table[row, 0] < key)  # two steps without a branch end most scans
                row += np.uint64(table[row, 0] < key)
                while table[row, 0] < key:
                    row += _ONE
                rows[position] = last_row - (last_row - row) * np.uint64(table[row, 0] == key)
            for column in range(_ONE, np.uint64(table.shape[1])):
                total = np.uint64(0)
                for position in range(length):  # a cumulative sum has no unpredictable branch at the end of a word
                    weights = np.uint64(table[rows[position], column])
                    total += (weights | weights << np.uint64(24)) & _LANE_MASK
                    sums[position + _ONE] = total
                for word in range(word_count):
                    totals[column, word] += sums[bounds[word + _ONE]] - sums[bounds[word]]
            if order in orders:
                for profile in range(profile_count):
                    lanes, shift = totals[1 + profile // _LANE_COUNT], np.uint64(_LANE_SHIFTS[profile % _LANE_COUNT])
                    for word in range(word_count):
                        bias = np.int64(bounds[word + _ONE] - bounds[word]) * order * _WEIGHT_BIAS
                        lane = np.int64(np.uint16(lanes[word] >> shift))
                        output[word, np.uint64(first_column + profile)] = np.float32(lane - bias) * scale
                first_column += profile_count


@compile_kernel(nogil=True)
def add_rows(table: np.ndarray, rows: np.ndarray, groups: np.ndarray, totals: np.ndarray) -> None:
    """Add `table[rows[i]]` to `totals[groups[i]]` for every i."""
    for index in range(len(rows)):
        row, group = np.uint64(rows[index]), np.uint64(groups[index])
        for column in range(np.uint64(table.shape[1])):
            totals[group, column] += table[row, column]


@compile_kernel(nogil=True)
def sum_leaves(
    features: np.ndarray,
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    children: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    """Compute `DecisionTrees.compute_scores`. All texts descend together, so that their memory accesses overlap."""
    scores, nodes = np.zeros((len(features), value.shape[1]), np.float32), np.empty(len(features), np.uint64)
    for root in roots:
        nodes[:], has_moved = root, True
        while has_moved:
            has_moved = False
            for text in range(np.uint64(len(nodes))):
                node = nodes[text]
                nodes[text] = children[node, np.uint64(features[text, np.uint64(feature[node])] > threshold[node])]
                has_moved |= nodes[text] != node
        for text in range(np.uint64(len(nodes))):
            for column in range(np.uint64(value.shape[1])):
                scores[text, column] += value[nodes[text], column]
    return scores
