"""The engine for the word-based statistical translator of the `bayes` preset."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fairseq_indic.errors import UserError
from fairseq_indic.formats.model_directory import ModelManifest
from fairseq_indic.pipeline.text_pipeline import TextPipeline
from fairseq_indic.statistical.translator import BayesTranslator
from fairseq_indic.text.sentences import CLOSING_PUNCTUATION, TERMINATORS, ends_in_abbreviation
from fairseq_indic.text.simplification import Simplifier
from fairseq_indic.text.tokenization import tokenize
from fairseq_indic.translation.engines.base import Hypothesis, LengthLimitedEngine, PendingResult
from fairseq_indic.translation.segmentation import TargetOrthography, detect_target_script
from fairseq_indic.translation.settings import GenerationOptions, RuntimeConfig

_TERMINATOR = re.compile(f"[{TERMINATORS}]")
_FINAL_TERMINATOR = re.compile(f"(?<![{TERMINATORS}])[{TERMINATORS}]++[{re.escape(CLOSING_PUNCTUATION)}]*+$")
_MISPLACED_TERMINATOR = re.compile(r"[!?।۔؟]|(?<!\w\.\w)\.(?!\w)")


class StatisticalEngine(LengthLimitedEngine):
    def __init__(
        self, model_directory: Path, pipeline: TextPipeline, manifest: ModelManifest, runtime: RuntimeConfig
    ) -> None:
        super().__init__(manifest.max_source_tokens)
        if runtime.device != "cpu":
            raise UserError(f"{model_directory} is a statistical model, which runs only on the CPU. Omit --device.")
        self._model = BayesTranslator.load(model_directory)
        self._default_decoding = manifest.decoding
        # Words that simplification removed from DATA would be copied to the output as unknown words. Lowercasing is
        # skipped: the model is case-insensitive, and a copied name should keep its case.
        simplification = replace(pipeline.settings.simplification, lowercase=False)
        self._simplifier = Simplifier(simplification, pipeline.source_language)
        script = detect_target_script(pipeline.target_language, pipeline.target_symbols)
        self._orthography = TargetOrthography.from_language(pipeline.target_language, script)

    def encode_sentences(self, sentences: list[str]) -> list[list[str]]:
        return list(map(tokenize, sentences))

    def translate_encoded_async(
        self, sentences: list[str], encoded: Sequence[Sequence[str]], options: GenerationOptions
    ) -> PendingResult:
        if options.sample or options.length_penalty is not None:
            raise UserError(
                "A statistical model has no sampling or length penalty. Omit --sample and --length-penalty."
            )
        beam_size = options.override_defaults(self._default_decoding).beam
        return lambda: [
            [Hypothesis(self._restore_terminator(sentence, text), score, None, score) for text, score in nbest]
            or [Hypothesis("")]
            for sentence, nbest in zip(
                sentences,
                self._model.translate(self._simplifier.simplify_lines(sentences), beam_size, options.n_best),
                strict=True,
            )
        ]

    def _restore_terminator(self, sentence: str, text: str) -> str:
        """End `text` with the terminator of `sentence` in the target's form: the decoder may move, copy or drop it."""
        if not (match := _FINAL_TERMINATOR.search(sentence)) or ends_in_abbreviation(sentence):
            return text
        if not _TERMINATOR.search(sentence, 0, match.start()):
            text = _MISPLACED_TERMINATOR.sub("", text)
        body = text.rstrip(TERMINATORS + ",;: " + match[0])
        return body + self._orthography.convert_punctuation(match[0]) if body else text
