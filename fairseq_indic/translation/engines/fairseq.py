"""The engine for checkpoints that CTranslate2 cannot run, such as recurrent models. This module imports torch."""

import math
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import BEST_CHECKPOINT, DecodingSettings, ModelManifest
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.tasks.loading import load_checkpoints
from fairseq_indic.translation.engines.neural import NeuralEngine, PendingBatch, TokenHypothesis
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig


class FairseqEngine(NeuralEngine):
    def __init__(
        self, model_directory: Path, pipeline: TextPipeline, manifest: ModelManifest, runtime: RuntimeConfig
    ) -> None:
        super().__init__(pipeline, manifest)
        if runtime.device == "cuda" and not torch.cuda.is_available():
            raise UserError("--device is cuda, but PyTorch finds no CUDA device. Use --device cpu.")
        checkpoint_path = model_directory / BEST_CHECKPOINT
        if not checkpoint_path.is_file():
            raise UserError(f"{checkpoint_path} is missing, and the fairseq engine needs it. Restore it from a backup.")
        models, self._task = load_checkpoints([checkpoint_path], model_directory)
        self._models = [model.eval().to(runtime.device) for model in models]
        if runtime.threads:
            torch.set_num_threads(runtime.threads)
        if runtime.seed is not None:
            torch.manual_seed(runtime.seed)
        self.max_batch_rows = 2048 if runtime.device == "cuda" else 512
        self._device = runtime.device
        self._lock = threading.Lock()  # fairseq's generator mutates the models

    def decode_batch_async(
        self, sources: list[Sequence[int]], decoding: DecodingSettings, options: GenerationOptions
    ) -> PendingBatch:
        prefix_ids, eos_id = self.pipeline.target_prefix_ids, self.pipeline.special_ids.eos
        config = GenerationConfig(
            beam=max(decoding.beam, options.n_best),
            lenpen=decoding.length_penalty,
            max_len_b=len(prefix_ids) + decoding.compute_max_output_length(len(sources[0])),
            unkpen=math.inf,
            sampling=options.sample,
            sampling_topk=min(options.top_k, len(self.pipeline.target_symbols)) or -1,
            sampling_topp=options.top_p if options.top_p < 1 else -1.0,
            temperature=options.temperature,
        )

        def decode_batch() -> list[list[TokenHypothesis]]:
            src_tokens = torch.tensor([[*ids, eos_id] for ids in sources], device=self._device)
            src_lengths = torch.full((len(sources),), src_tokens.size(1), device=self._device)
            prefix_tokens = torch.tensor([prefix_ids] * len(sources), device=self._device) if prefix_ids else None
            sample = {"net_input": {"src_tokens": src_tokens, "src_lengths": src_lengths}}
            with self._lock:
                generator = self._task.build_generator(self._models, config)
                results = self._task.inference_step(generator, self._models, sample, prefix_tokens)
            return [[_convert_hypothesis(output, options) for output in nbest[: options.n_best]] for nbest in results]

        return decode_batch


def _convert_hypothesis(output: dict[str, Any], options: GenerationOptions) -> TokenHypothesis:
    attention = output["attention"]  # [source token, target token], or empty
    has_attention = options.alignments and attention is not None and attention.numel()
    ids = output["tokens"][:-1].tolist()
    return TokenHypothesis(ids, float(output["score"]), attention.T.tolist() if has_attention else None)
