"""A small feed-forward network that predicts each letter's target string from the source letters around it.

The joint n-gram model sees only the letters to the left, so the two make different errors.
"""

from collections.abc import Mapping

import numpy as np

WINDOW_RADIUS = 5  # letters on each side
LAYER_COUNT = 3


def extract_windows(letters: np.ndarray) -> np.ndarray:
    """Return a [word, position, window] view of the zero-padded `letters`, [word, position]."""
    padded = np.pad(letters, ((0, 0), (WINDOW_RADIUS, WINDOW_RADIUS)))
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * WINDOW_RADIUS + 1, axis=1)


class WindowNetwork:
    """Inference with int8 weights.

    Args:
        arrays: `embeddings`, [letter, dimension]; `style_biases`, [style, unit], for the first layer; and for each
            layer N, `weights_N`, [input, unit], `scales_N` and `biases_N`, [unit].
    """

    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._embeddings, self._style_biases = arrays["embeddings"], arrays["style_biases"]
        self._layers = [
            (arrays[f"weights_{index}"] * arrays[f"scales_{index}"], arrays[f"biases_{index}"])
            for index in range(LAYER_COUNT)
        ]

    def compute_logits(self, windows: np.ndarray, style: int) -> np.ndarray:
        """Return [row, class] for `windows`, [row, window], of words that are spelled in `style`."""
        (weights, biases), *layers = self._layers
        hidden = self._embeddings[windows].reshape(len(windows), -1) @ weights + (biases + self._style_biases[style])
        for weights, biases in layers:
            hidden = np.maximum(hidden, 0) @ weights + biases
        return np.asarray(hidden)
