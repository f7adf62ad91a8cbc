"""Finding the ranges of a corpus in which one side is shifted against the other, from sentence lengths alone.

The lengths of a sentence and its translation are correlated. A range is shifted if they are not correlated there, but
are at another offset. The second condition keeps word lists and noisy text, whose lengths fit at no offset.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fairseq_indic.ragged import select_evenly_spaced

MAX_OFFSET = 500
_CORRELATION = 0.8  # of log lengths in parallel text; it is 0.75 to 0.97 in published corpora
_PREVIOUS_WEIGHT = 0.7
_MIN_PAIR_SCORE = -3.0  # so that a single bad pair has little weight
_STANDARDIZATION_ROWS = 256  # a corpus may concatenate texts with different lengths
_BLOCK_ROWS = 16
_MIN_RANGE_LOSS = 25.0  # the scores are log-likelihood ratios, in nats
_PROBE_ROWS = 64
_MAX_PROBES = 24
_MIN_PROBE_SCORE = 15.0
_MARGIN_ROWS = 8  # the boundaries are uncertain by about this much


def find_shifted_ranges(source_lengths: np.ndarray, target_lengths: np.ndarray) -> list[range]:
    """Return the row ranges that are shifted by up to MAX_OFFSET. The lengths are in characters, in file order."""
    if len(source_lengths) < _PROBE_ROWS:
        return []
    source, target = _standardize_lengths(source_lengths), _standardize_lengths(target_lengths)
    return [
        range(max(rows.start - _MARGIN_ROWS, 0), min(rows.stop + _MARGIN_ROWS, len(source)))
        for rows in _find_uncorrelated_ranges(_score_pairs(source, target))
        if _fits_other_offset(source, target, rows)
    ]


def _standardize_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return z-scores among nearby rows, or NaN for an empty sentence.

    Part of the previous log length is subtracted, or else the similar lengths of neighbors would hide a shift by one.
    """
    is_present = lengths > 0
    values = np.log(lengths + np.float32(4))
    values[1:] -= _PREVIOUS_WEIGHT * values[:-1]
    values[0], is_present[0] = 0, False
    values *= is_present
    starts = np.arange(0, max(len(values) - _STANDARDIZATION_ROWS // 2, 1), _STANDARDIZATION_ROWS)
    sizes, counts = np.diff(starts, append=len(values)), np.maximum(np.add.reduceat(is_present, starts, dtype=int), 1)
    values -= (np.add.reduceat(values, starts) / counts).astype(np.float32).repeat(sizes) * is_present
    values /= np.sqrt(np.add.reduceat(values * values, starts) / counts + 0.005).astype(np.float32).repeat(sizes)
    values[~is_present] = np.nan
    return values


def _score_pairs(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the log-likelihood ratio of correlated to independent standard normal values."""
    variance = 1 - _CORRELATION**2
    scores = (target**2 - (target - _CORRELATION * source) ** 2 / variance - float(np.log(variance))) / 2
    return np.nan_to_num(np.maximum(scores, _MIN_PAIR_SCORE), copy=False)


def _find_uncorrelated_ranges(scores: np.ndarray) -> list[range]:
    """Return the ranges over which the cumulative score falls by _MIN_RANGE_LOSS, until it recovers by as much."""
    totals = np.concatenate([[0], scores.cumsum(dtype=float)])
    if (np.maximum.accumulate(totals) - totals).max() < _MIN_RANGE_LOSS:
        return []
    rows = [*range(0, len(scores), _BLOCK_ROWS), len(scores)]
    bounds, peak_row, peak, trough_row, trough = [], 0, 0.0, 0, 0.0
    for row, total in zip([*rows, len(scores)], [*totals[rows].tolist(), np.inf], strict=True):
        if peak - trough >= _MIN_RANGE_LOSS and total - trough >= _MIN_RANGE_LOSS:
            bounds.append((peak_row, trough_row))
            peak = -np.inf
        if total > peak:
            peak_row, peak, trough_row, trough = row, total, row, total
        elif total < trough:
            trough_row, trough = row, total

    def refine_bound(row: int, sign: int) -> int:
        start = max(row - _BLOCK_ROWS, 0)
        return start + int((sign * totals[start : row + _BLOCK_ROWS]).argmax())

    return [range(refine_bound(start, 1), refine_bound(stop, -1)) for start, stop in bounds]


def _fits_other_offset(source: np.ndarray, target: np.ndarray, rows: range) -> bool:
    """Return whether most probes of `rows` fit at some offset, or of its start: a shift may grow past the limit."""
    starts = rows[: max(len(rows) - _PROBE_ROWS // 2, 1) : _PROBE_ROWS]

    def fits_probe(index: int) -> bool:
        start = starts[index]
        probe = source[start : min(start + _PROBE_ROWS, rows.stop)]
        candidates = target[max(start - MAX_OFFSET, 0) : start + len(probe) + MAX_OFFSET]
        totals = _score_pairs(probe, sliding_window_view(candidates, len(probe))).cumsum(1)  # [offset, row]
        run_scores = (totals - np.minimum(np.minimum.accumulate(totals, 1), 0)).max(1)
        return bool(run_scores.max() >= _MIN_PROBE_SCORE + np.median(run_scores))

    if len(starts) > _MAX_PROBES and sum(map(fits_probe, range(_MAX_PROBES))) >= 0.75 * _MAX_PROBES:
        return True
    return np.mean(list(map(fits_probe, select_evenly_spaced(len(starts), _MAX_PROBES)))).item() >= 0.5
