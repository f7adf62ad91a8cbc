"""The engine for exported Transformers, which CTranslate2 decodes on its own threads."""

import json
import os
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ctranslate2

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import CTRANSLATE2_DIRECTORY, DecodingSettings, ModelManifest
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.text.tokenization import BUNDLE_SHIFT, TOKEN_MASK
from fairseq_indic.translation.engines.cuda import MAX_TOP_P_CANDIDATES, initialize_cuda, select_cuda_compute_type
from fairseq_indic.translation.engines.neural import NeuralEngine, PendingBatch, TokenHypothesis
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig

# Without EOS. Few distinct lengths let concurrent requests share batches, but a padding token costs about 1%.
_PADDED_LENGTHS = (11, 17, 24, 32, 42, 54, 70, 90, 120, 160, 220, 300, 400, 550, 750)


class CTranslate2Engine(NeuralEngine):
    def __init__(
        self, model_directory: Path, pipeline: TextPipeline, manifest: ModelManifest, runtime: RuntimeConfig
    ) -> None:
        super().__init__(pipeline, manifest)
        use_cuda = runtime.device == "cuda"
        compute_type = "default"  # the type that the weights are stored in
        if use_cuda:
            initialize_cuda()
            compute_type = select_cuda_compute_type(not self.is_imported)  # an imported T5 overflows in float16
        self._max_top_p_candidates = MAX_TOP_P_CANDIDATES if use_cuda else 0
        worker_count = 1 if use_cuda else runtime.threads or os.process_cpu_count() or 1
        if runtime.seed is not None:
            ctranslate2.set_random_seed(runtime.seed)
            worker_count = 1  # each worker has its own generator, and batches are assigned nondeterministically
        directory = model_directory / CTRANSLATE2_DIRECTORY
        shortlist_path = directory / "vmap.txt"
        if shortlist_path.exists() and not shortlist_path.read_bytes().endswith(b"\n"):  # CTranslate2 would accept it
            raise UserError(f"{shortlist_path} is truncated. Restore it from a backup.")
        try:
            # For small models, one batch per core is much faster than all cores on one batch.
            self._model = ctranslate2.Translator(
                str(directory),
                runtime.device,
                compute_type=compute_type,
                inter_threads=worker_count,
                intra_threads=1,
                max_queued_batches=-1,
            )
        except (RuntimeError, ValueError) as error:
            raise UserError(
                f"Cannot load {_find_corrupt_file(directory)}: {error}. Recreate it with `fairseq-indic export`."
            ) from error
        self.max_batch_rows = 2048 if use_cuda else 160
        self.worker_count, self.max_pending_batches = worker_count, 4 * worker_count
        special_ids, symbols = pipeline.special_ids, pipeline.target_symbols
        self._suppressed = [[symbols[i]] for i in (special_ids.bos, special_ids.pad) if i is not None]
        self._placeholders = [[symbols[i]] for i in pipeline.target.placeholder_ids]
        self._source_placeholder_ids = frozenset(pipeline.source.placeholder_ids)
        self._target_placeholder_ids = frozenset(pipeline.target.placeholder_ids)

    def get_padded_length(self, token_count: int) -> int:
        if self.is_imported:  # each step of a large model costs as much as ten more rows, so small batches are slow
            return 0
        index = bisect_left(_PADDED_LENGTHS, token_count)
        return max(min([*_PADDED_LENGTHS[index : index + 1], self.max_source_tokens]), token_count)

    def decode_batch_async(
        self, sources: list[Sequence[int]], decoding: DecodingSettings, options: GenerationOptions
    ) -> PendingBatch:
        # Tokens can be suppressed only for a whole batch. Few sources get an invented placeholder, so they are retried.
        pending = self._search_async(sources, decoding, options, self._suppressed)

        def wait_for_results() -> list[list[TokenHypothesis]]:
            nbest_lists = pending()
            if indices := [i for i, nbest in enumerate(nbest_lists) if self._invents_placeholder(sources[i], nbest)]:
                suppressed = self._suppressed + self._placeholders
                retried = self._search_async([sources[index] for index in indices], decoding, options, suppressed)()
                for index, nbest in zip(indices, retried, strict=True):
                    nbest_lists[index] = nbest
            return nbest_lists

        return wait_for_results

    def _invents_placeholder(self, source: Sequence[int], nbest: list[TokenHypothesis]) -> bool:
        for hypothesis in nbest:
            if not self._target_placeholder_ids.isdisjoint(hypothesis.ids):
                return self._source_placeholder_ids.isdisjoint(packed_id & TOKEN_MASK for packed_id in source)
        return False

    def _search_async(
        self,
        sources: list[Sequence[int]],
        decoding: DecodingSettings,
        options: GenerationOptions,
        suppressed: list[list[str]],
    ) -> PendingBatch:
        symbols = self.pipeline.target_symbols
        target_prefix = [symbols[token_id] for token_id in self.pipeline.target_prefix_ids]
        tokens = list(map(self._convert_ids_to_tokens, sources))
        padded_length = self.get_padded_length(len(sources[0])) or len(sources[0])
        if padded_length > len(sources[0]):  # CTranslate2 pads to the longest source, so add one whose output is short
            tokens.append(tokens[0][-1:] * (padded_length + 1))
        results = self._model.translate_batch(
            tokens,
            [target_prefix] * len(tokens) if target_prefix else None,
            asynchronous=True,
            beam_size=decoding.beam,
            num_hypotheses=1 if options.top_k == 1 else options.n_best,  # greedy search has one result
            length_penalty=decoding.length_penalty,
            max_input_length=0,  # the default truncates
            max_decoding_length=len(target_prefix) + decoding.compute_max_output_length(padded_length),
            disable_unk=True,
            suppress_sequences=suppressed,
            # A shortlist is pooled over the batch. Only a large imported vocabulary is worth that dependence.
            use_vmap=decoding.shortlist and self.is_imported and not options.sample,
            return_scores=options.scores,
            return_attention=options.alignments,
            sampling_topk=self._get_top_k(options),
            sampling_topp=options.top_p,
            sampling_temperature=options.temperature,
        )
        # In a batch, beam search returns the wrong attention row for the first step. Greedy search has the right one.
        first_steps = []
        if options.alignments and decoding.beam > 1 and len(tokens) > 1 and not target_prefix:
            first_steps = self._model.translate_batch(
                tokens, asynchronous=True, beam_size=1, max_input_length=0, max_decoding_length=1, return_attention=True
            )

        def wait_for_results() -> list[list[TokenHypothesis]]:
            nbest_lists = [self._convert_result(result.result(), options) for result in results[: len(sources)]]
            for nbest, first_step in zip(nbest_lists, first_steps, strict=False):
                for hypothesis in nbest:
                    if hypothesis.attention:
                        hypothesis.attention[0] = first_step.result().attention[0][0]
            return nbest_lists

        return wait_for_results

    def _get_top_k(self, options: GenerationOptions) -> int:
        if not options.sample:
            return 1
        top_k = options.top_k
        if options.top_p < 1 and self._max_top_p_candidates:
            top_k = min(top_k or self._max_top_p_candidates, self._max_top_p_candidates)
        return min(top_k, len(self.pipeline.target_symbols))

    def _convert_ids_to_tokens(self, ids: Sequence[int]) -> list[str]:
        symbols, ids = self.pipeline.source_symbols, (*ids, self.pipeline.special_ids.eos)
        if self.is_factored:
            return [f"{symbols[packed_id & TOKEN_MASK]}￨{packed_id >> BUNDLE_SHIFT}" for packed_id in ids]
        return [symbols[token_id] for token_id in ids]

    def _convert_result(self, result: Any, options: GenerationOptions) -> list[TokenHypothesis]:
        ids = self.pipeline.target.ids
        scores = result.scores if options.scores else None
        attention = result.attention if options.alignments else None
        return [
            TokenHypothesis([ids[token] for token in tokens], scores[i] if scores else 0.0, attention and attention[i])
            for i, tokens in enumerate(result.hypotheses)
        ]


def _find_corrupt_file(directory: Path) -> Path:
    """CTranslate2's errors do not name the file."""
    for path in directory.glob("*.json"):
        try:
            json.loads(path.read_bytes())
        except ValueError:
            return path
    return directory / "model.bin"
