"""Train/validation/test splitting in which no sentence, on either side, occurs in two splits."""

from collections.abc import Collection

import numpy as np

from fairseq_indic.corpus.deduplication import SentenceIds
from fairseq_indic.corpus.settings import SplitSettings
from fairseq_indic.errors import UserError

SPLITS = ("train", "valid", "test")
_DEFAULT_VALID_FRACTION, _MAX_DEFAULT_VALID_PAIRS = 0.05, 1000


def assign_splits(
    sentence_ids: SentenceIds,
    settings: SplitSettings,
    supplied_splits: Collection[str],
    direction_indices: np.ndarray | None = None,
) -> np.ndarray:
    """Return each pair's index in SPLITS. Pairs that shared sentences connect form a group, which is never divided.

    The smallest direction is split first, and the others inherit the assignment of the groups that they share with
    it. So every direction gets its fraction, and no held-out sentence is trained on through another language.

    Args:
        sentence_ids: The pairs.
        settings: The ratio and the seed.
        supplied_splits: The names of the splits that have separate input files.
        direction_indices: Each pair's direction. By default there is one direction.
    """
    pair_count = len(sentence_ids.sources)
    split_by_group, is_assigned = np.zeros(pair_count, np.uint8), np.zeros(pair_count, bool)
    if not _compute_split_sizes(pair_count, settings, supplied_splits):
        return split_by_group
    direction_indices = np.zeros(pair_count, np.uint8) if direction_indices is None else direction_indices
    groups, direction_sizes = sentence_ids.find_connected_components(), np.bincount(direction_indices)
    random_state = np.random.RandomState(settings.seed)  # its stream is stable across NumPy versions
    for direction in np.argsort(direction_sizes, kind="stable")[np.count_nonzero(direction_sizes == 0) :]:
        group_sizes = np.bincount(groups[direction_indices == direction], minlength=pair_count)
        candidates = random_state.permutation(np.flatnonzero((group_sizes > 0) & ~is_assigned))
        if len(candidates):
            candidates = np.delete(candidates, group_sizes[candidates].argmax())  # keeps the training set nonempty
        split_sizes = _compute_split_sizes(int(direction_sizes[direction]), settings, supplied_splits)
        # "test" sorts first, so the test set does not depend on whether a validation corpus is supplied.
        for split, split_size in sorted(split_sizes.items()):
            inherited_count = int(group_sizes[split_by_group == SPLITS.index(split)].sum())
            selected_mask = _select_first_fit(group_sizes[candidates], split_size - inherited_count)
            if not inherited_count and not selected_mask.any():
                if len(candidates):
                    selected_mask[group_sizes[candidates].argmin()] = True
                elif not group_sizes[is_assigned].any():
                    raise UserError(
                        f"The corpus has too few distinct sentences ({direction_sizes[direction]:,} pairs after "
                        f"cleaning) to hold out a {split} set. Add more pairs, or give one with --{split}."
                    )
            split_by_group[candidates[selected_mask]] = SPLITS.index(split)
            candidates = candidates[~selected_mask]
        is_assigned |= group_sizes > 0
    return split_by_group[groups]


def _compute_split_sizes(pair_count: int, settings: SplitSettings, supplied_splits: Collection[str]) -> dict[str, int]:
    sizes = {split: max(1, round(fraction * pair_count)) for split, fraction in settings.parse_ratio().items()}
    if "valid" not in sizes and "valid" not in supplied_splits:
        default_size = round(_DEFAULT_VALID_FRACTION * (pair_count - sizes.get("test", 0)))
        sizes["valid"] = min(_MAX_DEFAULT_VALID_PAIRS, max(1, default_size))
    return sizes


def _select_first_fit(sizes: np.ndarray, capacity: int) -> np.ndarray:
    """Mask items in order until `capacity` is used up, skipping those that no longer fit."""
    mask = np.zeros(len(sizes), bool)
    while len(indices := np.flatnonzero((sizes <= capacity) & ~mask)):
        indices = indices[np.cumsum(sizes[indices]) <= capacity]
        mask[indices] = True
        capacity -= sizes[indices].sum()
    return mask
