"""Token embeddings with linguistic factors or lexical translations, pretrained vectors, and position encodings."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.modules import SinusoidalPositionalEmbedding
from torch import Tensor, nn

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import MAX_POSITIONS
from fairseq_indic.io.files import read_lines
from fairseq_indic.pipeline.vocabulary import WORD_START
from fairseq_indic.text.tokenization import BUNDLE_SHIFT, TOKEN_MASK

ROTARY_BASE = 10_000


class FactoredEmbedding(nn.Module):
    """Embeds `token | bundle << 32` as the sum of the token's vector and one vector for each feature of the bundle.

    Args:
        dictionary: Gives the vocabulary size and the padding index.
        embed_dim: Embedding dimension.
        bundles: The feature ids of each feature bundle. Empty for a model without factors.
    """

    def __init__(self, dictionary: Dictionary, embed_dim: int, bundles: Sequence[Sequence[int]] = ()) -> None:
        super().__init__()
        self.embed_dim = embed_dim
        self.tokens = nn.Embedding(len(dictionary), embed_dim, dictionary.pad())
        nn.init.normal_(self.tokens.weight, std=embed_dim**-0.5)
        self.features: nn.Embedding | None = None
        if any(bundles):
            self.features = nn.Embedding(1 + max(max(bundle, default=0) for bundle in bundles), embed_dim)
            # At full scale, the sum of several feature vectors would dominate the token vector early in training.
            nn.init.normal_(self.features.weight, std=0.3 * embed_dim**-0.5)
            membership = torch.zeros(len(bundles), self.features.num_embeddings)
            for bundle_id, bundle in enumerate(bundles):
                membership[bundle_id, list(bundle)] = 1
            self.membership: Tensor
            self.register_buffer("membership", membership, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        if self.features is None:
            return self.embed_tokens(ids)
        return self.embed_tokens(ids & TOKEN_MASK) + self.embed_bundles(ids >> BUNDLE_SHIFT)

    def embed_scaled(self, ids: Tensor) -> Tensor:
        """Scale to about unit initial variance. The weights are smaller because they are tied to the output layer."""
        return self(ids) * self.embed_dim**0.5

    def embed_tokens(self, token_ids: Tensor) -> Tensor:
        return self.tokens(token_ids)

    def embed_bundles(self, bundle_ids: Tensor) -> Tensor:
        assert self.features is not None
        return self.membership[bundle_ids] @ self.features.weight


class LexicalEmbedding(FactoredEmbedding):
    """Adds to each source embedding the weighted `target` embeddings of the token's most probable translations.

    Copying these to the output is one transformation for all tokens, which transfers from frequent to rare words.
    """

    TRANSLATION_COUNT = 4

    def __init__(
        self, dictionary: Dictionary, target: FactoredEmbedding, bundles: Sequence[Sequence[int]] = ()
    ) -> None:
        super().__init__(dictionary, target.embed_dim, bundles)
        self.tokens.weight.data /= 2
        self.target = target
        self.translation_ids: Tensor
        self.translation_weights: Tensor
        self.register_buffer("translation_ids", torch.zeros(len(dictionary), self.TRANSLATION_COUNT, dtype=torch.long))
        self.register_buffer("translation_weights", torch.zeros(len(dictionary), self.TRANSLATION_COUNT))

    def set_translations(self, target_ids: np.ndarray, weights: np.ndarray) -> None:
        """Set the lexical table. Both arrays are [source vocab_size, TRANSLATION_COUNT]."""
        self.translation_ids.copy_(torch.from_numpy(target_ids))
        self.translation_weights.copy_(torch.from_numpy(weights))

    def embed_tokens(self, token_ids: Tensor) -> Tensor:
        weighted = self.target.tokens(self.translation_ids[token_ids]) * self.translation_weights[token_ids, :, None]
        return self.tokens(token_ids) + weighted.sum(-2)


@torch.no_grad()
def load_pretrained_embeddings(path: Path, module: Any) -> None:
    """Initialize token embeddings from word vectors. A symbol without a vector keeps its random initialization.

    Args:
        path: A file in word2vec's text format. Its keys are dictionary symbols if its suffix is `.symbols`, and plain
            words otherwise.
        module: A fairseq encoder or decoder.
    """
    weight = next(child.weight for child in module.modules() if isinstance(child, nn.Embedding))
    symbol_ids, embed_dim, vectors = module.dictionary.indices, weight.size(1), {}
    prefix = "" if path.suffix == ".symbols" else WORD_START
    for line_number, line in enumerate(read_lines(path), 1):
        word, *values = line.rstrip().split(" ")
        if not values or (line_number == 1 and len(values) == 1):  # the header is the vector count and the dimension
            continue
        if len(values) != embed_dim:
            raise UserError(
                f"{path}, line {line_number}, has a vector of dimension {len(values)}, but the embedding dimension is "
                f"{embed_dim}. Use vectors of dimension {embed_dim}."
            )
        if (symbol_id := symbol_ids.get(prefix + word)) is not None:
            vectors[symbol_id] = list(map(float, values))
    if not vectors:
        raise UserError(f"{path} has no vector for any word in the dictionary. Check that it is for this language.")
    pretrained = torch.tensor(list(vectors.values()))
    pretrained -= pretrained.mean(0)
    weight[list(vectors)] = nn.functional.normalize(pretrained) * weight.norm(dim=1).mean()


@cache
def build_sinusoidal_table(embed_dim: int, device: torch.device) -> Tensor:
    """Return [MAX_POSITIONS, embed_dim] position encodings. As in fairseq's Transformer, positions start at 2."""
    return SinusoidalPositionalEmbedding.get_embedding(MAX_POSITIONS + 2, embed_dim)[2:].to(device)


@cache
def build_rotary_table(num_heads: int, head_dim: int, device: torch.device) -> Tensor:
    """Return [MAX_POSITIONS, num_heads * head_dim / 2] complex factors for rotary embeddings (Su et al. 2021)."""
    frequencies = ROTARY_BASE ** -(torch.arange(0, head_dim, 2) / head_dim)
    angles = torch.outer(torch.arange(MAX_POSITIONS), frequencies.repeat(num_heads))
    return torch.polar(torch.ones_like(angles), angles).to(device)


def apply_rotary_embedding(x: Tensor, rotary_factors: Tensor) -> Tensor:
    """Rotate each pair of adjacent channels of `x` by `rotary_factors`, which are rows of the rotary table."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * rotary_factors).flatten(-2).to(x.dtype)
