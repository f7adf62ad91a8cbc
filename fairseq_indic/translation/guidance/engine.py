"""The engine that decodes with CTranslate2, and again with the guided search if that omits or repeats words."""

from collections.abc import Sequence

import numpy as np

from fairseq_indic.formats.model_directory import DecodingSettings, ModelManifest
from fairseq_indic.lexical.lexicon import Lexicon
from fairseq_indic.ragged import RaggedTokens
from fairseq_indic.translation.engines.base import Hypothesis, PendingResult, has_all_placeholders
from fairseq_indic.translation.engines.neural import NeuralEngine, PendingBatch, TokenHypothesis
from fairseq_indic.translation.guidance.coverage import LexicalCoverage
from fairseq_indic.translation.guidance.search import GuidedHypothesis, SearchConfig, run_guided_search
from fairseq_indic.translation.guidance.transformer import NumpyTransformer
from fairseq_indic.translation.settings import GenerationOptions
from fairseq_indic.translation.verification.checks import is_repetitive

# For a second pass, as `count_omitted_words` counts them. A correct paraphrase often lacks one literal translation.
_MIN_OMITTED_WORDS = 2.0
_EXTRA_BEAM_SIZE = 2  # hypotheses that have covered different words compete in one beam


class GuidedEngine(NeuralEngine):
    """Adds the second pass to `engine`, unless the coverage weight is 0 or the caller samples.

    Args:
        engine: The CTranslate2 engine of an `indic_transformer`, with its direction selected.
        model: The same Transformer, for the second pass.
        manifest: Gives the default search parameters.
        lexicon: The lexicon of that direction.
    """

    max_batch_rows = 192

    def __init__(
        self, engine: NeuralEngine, model: NumpyTransformer, manifest: ModelManifest, lexicon: Lexicon
    ) -> None:
        super().__init__(engine.pipeline, manifest)
        self._engine, self._model = engine, model
        self._coverage = LexicalCoverage(lexicon, engine.pipeline)

    def get_padded_length(self, token_count: int) -> int:
        return self._engine.get_padded_length(token_count)

    def decode_batch_async(
        self, sources: list[Sequence[int]], decoding: DecodingSettings, options: GenerationOptions
    ) -> PendingBatch:
        return self._engine.decode_batch_async(sources, decoding, options)

    def translate_encoded_async(
        self, sentences: list[str], encoded: Sequence[Sequence[int]], options: GenerationOptions
    ) -> PendingResult:
        pending = self._engine.translate_encoded_async(sentences, encoded, options)
        decoding = options.override_defaults(self._default_decoding)
        if options.sample or not decoding.coverage_weight:
            return pending

        def wait_for_results() -> list[list[Hypothesis]]:
            results = pending()
            indices = [i for i, sentence in enumerate(sentences) if self._needs_guidance(sentence, results[i][0])]
            for batch in self._build_batches([encoded[index] for index in indices], decoding.beam + _EXTRA_BEAM_SIZE):
                batch = [indices[position] for position in batch]
                nbest_lists = self._search(
                    [sentences[i] for i in batch], [encoded[i] for i in batch], decoding, options
                )
                for index, nbest in zip(batch, nbest_lists, strict=True):
                    results[index] = self._convert_nbest(sentences[index], nbest[: options.n_best], decoding)
            return results

        return wait_for_results

    def _needs_guidance(self, sentence: str, hypothesis: Hypothesis) -> bool:
        return (
            self._coverage.count_omitted_words(sentence, hypothesis.text) >= _MIN_OMITTED_WORDS
            or "repetition" in hypothesis.warnings
            or is_repetitive(hypothesis.text, sentence)
            or not has_all_placeholders(sentence, hypothesis.text)
        )

    def _search(
        self, sentences: list[str], sources: list[Sequence[int]], decoding: DecodingSettings, options: GenerationOptions
    ) -> list[list[GuidedHypothesis]]:
        special_ids, padded_length = self.pipeline.special_ids, self.get_padded_length(len(sources[0]))
        rows = RaggedTokens.from_sequences([[*ids, special_ids.eos] for ids in sources])
        token_mask = np.arange(padded_length + 1) < rows.sizes[:, None]
        source_ids = np.zeros(token_mask.shape, np.int64)
        source_ids[token_mask] = rows.tokens
        suppressed_ids = (special_ids.bos, special_ids.pad, special_ids.unk, *self.pipeline.target.placeholder_ids)
        config = SearchConfig(
            decoding.beam + _EXTRA_BEAM_SIZE,
            decoding.coverage_weight,
            decoding.compute_max_output_length(padded_length),
            special_ids.eos,
            [token_id for token_id in suppressed_ids if token_id is not None],
            self._coverage.token_specificities,
        )
        tries = list(map(self._coverage.build_trie, sentences, sources))
        state = self._model.encode(source_ids, token_mask)
        return run_guided_search(self._model, state, tries, config, options.alignments)

    def _convert_nbest(
        self, sentence: str, nbest: list[GuidedHypothesis], decoding: DecodingSettings
    ) -> list[Hypothesis]:
        """The best hypothesis gets the model's own score, and the others that score less their deficit."""
        best, penalty = nbest[0], decoding.length_penalty
        hypotheses = []
        for score, log_probability, token_ids, attention in nbest:
            tokens = TokenHypothesis(token_ids, log_probability / (len(token_ids) + 1) ** penalty, attention.tolist())
            ranked_score = (best.log_probability + score - best.score) / (len(best.token_ids) + 1) ** penalty
            hypotheses.append(self._detokenize_hypothesis(sentence, tokens, penalty)._replace(score=ranked_score))
        return hypotheses
