"""Convert an `indic_transformer_small` checkpoint to a checkpoint of fairseq's stock Transformer.

python -m benchmarks.stock_twin CHECKPOINT DATA OUT

Both produce the same translations, so a speed comparison does not depend on output length.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks import stock_fairseq as stock
from benchmarks.harness import measure_command
from fairseq_indic.tasks.loading import load_checkpoints


def build_stock_state_dict(model: Any, template: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Fill `template`, the state dict of a stock model of equal size, from `model`. Projection biases are zeroed."""
    state_dict = {key: value * (not key.endswith("bias")) for key, value in template.items()}
    state_dict["decoder.output_projection.weight"] = model.decoder.stack.embedding.tokens.weight
    for key, value in model.state_dict().items():
        key = key.replace(".stack", "").replace("embedding.tokens", "embed_tokens")
        key = key.replace("ffn_layer_norm", "final_layer_norm")
        fused = re.search(r"(q?kv)_proj", key)
        if fused is None:
            state_dict[key] = value
            continue
        for letter, weight in zip(fused[1], value.chunk(len(fused[1])), strict=True):
            state_dict[key.replace(fused[0], f"{letter}_proj")] = weight
    return {key: value.detach().clone() for key, value in state_dict.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkpoint", "data", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    (model,), _ = load_checkpoints([arguments.checkpoint], arguments.data)
    with tempfile.TemporaryDirectory() as save_directory:
        flags = [*stock.OPTIMIZATION_FLAGS, *stock.build_transformer_flags(), "--max-tokens", 300, "--max-update", 1]
        measure_command([*stock.TRAIN, arguments.data, *flags, "--disable-validation", "--save-dir", save_directory])
        checkpoint = torch.load(Path(save_directory, "checkpoint_last.pt"))
    torch.save({**checkpoint, "model": build_stock_state_dict(model, checkpoint["model"])}, arguments.out)


if __name__ == "__main__":
    main()
