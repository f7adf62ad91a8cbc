"""The fairseq dataset of sentence pairs: upsampling, batching, collation and linguistic dropout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from fairseq.data import Dictionary, FairseqDataset

from fairseq_indic.errors import UserError
from fairseq_indic.formats.data_directory import CorpusPartition
from fairseq_indic.ragged import RaggedTokens

# With more upsampling, a model overfits a few real pairs long before it has seen all the synthetic ones.
MAX_REAL_UPSAMPLING = 8


@dataclass(frozen=True)
class EncodedPairs:
    """Sentence pairs as token ids. Each sentence ends with EOS."""

    source: RaggedTokens
    target: RaggedTokens | None = None
    lemmas: RaggedTokens | None = None  # parallel to the source: see `DataDirectory.get_lemmas_prefix`

    def take(self, indices: np.ndarray) -> Self:
        """Return an int64 copy of the pairs at `indices`."""
        target, lemmas = (None if side is None else side.take(indices, np.int64) for side in (self.target, self.lemmas))
        return type(self)(self.source.take(indices, np.int64), target, lemmas)

    def subsample(self, max_tokens: int) -> tuple[Self, int]:
        """Return evenly spaced pairs with at most about `max_tokens` source tokens, and their stride."""
        stride = max(1, -(-len(self.source.tokens) // max_tokens))
        return self.take(np.arange(0, len(self.source), stride)), stride

    def substitute_lemmas(self, dropout: float, rng: np.random.Generator) -> Self:
        """Replace each word's subwords by its lemma id, if it has one, with probability 1 - `dropout`."""
        if self.lemmas is None:
            return self
        lemma_ids = self.lemmas.tokens
        word_indices = np.cumsum(lemma_ids != -1) - 1
        use_lemma = (lemma_ids != 0) & (rng.random(word_indices[-1] + 1) >= dropout)[word_indices]
        source = replace(self.source, tokens=np.where(use_lemma, lemma_ids, self.source.tokens))
        return type(self)(source.filter_tokens(~(use_lemma & (lemma_ids == -1))), self.target)


# Called with a copy of a batch's pairs, which it may modify, their dataset indices, and the batch's generator.
# The last one may append rows.
type Augmentation = Callable[[EncodedPairs, np.ndarray, np.random.Generator], EncodedPairs]


@dataclass(frozen=True)
class TemperatureSampler:
    """Upsamples real against synthetic pairs, and small against large directions. An epoch contains every pair."""

    partitions: Sequence[CorpusPartition]
    synthetic_ratio: float  # maximum number of synthetic pairs per real pair
    temperature: float  # a direction is sampled in proportion to size ** (1 / temperature)

    def __post_init__(self) -> None:
        if not self.synthetic_ratio > 0:
            raise UserError(f"--synthetic-ratio must be above 0, but is {self.synthetic_ratio:g}.")
        if not self.temperature >= 1:
            raise UserError(f"--sampling-temperature must be at least 1, but is {self.temperature:g}.")

    def compute_upsampling_ratios(self) -> list[float]:
        """Return, for each partition, the mean number of occurrences of each of its pairs in an epoch."""
        pair_counts = {(partition.direction, partition.synthetic): partition.pairs for partition in self.partitions}
        real_ratios, sizes = {}, {}
        for direction, _ in pair_counts:
            real_count, synthetic_count = (pair_counts.get((direction, synthetic), 0) for synthetic in (False, True))
            real_ratio = synthetic_count / self.synthetic_ratio / max(real_count, 1)
            real_ratios[direction] = min(max(real_ratio, 1), MAX_REAL_UPSAMPLING)
            sizes[direction] = real_count * real_ratios[direction] + synthetic_count
        max_size, exponent = max(sizes.values()), 1 - 1 / self.temperature
        return [
            (1 if partition.synthetic else real_ratios[partition.direction])
            * (max_size / sizes[partition.direction]) ** exponent
            for partition in self.partitions
        ]

    def sample_indices(self) -> np.ndarray:
        """Return the dataset indices of one epoch, using NumPy's global generator, which fairseq seeds per epoch."""
        indices, start = [], 0
        for partition, ratio in zip(self.partitions, self.compute_upsampling_ratios(), strict=True):
            order = np.random.permutation(partition.pairs) if ratio > 1 else np.arange(partition.pairs)
            indices.append(start + np.resize(order, round(partition.pairs * ratio)))
            start += partition.pairs
        return np.concatenate(indices)


def build_prev_output_tokens(targets: torch.Tensor, dictionary: Dictionary) -> torch.Tensor:
    """Return the decoder input for right-padded `targets`: shifted right by one, starting with `dictionary.eos()`."""
    prev_output_tokens = targets.roll(1, 1).masked_fill_(targets == dictionary.pad(), dictionary.pad())
    prev_output_tokens[:, 0] = dictionary.eos()
    return prev_output_tokens


class PairDataset(FairseqDataset):
    """A dataset whose items are indices: `collater` gathers a whole batch with array operations.

    Its random generator is seeded by (seed, epoch, batch), so augmentation differs between epochs and is reproduced
    after a resume. Sizes are subword counts, an upper bound on the length after lemma substitution.

    Args:
        pairs: The sentence pairs.
        dictionary: Gives the padding and EOS ids.
        training: Shuffle, and batch again in each epoch.
        seed: Seed for augmentation and linguistic dropout.
        linguistic_dropout: Probability that a word keeps its subwords instead of its lemma.
        mixed_lengths: Do not sort by length, and count only non-padding tokens towards `max_tokens`.
        augmentations: Applied to each batch, in order.
        sampler: Selects the indices of an epoch. By default each pair occurs once.
        constraints: fairseq's packed lexical constraints, one row for each pair.
    """

    def __init__(
        self,
        pairs: EncodedPairs,
        dictionary: Dictionary,
        *,
        training: bool = False,
        seed: int = 1,
        linguistic_dropout: float = 0.0,
        mixed_lengths: bool = False,
        augmentations: Sequence[Augmentation] = (),
        sampler: TemperatureSampler | None = None,
        constraints: torch.Tensor | None = None,
    ) -> None:
        self.pairs, self.dictionary, self.training, self.seed, self.epoch = pairs, dictionary, training, seed, 1
        self.linguistic_dropout, self.mixed_lengths = linguistic_dropout, mixed_lengths
        self.augmentations, self.sampler, self.constraints = augmentations, sampler, constraints
        self.src_sizes = pairs.source.sizes
        self.tgt_sizes = np.zeros_like(self.src_sizes) if pairs.target is None else pairs.target.sizes

    def __len__(self) -> int:
        return len(self.src_sizes)

    def __getitem__(self, index: int) -> int:
        return index

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    @property
    def can_reuse_epoch_itr_across_epochs(self) -> bool:
        return not self.training

    def size(self, index: int) -> tuple[int, int]:
        return self.src_sizes[index], self.tgt_sizes[index]

    def num_tokens(self, index: int) -> int:
        return max(self.size(index))

    def num_tokens_vec(self, indices: np.ndarray) -> np.ndarray:
        return np.maximum(self.src_sizes, self.tgt_sizes)[indices]

    def ordered_indices(self) -> np.ndarray:
        indices = self.sampler.sample_indices() if self.sampler else np.arange(len(self))
        if self.training:
            indices = np.random.permutation(indices)
        if self.mixed_lengths:
            return indices
        return indices[np.lexsort((self.tgt_sizes[indices], self.src_sizes[indices]))]

    def filter_indices_by_size(self, indices: np.ndarray, max_sizes: Any) -> tuple[np.ndarray, list[int]]:
        max_source_size, max_target_size = np.broadcast_to(max_sizes, 2)
        is_valid = (self.src_sizes[indices] <= max_source_size) & (self.tgt_sizes[indices] <= max_target_size)
        return indices[is_valid], indices[~is_valid].tolist()

    def batch_by_size(
        self, indices: np.ndarray, max_tokens: int | None = None, max_sentences: int | None = None, **_: Any
    ) -> list[np.ndarray]:
        if self.mixed_lengths and max_tokens and not max_sentences:
            batch_ids = (np.cumsum(self.num_tokens_vec(indices)) - 1) // max_tokens
            return np.split(indices, np.flatnonzero(np.diff(batch_ids)) + 1)
        # With any other multiple, fairseq drops an incomplete last batch.
        return super().batch_by_size(indices, max_tokens, max_sentences, required_batch_size_multiple=1)

    def collater(self, samples: Sequence[int]) -> dict[str, Any]:
        if not len(samples):
            return {}
        indices, padding_idx = np.array(samples), self.dictionary.pad()
        rng = np.random.default_rng([self.seed, self.epoch, indices[0]])
        pairs = self.pairs.take(indices)
        for augment in self.augmentations:
            pairs = augment(pairs, indices, rng)
        indices = np.pad(indices, (0, len(pairs.source) - len(indices)), constant_values=-1)  # for added rows
        pairs = pairs.substitute_lemmas(self.linguistic_dropout, rng)
        order = np.argsort(-pairs.source.sizes, kind="stable")  # fairseq's LSTM requires descending lengths
        indices, pairs = indices[order], pairs.take(order)
        net_input = {
            "src_tokens": torch.from_numpy(pairs.source.to_padded(padding_idx)),
            "src_lengths": torch.from_numpy(pairs.source.sizes).long(),
        }
        batch = {"id": torch.from_numpy(indices), "nsentences": len(indices), "net_input": net_input}
        if self.constraints is not None:
            batch["constraints"] = self.constraints[indices]
        if pairs.target is None:
            return {**batch, "target": None, "ntokens": len(pairs.source.tokens)}
        target = torch.from_numpy(pairs.target.to_padded(padding_idx))
        net_input["prev_output_tokens"] = build_prev_output_tokens(target, self.dictionary)
        return {**batch, "target": target, "ntokens": len(pairs.target.tokens)}
