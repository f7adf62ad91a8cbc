"""Training of the transliterator's `WindowNetwork`."""

from itertools import pairwise, starmap

import numpy as np
import torch
from torch import nn

from fairseq_indic.transliteration.network import WINDOW_RADIUS, extract_windows
from fairseq_indic.transliteration.pair_model import PairModel, SpellingStyle
from fairseq_indic.transliteration.training import TrainingResult

EMBED_DIM = 16
HIDDEN_DIMS = (256, 192)
BATCH_SIZE = 512  # letters
EPOCH_COUNT = 9
PEAK_LEARNING_RATE = 6e-3
WEIGHT_DECAY = 0.15
MAX_QUANTIZED_WEIGHT = 31  # six bits, which the archive's compression exploits


def add_network(result: TrainingResult, styles: np.ndarray) -> PairModel:
    """Return the model of `result` with a trained network. `styles` has the `SpellingStyle` of each training pair."""
    model, pair_indices, sequences = result
    symbols = sequences.to_padded(0)
    is_letter = symbols > 0
    windows = torch.from_numpy(extract_windows(model.arrays["symbol_letters"][symbols])[is_letter]).long()
    classes = torch.from_numpy(model.symbol_classes[symbols[is_letter]])
    letter_styles = torch.from_numpy(np.repeat(styles[pair_indices], sequences.sizes))

    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    embeddings = nn.Embedding(len(model.letters), EMBED_DIM)
    style_biases = nn.Embedding.from_pretrained(torch.zeros(len(SpellingStyle), HIDDEN_DIMS[0]), freeze=False)
    sizes = [(2 * WINDOW_RADIUS + 1) * EMBED_DIM, *HIDDEN_DIMS, int(model.symbol_classes.max()) + 1]
    layers = nn.ModuleList(starmap(nn.Linear, pairwise(sizes)))
    parameters = nn.ModuleList([embeddings, style_biases, layers]).parameters()
    optimizer = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)
    batches = [batch for _ in range(EPOCH_COUNT) for batch in torch.randperm(len(classes)).split(BATCH_SIZE)]
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_LEARNING_RATE, len(batches), pct_start=0.1, anneal_strategy="linear"
    )
    for batch in batches:
        hidden = layers[0](embeddings(windows[batch]).flatten(1)) + style_biases(letter_styles[batch])
        for layer in layers[1:]:
            hidden = layer(hidden.relu())
        optimizer.zero_grad()
        nn.functional.cross_entropy(hidden, classes[batch]).backward()
        optimizer.step()
        scheduler.step()

    arrays = {"embeddings": embeddings.weight.detach().numpy(), "style_biases": style_biases.weight.detach().numpy()}
    for index, layer in enumerate(layers):
        weights = layer.weight.detach().numpy().T
        scales = np.abs(weights).max(axis=0).clip(1e-6) / MAX_QUANTIZED_WEIGHT
        arrays[f"weights_{index}"] = np.round(weights / scales).astype(np.int8)
        arrays[f"scales_{index}"], arrays[f"biases_{index}"] = scales, layer.bias.detach().numpy()
    return PairModel(model.arrays | arrays)
